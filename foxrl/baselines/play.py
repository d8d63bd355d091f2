"""Plays plain policies, to compare a network with. They play on the CPU, whose fills equal the GPU's."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.cores import in_threads
from foxrl.native.structs import concatenated
from foxrl.sim.commands import Send
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.market_data import Window
from foxrl.sim.open_episodes import OpenEpisodes
from foxrl.sim.simulator import Outcome, VectorSimulator

# From some episodes, and their rows of the market, to the commands that they send.
Rule = Callable[[VectorSimulator, NDArray[Any]], NDArray[Any]]
_MOST_PASSES = 3
# One rule decides at a time, while other threads simulate. Small NumPy calls would only fight over the GIL.
_DECIDING = threading.RLock()


def play_rule(sim_config: SimConfig, rule: Rule, starts: NDArray[Any], key: int = 0) -> Outcome:
    return play_rules(sim_config, [rule], starts, key)[0]


def play_rules(
    sim_config: SimConfig, rules: Sequence[Rule], starts: NDArray[Any], key: int = 0
) -> list[Outcome]:
    """Together, so that each window is unpacked once."""

    def play(window: Window, rule: Rule) -> Outcome:
        return play_window(sim_config, window, rule, starts, key).outcome()

    def play_all(window: Window) -> list[Outcome]:
        return in_threads(partial(play, window), rules)

    return list(map(Outcome.joined, zip(*map(play_all, sim_config.data_loader.windows(starts)), strict=True)))


def mean_results(sim_config: SimConfig, rule: Rule, starts: NDArray[Any], copies: int = 1) -> list[float]:
    """Of several copies of the episodes, in one batch. Each account's `episode` counts on through them."""
    totals = np.zeros(copies)
    for market_data, accounts, _ in sim_config.data_loader.windows(starts):
        tiled = concatenated([accounts] * copies)
        tiled["episode"] += len(starts) * np.arange(copies).repeat(len(accounts))
        played = play_window(sim_config, Window(market_data, tiled), rule, np.tile(starts, copies), 0)
        totals += played.results().reshape(copies, -1).sum(1)
    return list(totals / len(starts))


def play_window(
    sim_config: SimConfig, window: Window, rule: Rule, starts: NDArray[Any], key: int
) -> OpenEpisodes:
    simulator = OpenEpisodes(sim_config, window, RolloutParams(key))
    for _, commands in decisions(simulator, rule, starts):
        simulator.send(commands)
    return simulator


def decisions(
    simulator: VectorSimulator, rule: Rule, starts: NDArray[Any]
) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """For each step, the market's rows and the rule's commands. The caller sends them."""
    for step in range(simulator.ledger.shape[1]):
        if not len(simulator.accounts):
            return
        with _DECIDING:
            rows = starts[simulator.accounts["episode"]] + step
            commands = rule(simulator, rows)
        yield rows, commands


def random_orders(table: NDArray[np.int64]) -> Rule:
    """Of `SimConfig.commands`."""

    def commands(episodes: VectorSimulator, rows: NDArray[Any]) -> NDArray[Any]:
        episodes.draw()
        return table[(episodes.draws[:, 0] * len(table)).astype(np.int64)]

    return commands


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
    earned: Callable[[Mapping[str, Any], str, Sequence[Any]], Sequence[float]],
    choices: Mapping[str, Sequence[Any]],
) -> dict[str, Any]:
    """Those that earn most, by changing one at a time. An earlier value wins ties.

    `earned` is of some settings, with each of some values for one of them.
    """
    best = {key: values[0] for key, values in choices.items()}
    means: dict[str, float] = {}
    for key in [*choices] * _MOST_PASSES:
        tries = {repr(best | {key: value}): value for value in choices[key]}
        if new := [name for name in tries if name not in means]:
            means |= zip(new, earned(best, key, [tries[name] for name in new]), strict=True)
        best[key] = tries[max(tries, key=means.__getitem__)]
    return best
