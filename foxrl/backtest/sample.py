"""One test episode in detail, for the report."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.backtest.players import Players
from foxrl.config.sizes import size_of
from foxrl.market.events import PRICE
from foxrl.market.records import NANO, utc
from foxrl.market.rows import Market
from foxrl.sim.config import SimConfig
from foxrl.sim.journal import Kind
from foxrl.sim.simulator import Outcome, VectorSimulator

_MOST_STEPS, _ENTRIES_A_COMMAND = 1000, 24
_SHOWN = {
    Kind.LIMIT_ORDER: "limit",
    Kind.ACTIVE_FILL: "active",
    Kind.PASSIVE_FILL: "passive",
    Kind.CLOSING_FILL: "close",
}


def sample_episode(
    sim_config: SimConfig, starts: NDArray[Any], played: Outcome, players: Players, player: int
) -> dict[str, Any]:
    """That of the median result, so that it is no showpiece."""
    market, results, legs = sim_config.market, played.results, sim_config.shape.legs
    episode = int(np.argsort(results, kind="stable")[len(starts) // 2])
    one, sent = slice(episode, episode + 1), played.sent[episode]
    steps = min(int(sim_config.steps_of(played.accounts)[episode]), _MOST_STEPS)
    (window,) = sim_config.data_loader.windows(starts[one], played.accounts["parent"][one])
    simulator = VectorSimulator(
        sim_config, window, players.rollout_params[player], _ENTRIES_A_COMMAND * legs * steps
    )
    simulator.send_all(sent)  # in one call, since a member's thread waits for the GIL after each
    entries, tick = simulator.journal.written, market.feed.tick_nano / NANO
    entries = entries[entries["step"] < steps]
    first_order = min(int(entries["order"][0]) // legs, steps - 1) if len(entries) else 0
    held, lot_size = (
        simulator.ledger["position"][0, :steps] - window.accounts["position"],
        market.feed.lot_size,
    )
    return {
        "episode": episode,
        "from": utc(market.row_ns[starts[episode]]),
        "result": float(results[episode]),
        "mid": (market.mid_ticks[starts[episode] :][: steps + 1] * tick).tolist(),
        "touch": (
            market.touch[starts[episode] :][: steps + 1, :, PRICE].T * tick / market.units_a_tick
        ).tolist(),
        "position": [0, *size_of(held, lot_size).tolist()],
        "orders": [
            [step, _SHOWN[kind], size_of(side * lots, lot_size), price * tick / market.units_a_tick]
            for step, kind, side, lots, price in entries[["step", "kind", "side", "lots", "price"]].tolist()
            if kind in _SHOWN
        ],
        "returns": players.predicted(player, window, sent[: first_order + 1]),
    } | ({"quotes": _quotes(market, steps, entries)} if sim_config.makes_a_market else {})


def _quotes(market: Market, steps: int, entries: NDArray[Any]) -> list[list[Any]]:
    """For each: the steps between which it rested, its side and its price."""
    unit = market.feed.tick_nano / NANO / market.units_a_tick
    ends = {
        order: step + (kind != Kind.CANCEL or step == steps - 1)
        for order, step, kind in entries[["order", "step", "kind"]].tolist()
    }
    placed = entries[entries["kind"] == Kind.LIMIT_ORDER][["order", "step", "side", "price"]].tolist()
    return [[step, ends[order], side, price * unit] for order, step, side, price in placed]
