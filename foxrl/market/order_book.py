"""Rebuilds one book from its orders, and packs it as blocks.py packs ten levels.

It never matches orders, since a book may cross before the open. Whatever leaves a queue is recorded with the
moment at which its order joined, so that the simulator can tell whether it stood ahead of ours.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.market.blocks import (
    BUY,
    CANCELLED,
    CHANGE,
    EXECUTED,
    F_CLEARED,
    F_REMOVES,
    HEAD,
    PACKED_REMOVAL,
    QUOTE,
    SELL,
    TRADE_SLOT,
    UNSEEN,
    UNSIDED,
    Block,
    is_jump,
)
from foxrl.market.records import (
    ASK,
    BID,
    DEPTH,
    F_LAST,
    F_MAYBE_BAD_BOOK,
    F_MBP,
    F_SNAPSHOT,
    F_TOB,
    HOUR_NS,
    UNDEFINED_PRICE,
    Records,
)

# Besides the vendor's actions. An execution is its T, F and C in one, with the side of the resting order.
EXECUTE, DELETE = b"E", b"D"
_ADD, _CANCEL, _MODIFY, _CLEAR, _TRADE, _FILL, _EXECUTE, _DELETE, _BUYER, _SELLER = b"ACMRTFEDBA"

# What the records got wrong, as rows of `OrderBook.faults`.
UNKNOWN_ID, TOO_LARGE, REUSED_ID = range(3)

_NUMERIC = {"ts_event": "<i8", "order_id": "<u8", "price": "<i8", "size": "<u4"}
_NUMERIC |= {"flags": "u1", "action": "u1", "side": "u1"}
_JOINED = [("joined_ns", "<i8"), ("joined_event", "<i8")]
# `queued` is `lots`, less fills whose cancel is still to come. A free place has no lots.
_ORDER = np.dtype([("id", "<u8"), *((name, "<i8") for name in ("price", "lots", "queued", "side")), *_JOINED])
# `rank` is the price times the side, so that the best level comes last.
_LEVEL = np.dtype([("rank", "<i8"), ("lots", "<i8"), *_JOINED])
_STATE = np.dtype(
    [
        *((name, "<i8") for name in ("now_ns", "events", "orders", "references", "aggressor", "is_changed")),
        ("depths", "<i8", 2),
        ("faults", "<i8", (3, 2)),  # [kind, count or the first one's record]
    ]
)
_LONG_AGO = -(2**40)  # in events
_MOST_LOTS = 2**31 - 1


def refuse_levels(records: Records, name: str, done: int = 0) -> None:
    """`done` records came before these."""
    if len(found := np.flatnonzero(records["flags"] & (F_TOB | F_MBP))):
        raise FoxrlError(
            f"{name} has the flag F_TOB or F_MBP at record {done + found[0] + 1:,}, so it holds price "
            "levels, and not orders. Use schema=mbp-10 for this publisher."
        )


class OrderBook:
    def __init__(self) -> None:
        self._state = np.zeros(1, _STATE)
        self._orders: NDArray[Any] = np.zeros(16, _ORDER)
        self._levels: NDArray[Any] = np.zeros((2, 0), _LEVEL)

    @property
    def references(self) -> int:
        """How many records named an order that should be in the book."""
        return int(self._state["references"][0])

    @property
    def faults(self) -> NDArray[np.int64]:
        faults: NDArray[np.int64] = self._state["faults"][0]
        return faults

    def pack(
        self,
        records: Records,
        times: NDArray[np.int64],
        chosen: NDArray[np.int64],
        clock_ns: int,
        done: int = 0,
    ) -> Block:
        """As `blocks.pack` does. `done` records came before these.

        Records with `levels`, [side, depth, price or lots], bring their book. Their orders then only tell
        who stood where.
        """
        self._make_room(int(np.isin(records["action"][chosen].view(np.uint8), [_ADD, _MODIFY]).sum()))
        fields: Any = records.dtype.fields
        given = records["levels"][chosen] if "levels" in fields else np.zeros((0, 2, DEPTH, 2), np.int64)
        plain = records.view(np.uint8).reshape(len(records), -1)[:, : fields["ts_recv"][1]]
        layout = {"names": list(_NUMERIC), "formats": list(_NUMERIC.values())}
        layout["offsets"] = [fields[name][1] for name in _NUMERIC]
        numeric = plain.take(chosen, 0).view(np.dtype(layout))[:, 0]  # type: ignore[call-overload]
        heads, changes = np.empty(len(chosen), HEAD), np.empty(len(chosen) * (TRADE_SLOT + 1), CHANGE)
        removals = np.empty(len(chosen), PACKED_REMOVAL)
        book = self._state, self._orders, self._levels
        counts = _pack(
            numeric, given, times[chosen], done + chosen + 1, clock_ns, *book, heads, changes, removals
        )
        arrays = zip((heads, changes, removals), counts, strict=True)
        return Block._make(array[:count].view(np.uint8).copy().view(array.dtype) for array, count in arrays)

    def _make_room(self, adds: int) -> None:
        orders, depth = int(self._state["orders"][0]) + adds, int(self._state["depths"].max()) + adds + DEPTH
        if 2 * orders > len(self._orders):
            held, self._orders = self._orders, np.zeros(1 << (2 * orders).bit_length(), _ORDER)
            _rehash(held, self._orders)
        if depth > self._levels.shape[1]:
            held, self._levels = self._levels, np.zeros((2, 2 * depth), _LEVEL)
            self._levels[:, : held.shape[1]] = held


@njit(cache=True, nogil=True)
def _pack(
    records: Any,
    given: Any,
    times: Any,
    numbers: Any,
    clock_ns: int,
    states: Any,
    orders: Any,
    levels: Any,
    heads: Any,
    changes: Any,
    removals: Any,
) -> tuple[int, int, int]:
    """Returns how many heads, changes and removals it wrote."""
    state, shown = states[0], np.full((TRADE_SLOT, 2), -1, np.int64)
    next_hour_ns = (max(clock_ns, times[0]) // HOUR_NS + 1) * HOUR_NS
    changed = removed = 0
    for at in range(len(records)):
        record, head, before = records[at], heads[at], changed
        if at and (times[at] >= next_hour_ns or is_jump(clock_ns, times[at], record.flags)):
            return at, changed, removed
        head.ns = state.now_ns = clock_ns = max(clock_ns, times[at])
        head.bits, head.kind = record.flags & (F_SNAPSHOT | F_MAYBE_BAD_BOOK), QUOTE
        side = 1 if record.side == _BUYER else -1 if record.side == _SELLER else 0
        if record.action == _TRADE or record.action == _EXECUTE:
            is_sided = side != 0 and record.size > 0 and record.price != UNDEFINED_PRICE
            state.aggressor = is_sided * (side if record.action == _TRADE else -side)
            head.kind = BUY if state.aggressor > 0 else SELL if state.aggressor < 0 else UNSIDED
            change = changes[changed]
            change.price, change.lots, change.slot = record.price, record.size, TRADE_SLOT
            changed += 1
            state.events += is_sided
            state.is_changed = True
        if record.action == _CLEAR and state.orders:
            orders["lots"][:], state.depths[:], state.orders, state.is_changed = 0, 0, 0, True
        if record.flags & F_MAYBE_BAD_BOOK or (record.action == _CLEAR and not record.flags & F_SNAPSHOT):
            head.bits |= F_CLEARED
            state.is_changed = True

        removal = removals[removed]
        removal.lots = 0
        _apply(record, side, numbers[at], len(given) > 0, state, orders, levels, removal)
        if removal.lots:
            head.bits |= F_REMOVES
            removed += 1
        if len(given):
            _adopt(given[at], state, levels)

        # On some venues a trade and its fill carry the flag too, before the book has followed them.
        is_early = record.action == _FILL or (record.action == _TRADE and state.aggressor != 0)
        if record.flags & F_LAST and not is_early:
            state.aggressor = 0
            if state.is_changed:
                changed = _show(state, levels, record.flags & F_MAYBE_BAD_BOOK, shown, changes, changed)
                head.bits |= F_LAST
                state.events, state.is_changed = state.events + 1, False
        head.changes = changed - before
    return len(records), changed, removed


@njit(cache=True, inline="always")
def _apply(
    record: Any, side: int, number: int, is_given: bool, state: Any, orders: Any, levels: Any, removal: Any
) -> None:
    """To the order that the record names. `removal` gets what leaves its queue."""
    action, size = record.action, np.int64(record.size)
    rests = action in (_ADD, _MODIFY) and side != 0 and size > 0
    rests &= record.price != UNDEFINED_PRICE
    takes = action in (_CANCEL, _DELETE, _EXECUTE, _MODIFY) or (
        action == _FILL and side * state.aggressor < 0
    )
    if not (rests or takes):
        return
    place = _place_of(orders, record.order_id)
    order = orders[place]
    is_new = order.lots == 0
    state.references += takes
    if is_new and takes:
        _count(state, UNKNOWN_ID, number)
        _remove_unknown(record, side, is_given, state, levels, removal)
    elif not is_new:
        stays = action == _MODIFY and rests and (side, record.price) == (order.side, order.price)
        left = size if stays and size <= order.queued else 0
        if action in (_CANCEL, _EXECUTE, _FILL):
            left = max((order.queued if action == _FILL else order.lots) - size, 0)
        if action in (_CANCEL, _DELETE, _EXECUTE) and size > order.lots:
            _count(state, TOO_LARGE, number)
        if action == _ADD and not record.flags & F_SNAPSHOT:
            _count(state, REUSED_ID, number)
        if not record.flags & F_SNAPSHOT:
            _remove(order.side * max(order.queued - left, 0), order.price, order, state, removal)
            removal.how = EXECUTED if action in (_FILL, _EXECUTE) else CANCELLED
        order.queued = min(order.queued, left)
        if action == _FILL:
            return
        if not is_given:
            _resize(state, levels, order.side, order.price, left - order.lots)
        order.lots = left
        if left or not rests:  # otherwise it grew, moved or refilled, and goes to the back
            if not left:
                _forget(orders, place)
                state.orders -= 1
            return
    if rests:
        order.id, order.side, order.price = record.order_id, side, record.price
        order.lots = order.queued = size
        order.joined_ns, order.joined_event = state.now_ns, state.events
        if record.flags & F_SNAPSHOT:  # it has been there since its last change, or else for ever
            order.joined_ns, order.joined_event = (
                record.ts_event * (record.ts_event < state.now_ns),
                _LONG_AGO,
            )
        state.orders += is_new
        if not is_given:
            _resize(state, levels, side, record.price, size)


@njit(cache=True, inline="always")
def _remove_unknown(record: Any, side: int, is_given: bool, state: Any, levels: Any, removal: Any) -> None:
    """A given book showed the order, from when its level came into view. Another book never did."""
    lots = side * np.int64(record.size)
    if is_given:
        ranked, depth = levels[BID if side > 0 else ASK], state.depths[BID if side > 0 else ASK]
        at = _level_of(ranked, depth, side * record.price)
        if at < depth and ranked[at].rank == side * record.price:
            _remove(lots, record.price, ranked[at], state, removal)
            removal.how = CANCELLED  # it may be far older, so its execution proves nothing about our place
    elif record.action in (_FILL, _EXECUTE):
        removal.price, removal.lots = record.price, max(min(lots, _MOST_LOTS), -_MOST_LOTS)
        removal.age, removal.joined_ns, removal.how = 0, 0, UNSEEN


@njit(cache=True, inline="always")
def _remove(lots: int, price: int, joined: Any, state: Any, removal: Any) -> None:
    removal.price, removal.lots = price, max(min(lots, _MOST_LOTS), -_MOST_LOTS)
    removal.age, removal.joined_ns = min(state.events - joined.joined_event, _MOST_LOTS), joined.joined_ns


@njit(cache=True, inline="always")
def _count(state: Any, fault: int, number: int) -> None:
    state.faults[fault, 0] += 1
    state.faults[fault, 1] = state.faults[fault, 1] or number


@njit(cache=True)
def _resize(state: Any, levels: Any, side: int, price: int, more: int) -> None:
    book_side = BID if side > 0 else ASK
    ranked, depth = levels[book_side], state.depths[book_side]
    at = _level_of(ranked, depth, side * price)
    if at == depth or ranked[at].rank != side * price:
        for later in range(depth, at, -1):
            ranked[later] = ranked[later - 1]
        ranked[at].rank, ranked[at].lots, depth = side * price, 0, depth + 1
    ranked[at].lots += more
    state.is_changed |= at >= depth - DEPTH
    if ranked[at].lots == 0:
        depth -= 1
        for later in range(at, depth):
            ranked[later] = ranked[later + 1]
    state.depths[book_side] = depth


@njit(cache=True, inline="always")
def _level_of(ranked: Any, depth: int, rank: int) -> int:
    """The first of this rank or better."""
    low, high = 0, depth
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ranked[middle].rank < rank else (low, middle)
    return low


@njit(cache=True)
def _adopt(book: Any, state: Any, levels: Any) -> None:
    """Each level keeps the moment at which it came into view."""
    for book_side, side in ((BID, 1), (ASK, -1)):
        ranked, depth, count = levels[book_side], state.depths[book_side], 0
        for at in range(DEPTH - 1, -1, -1):
            price, lots = book[book_side, at]
            if lots > 0:
                level, earlier = ranked[DEPTH + count], _level_of(ranked, depth, side * price)
                level.rank, level.joined_ns, level.joined_event = side * price, state.now_ns, state.events
                if earlier < depth and ranked[earlier].rank == level.rank:
                    ranked[DEPTH + count] = ranked[earlier]
                state.is_changed |= count >= depth or (ranked[count].rank, ranked[count].lots) != (
                    side * price,
                    lots,
                )
                level.lots, count = lots, count + 1
        for at in range(count):
            ranked[at] = ranked[DEPTH + at]
        state.is_changed |= count != depth
        state.depths[book_side] = count


@njit(cache=True)
def _show(state: Any, levels: Any, is_bad: int, shown: Any, changes: Any, changed: int) -> int:
    """Writes the best levels that differ from those `shown`, and returns the new count of changes."""
    for book_side, side in ((BID, 1), (ASK, -1)):
        for depth in range(DEPTH):
            at, slot, price, lots = state.depths[book_side] - 1 - depth, book_side * DEPTH + depth, 0, 0
            if at >= 0 and not is_bad:
                price, lots = side * levels[book_side, at].rank, min(levels[book_side, at].lots, _MOST_LOTS)
            if price != shown[slot, 0] or lots != shown[slot, 1]:
                shown[slot, 0], shown[slot, 1], change = price, lots, changes[changed]
                change.price, change.lots, change.slot = price, lots, slot
                changed += 1
    return changed


# The orders are a hash table with linear probing. Numba's own dictionary takes seconds to compile.


@njit(cache=True, inline="always")
def _home_of(orders: Any, order_id: int) -> int:
    mixed = np.uint64(order_id) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(mixed >> np.uint64(32)) & (len(orders) - 1)  # type: ignore[return-value]


@njit(cache=True, inline="always")
def _place_of(orders: Any, order_id: int) -> int:
    """Where it is, or else where it would go."""
    place = _home_of(orders, order_id)
    while orders[place].lots and orders[place].id != order_id:
        place = (place + 1) & (len(orders) - 1)
    return place


@njit(cache=True)
def _forget(orders: Any, hole: int) -> None:
    """Later orders move up, so that no search stops at the hole."""
    mask = len(orders) - 1
    place = (hole + 1) & mask
    while orders[place].lots:
        if (place - _home_of(orders, orders[place].id)) & mask >= (place - hole) & mask:
            orders[hole] = orders[place]
            orders[place].lots, hole = 0, place
        place = (place + 1) & mask


@njit(cache=True, nogil=True)
def _rehash(held: Any, orders: Any) -> None:
    for at in range(len(held)):
        if held[at].lots:
            orders[_place_of(orders, held[at].id)] = held[at]
