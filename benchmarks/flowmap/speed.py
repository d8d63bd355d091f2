"""Updates in a CUDA graph against eager torch, rollouts, and how long each selector takes to decide.

    python -m benchmarks.flowmap.speed [overrides]

The eager peer is the same update without the graph: it has fused Adam, and never waits for the GPU.
Without a GPU, only the CPU's figures are shown.
"""

import sys
from collections.abc import Callable
from copy import deepcopy

import torch

from benchmarks.speed.common import Setup, median_seconds
from foxrl.kernels.driver import gpu, why_no_gpu
from foxrl.learn.engines.choice import MARKET_ENGINES
from foxrl.sim.config import RolloutParams
from foxrl.testing.parts import built_in

RUN = ["agent=flowmap", "task=execute", "task.lots=20", "horizon=60", "loader.events=50000", *sys.argv[1:]]
AUTHORS = ["agent.width=512", "agent.layers=4", "agent.time_frequencies=32", "agent.target_samples=32"]
SIZES = {"defaults": [], "mamba2": ["encoder=mamba2"], "authors' size": [*AUTHORS, "agent.chunk=5"]}
UPDATES, EPISODES, DECISIONS = 50, 4096, 50


def updates(
    setup: Setup, overrides: list[str], online: bool, uses_graphs: bool
) -> tuple[float, dict[str, float]]:
    """Milliseconds each, and the metrics of the first few."""
    learner = setup.training(*overrides).agent.members[0].learner
    learner.updates[online].is_graph, schedule = uses_graphs, torch.tensor([[1e-4, 1.0]] * UPDATES)
    first = learner.learn(schedule[:4], 0, online)
    return 1e3 * median_seconds(lambda: learner.learn(schedule, 1, online)) / UPDATES, first


def compare_updates(setup: Setup) -> None:
    for name, overrides in SIZES.items():
        for phase, online in (("cloning", False), ("FMQ", True)):
            (graph, ours), (eager, expected) = (
                updates(setup, overrides, online, uses_graphs) for uses_graphs in (True, False)
            )
            torch.testing.assert_close(ours, expected, rtol=1e-3, atol=1e-5)
            print(f"update, {name}, {phase}: {graph:.2f} ms against {eager:.2f} eager: {eager / graph:.1f}x")


def compare_rollouts(setup: Setup) -> None:
    ctx, rates = setup.training().contexts[0], {}
    sim_config, starts = setup.problem.sim_config, ctx.training_data.starts[:EPISODES]
    for name in ("fused", "step"):
        engine = MARKET_ENGINES[name](sim_config, ctx.network, built_in("selector", "one_step"))
        (window,) = engine.windows(starts)
        seconds = median_seconds(
            lambda engine=engine, window=window: engine.launch(ctx.network, window, RolloutParams(), True)
        )
        rates[name] = EPISODES * sim_config.horizon / seconds
    print(f"rollout: {rates['fused']:.2g} steps/s fused, against {rates['step']:.2g} in a graph a step")


@torch.no_grad()
def latency_us(network: torch.nn.Module, name: str, device: torch.device, in_graph: bool = False) -> float:
    """Of one decision, from an observation on the host to the action there."""
    network, chosen = deepcopy(network).to(device), built_in("selector", name)
    seen, memory = torch.randn(1, network.inputs), network.start(1, device)
    observation, action = seen.to(device, copy=True), torch.zeros(1, network.actions, device=device)
    draws = torch.empty(1, network.draws(chosen, network.actions), device=device)

    def act() -> None:
        action.copy_(network.act(observation, memory, chosen, draws.normal_(), None)[0])

    act()
    run: Callable[[], None] = gpu().graph(act) if in_graph else act

    def decide() -> None:
        for _ in range(DECISIONS):
            observation.copy_(seen)
            run()
            action.cpu()

    return 1e6 * median_seconds(decide) / DECISIONS


if __name__ == "__main__":
    torch.set_num_threads(1)
    setup, places = Setup(*RUN), {"one core": (torch.device("cpu"), False)}
    if not why_no_gpu():
        print(torch.cuda.get_device_name())
        compare_updates(setup)
        compare_rollouts(setup)
        places |= {"GPU, eager": (gpu().device, False), "GPU, graph": (gpu().device, True)}
    network = setup.training().contexts[0].network
    for name in ("one_step", "best_of_n", "qgbs"):
        times = (f"{place} {latency_us(network, name, *terms):.0f}" for place, terms in places.items())
        print(f"decision, {name}, µs: {'; '.join(times)}")
