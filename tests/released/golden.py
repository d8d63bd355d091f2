"""Plays given orders on rough books, through every rule of the simulator."""

import itertools
from typing import NamedTuple

import numpy as np

from foxrl.fills.hazard import FEATURES, TERMS, Coefficients
from foxrl.sim.commands import Send, sized
from foxrl.sim.config import RolloutParams
from foxrl.sim.simulator import VectorSimulator
from tests.support.parts import market_of, plugin, sim_config_of

EPISODES, HORIZON = 16, 30
_ENTRIES_A_STEP = 24


class Case(NamedTuple):
    task: str
    fill: str
    latency_us: int
    actions: str

    def __str__(self):
        return "-".join(map(str, self))


FILLS = ("pessimistic", "probabilistic", "optimistic", "fitted")
CASES = [
    *itertools.starmap(Case, itertools.product(("trade", "execute"), FILLS, (0, 700, 20_000), ["full"])),
    *itertools.starmap(
        Case,
        itertools.product(
            ("trade", "execute"), ["probabilistic"], (0, 7000), ("continuous", "continuous_market")
        ),
    ),
]


def inputs_of(case, seed, episodes=EPISODES):
    """Half of the orders wait, so that the others rest. A third carry a size, above their number."""
    random, shape = np.random.default_rng(seed), (episodes, HORIZON)
    codes = random.integers(9, size=shape) * (random.random(shape) < 0.5)
    has_size = (random.random(shape) < 1 / 3) & (codes != 0)
    orders = np.where(has_size, random.integers(1, 40, shape) << 4 | codes, codes)
    inputs = {"starts": random.integers(250, size=episodes), "orders": orders.astype(np.int32)}
    inputs["orders"][random.random(shape) < 0.02] = 9
    if case.actions != "full":
        inputs["points"] = random.uniform(-1.1, 1.1, (*shape, 2)).clip(-1, 1).astype(np.float16)
    return inputs


def commands_of(orders):
    numbers = orders & 15
    has_size = (orders > 15) & (numbers < 7)  # that of an order to flatten is the position
    plain = np.array(list(Send))[numbers]
    return np.where(has_size, sized(plain, orders >> 4), plain)


def play(case, records, inputs, folder):
    """A continuous case sends its points, and also asks which points would have sent the orders."""
    market = market_of(records, 3, alpha=lambda ns: (ns % 1013 - 506) / 256)
    sizes = {"lots": 6, "max_position": 40} if case.task == "trade" else {"lots": 120, "child_lots": 7}
    fill = _fitted(folder) if case.fill == "fitted" else case.fill
    sim_config = sim_config_of(
        market, HORIZON, case.actions, 0.17, case.latency_us, case.task, fill, **sizes
    ).without(["countdown", "parent", "order_scales"])
    rollout_params = RolloutParams(key=2**62 + 5, threshold=0.6 * (case.actions == "full"), attenuation=0.8)
    (window,) = sim_config.data_loader.windows(inputs["starts"])
    episodes = VectorSimulator(
        sim_config, window, rollout_params, _ENTRIES_A_STEP * inputs["orders"].size, normals=2
    )
    observations, cells = [], []
    for step, orders in enumerate(commands_of(inputs["orders"]).T):
        episodes.observe()
        observations.append(episodes.observations.copy())
        if "points" in inputs:
            cells.append(episodes.points_for(orders, rollout_params))
            episodes.act(inputs["points"][:, step].astype(np.float32))
        else:
            episodes.send(orders)
    outcome, journal = episodes.outcome(), episodes.journal.entries[: episodes.journal.used[0]]
    return {
        **{f"journal.{field}": journal[field] for field in journal.dtype.names},
        "rewards": outcome.rewards,
        "observations": np.array(observations)[:, :4],
        "points": np.array(cells),
        "draws": np.hstack([episodes.draws, episodes.noise]),
    }


def _fitted(folder):
    """Given weights, since a fit's last digits depend on the machine."""
    weights = [[intercept, *[0.0] * (len(TERMS) - 2), 0.5] for intercept in (-1.5, -2.5)]
    coefficients = Coefficients(
        **{"buy": weights, "sell": weights, "lowest": [0] * len(FEATURES), "highest": [1] * len(FEATURES)},
        **{"lots": 2, "rest_steps": 10, "snapshot_interval": 3, "tick": 0.25},
        **{"data": "rough books", "from_ns": 0, "to_ns": 1},
    )
    (folder / "fill.json").write_text(coefficients.text())
    return plugin("fill", "fitted", path=str(folder / "fill.json"))
