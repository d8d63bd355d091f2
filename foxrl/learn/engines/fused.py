"""One cubin, composed from the plugins' headers, plays whole episodes."""

from typing import Any

import torch

from foxrl.kernels.compose import LANES, compose, flat_weights
from foxrl.learn.engines.device import Batch, DeviceEngine, simulator_sizes
from foxrl.learn.network import Network
from foxrl.sim.environment import Environment
from foxrl.slots import Selector

_STATIC_SHARED_BYTES = 4096  # the kernel's accounts and control block, and what the driver keeps


def workers_for(environment: Environment) -> int:
    """Warps a block: one for each action, and enough to share the encoder."""
    return min(max(len(environment.orders), 8), 16)


def rollout_source(environment: Environment, network: Network, selector: Any, shared_bytes: int) -> str:
    parts = {"Encoder": network.encoder, "Head": network.head, "Selector": selector, "Fill": environment.fill}
    code = {alias: plugin.device_code() for alias, plugin in parts.items()}
    sizes = simulator_sizes(environment) | {
        "ENCODER_WEIGHTS": len(flat_weights(code["Encoder"])),
        "HEAD_WEIGHTS": len(flat_weights(code["Head"])),
        "SHARED_BYTES": shared_bytes,
    }
    return compose("rollout.cu", code, sizes, environment.orders, workers_for(environment))


class FusedEngine(DeviceEngine):
    def __init__(
        self, environment: Environment, network: Network, selector: Selector, for_long: bool = True
    ) -> None:
        super().__init__(environment, network, selector, for_long)
        source = rollout_source(environment, network, selector, self.gpu.shared_bytes - _STATIC_SHARED_BYTES)
        needs = torch.zeros(2, dtype=torch.int32, device=self.device)
        self.gpu.kernel(source, "rollout_needs").launch(1, (1, 1), needs)
        shared_floats, self._workspace_floats = needs.tolist()
        self._rollout = self.gpu.kernel(source, "rollout")
        self._rollout.reserve_shared(4 * shared_floats)

    def run(self, network: Network, batch: Batch, explore: bool) -> None:
        tiles = -(-batch.episodes // LANES)
        weights = flat_weights(network.encoder.device_code(), network.head.device_code()).to(self.device)
        workspace = torch.zeros(tiles * LANES * self._workspace_floats, device=self.device)
        threads = (LANES, workers_for(self.environment))
        self._rollout.launch(tiles, threads, self.tape, batch, self.control_address, weights, workspace)
