"""Plays plain policies, to compare a network with. They play on the CPU, whose fills equal the GPU's."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import Outcome, VectorSimulator

# Accounts [episodes], the row that each is at and a uniform draw for each, to the commands that they send.
Rule = Callable[[NDArray[Any], NDArray[Any], NDArray[np.float32]], NDArray[Any]]


def play_rule(sim_config: SimConfig, rule: Rule, starts: NDArray[Any], key: int = 0) -> Outcome:
    return play_rules(sim_config, [rule], starts, key)[0]


def play_rules(
    sim_config: SimConfig, rules: Sequence[Rule], starts: NDArray[Any], key: int = 0
) -> list[Outcome]:
    """Together, so that each window is unpacked once."""

    def play(window: Window) -> list[Outcome]:
        window_starts, outcomes = starts[window.first_episode :][: len(window.accounts)], []
        for rule in rules:
            simulator = VectorSimulator(sim_config, window, RolloutParams(key))
            for step in range(sim_config.horizon):
                simulator.observe()
                simulator.send(rule(simulator.accounts, window_starts + step, simulator.draws[:, 0]))
            outcomes.append(simulator.outcome())
        return outcomes

    return list(map(Outcome.joined, zip(*map(play, sim_config.data_loader.windows(starts)), strict=True)))


def random_orders(table: NDArray[np.int64]) -> Rule:
    """Of `SimConfig.commands`."""
    return lambda accounts, rows, draws: table[(draws * len(table)).astype(np.int64)]


def best_rule(sim_config: SimConfig, rules: Mapping[str, Rule], starts: NDArray[Any], key: int) -> str:
    """The first of those that earn most on these episodes."""
    outcomes = play_rules(sim_config, list(rules.values()), starts, key)
    return list(rules)[np.argmax([outcome.returns.mean() for outcome in outcomes])]


def best_threshold(
    sim_config: SimConfig,
    rule_at: Callable[[float], Rule],
    thresholds: Sequence[float],
    starts: NDArray[Any],
) -> float:
    """The one that earns most on these episodes. An infinite one is a candidate too, and wins ties."""
    candidates = [np.inf, *thresholds]
    outcomes = play_rules(sim_config, list(map(rule_at, candidates)), starts)
    return float(candidates[np.argmax([outcome.returns.mean() for outcome in outcomes])])
