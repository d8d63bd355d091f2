"""Replays a desk's log, fits the latency and the queue model to its earlier days, and tests on the later."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.calibration.comparing import SUMS, Compared, distance_of, sums_of
from foxrl.calibration.order_log import LoggedOrder, OrderLog
from foxrl.calibration.replaying import replay, taken_out
from foxrl.calibration.stretches import LONGEST_DELAY_NS, Stretch, session_ends, stretches_for
from foxrl.calibration.tracing import Trace, beats_chance, candidates, likeliest, times_by_id
from foxrl.config.schema import Costs, EpisodeSettings
from foxrl.fills.queues import EXACT, queue_models
from foxrl.market.records import NANO, utc
from foxrl.market.rows import Market
from foxrl.sim.fill import SimulatedFill
from foxrl.sim.latency import due_times_ns
from foxrl.sim.probes import Prober

log = logging.getLogger(__name__)

FORMAT = 1
_FEWEST_ORDERS, _LATENCY_SAMPLES, _CLEAR = 20, 20, 2
_ORDERS_SAMPLED = 500
_IS_IT_OURS = (
    "Is it of another instrument, or in local time? Give each time its zone, or set loader.timezone."
)


class _Player(NamedTuple):
    fill: SimulatedFill
    costs: Costs


def calibrate(
    order_log: OrderLog, market: Market, fill: SimulatedFill, episode: EpisodeSettings
) -> dict[str, Any]:
    """What calibration.json holds."""
    orders, ends_ns = _within_the_data(order_log, market)
    by_id = times_by_id(market, orders)
    traces = _traced(order_log, market, orders, ends_ns, by_id)
    is_early, by_days = _earlier(market, orders)
    delays_ns = [trace.delay_ns for trace in compress(traces, is_early) if trace]
    samples_us = _latency_samples(delays_ns) if order_log.time_step_ns < NANO // 10 else None
    fitted = replace(episode, latency_us=samples_us, feed_latency_us=[0]) if samples_us else episode
    models = ({"exact": EXACT} if market.has_order_ids else {}) | queue_models()  # the least flattering first
    players = {name: _Player(model, fitted.costs) for name, model in models.items()}
    compared = _played(market, orders, traces, ends_ns, {"simulated": _Player(fill, episode.costs)} | players)
    model = _best_model(compared, list(models), is_early)
    compared = compared._replace(sums={**compared.sums, "fitted": compared.sums[model or next(iter(models))]})

    is_any, are_given, are_all = (
        np.ones(len(orders), bool),
        ("real", "simulated"),
        ("real", "simulated", "fitted"),
    )
    found = [bool(trace and shown_ns) for trace, shown_ns in zip(traces, by_id, strict=True)]
    warnings = order_log.skipped.sentences()
    if delays_ns and np.median(delays_ns) < 0:
        warnings.append("Orders show in the data before the log sends them, so the two clocks differ.")
    for warning in warnings:
        log.warning("%s", warning)
    later = ~is_early
    return {
        "format": FORMAT,
        "data": market.feed.name,
        **compared.table(is_any, are_given),
        "agreement": compared.agreement("simulated", is_any),
        "found": {"by_id": sum(found), "by_terms": sum(map(bool, traces)) - sum(found)},
        "by_size": {
            name: compared.table(group, are_given)
            for name, group in compared.by_size(market.feed.lot_size).items()
        },
        "by_distance": {
            name: compared.table(group, are_given) for name, group in compared.by_distance().items()
        },
        "filled_by_age": {player: compared.filled_by_age(player, is_any) for player in are_given},
        "fitted": {
            "orders": int(is_early.sum()),
            "by_days": by_days,
            "latency_us": samples_us and float(np.median(samples_us)),
            "latency_samples_us": samples_us,
            "queue_model": model,
        },
        "later": {
            "from": utc(orders[later.argmax()].sent_ns),
            **compared.table(later, are_all),
            "agreement": {player: compared.agreement(player, later) for player in are_all[1:]},
        }
        if later.any()
        else None,
        "warnings": warnings,
    }


def _within_the_data(order_log: OrderLog, market: Market) -> tuple[list[LoggedOrder], NDArray[np.int64]]:
    """Those orders, and until when each may rest."""
    closes_ns = session_ends(market, np.array([order.sent_ns for order in order_log.orders]))
    outside = list(compress(order_log.orders, closes_ns == 0))
    if len(outside) == len(closes_ns):
        held = f"{utc(market.segments['first_ns'][0])} to {utc(market.segments['last_ns'][-1])}"
        cause = f"is at {utc(outside[0].sent_ns)}. No order is within the data's sessions, from {held}."
        raise order_log.wrong(outside[0].row, f"{cause} {_IS_IT_OURS}")
    for order in outside:
        order_log.skipped.add("Orders outside the data's sessions, left out", order.row)
    orders = list(compress(order_log.orders, closes_ns))
    return orders, np.minimum(
        [_end_ns(order, order_log.last_ns) for order in orders], closes_ns[closes_ns > 0]
    )


def _end_ns(order: LoggedOrder, last_ns: int) -> int:
    """Nobody knows when a filled order would have been cancelled. It may rest as long again."""
    if order.is_cancelled:
        return order.cancels[-1][0] + LONGEST_DELAY_NS
    if order.is_finished or order.price is None:
        filled_ns = order.fills[-1].ns if order.fills else order.sent_ns
        return filled_ns + max(filled_ns - order.sent_ns, LONGEST_DELAY_NS)
    return max(last_ns, order.sent_ns + LONGEST_DELAY_NS)


def _traced(
    order_log: OrderLog,
    market: Market,
    orders: Sequence[LoggedOrder],
    ends_ns: NDArray[Any],
    by_id: Sequence[int | None],
) -> list[Trace | None]:
    options, strays, are_shown = [], [], []
    for stretch, places in stretches_for(market, orders, ends_ns):
        options += [candidates(stretch, orders[place], by_id[place]) for place in places]
        sampled = (place for place in places if place % (len(orders) // _ORDERS_SAMPLED + 1) == 0)
        are_shown += [beats_chance(stretch, orders[place], options[place]) for place in sampled]
        strays += [orders[place] for place in places if _strays(stretch, orders[place])]
    if 2 * len(strays) > sum(bool(order.fills) for order in orders):
        raise order_log.wrong(
            strays[0].row,
            f"fills at a price that {market.feed.name} did not have then, as most orders do. {_IS_IT_OURS}",
        )
    for order in strays:
        order_log.skipped.add("Orders that fill at a price which the data did not have then", order.row)
    if np.mean(are_shown) < 0.5:  # then those that fit are others' orders
        options = [own * bool(shown_ns) for own, shown_ns in zip(options, by_id, strict=True)]
    for order in compress(orders, [not own for own in options]):
        order_log.skipped.add("Orders that were not found in the data, and so not taken out of it", order.row)
    return likeliest(options)


def _strays(stretch: Stretch, order: LoggedOrder) -> bool:
    """Whether its first fill is outside the touch of that second by more than the spread."""
    if not order.fills:
        return False
    time_ns, _, price = order.fills[0]
    first, last = stretch.at([time_ns - LONGEST_DELAY_NS, time_ns + LONGEST_DELAY_NS])
    low, high = (touch := stretch.touch(slice(first, last + 1))).min(), touch.max()
    return bool(price < 2 * low - high or price > 2 * high - low)


def _earlier(market: Market, orders: Sequence[LoggedOrder]) -> tuple[NDArray[np.bool_], bool]:
    """The first half of the days, or of a lone day's orders. It also says whether there are several days."""
    days = np.unique(
        market.calendar.days_of(np.array([order.sent_ns for order in orders])), return_inverse=True
    )[1]
    parts = days if days.any() else np.arange(len(orders))
    return parts <= parts[-1] // 2, bool(days.any())


