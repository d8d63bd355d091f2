"""Plays some episodes, the trunks, and tries every action along them. The policy finishes each branch."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foxrl.learn.engines.base import Diverged, MarketEngine
from foxrl.learn.engines.cpu import CpuEngine
from foxrl.learn.network import Network
from foxrl.sim.branches import ENDED, Branches
from foxrl.sim.config import RolloutParams
from foxrl.sim.market_data import Window

_TRUNKS_A_TREE = 256


class Tree(NamedTuple):
    observations: Tensor  # [trunks, steps, inputs]
    is_fork: Tensor  # [trunks, steps]
    values: Tensor  # [trunks, steps, actions], at the forks
    returns: NDArray[np.float64]  # of the trunks
    steps: int  # simulated, in the trunks and the branches


class _Level(NamedTuple):
    """One step. First come the branches that go on, then each fork's actions, then the trunks."""

    width: int  # the states from which it begins
    going_on: NDArray[Any]
    forked: NDArray[Any]  # trunks
    rewards: NDArray[Any]
    moves: NDArray[Any]  # the part of each reward that the mid's move made
    targets: NDArray[Any]


class Trees(ABC):
    """Of one instrument."""

    engine: MarketEngine

    def windows(self, starts: NDArray[Any], thinning: float = 1) -> Iterator[Window]:
        """One for each tree. `thinning` is below 1 where episodes are long."""
        return self.engine.windows(starts)

    @torch.no_grad()
    def grow(
        self, network: Network, window: Window, drawn: RolloutParams, forks: NDArray[Any], move_decay: float
    ) -> Tree:
        """In a fork's values, the mid's move k steps later counts `move_decay`**k times.

        Later moves can hardly be foreseen at the fork, and their noise would drown what the actions cost.
        `forks` are [trunks, steps].
        """
        outcome, trunks = self.engine.play_window(network, window, drawn, record=True)
        assert trunks
        forks = forks & (np.arange(forks.shape[1]) < outcome.lengths[:, None])
        values, steps = self._values(network, window, trunks.actions, forks, move_decay)
        is_fork = torch.from_numpy(forks).to(self.engine.device)
        return Tree(trunks.observations, is_fork, values, outcome.returns, steps + int(outcome.lengths.sum()))

    @abstractmethod
    def _values(
        self, network: Network, window: Window, taken: Tensor, forks: NDArray[Any], move_decay: float
    ) -> tuple[Tensor, int]:
        """With the steps that it simulated. `taken` are the trunks' actions."""


class HostTrees(Trees):
    """In the CPU's simulator. Branches that come to the same state are played once."""

    def __init__(self, engine: MarketEngine, network: Network) -> None:
        self.engine = CpuEngine(engine.sim_config, network, engine.selector)

    def windows(self, starts: NDArray[Any], thinning: float = 1) -> Iterator[Window]:
        """They are small, so that cores can share them."""
        trunks = max(round(_TRUNKS_A_TREE * thinning), 1)
        for market_data, accounts, first_episode in self.engine.windows(starts):
            for first in range(0, len(accounts), trunks):
                yield Window(market_data, accounts[first : first + trunks], first_episode + first)

    def _values(
        self, network: Network, window: Window, taken: Tensor, forks: NDArray[Any], move_decay: float
    ) -> tuple[Tensor, int]:
        levels, actions = list(self._levels(network, window, taken.numpy(), forks)), self.engine.actions
        values, later = np.zeros((*forks.shape, actions), np.float32), np.zeros((2, 1))
        # Backwards from the end. Each state has the sum of its rewards without moves, and that of the moves.
        for step, level in reversed(list(enumerate(levels))):
            earned = level.rewards - level.moves + later[0, level.targets]
            moves = level.moves + move_decay * later[1, level.targets]
            count = len(level.going_on)
            tried = (earned + moves)[count : count + len(level.forked) * actions]
            values[level.forked, step] = tried.reshape(-1, actions)
            later = np.zeros((2, level.width + 1))  # the last is for those that ended
            later[:, level.going_on] = earned[:count], moves[:count]
        return torch.from_numpy(values), sum(len(level.targets) for level in levels)

    def _levels(
        self, network: Network, window: Window, taken: NDArray[Any], forks: NDArray[Any]
    ) -> Iterator[_Level]:
        actions, memory = self.engine.actions, network.start(len(forks), self.engine.device)
        branches = Branches(self.engine.sim_config, window, merges=network.encoder.context == 1)
        forks_left = forks[:, ::-1].cumsum(1)[:, ::-1] - forks
        trunks = places = np.arange(len(forks))  # those that go on, and where they are among the states
        going_on = places[:0]
        for step in range(forks.shape[1]):
            if not (width := branches.count):
                return
            outputs, memory = network.step(torch.from_numpy(branches.observe()), memory)
            if not math.isfinite(outputs.sum()):
                raise Diverged("the network's output")
            greedy = network.head.values(outputs).numpy().argmax(-1)
            is_fork, is_needed = forks[trunks, step], forks_left[trunks, step] > 0
            forked, trunks = trunks[is_fork], trunks[is_needed]
            sources = np.concatenate([going_on, places[is_fork].repeat(actions), places[is_needed]])
            chosen = [greedy[going_on], np.tile(np.arange(actions), len(forked)), taken[trunks, step]]
            moves = branches.price_moves()[sources]
            rewards, targets = branches.advance(sources, np.concatenate(chosen))
            yield _Level(width, going_on, forked, rewards, moves, targets)

            source_of = np.empty(branches.count + 1, np.int64)  # the last is for those that ended
            source_of[targets] = sources
            memory = network.memory_of(memory, torch.from_numpy(source_of[:-1]))
            of_branches, places = np.split(targets, [len(targets) - len(trunks)])
            going_on = np.flatnonzero(np.bincount(of_branches[of_branches != ENDED]))
            trunks, places = trunks[places != ENDED], places[places != ENDED]
