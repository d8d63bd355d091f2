"""Steps a second of the fused C51 rollout, as a ratio to JAX on the same GPU in the same run.

    python -m benchmarks.rollout

Nine actions, 51 atoms, Thompson selection, 600 steps, on the noisy market. Both sides record every
observation, action and reward on the device. foxrl's time includes opening the accounts and
packing the weights.
"""

import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import numpy as np
import torch

from benchmarks import jax_rollout
from foxrl.learn.engines.fused import FusedEngine
from foxrl.learn.network import Network
from foxrl.run.compose import compose_config
from foxrl.run.market_world import MarketWorld
from foxrl.run.plan import Plan, build_network
from foxrl.sim.environment import Episodes, Steering

VARIED_ACTIONS = ["head.init_gain=1", "head.init_spread=null"]
STEERING = Steering(key=1, exploration=0.0)


def median_seconds(work: Callable[[], Any]) -> float:
    times = []
    for _ in range(8):
        began = time.perf_counter()
        jax.block_until_ready(work())
        torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])  # the first compiles


@torch.no_grad()
def check(engine: FusedEngine, network: Network, weights: jax_rollout.Weights, starts: Any) -> None:
    """foxrl's fills equal the CPU simulator's, and the peer computes the same network."""
    outcome, experience = engine.play(network, starts, STEERING, record=True)
    assert experience is not None
    reference = Episodes(engine.environment, next(engine.environment.tapes.windows(starts)), STEERING)
    for actions in experience.actions.cpu().numpy().T:
        reference.send(np.array(engine.environment.orders)[actions])
    np.testing.assert_array_equal(outcome.accounts, reference.accounts)

    observations = experience.observations[:, :40]
    expected, memory = network(observations).cpu().numpy(), jax_rollout.no_memory(weights, len(starts))
    for step, observation in enumerate(observations.cpu().numpy().swapaxes(0, 1)):
        got, memory = jax_rollout.logits(weights, jax.numpy.asarray(observation), memory, step)
        np.testing.assert_allclose(got, expected[:, step], atol=0.02, equal_nan=False)


def launch(engine: FusedEngine, network: Network, starts: Any) -> None:
    for window in engine.windows(starts):
        engine.launch(network, window, STEERING, record=True)


def measure(encoder: str) -> None:
    overrides = ["loader.market=noisy", "head=c51", "selector=thompson", "engine=fused"]
    plan = Plan(compose_config([*overrides, f"encoder={encoder}", *VARIED_ACTIONS]))
    world = MarketWorld(plan)
    environment, train = world.environment, world.spans["train"]
    torch.manual_seed(0)
    network = build_network(plan.config, len(environment.inputs), len(environment.orders)).cuda()
    engine = FusedEngine(environment, network, plan.parts["selector"])
    weights = {name: jax.numpy.asarray(value.cpu().numpy()) for name, value in network.state_dict().items()}
    market = environment.tapes.whole.features, environment.market.mid_ticks
    peer = partial(jax_rollout.rollout, weights, *map(jax.numpy.asarray, market), horizon=environment.horizon)

    random = np.random.default_rng(0)
    check(engine, network, weights, random.choice(train.starts, 64))
    for episodes in (4096, 32768):
        starts, steps = random.choice(train.starts, episodes), episodes * environment.horizon
        ours = steps / median_seconds(partial(launch, engine, network, starts))
        theirs = steps / median_seconds(partial(peer, jax.numpy.asarray(starts), jax.random.key(0)))
        print(f"{encoder:<10}{episodes:>9}{ours:>12.3g}{theirs:>12.3g}{ours / theirs:>8.1f}", flush=True)


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, JAX {jax.__version__}")
    print(f"{'encoder':<10}{'episodes':>9}{'foxrl':>12}{'JAX':>12}{'ratio':>8}")
    for name in ("identity", "mamba2"):
        measure(name)
