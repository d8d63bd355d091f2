"""The market's own orders, each beside a twin: the same order at a like moment, which nobody saw.

A real order is put in an instant before the true one, so the replay holds the market's answer to it. Both
rest for a while, and then take the far quote with what is left. What differs is what a replay misses.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.config.schema import Reaction
from foxrl.fills.queues import EXACT
from foxrl.market.events import BOOK, PRICE, SIZE, TRADE_LOTS, Events
from foxrl.market.pieces import MOST_EVENTS, is_tradable, pieces_of
from foxrl.market.records import ASK, BID, NANO
from foxrl.market.rows import Market
from foxrl.sim.probes import PROBE, Prober, classes_of

HOLD_NS = 30 * NANO
_BLOCK_NS, _FEWEST_BLOCKS, _FEWEST_ORDERS = 4 * HOLD_NS, 10, 50
_RECENT_NS, _NEAREST_NS, _FURTHEST_NS = 5 * NANO, 2 * HOLD_NS, 1200 * NANO
_LIKE_SPREAD, _LIKE_QUEUE, _LIKE_LAG = 0.12, 0.2, 0.05
_CANDIDATES, _ROUNDS = 16, 16
_PIECE_EVENTS, _MOST_ORDERS, _PLAYS_AN_EVENT = 400_000, 60_000, 50


class Outcomes(NamedTuple):
    """For each order."""

    filled: NDArray[Any]  # the share of its lots, while it rested
    cost_ticks: NDArray[Any]  # a lot, against the mid before it


class Pairs(NamedTuple):
    """For each real order and its twin."""

    lots: NDArray[Any]
    ahead: NDArray[Any]  # of the touch, in the finest ticks
    tick: NDArray[Any]
    spread: NDArray[Any]
    block: NDArray[Any]  # orders of one block share their luck
    real: Outcomes
    twins: Outcomes  # [reactions, orders]

    def classes(self, from_lots: tuple[int, ...]) -> NDArray[np.int32]:
        return classes_of(from_lots, self.ahead, self.tick, self.spread, self.lots)

    def mean_of(self, values: NDArray[Any], chosen: NDArray[Any]) -> tuple[float, float]:
        """With its standard error, which is infinite where the blocks are too few to tell."""
        blocks = np.unique(self.block[chosen], return_inverse=True)[1]
        mean, count = float(values[chosen].mean()) if len(blocks) else 0.0, blocks.max(initial=0) + 1
        if count < _FEWEST_BLOCKS or len(blocks) < _FEWEST_ORDERS:
            return mean, np.inf
        excess = np.bincount(blocks, values[chosen] - mean)
        return mean, float(np.sqrt(excess @ excess * count / (count - 1))) / len(blocks)

    def summary(self, chosen: NDArray[Any], reaction: int = 0) -> dict[str, Any]:
        """The extra cost is what the real orders paid beyond their twins, in ticks a lot."""
        twins = Outcomes._make(outcome[reaction] for outcome in self.twins)
        extra, error = self.mean_of(self.real.cost_ticks - twins.cost_ticks, chosen)
        low, high = (extra - 1.96 * error, extra + 1.96 * error) if error < np.inf else (None, None)
        return {
            "orders": int(chosen.sum()),
            "real_fill_rate": self.mean_of(self.real.filled, chosen)[0],
            "twin_fill_rate": self.mean_of(twins.filled, chosen)[0],
            "extra_cost": {"mean": extra, "low": low, "high": high},
        }


def pairs_in(market: Market, rows: range, reactions: Sequence[Reaction | None]) -> Pairs | None:
    """Orders that joined or improved the touch. Each twin is played under all of the `reactions`."""
    if not market.has_order_ids:
        return None
    parts, most_a_event = (
        [],
        _MOST_ORDERS / min(int(np.ptp(market.row_event[[rows[0], rows[-1]]])) + 1, MOST_EVENTS),
    )
    for events in pieces_of(market, rows, _PIECE_EVENTS):
        moments, draws = _Moments(events), np.random.default_rng(int(events.event_ns[0]))
        real = _new_orders(events, moments)
        length = np.mean(real["last_event"] - real["event"]) if len(real) else 1
        most = int(len(moments.ns) * min(most_a_event, _PLAYS_AN_EVENT / length)) + 1
        real = real[np.sort(draws.permutation(len(real))[:most])]
        real["tick_table"] = market.instrument.ticks.tables_on(
            market.calendar.days_of(moments.ns[real["event"]])
        )
        twin_ns = _like_moments(moments, real, draws)
        if twin_ns.any():
            parts.append(_played(market, events, moments, real[twin_ns > 0], twin_ns[twin_ns > 0], reactions))
    if not parts:
        return None
    *terms, real_parts, twin_parts = zip(*parts, strict=True)
    outcomes = (Outcomes(*np.concatenate(each, axis=-1)) for each in (real_parts, twin_parts))
    return Pairs._make([*map(np.concatenate, terms), *outcomes])


def _played(
    market: Market,
    events: Events,
    moments: "_Moments",
    real: NDArray[Any],
    twin_ns: NDArray[Any],
    reactions: Sequence[Reaction | None],
) -> Pairs:
    side, lots, ahead, twins = real["side"], real["lots"], moments.ahead(real), real.copy()
    twins["event"], twins["last_event"] = moments.at(twin_ns), moments.at(twin_ns + HOLD_NS)
    twins["price"] = moments.own(twins["event"], side, PRICE) + side * ahead
    tick = market.instrument.ticks.at(real["tick_table"], real["price"])

    def play(probes: NDArray[Any], reaction: Reaction | None) -> Outcomes:
        fills = Prober(events, market.instrument, EXACT, reaction).fills(probes)
        filled, spread = (
            np.bincount(fills["episode"], fills["lots"], len(probes)) / lots,
            moments.spread[probes["event"]],
        )
        crossed = moments.own(probes["last_event"], -side, PRICE)
        if reaction:
            place, size = classes_of(reaction.from_lots, ahead, tick, spread, lots)
            crossed = crossed + side * spread * np.array(reaction.retreat_spreads)[place, size]
        paid = filled * probes["price"] + (1 - filled) * crossed
        return Outcomes(filled, side * (paid - moments.mid[probes["event"]]))

    of_twins = Outcomes(*np.stack([play(twins, reaction) for reaction in reactions], axis=1))
    spread, block = moments.spread[real["event"]], moments.ns[real["event"]] // _BLOCK_NS
    return Pairs(lots, ahead, tick, spread, block, play(real, None), of_twins)


class _Moments:
    """The touch after each event."""

    def __init__(self, events: Events) -> None:
        self.ns, self.top = events.event_ns, events.levels[events.events[:, BOOK], :, 0].astype(np.int64)
        self.is_sound = is_tradable(self.top) & (events.events[:, BOOK] >= 0)
        self.spread = self.top[:, ASK, PRICE] - self.top[:, BID, PRICE]
        self.mid = self.top[..., PRICE].mean(1)
        last_sound = np.maximum.accumulate(
            np.where(self.is_sound, np.arange(len(self.ns)), self.is_sound.argmax())
        )
        self.mid, self._since_ns = self.mid[last_sound], (self.ns - self.ns[0]).astype(float)
        self._mid_area = np.append(0, np.cumsum((self.mid - self.mid[0])[:-1] * np.diff(self.ns)))

    def at(self, times_ns: NDArray[Any]) -> NDArray[Any]:
        return (np.searchsorted(self.ns, times_ns, "right") - 1).clip(0)

    def own(self, event: NDArray[Any], side: NDArray[Any], field: int) -> NDArray[Any]:
        return self.top[event, np.where(side > 0, BID, ASK), field]

    def ahead(self, orders: NDArray[Any]) -> NDArray[Any]:
        return orders["side"] * (orders["price"] - self.own(orders["event"], orders["side"], PRICE))

    def can_hold(self, event: NDArray[Any], times_ns: NDArray[Any]) -> NDArray[Any]:
        is_inside = (self.ns[0] + _RECENT_NS <= times_ns) & (times_ns + HOLD_NS <= self.ns[-1])
        return is_inside & self.is_sound[event] & self.is_sound[self.at(times_ns + HOLD_NS)]

    def activity(self, event: NDArray[Any], times_ns: NDArray[Any]) -> NDArray[Any]:
        """Of the last seconds, in powers of two."""
        return np.log2(1 + (event - self.at(times_ns - _RECENT_NS)).clip(0)).astype(int)

    def lag(self, event: NDArray[Any], times_ns: NDArray[Any], side: NDArray[Any]) -> NDArray[Any]:
        """How far that side's touch is behind the recent mid. A stale one is soon bettered anyway."""
        area = np.interp(
            [times_ns - _RECENT_NS - self.ns[0], times_ns - self.ns[0]], self._since_ns, self._mid_area
        )
        return side * (self.mid[0] + (area[1] - area[0]) / _RECENT_NS - self.own(event, side, PRICE))


