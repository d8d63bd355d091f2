"""Steps a second, with nine actions, 51 atoms and Thompson selection. Every step is recorded."""

from functools import partial
from typing import Any

import jax
import numpy as np
import torch

from benchmarks.peers import jax_dqn, torch_graphs
from benchmarks.peers.recipe import market_of, recipe_of
from benchmarks.speed.common import NOISY, Setup, median_seconds, peak_megabytes
from foxrl.learn.engines.device import Batch
from foxrl.learn.engines.fused import Rollout
from foxrl.learn.packing import pack
from foxrl.run.training import Training
from foxrl.sim.config import SIM_PARAMS, RolloutParams

THOMPSON = [*NOISY, "selector=thompson", "head.init_gain=1", "head.init_spread=null", "agent.rounds=1"]
EACH_ONCE = [
    *("agent.episodes_per_round=4096", "agent.replay_episodes=4096", "agent.updates_per_round=8"),
    *(f"agent.batch_size={512 * 600}", "agent.stretch=600", "agent.target_every=8"),
]
_FLOAT32_RATE = 3e13  # multiply-adds a second of an H100 or H200


def rollout_rate(training: Training, episodes: int) -> float:
    """As training plays: in TF32, from accounts that are opened on the device."""
    engine, ctx = training.engine, training.contexts[0]
    sim_config, starts = (
        engine.sim_config,
        np.random.default_rng(0).choice(ctx.training_data.starts, episodes),
    )
    kernel = Rollout(engine.gpu, sim_config, ctx.network, engine.selector, episodes, float32=False)
    batch = Batch.allocate(sim_config, episodes, True, engine.device)
    weights = pack(ctx.network).cuda()[None]
    opened = torch.from_numpy(sim_config.data_loader.accounts_on_whole(starts).view(np.uint8)).cuda()
    params, address = engine.gpu.mapped(SIM_PARAMS)
    params[:] = sim_config.params(RolloutParams(key=1, exploration=0), 0)

    def play() -> None:
        batch.accounts.copy_(opened)
        kernel.launch(engine.market_data, batch, address, weights)

    return episodes * sim_config.horizon / median_seconds(play)


def multiply_adds(network: Any) -> tuple[int, int, int]:
    """For a step: of the encoder, of the whole head, and of one action's part of it."""
    encoder, head = network.encoder, network.head.linear.weight.numel()
    of_matrices = sum(weight.numel() for weight in encoder.parameters() if weight.dim() == 2)
    window = encoder.window * (encoder.width + encoder.state) if of_matrices else 0
    return of_matrices + window, head, head // network.head.actions


def training() -> None:
    """steps a second, market orders only; a round is 4,096 episodes, and 8 updates on 512 whole ones each"""
    setup = Setup(*THOMPSON, *EACH_ONCE, market_only=True)
    peak_megabytes()
    prepared = setup.training()
    recipe, market, network = recipe_of(prepared), market_of(prepared), prepared.contexts[0].network
    steps = recipe.dqn_config.episodes * recipe.horizon
    ours, peak = (
        steps / median_seconds(partial(prepared.agent.runner.run, prepared.agent.schedule)),
        peak_megabytes(),
    )

    hyperparams = (0, 0.0, float(prepared.agent.schedule["lr"][0, 0]))
    on_device, state = jax.device_put(market), jax_dqn.start(recipe, jax_dqn.weights_of(network), 0)
    one_round = jax.jit(partial(jax_dqn.train_round, recipe), donate_argnums=1)

    def in_jax() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(one_round(on_device, state, hyperparams))

    of_jax = steps / median_seconds(in_jax)
    in_torch = torch_graphs.Trainer(recipe, market, network.cuda())
    of_torch = steps / median_seconds(partial(in_torch.train_round, *hyperparams), 2)
    encoder, head, one_action = multiply_adds(network)
    floor = _FLOAT32_RATE / (2 * (encoder + head) + 3 * (encoder + one_action))  # act, target, and learn
    print(f"  {_against_peers(ours, of_jax, of_torch)}; {peak}; {_against_floor(ours, floor)}")


def _against_peers(ours: float, of_jax: float, of_torch: float) -> str:
    peers = {"JAX": of_jax, "torch graphs": of_torch}
    return ", ".join(
        [f"foxrl {ours:.3g}", *(f"{name} {rate:.3g} ({ours / rate:.1f}x)" for name, rate in peers.items())]
    )


def _against_floor(ours: float, floor: float) -> str:
    return f"{ours / floor:.0%} of the float32 floor, {floor:.2g}"
