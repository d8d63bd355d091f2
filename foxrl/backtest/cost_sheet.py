"""What each parent order cost, from the exchange's journal and from what others traded meanwhile."""

from collections.abc import Iterable
from datetime import date
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.backtest.blotter import parts_of
from foxrl.config.sizes import size_of, size_text
from foxrl.judge.costs import CostSheet, Group
from foxrl.judge.intervals import FloatArray
from foxrl.judge.result_split import PARTS
from foxrl.market.events import TRADE_HALF_TICKS
from foxrl.market.records import NANO
from foxrl.sim.config import SimConfig
from foxrl.sim.journal import Kind
from foxrl.sim.market_data import volume_so_far
from foxrl.sim.simulator import Outcome

_SCHEDULE_POINTS, _SIZE_BANDS = 31, 4


class Traded(NamedTuple):
    """By others, for each episode, up to its deadline or its horizon."""

    lots: FloatArray
    vwap_ticks: FloatArray  # 0 where nothing traded


def traded_by_others(sim_config: SimConfig, starts: NDArray[Any]) -> Traded:
    parts = []
    for market_data, accounts, _ in sim_config.data_loader.windows(starts):
        prices = market_data.events[:, TRADE_HALF_TICKS] / (2 * sim_config.market.units_a_tick)
        value = volume_so_far(market_data.events, market_data.rows["event"], prices)
        so_far, first = np.stack([market_data.row_volume, value]), accounts["start"]
        parts.append(so_far[:, first + sim_config.steps_of(accounts)] - so_far[:, first])
    lots, value = np.hstack(parts)
    return Traded(lots, value / lots.clip(1))


def cost_sheet(
    sim_config: SimConfig,
    starts: NDArray[Any],
    outcome: Outcome,
    journal: Iterable[NDArray[Any]],
    traded: Traded,
) -> CostSheet:
    market, parents = sim_config.market, outcome.accounts["parent"]
    lots, sides = parents["lots"], parents["side"]
    totals = {name: np.zeros(len(starts)) for name in (*PARTS, "seconds_to_fill", "unfilled_lots")}
    for entries in journal:
        fills = entries[entries["kind"] >= Kind.ACTIVE_FILL]
        first_rows, is_unfilled = starts[fills["episode"]], fills["kind"] == Kind.UNFILLED
        of_fills = {part: -ticks for part, ticks in parts_of(market, first_rows, fills).items()}
        of_fills["seconds_to_fill"] = fills["lots"] * ((fills["ns"] - market.row_ns[first_rows]) / NANO)
        of_fills["unfilled_lots"] = fills["lots"] * is_unfilled
        for name, values in of_fills.items():
            totals[name] += np.bincount(fills["episode"], values, len(starts))

    shortfalls, has_trades = -outcome.results * (sim_config.mandate.lots_a_result / lots), traded.lots > 0
    vwap_shortfalls = sides * (traded.vwap_ticks - market.mid_ticks[starts])
    totals |= {
        "vwap_slippage": (lots * (shortfalls - vwap_shortfalls) - totals["fees"]) * has_trades,
        "lots_with_trades": lots * has_trades,
        "filled_lots": lots - totals["unfilled_lots"],
        "maker_lots": outcome.ledger["maker_lots"].sum(1),
        "volume": traded.lots,
    }
    days = market.calendar.days_of(market.row_ns[starts])
    size_bands = _size_bands(*sim_config.parent_ranges["lots"], market.feed.lot_size)
    groups = {
        "side": {"buy": sides > 0, "sell": sides < 0},
        "size": {name: (lots >= low) & (lots <= high) for name, low, high in size_bands},
        "day": {date.fromordinal(day).isoformat(): days == day for day in np.unique(days)},
    }
    return CostSheet(
        {
            by: {
                name: Group.of(
                    shortfalls[inside], lots[inside], {key: each[inside] for key, each in totals.items()}
                )
                for name, inside in named.items()
                if inside.any()
            }
            for by, named in groups.items()
        },
        _schedule(outcome).tolist(),
    )


def _size_bands(fewest: int, most: int, lot_size: float) -> list[tuple[str, int, int]]:
    """Each one's name, and its smallest and largest size."""
    sizes = np.arange(fewest, most + 1)
    ends = ((band[0], band[-1]) for band in np.array_split(sizes, min(_SIZE_BANDS, len(sizes))))
    return [
        ("-".join(size_text(size_of(end, lot_size)) for end in sorted({low, high})), low, high)
        for low, high in ends
    ]


def _schedule(outcome: Outcome) -> NDArray[Any]:
    """The lots that are done at even shares of each parent's own time."""
    parents, done = outcome.accounts["parent"], np.zeros(_SCHEDULE_POINTS)
    for steps in np.unique(parents["steps"]):
        alike = parents["steps"] == steps
        left = np.abs(outcome.ledger["position"][alike, :steps]).sum(0)
        times = np.linspace(0, steps, _SCHEDULE_POINTS)
        done += np.interp(times, range(steps + 1), np.append(0, parents["lots"][alike].sum() - left))
    return done