def _latency_samples(delays_ns: Sequence[int]) -> list[float] | None:
    if len(delays_ns) < _FEWEST_ORDERS:
        return None
    shares = (np.arange(_LATENCY_SAMPLES) + 0.5) / _LATENCY_SAMPLES
    samples = (np.quantile(delays_ns, shares, method="nearest").clip(0) / 1000).round(1).tolist()
    return samples if samples[0] < samples[-1] else samples[:1]


def _played(
    market: Market,
    orders: Sequence[LoggedOrder],
    traces: Sequence[Trace | None],
    ends_ns: NDArray[Any],
    players: Mapping[str, _Player],
) -> Compared:
    sums = {name: np.zeros(len(orders), SUMS) for name in ("real", *players)}
    distances, sent_ns = np.zeros(len(orders), int), np.array([order.sent_ns for order in orders])
    moments = np.unique([*sent_ns, *(ns for order in orders for ns, _ in order.cancels)])
    due_ns = {
        player.costs: dict(zip(moments.tolist(), due_times_ns(player.costs, moments).tolist(), strict=True))
        for player in players.values()
    }
    ticks = market.row_tick[(market.row_ns.searchsorted(sent_ns) - 1).clip(0)]
    for stretch, places in stretches_for(market, orders, ends_ns):
        probers = {
            name: Prober(stretch.events, market.instrument, player.fill) for name, player in players.items()
        }
        for place in places:
            order, trace, end_ns = orders[place], traces[place], int(ends_ns[place])
            seen = stretch.at(order.sent_ns)
            touch = stretch.touch(max(min(seen, trace.event - 1), 0) if trace else seen)
            fills, times_ns = {"real": order.fills}, [order.sent_ns, *(ns for ns, _ in order.cancels)]
            with taken_out(stretch, order, trace, end_ns):
                for name, player in players.items():
                    due = list(map(due_ns[player.costs].__getitem__, times_ns))
                    fills[name] = replay(stretch, probers[name], order, trace, due, end_ns)
            distances[place] = distance_of(order, touch, ticks[place])
            for name, own in fills.items():
                sums[name][place] = sums_of(stretch, order, own, touch.mean())
    return Compared(
        np.array([order.lots for order in orders]), distances, (ends_ns - sent_ns + 1) / NANO, sums
    )


def _best_model(compared: Compared, models: Sequence[str], is_early: NDArray[Any]) -> str | None:
    """A later one must time the fills clearly better, and must not clearly fill too much."""
    chosen = is_early & (compared.distance > 0)
    if chosen.sum() < _FEWEST_ORDERS:
        return None

    def is_clear(values: NDArray[Any]) -> bool:
        return bool(values[chosen].mean() > _CLEAR * values[chosen].std() / np.sqrt(chosen.sum()))

    best = models[0]
    for model in models[1:]:
        overfills = is_clear((compared.sums[model]["lots"] - compared.sums["real"]["lots"]) / compared.lots)
        if not overfills and is_clear(compared.timing_errors(best) - compared.timing_errors(model)):
            best = model
    return best
