"""Takes our own orders and trades out of a feed, so that the policy sees the market that it was trained on.

A feed does not say which lots are ours, and runs before or behind the reports. So each order is traced by
how the level at its price changes. In doubt, lots count as ours: the policy must never outbid itself.
"""

from dataclasses import dataclass

from foxrl.deploy.account import Account
from foxrl.deploy.orders import LiveOrder
from foxrl.deploy.states import OrderState
from foxrl.market.core.library import DECLARED
from foxrl.market.records import DEPTH, F_LAST, NANO
from foxrl.market.streaming import Header, RowStream

_LONGEST_LAG_NS = 2 * NANO  # between the feed and the reports, either way
_LONGEST_STEP_NS = NANO // 2  # a clock that jumps further has not given the feed that long to catch up
_QUOTE, _F_REMOVES = map(DECLARED.constant, ("QUOTE", "F_REMOVES"))
_SIDES, _DIRECTIONS = {b"B": 1, b"A": -1}, {b"A": 1, b"C": -1}
_PLACES = {1: slice(0, DEPTH), -1: slice(DEPTH, 2 * DEPTH)}

Book = tuple[list[int], list[int]]  # prices and lots, as in a `LiveRecord`


@dataclass(slots=True)
class Trace:
    """What the feed has shown of one order."""

    price: int | None  # as the feed gives it
    left: int  # by the reports
    changed_ns: int  # when that last changed
    shown: int = 0  # in the last book
    was_seen: bool = False  # in any book
    printed: int = 0  # the lots of its trades as the aggressor, which were taken out
    ahead: int = 0  # the most lots that can stand before it
    hit: int = 0  # the lots that have lately traded beyond those, and so are its own
    hit_ns: int = 0

    def update(self, order: LiveOrder, now_ns: int) -> None:
        """After a report. If the feed was first with a fill, the book has lost those lots already."""
        filled = order.filled - (order.lots - self.left)
        lots = max(min(filled, self._lately_hit(now_ns), self.shown - order.left), 0)
        self.shown, self.hit, self.left, self.changed_ns = (
            self.shown - lots,
            self.hit - lots,
            order.left,
            now_ns,
        )

    def is_awaited(self, order: LiveOrder, now_ns: int) -> bool:
        """Whether the feed may still show something of an order that has finished."""
        is_recent = now_ns - self.changed_ns <= _LONGEST_LAG_NS
        may_come = is_recent and not order.is_rejected and (order.filled or not self.was_seen)
        return bool(self.shown or may_come)  # what it shows may prove to be a later order's

    def on_hit(self, lots: int, now_ns: int) -> None:
        beyond, self.ahead = min(max(lots - self.ahead, 0), self.shown), max(self.ahead - lots, 0)
        unreported = max(beyond - max(self.shown - self.left, 0), 0)
        self.hit, self.hit_ns = self._lately_hit(now_ns) + unreported, now_ns

    def sizes(self, order: LiveOrder) -> tuple[int, ...]:
        """Those that a record about this order could have."""
        return order.lots, order.lots - self.printed, self.shown, self.left, self.shown - self.left

    def on_book(self, order: LiveOrder, size: int, change: int, now_ns: int) -> None:
        """Its level has this `size` and has had this `change`, without what others account for."""
        left, was_shown, is_overdue = self.left, self.shown, now_ns - self.changed_ns > _LONGEST_LAG_NS
        # A cancel that has failed once may fail again.
        stays = left * (order.state is OrderState.WORKING or order.cancels > 1)
        if not self.was_seen:
            # What is left after it has met the far side is a new level, and may have been filled since.
            may_rest = min(self.printed, order.filled) < order.lots
            is_remainder = may_rest and order.lots - order.filled <= change == size <= order.lots
            is_exact = change > 0 and (change in self.sizes(order) or is_remainder)
            if size and (is_exact or (left and (change > 0 or is_overdue or (change and size == left)))):
                self.shown, self.was_seen, self.ahead = max(left, change * is_exact), True, size
        elif self.shown > stays and change <= stays - self.shown:
            self.shown = stays
        elif self.shown > left:
            self.shown = left if is_overdue else max(self.shown + min(change, 0), left)
        elif self.shown < left and (size == left or (stays and (change > 0 or is_overdue))):
            self.shown = left  # the lots that went were another's
        self.shown = min(self.shown, size)
        self.hit = max(self.hit - max(was_shown - self.shown, 0), 0) if self.shown else self.hit
        self.ahead = min(self.ahead, size - self.shown)

    def _lately_hit(self, now_ns: int) -> int:
        return self.hit if now_ns - self.hit_ns <= _LONGEST_LAG_NS else 0


Traced = list[tuple[LiveOrder, Trace]]


