"""The kernels of learner.cu, and whether a sequence fits their tile."""

from typing import Any

import torch

from foxrl.kernels.compose import compose
from foxrl.kernels.driver import Gpu, Kernel
from foxrl.learn.dqn.schedule import DqnConfig
from foxrl.learn.network import Network
from foxrl.learn.packing import packed_sizes

ROWS, WORKERS = 64, 16
_FEWEST_LEARNT = 8  # of a tile's rows
_STATIC_SHARED_BYTES = 4096  # the kernel's own, and what the driver keeps


def learner_source(
    network: Network, actions: int, double_q: bool, imitates: bool, float32: bool, shared_bytes: int
) -> str:
    code = {"Encoder": network.encoder.device_code(), "Head": network.head.device_code()}
    sizes = {
        "INPUTS": network.inputs,
        "ACTIONS": actions,
        "CONTEXT": network.encoder.context,
        "ALL_WEIGHTS": packed_sizes(network)["ALL_WEIGHTS"],
        "DOUBLE_Q": double_q,
        "IMITATES": imitates,
        "SHARED_BYTES": shared_bytes - _STATIC_SHARED_BYTES,
    }
    learning = {alias: part._replace(header=part.learning) for alias, part in code.items()}
    return compose("learner.cu", learning, sizes, workers=WORKERS, rows=ROWS, float32=float32)


def why_too_long(network: Network, dqn_config: DqnConfig) -> str | None:
    if network.encoder.context > 1 and _piece(network.encoder.context, dqn_config.n_step) < _FEWEST_LEARNT:
        return f"the encoder's context and agent.n_step come to more than {ROWS + 1 - _FEWEST_LEARNT} steps"
    return None


def _piece(context: int, n_step: int) -> int:
    """`Replay::piece` of replay.cuh."""
    return ROWS - (context - 1) - n_step if context > 1 else ROWS // 2


class Updates:
    def __init__(self, gpu: Gpu, source: str, context: int, dqn_config: DqnConfig, members: int) -> None:
        self._context, self._dqn_config, self._members = context, dqn_config, members
        shared_floats, workspace_floats = gpu.kernel(source, "learner_needs").read_ints(2)
        self._workspace = torch.empty(gpu.multiprocessors, workspace_floats, device=gpu.device)
        self._gradient, self._value_spread = (
            gpu.kernel(source, name) for name in ("gradient", "value_spread")
        )
        for kernel in (self._gradient, self._value_spread):
            kernel.reserve_shared(4 * shared_floats)

    def gradient(self, *arguments: Any) -> None:
        self._launch(self._gradient, self._dqn_config.sequences, self._dqn_config.length, *arguments)

    def value_spread(self, episodes: int, horizon: int, *arguments: Any) -> None:
        self._launch(self._value_spread, episodes, horizon, *arguments, episodes)

    def _launch(self, kernel: Kernel, sequences: int, length: int, *arguments: Any) -> None:
        piece, workspace = _piece(self._context, self._dqn_config.n_step), self._workspace
        tiles = sequences * -(-length // piece) if self._context > 1 else -(-sequences * length // piece)
        blocks = (len(workspace), 1) if workspace.numel() else (tiles, self._members)
        kernel.launch(blocks, WORKERS, (workspace, tiles, self._members), *arguments)
