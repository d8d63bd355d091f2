"""Plays plain policies, to compare a network with. They play on the CPU, whose fills equal the GPU's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.commands import Send
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import Outcome, VectorSimulator

# From some episodes that have had their draws, and their rows of the market, to the commands that they send.
Rule = Callable[[VectorSimulator, NDArray[Any]], NDArray[Any]]
_MOST_PASSES = 3


def play_rule(sim_config: SimConfig, rule: Rule, starts: NDArray[Any], key: int = 0) -> Outcome:
    return play_rules(sim_config, [rule], starts, key)[0]


def play_rules(
    sim_config: SimConfig, rules: Sequence[Rule], starts: NDArray[Any], key: int = 0
) -> list[Outcome]:
    """Together, so that each window is unpacked once."""

    def play(window: Window, rule: Rule) -> Outcome:
        simulator = VectorSimulator(sim_config, window, RolloutParams(key))
        for _, commands in decisions(simulator, rule, starts[window.first_episode :]):
            simulator.send(commands)
        return simulator.outcome()

    def play_all(window: Window) -> list[Outcome]:
        return [play(window, rule) for rule in rules]

    return list(map(Outcome.joined, zip(*map(play_all, sim_config.data_loader.windows(starts)), strict=True)))


def decisions(
    simulator: VectorSimulator, rule: Rule, starts: NDArray[Any]
) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """For each step, the market's rows and the rule's commands. The caller sends them."""
    episodes, horizon = simulator.ledger.shape
    for step in range(horizon):
        simulator.draw()
        rows = starts[:episodes] + step
        yield rows, rule(simulator, rows)


def random_orders(table: NDArray[np.int64]) -> Rule:
    """Of `SimConfig.commands`."""
    return lambda episodes, rows: table[(episodes.draws[:, 0] * len(table)).astype(np.int64)]


def constant_order(commands: NDArray[np.int64]) -> Rule:
    """A row of `SimConfig.commands`."""
    return lambda episodes, rows: np.broadcast_to(commands, (len(rows), len(commands)))


def stay_flat(episodes: VectorSimulator, rows: NDArray[Any]) -> NDArray[Any]:
    return np.full(len(rows), Send.WAIT)


def best_rule(sim_config: SimConfig, rules: Mapping[str, Rule], starts: NDArray[Any], key: int) -> str:
    """The first of those that earn most on these episodes."""
    outcomes = play_rules(sim_config, list(rules.values()), starts, key)
    return list(rules)[np.argmax([outcome.results.mean() for outcome in outcomes])]


def best_settings(
    sim_config: SimConfig,
    rule_at: Callable[[dict[str, Any]], Rule],
    choices: Mapping[str, Sequence[Any]],
    starts: NDArray[Any],
) -> dict[str, Any]:
    """Those that earn most on these episodes, by changing one at a time. An earlier value wins ties."""
    best = {key: values[0] for key, values in choices.items()}
    means: dict[str, float] = {}
    for key in [*choices] * _MOST_PASSES:
        tries = {repr(settings): settings for settings in (best | {key: value} for value in choices[key])}
        if new := [name for name in tries if name not in means]:
            outcomes = play_rules(sim_config, [rule_at(tries[name]) for name in new], starts)
            means |= {name: outcome.results.mean() for name, outcome in zip(new, outcomes, strict=True)}
        best = tries[max(tries, key=means.__getitem__)]
    return best
