"""Plays some episodes, the trunks, and tries every action along them. The policy finishes each branch."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from foxrl.learn.engines.base import Diverged
from foxrl.learn.network import Network
from foxrl.sim.branches import ENDED, Branches
from foxrl.sim.config import SimConfig
from foxrl.sim.market_data import Window


class Script(NamedTuple):
    """[trunks, steps, ...]"""

    forks: NDArray[np.bool_]  # where every action is tried
    noise: NDArray[Any]  # on the logit of each action, by which a trunk strays from the policy


class Tree(NamedTuple):
    """[trunks, steps, ...], and zero after a trunk's end."""

    observations: NDArray[np.float32]
    values: NDArray[np.float64]  # of each action, at the forks
    is_fork: NDArray[np.bool_]
    rewards: NDArray[np.float64]  # the trunks' own
    lengths: NDArray[Any]  # [trunks]
    steps: int  # simulated, in all branches


class _Level(NamedTuple):
    """One step. First come all branches under the policy, then the detours, then each fork's actions."""

    branches: int
    forked: NDArray[Any]  # trunks
    rewards: NDArray[Any]
    moves: NDArray[Any]  # the part of each reward that the mid's move made
    targets: NDArray[Any]


@torch.no_grad()
def grow(sim_config: SimConfig, window: Window, network: Network, script: Script, move_decay: float) -> Tree:
    """In a fork's values, the mid's move k steps later counts `move_decay`**k times.

    Later moves can hardly be foreseen at the fork, and their noise would drown what the actions cost.
    """
    shape, actions = script.forks.shape, sim_config.actions
    branches = Branches(sim_config, window, merges=network.encoder.context == 1)
    observations = np.zeros((*shape, network.inputs), np.float32)
    rewards, is_fork, lengths = np.zeros(shape), np.zeros(shape, bool), np.zeros(shape[0], int)
    trunks = places = np.arange(shape[0])  # those that go on, and where they are among the branches
    memory, levels = network.start(shape[0], torch.device("cpu")), list[_Level]()
    while count := branches.count:
        step, seen = len(levels), branches.observe()
        outputs, memory = network.step(torch.from_numpy(seen), memory)
        if not math.isfinite(outputs.sum()):
            raise Diverged("the network's output")
        logits, (forks, noise) = network.head.values(outputs).numpy(), (part[trunks, step] for part in script)
        greedy, detours = logits.argmax(-1), (logits[places] + noise).argmax(-1)
        strays = detours != greedy[places]
        sources = np.concatenate([np.arange(count), places[strays], places[forks].repeat(actions)])
        taken = np.concatenate([greedy, detours[strays], np.tile(np.arange(actions), forks.sum())])
        moves = branches.price_moves()[sources]
        earned, targets = branches.advance(sources, taken)
        levels.append(_Level(count, trunks[forks], earned, moves, targets))

        source_of = np.empty(branches.count + 1, np.int64)  # the last is for those that ended
        source_of[targets] = sources
        memory = network.memory_of(memory, torch.from_numpy(source_of[:-1]))
        own = np.where(strays, count + strays.cumsum() - 1, places)
        observations[trunks, step], rewards[trunks, step] = seen[places], earned[own]
        is_fork[trunks, step], lengths[trunks] = forks, step + 1
        goes_on = targets[own] != ENDED
        trunks, places = trunks[goes_on], targets[own][goes_on]
    values = _values(levels, (*shape, actions), move_decay)
    return Tree(observations, values, is_fork, rewards, lengths, sum(len(level.targets) for level in levels))


def _values(levels: list[_Level], shape: tuple[int, ...], move_decay: float) -> NDArray[np.float64]:
    """Backwards from the end. Each branch has the sum of its rewards without moves, and that of the moves."""
    values, later_earned, later_moves = np.zeros(shape), np.zeros(1), np.zeros(1)
    for step, level in reversed(list(enumerate(levels))):
        earned = level.rewards - level.moves + later_earned[level.targets]
        moves = level.moves + move_decay * later_moves[level.targets]
        tried = slice(len(earned) - len(level.forked) * shape[-1], None)
        values[level.forked, step] = (earned + moves)[tried].reshape(-1, shape[-1])
        later_earned, later_moves = (np.append(sums[: level.branches], 0) for sums in (earned, moves))
    return values
