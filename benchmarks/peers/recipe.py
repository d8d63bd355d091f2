"""What a peer needs to train as foxrl does, taken from foxrl's own set-up."""

from typing import Any, NamedTuple

import numpy as np

from foxrl.contracts.commands import OrderCode
from foxrl.learn.dqn.schedule import DqnConfig
from foxrl.plugins.selector.thompson import Thompson
from foxrl.run.training import Training

COST_TICKS = 0.75  # half the synthetic markets' spread, and the default fee


class Market(NamedTuple):
    features: Any
    moves: Any  # of the mid, to the next row
    starts: Any
    validation_starts: Any
    after: Any  # [position + 1, action]: the position that follows


class Recipe(NamedTuple):
    dqn_config: DqnConfig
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


def market_of(training: Training) -> Market:
    sim_config, ctx = training.engine.sim_config, training.contexts[0]
    orders, position = np.array(sim_config.orders), np.arange(-1, 2)[:, None]
    after = np.clip(position + (orders == OrderCode.BUY) - (orders == OrderCode.SELL), -1, 1) * (
        orders != OrderCode.FLATTEN
    )
    moves = np.diff(sim_config.market.mid_ticks, append=0).astype(np.float32)
    return Market(
        sim_config.data_loader.whole.features, moves, ctx.training_data.starts, ctx.validation.starts, after
    )


def recipe_of(training: Training) -> Recipe:
    agent, ctx = training.agent, training.contexts[0]
    network = ctx.network
    return Recipe(
        agent.dqn_config,
        ctx.training_data.steps,
        network.inputs,
        network.encoder.context,
        isinstance(ctx.selector, Thompson),
        *agent.schedule[0, 0][["gamma", "reward_scale"]].tolist(),
        *(agent.weight_decay, agent.grad_clip, agent.averaging, agent.target_every),
        *(network.head.action_gap, network.head.mean_weight),
    )
