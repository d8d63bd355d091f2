"""Records plain policies in the box of continuous actions. Noise is added before an action is sent."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.play import Rule
from foxrl.envs.external import ExternalEnv, ExternalEpisodes, ExternalRule, in_batches
from foxrl.offline.transitions import Transitions
from foxrl.sim.config import POINT_WIDTH, RolloutParams, SimConfig
from foxrl.sim.market_data import Window
from foxrl.sim.rng import draws_of
from foxrl.sim.simulator import VectorSimulator

# Observed episodes and the row that each is at, to their points.
Demonstrator = Callable[[VectorSimulator, NDArray[Any]], NDArray[Any]]


def rule_demonstrator(rule: Rule) -> Demonstrator:
    return lambda episodes, rows: episodes.points_for(rule(episodes, rows), RolloutParams())


def constant_demonstrator(size: float, urgency: float, patience: float = 1) -> Demonstrator:
    """After the share `patience` of a parent's time, it crosses."""

    def points(episodes: VectorSimulator, rows: NDArray[Any]) -> NDArray[Any]:
        is_patient = episodes.accounts["step"] < patience * episodes.accounts["parent"]["steps"]
        return np.where(is_patient[:, None], [size, urgency], [size, 1.0])

    return points


def at_random(episodes: VectorSimulator, rows: NDArray[Any]) -> NDArray[Any]:
    return 2 * episodes.draws[:, :POINT_WIDTH] - 1


def record_on_market(
    sim_config: SimConfig, demonstrator: Demonstrator, starts: NDArray[Any], key: int, noise: float
) -> Transitions:
    def record(window: Window) -> Transitions:
        simulator = VectorSimulator(sim_config, window, RolloutParams(key), normals=POINT_WIDTH)
        rows, observations, points = starts[window.first_episode :][: len(window.accounts)], [], []
        for step in range(sim_config.horizon):
            simulator.observe()
            observations.append(simulator.observations.copy())
            points.append((demonstrator(simulator, rows + step) + noise * simulator.noise).clip(-1, 1))
            simulator.act(points[-1])
        outcome = simulator.outcome()
        arrays = np.stack(observations, 1), np.stack(points, 1), outcome.rewards
        return Transitions.of_batch(arrays, outcome.lengths, outcome.cut_short)

    return Transitions.joined(map(record, sim_config.data_loader.windows(starts)))


def record_external(
    external: ExternalEnv, rule: ExternalRule, seeds: NDArray[Any], key: int, noise: float
) -> Transitions:
    def record(places: NDArray[Any]) -> Transitions:
        episodes = ExternalEpisodes(external, seeds[places])
        observations, actions = [episodes.observations], []
        while episodes.running.any():
            uniform, normal = (
                draws_of(key, places, episodes.step, external.space.size, kind) for kind in (False, True)
            )
            actions.append((rule(episodes.raw, uniform) + noise * normal).clip(-1, 1))
            episodes.send(actions[-1])
            observations.append(episodes.observations)
        played = episodes.played()
        arrays = np.stack(observations, 1), np.stack(actions, 1), episodes.rewards
        return Transitions.of_batch(arrays, played.lengths, played.cut_short)

    return Transitions.joined(map(record, in_batches(np.arange(len(seeds)))))
