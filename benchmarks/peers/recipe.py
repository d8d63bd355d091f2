"""What a peer needs to train as foxrl does, taken from foxrl's own set-up."""

from typing import Any, NamedTuple

import numpy as np

from foxrl.learn.dqn.schedule import Regime
from foxrl.plugins.selector.thompson import Thompson
from foxrl.run.training import Training
from foxrl.sim.orders import Order

COST_TICKS = 0.75  # half the planted markets' spread, and the default fee


class Market(NamedTuple):
    features: Any
    moves: Any  # of the mid, to the next row
    starts: Any
    validation_starts: Any
    after: Any  # [position + 1, action]: the position that follows


class Recipe(NamedTuple):
    regime: Regime
    horizon: int
    inputs: int
    context: int
    thompson: bool
    gamma: float
    reward_scale: float
    weight_decay: float
    grad_clip: float
    averaging: float
    target_every: int
    action_gap: float
    mean_weight: float
    masked_product: bool = False  # of Mamba-2's sum, in JAX. Otherwise it sums over lags


def market_of(training: Training) -> Market:
    environment, bench = training.engine.environment, training.benches[0]
    orders, position = np.array(environment.orders), np.arange(-1, 2)[:, None]
    after = np.clip(position + (orders == Order.BUY) - (orders == Order.SELL), -1, 1) * (
        orders != Order.FLATTEN
    )
    moves = np.diff(environment.market.mid_ticks, append=0).astype(np.float32)
    return Market(
        environment.tapes.whole.features, moves, bench.course.starts, bench.validation.starts, after
    )


def recipe_of(training: Training) -> Recipe:
    agent, bench = training.agent, training.benches[0]
    network = bench.network
    return Recipe(
        agent.regime,
        bench.course.steps,
        network.inputs,
        network.encoder.context,
        isinstance(bench.selector, Thompson),
        *(agent.gamma, agent.scale, agent.weight_decay, agent.grad_clip, agent.averaging, agent.target_every),
        *(network.head.action_gap, network.head.mean_weight),
    )
