"""The kernels of learner.cu, and whether a network fits them."""

from typing import Any

from foxrl.kernels.compose import compose
from foxrl.kernels.driver import Gpu
from foxrl.learn.dqn.schedule import DqnConfig
from foxrl.learn.network import Network
from foxrl.learn.packing import packed_sizes

ROWS, WORKERS = 64, 16
_FEWEST_LEARNT = 8  # of a tile's rows
_STATIC_SHARED_BYTES = 4096  # the kernel's own, and what the driver keeps


def learner_source(network: Network, actions: int, double_q: bool, imitates: bool, float32: bool) -> str:
    code = {"Encoder": network.encoder.device_code(), "Head": network.head.device_code()}
    sizes = {
        "INPUTS": network.inputs,
        "ACTIONS": actions,
        "CONTEXT": network.encoder.context,
        "ALL_WEIGHTS": packed_sizes(network)["ALL_WEIGHTS"],
        "DOUBLE_Q": double_q,
        "IMITATES": imitates,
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
        shared_bytes = 4 * gpu.kernel(source, "learner_needs").read_ints(1)[0]
        self.fits = shared_bytes <= gpu.shared_bytes - _STATIC_SHARED_BYTES
        self._gradient, self._value_spread = (
            gpu.kernel(source, name) for name in ("gradient", "value_spread")
        )
        for kernel in (self._gradient, self._value_spread) if self.fits else ():
            kernel.reserve_shared(shared_bytes)

    def gradient(self, *arguments: Any) -> None:
        self._gradient.launch(
            self._blocks(self._dqn_config.sequences, self._dqn_config.length), WORKERS, *arguments
        )

    def value_spread(self, episodes: int, horizon: int, *arguments: Any) -> None:
        self._value_spread.launch(self._blocks(episodes, horizon), WORKERS, *arguments, episodes)

    def _blocks(self, sequences: int, length: int) -> tuple[int, int]:
        piece = _piece(self._context, self._dqn_config.n_step)
        tiles = sequences * -(-length // piece) if self._context > 1 else -(-sequences * length // piece)
        return tiles, self._members