def _new_orders(events: Events, moments: _Moments) -> NDArray[Any]:
    """Each is alone at its time, and changes nothing but its own side of the touch."""
    top, gaps_ns = moments.top, np.diff(moments.ns)
    is_alone = (gaps_ns > 0) & np.append(gaps_ns[1:] > 0, False) & (events.events[1:, TRADE_LOTS] == 0)
    is_alone &= moments.is_sound[1:] & moments.can_hold(np.arange(len(gaps_ns)), moments.ns[1:])
    improvement = np.diff(top[..., PRICE], axis=0) * [1, -1]
    lots = top[1:, :, SIZE] - (improvement == 0) * top[:-1, :, SIZE]
    is_still = (top[1:] == top[:-1]).all(2)
    event, book_side = np.nonzero(is_alone[:, None] & (improvement >= 0) & (lots > 0) & is_still[:, ::-1])
    orders = np.zeros(len(event), PROBE)
    orders["side"], orders["price"] = np.where(book_side == BID, 1, -1), top[event + 1, book_side, PRICE]
    orders["lots"], orders["is_limit"] = lots[event, book_side], True
    orders["event"], orders["last_event"] = event, moments.at(moments.ns[event + 1] + HOLD_NS)
    return orders


def _like_moments(moments: _Moments, real: NDArray[Any], draws: np.random.Generator) -> NDArray[Any]:
    """For each order a time nearby with a like spread, queue, activity and lag, or else zero."""
    side, event, ahead = real["side"], real["event"], moments.ahead(real)
    real_ns, spread, queue = moments.ns[event + 1], moments.spread[event], moments.own(event, side, SIZE)
    activity, lag = moments.activity(event, real_ns), moments.lag(event, real_ns, side)
    found = np.zeros(len(real), np.int64)
    furthest_ns = np.clip(moments.ns[-1] - moments.ns[0], _NEAREST_NS + 1, _FURTHEST_NS)
    for _ in range(_ROUNDS):
        left = np.flatnonzero(found == 0)[:, None]
        shape = len(left), _CANDIDATES
        tried_ns = real_ns[left] + draws.choice([-1, 1], shape) * draws.integers(
            _NEAREST_NS, furthest_ns, shape
        )
        tried = moments.at(tried_ns)
        is_like = np.abs(moments.spread[tried] - spread[left]) <= _LIKE_SPREAD * spread[left]
        is_like &= moments.spread[tried] > ahead[left]
        has_like_queue = (
            np.abs(moments.own(tried, side[left], SIZE) - queue[left]) <= _LIKE_QUEUE * queue[left]
        )
        is_like &= has_like_queue | (ahead[left] > 0)
        # The last tests are slow, so only the few that are left take them.
        order, tried, tried_ns = np.broadcast_to(left, shape)[is_like], tried[is_like], tried_ns[is_like]
        fits = moments.can_hold(tried, tried_ns) & (moments.activity(tried, tried_ns) == activity[order])
        fits &= np.abs(moments.lag(tried, tried_ns, side[order]) - lag[order]) <= _LIKE_LAG * spread[order]
        found[order[fits]] = tried_ns[fits]
    return found
