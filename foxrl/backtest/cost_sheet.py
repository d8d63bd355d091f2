"""What each parent order cost, from the exchange's journal."""

from collections.abc import Iterable
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.backtest.blotter import parts_of
from foxrl.backtest.volume import Traded
from foxrl.judge.costs import CostSheet, Group
from foxrl.judge.result_split import PARTS
from foxrl.market.records import NANO
from foxrl.sim.config import SimConfig
from foxrl.sim.journal import Kind
from foxrl.sim.simulator import Outcome

_SCHEDULE_POINTS = 31


def cost_sheet(
    sim_config: SimConfig,
    starts: NDArray[Any],
    outcome: Outcome,
    journal: Iterable[NDArray[Any]],
    traded: Traded,
) -> CostSheet:
    market, lots, sides = sim_config.market, sim_config.mandate.opening_lots, outcome.accounts["side"]
    columns: dict[str, NDArray[Any]] = {name: np.zeros(len(starts)) for name in (*PARTS, "seconds_to_fill")}
    for entries in journal:
        fills = entries[entries["kind"] >= Kind.ACTIVE_FILL]
        first_rows = starts[fills["episode"]]
        of_fills = {part: -ticks for part, ticks in parts_of(market, first_rows, fills).items()}
        of_fills["seconds_to_fill"] = fills["lots"] * ((fills["ns"] - market.row_ns[first_rows]) / NANO)
        for name, values in of_fills.items():
            columns[name] += np.bincount(fills["episode"], values, len(starts)) / lots

    shortfalls, has_trades = -outcome.returns, traded.lots > 0
    vwap_shortfalls = sides * (traded.vwap_ticks - market.mid_ticks[starts])
    columns |= {
        "vwap_slippage": (shortfalls - columns["fees"] - vwap_shortfalls) * has_trades,
        "episodes_with_trades": has_trades,
        "lots": np.full(len(starts), lots),
        "maker_lots": outcome.ledger["maker_lots"].sum(1),
        "volume": traded.lots,
    }
    days = market.calendar.days_of(market.row_ns[starts])
    groups = {
        "side": {"buy": sides > 0, "sell": sides < 0},
        "size": {str(lots): np.full(len(starts), True)},
        "day": {date.fromordinal(day).isoformat(): days == day for day in np.unique(days)},
    }
    done = np.append(0, (1 - np.abs(outcome.ledger["position"]) / lots).sum(0))
    schedule = np.interp(np.linspace(0, sim_config.horizon, _SCHEDULE_POINTS), range(len(done)), done)
    return CostSheet(
        {
            by: {
                name: Group.of(shortfalls[inside], {key: values[inside] for key, values in columns.items()})
                for name, inside in named.items()
            }
            for by, named in groups.items()
        },
        schedule.tolist(),
    )
