"""A trained network that decides one step at a time."""

import math
from typing import Any

import numpy as np
import torch

from foxrl.errors import FoxrlError
from foxrl.learn.compiled import CompiledNetwork, Floats, can_compile
from foxrl.learn.network import Memory, Network
from foxrl.native.structs import RESIZED, bytes_of


class Actor:
    """Its memory is saved as what it has seen in the episode, which any encoder can be shown again."""

    SAVED = (("_history", RESIZED),)

    def __init__(self, network: Network, selector: Any, draws: int) -> None:
        self._network, self._selector = network.eval().requires_grad_(False), selector
        self._observation, self._step = np.zeros(network.inputs, np.float32), np.zeros(1, np.int64)
        self._compiled = CompiledNetwork(network) if can_compile(network) else None
        self._greedy = self._compiled and self._compiled.greedy(self._observation, self._step)
        self._observation_bytes, self._step_view = bytes_of(self._observation), self._step.data
        self._memory: Memory = ()
        self._seen: list[bytes] = []
        self._draws: list[Floats] = []
        self.act(0, self._observation.data, np.zeros((1, draws), np.float32))  # a first call is slow

    def act(self, step: int, observation: memoryview, draws: Floats) -> int | tuple[float, ...]:
        """A place in the table of actions, or a flow map's point."""
        if step == 0:
            self._seen, self._draws = [], []
        self._seen.append(observation.tobytes())
        self._observation_bytes[:], self._step_view[0] = self._seen[-1], step
        if self._greedy:
            action: Any = self._greedy()
            is_finite = action >= 0
        else:
            self._draws.append(draws.copy())
            action, is_finite = self._in_torch(step)
        if not is_finite:
            raise FoxrlError(
                "The network gave NaN or infinity, so the policy cannot go on. Call policy.stop()."
            )
        return tuple(action) if isinstance(action, list) else int(action)

    @torch.no_grad()
    def _in_torch(self, step: int) -> tuple[Any, bool]:
        memory = self._memory if step else self._network.start(1, torch.device("cpu"))
        seen, draws = torch.tensor(self._observation)[None], torch.from_numpy(self._draws[-1])
        actions, sums, self._memory = self._network.act(seen, memory, self._selector, draws, None)
        return actions[0].tolist(), math.isfinite(sums)

    @property
    def _history(self) -> tuple[Floats, Floats]:
        return np.array([np.frombuffer(seen, np.float32) for seen in self._seen]), np.array(
            self._draws, np.float32
        )

    @_history.setter
    def _history(self, history: tuple[Floats, Floats]) -> None:
        for step, observation in enumerate(history[0]):
            self.act(step, observation.data, history[1][step] if len(history[1]) else history[1])
