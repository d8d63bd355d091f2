"""The built-in networks on the CPU, through kernels/cpu/. At their sizes, dispatch is most of torch's time.

An encoder's or a head's `_compiled` gives its fields of kernels/cpu/config.h, and a selector's its kind.
"""

import threading
from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.utils import parameters_to_vector

from foxrl.learn.network import Network, declares
from foxrl.native.build import RECIPES
from foxrl.native.library import Library, address

Floats = NDArray[np.float32]

_WIDEST = f"networks_{torch.backends.cpu.get_cpu_capability().lower()}"
NETWORKS = Library(_WIDEST if _WIDEST in RECIPES else "networks")
_CONFIG, _WORKSPACE = map(NETWORKS.declared.struct, ("NetworkConfig", "Workspace"))
_LINE_BYTES = 4 * NETWORKS.declared.constant("LINE")


class _Workspace:
    def __init__(self) -> None:
        self.record = np.zeros(1, _WORKSPACE)
        self._grow()

    def call(self, function: str, *arguments: Any) -> int:
        while True:
            result = NETWORKS.call(function, self.record, *arguments)
            _, floats, needed = self.record.item()
            if needed <= floats:
                return result
            self._grow()

    def _grow(self) -> None:
        floats = int(self.record["needed"][0])
        self._memory = np.empty(4 * floats + _LINE_BYTES, np.uint8)
        self.record[0] = -(-address(self._memory) // _LINE_BYTES) * _LINE_BYTES, floats, 0


class _ThreadsWorkspace(_Workspace, threading.local):
    """Each thread keeps one, since fresh memory would cost more than a small update."""


_workspace = _ThreadsWorkspace()


def can_compile(network: Network) -> bool:
    is_cpu_float32 = all(weight.is_cpu and weight.dtype == torch.float32 for weight in network.parameters())
    return is_cpu_float32 and declares(network.encoder, "_compiled") and declares(network.head, "_compiled")


class CompiledNetwork:
    """With a copy of the weights."""

    def __init__(self, network: Network) -> None:
        encoder, head = network.encoder, network.head
        self.actions, self.outputs = head.actions, head.linear.out_features // head.actions
        self.weights: Floats = (
            parameters_to_vector(chain(encoder.parameters(), head.parameters())).detach().numpy()
        )
        self._config = np.zeros(1, _CONFIG)
        self._set("encoder", {"inputs": network.inputs, "width": encoder.width}, encoder._compiled())
        self._set("head", {"actions": self.actions, "outputs": self.outputs, "cvar": 1}, head._compiled())

    def call(self, function: str, *arguments: Any) -> int:
        """One of kernels/cpu/host.cpp that takes a network first."""
        return _workspace.call(function, self._config, self.weights, *arguments)

    def greedy(self, observation: Floats, step: NDArray[np.int64]) -> Callable[[], int]:
        """For one episode. Each call reads both arrays, and gives the action, or -1 if it diverged."""
        memory, arguments = _Workspace(), (self._config, self.weights, observation, step)
        memory.call("greedy_action", *arguments)
        self._memory = memory  # the call knows only its address
        return NETWORKS.bind("greedy_action", memory.record, *arguments)

    def means(self, observations: Floats) -> Floats:
        """[sequences, steps, inputs] to [actions, sequences, steps]."""
        means = np.empty((self.actions, *observations.shape[:2]), np.float32)
        self.call("action_means", np.ascontiguousarray(observations, np.float32), *means.shape[1:], means)
        return means

    def _set(self, part: str, sizes: Mapping[str, int], own: Mapping[str, Any]) -> None:
        kind = NETWORKS.declared.enum(f"{part.title()}Kind").index(own["kind"])
        for name, value in {**sizes, **own, "kind": kind}.items():
            self._config[part][name] = value