class OwnOrders:
    """A trade that fills a resting order stays in: it is another's, and the backtest has it too."""

    SAVED = (
        *(("_traces", dict[int, Trace]), ("_last_id", int), ("_lots_removed", int)),
        *(("_given", Book), ("_cleaned", Book), ("_has_traded", bool)),
        *(("_stream_ns", int), ("_now_ns", int)),
    )

    def __init__(self, account: Account, stream: RowStream, tick_nano: int) -> None:
        self._account, self._stream, self._record = account, stream, stream.tape.record
        self._tick_nano = tick_nano
        self._traces: dict[int, Trace] = {}
        self._last_id = self._lots_removed = self._stream_ns = self._now_ns = 0
        self._given: Book = ([0] * 2 * DEPTH, [0] * 2 * DEPTH)  # the last book, as it came
        self._cleaned, self._has_traded = self._given, False  # others, since that book

    def most_lots_on_tape(self) -> int:
        """Of ours, in all trades so far. An open order may have traded before its report."""
        unreported = sum(order.left for order in self._account.open.values())
        return self._account.lots_traded + unreported - self._lots_removed

    def fewest_lots_on_tape(self) -> int:
        """The latest fills may be still to show, even if trades like them have been taken out."""
        to_come = sum(order.filled for order, _ in self._traced())
        return self._account.lots_traded - to_come - self._lots_removed

    def screen(self, header: Header) -> None:
        """Changes the record that has been read."""
        record = self._record
        traced = self._traced() if self._traces or self._last_id < self._account.last_id else []
        if traced and record.kind[0] in (1, -1):
            self._on_trade(traced)
        self._has_traded |= record.kind[0] != _QUOTE
        if not record.bits[0] & F_LAST:
            return
        given = cleaned = record.prices.tolist(), record.lots.tolist()
        if traced:
            cleaned, is_about_ours = self._without_ours(given, traced, header)
            if is_about_ours and cleaned == self._cleaned and not self._has_traded:
                record.bits[0] &= ~(F_LAST | _F_REMOVES)  # without us there would be no such book
            elif cleaned != given:
                record.put_book(*cleaned)
        self._given, self._cleaned, self._has_traded = given, cleaned, False

    def _traced(self) -> Traced:
        """Brings the traces up to date with the reports."""
        self._now_ns += min(max(self._stream.now_ns - self._stream_ns, 0), _LONGEST_STEP_NS)
        self._stream_ns = self._stream.now_ns
        account, now_ns, traced = self._account, self._now_ns, []
        for order_id in range(self._last_id + 1, account.last_id + 1):
            if order := account.order(order_id):
                price = order.price and round(order.price * NANO / self._tick_nano) * self._tick_nano
                self._traces[order_id] = Trace(None if price is None else int(price), order.lots, now_ns)
        self._last_id = account.last_id
        for order_id, trace in list(self._traces.items()):
            order = account.order(order_id)
            if order and order.left != trace.left:
                trace.update(order, now_ns)
            if order and (trace.left or trace.is_awaited(order, now_ns)):
                traced.append((order, trace))
            else:
                del self._traces[order_id]
        return traced

    def _on_trade(self, traced: Traced) -> None:
        record = self._record
        side, price, lots = record.kind[0], record.trade_price[0], record.trade_lots[0]
        for order, trace in traced:
            may_take = order.side == side and not trace.was_seen
            may_take = may_take and (trace.price is None or side * (trace.price - price) >= 0)
            if may_take and lots <= order.filled + trace.left - trace.printed:
                trace.printed, self._lots_removed = trace.printed + lots, self._lots_removed + lots
                record.kind[0], record.bits[0] = _QUOTE, 0
                return
            if order.side != side and trace.price == price:
                trace.on_hit(lots, self._now_ns)

    def _without_ours(self, given: Book, traced: Traced, header: Header) -> tuple[Book, bool]:
        """Also whether the record may be about an order of ours."""
        by_level: dict[tuple[int, int], Traced] = {}
        for order, trace in traced:
            if order.kind == "limit" and trace.price is not None:
                by_level.setdefault((order.side, trace.price), []).append((order, trace))
        others: dict[int, dict[int, int]] = {}  # by side and price, where they differ from the given lots
        is_about_ours = False
        for (side, price), ours in by_level.items():
            size, last = _size_at(given, side, price), _PLACES[side].stop - 1
            is_in_view = not given[1][last] or side * (price - given[0][last]) >= 0
            if not is_in_view or not (size or any(trace.shown for _, trace in ours)):
                continue
            named = header if header.price == price and _SIDES.get(header.side) == side else None
            left, moved = self._follow(ours, size, _size_at(self._given, side, price), named)
            is_about_ours |= bool(moved) and (header.side not in _SIDES or header.size == moved * bool(named))
            if left != size:
                others.setdefault(side, {})[price] = left
        prices, lots = given[0].copy(), given[1].copy()
        for side, changed in others.items():
            places = _PLACES[side]
            levels = _levels(given, places) | changed
            kept = [level for level in levels.items() if level[1]]
            if len(kept) < len(levels) == DEPTH:  # our levels have pushed others out of view
                last = prices[places][-1]
                kept += [
                    each for each in _levels(self._cleaned, places).items() if side * (each[0] - last) < 0
                ]
            prices[places], lots[places] = zip(*[*kept, *[(0, 0)] * DEPTH][:DEPTH], strict=True)
        return (prices, lots), is_about_ours

    def _follow(self, ours: Traced, size: int, before: int, named: Header | None) -> tuple[int, int]:
        """The lots that others have at one level, and by how many ours changed there."""
        change, moved = size - (before or sum(trace.shown for _, trace in ours)), 0
        if named and before and not any(named.size in trace.sizes(order) for order, trace in ours):
            change -= _DIRECTIONS.get(named.action, 0) * named.size  # another's order
        # New lots are more likely those of an order that is still to show than of an open one that has.
        if len(ours) > 1:
            ours.sort(key=lambda each: each[1].was_seen and each[1].left > 0)
        for order, trace in ours:
            shown = trace.shown
            trace.on_book(order, size, change, self._now_ns)
            size, change, moved = (
                size - trace.shown,
                change - (trace.shown - shown),
                moved + trace.shown - shown,
            )
        return size, abs(moved)


def _size_at(book: Book, side: int, price: int) -> int:
    prices = book[0][_PLACES[side]]
    return book[1][_PLACES[side].start + prices.index(price)] if price in prices else 0


def _levels(book: Book, places: slice) -> dict[int, int]:
    """Of one side: lots by price, best first."""
    return {price: lots for price, lots in zip(book[0][places], book[1][places], strict=True) if lots}
