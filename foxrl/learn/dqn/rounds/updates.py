"""The kernels of learner.cu, and whether a sequence fits their tile."""

import math
from typing import Any

import torch

from foxrl.kernels.compose import compose
from foxrl.kernels.driver import Gpu, Kernel
from foxrl.learn.agent import MemberContext
from foxrl.learn.dqn.schedule import DqnConfig
from foxrl.learn.network import Network
from foxrl.learn.packing import packed_sizes

ROWS, WORKERS = 64, 16
_FEWEST_LEARNT = 8  # of a tile's rows
_SHORTEST_STINT = 3  # tiles, for which it pays a block to keep sums of its own
_STATIC_SHARED_BYTES = 5120  # the kernel's own, and what the driver keeps


def learner_source(
    network: Network,
    actions: int,
    double_q: bool,
    imitates: bool,
    float32: bool,
    shared_bytes: int,
    stint: int = 1,
) -> str:
    code = {"Encoder": network.encoder.device_code(), "Head": network.head.device_code()}
    sizes = {
        "INPUTS": network.inputs,
        "ACTIONS": actions,
        "CONTEXT": network.encoder.context,
        "ALL_WEIGHTS": packed_sizes(network)["ALL_WEIGHTS"],
        "DOUBLE_Q": double_q,
        "IMITATES": imitates,
        "STINT": stint,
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


class GradientSteps:
    def __init__(
        self, gpu: Gpu, ctx: MemberContext, dqn_config: DqnConfig, actions: int, members: int
    ) -> None:
        self._gpu, self._dqn_config, self._members = gpu, dqn_config, members
        self._context, self._horizon = ctx.network.encoder.context, ctx.training_data.steps
        self._gradient_tiles = self._tiles(dqn_config.sequences, dqn_config.length)
        self._stint = -(-self._gradient_tiles // gpu.multiprocessors)
        if self._stint < _SHORTEST_STINT:
            self._stint = 1
        imitates = bool(ctx.training_data.teacher)
        self.source = learner_source(
            ctx.network, actions, dqn_config.double_q, imitates, ctx.float32, gpu.shared_bytes, self._stint
        )

    def load(self) -> None:
        """Apart from `source`, so that several kernels can be compiled at once."""
        gpu = self._gpu
        shared_floats, tile_floats, sum_floats = gpu.kernel(self.source, "learner_needs").read_ints(3)
        self._takes_turns = tile_floats > 0
        blocks = math.prod(self._blocks(self._gradient_tiles, self._stint))
        self._workspace = torch.zeros(blocks, tile_floats + sum_floats, device=gpu.device)
        self._gradient, self._value_spread = (
            gpu.kernel(self.source, name) for name in ("gradient", "value_spread")
        )
        for kernel in (self._gradient, self._value_spread):
            kernel.reserve_shared(4 * shared_floats)

    def gradient(self, *arguments: Any) -> None:
        self._launch(self._gradient, self._gradient_tiles, self._stint, *arguments)

    def value_spread(self, episodes: int, *arguments: Any) -> None:
        self._launch(self._value_spread, self._tiles(episodes, self._horizon), 1, *arguments, episodes)

    def _tiles(self, sequences: int, length: int) -> int:
        """As `Replay::list` of replay.cuh cuts them."""
        piece = _piece(self._context, self._dqn_config.n_step)
        if self._context == 1:
            return -(-sequences * length // piece)
        more = self._context - 1 if length == self._horizon else 0
        return sequences * -(-max(length - more, 1) // piece)

    def _blocks(self, tiles: int, stint: int) -> tuple[int, int]:
        return (self._gpu.multiprocessors, 1) if self._takes_turns else (-(-tiles // stint), self._members)

    def _launch(self, kernel: Kernel, tiles: int, stint: int, *arguments: Any) -> None:
        kernel.launch(
            self._blocks(tiles, stint), WORKERS, (self._workspace, tiles, self._members), *arguments
        )
