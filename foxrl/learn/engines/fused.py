"""One cubin, composed from the plugins' headers, plays whole episodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foxrl.kernels.compose import LANES, compose
from foxrl.kernels.driver import Gpu, Kernel
from foxrl.learn.engines.base import Diverged
from foxrl.learn.engines.device import Batch, DeviceEngine, on_device, simulator_sizes
from foxrl.learn.network import Network
from foxrl.learn.packing import pack, packed_sizes
from foxrl.sim.config import SIM_PARAMS, RolloutParams, Shape, SimConfig
from foxrl.sim.market_data import Window

_STATIC_SHARED_BYTES = 2048  # the kernel's own, and what the driver keeps


class _Warps(NamedTuple):
    workers: int
    traders: int
    blocks: int  # on one multiprocessor


def _warps_for(is_crowded: bool, remembers: bool, actions: int, exchange: Shape) -> _Warps:
    """Where blocks must queue, smaller ones share a multiprocessor, and one thinks while another trades.

    Resting orders with impact, or several of them, need more registers, which fewer workers leave.
    """
    if exchange.has_limit_orders and (exchange.has_impact or exchange.legs > 1):
        if not is_crowded:
            return _Warps(12, 4, 1)
        return _Warps(6, 2, 2) if remembers and exchange.legs == 1 else _Warps(4, 1, 4)
    if not is_crowded:
        if exchange.has_limit_orders:
            return _Warps(16, 4, 1)
        # A head has two tasks for each action. Two more workers fit, if they save a turn at those.
        workers = min(16, 18, key=lambda count: -(-2 * actions // count))
        return _Warps(workers, 2 if exchange.has_impact else 1, 1)
    return _Warps(8, 2, 2) if remembers else _Warps(6, 1, 4)


class Rollout:
    """The kernel of rollout.cu, shaped for about `episodes` at once."""

    name = "rollout"  # of the kernel and of its file

    def __init__(
        self,
        gpu: Gpu,
        sim_config: SimConfig,
        network: Network,
        selector: Any,
        episodes: int,
        float32: bool,
    ) -> None:
        self._gpu = gpu
        self._kernel: Kernel | None = None
        is_crowded, remembers = episodes > LANES * gpu.multiprocessors, network.encoder.context > 1
        self._workers, self._traders, blocks = _warps_for(
            is_crowded, remembers, sim_config.actions, sim_config.shape
        )
        parts = {
            "Encoder": network.encoder,
            "Head": network.head,
            "Selector": selector,
            "Fill": sim_config.fill,
        }
        sizes = simulator_sizes(sim_config, network.draws(selector, sim_config.actions))
        sizes |= packed_sizes(network) | {
            "TRADERS": self._traders,
            "BLOCKS_AT_ONCE": blocks,
            "SHARED_BYTES": gpu.shared_bytes // blocks - _STATIC_SHARED_BYTES,
        }
        code = {alias: plugin.device_code() for alias, plugin in parts.items()}
        self.source = compose(
            f"{self.name}.cu",
            code,
            sizes,
            sim_config.commands.tolist(),
            self._workers,
            float32=float32,
            continuous=sim_config.continuous,
            command_bytes=sim_config.command_bytes,
            has_min_order=sim_config.mandate.min_order > 1,
        )

    def load(self) -> Kernel:
        """Apart from `source`, so that several kernels can be compiled at once."""
        if self._kernel is None:
            shared_floats, self._workspace_floats = self._gpu.kernel(self.source, "block_needs").read_ints(2)
            self._kernel = self._gpu.kernel(self.source, self.name)
            self._kernel.reserve_shared(4 * shared_floats)
        return self._kernel

    def launch(
        self, market_data: tuple[Tensor, ...], batch: Batch, params_of_members: Any, weights: Tensor
    ) -> None:
        """`weights` has a row for each member of the batch."""
        self.run(batch.episodes, weights, market_data, batch, params_of_members)

    def run(self, episodes: int, weights: Tensor, *arguments: Any) -> None:
        """`arguments` are the kernel's own, which come before the weights."""
        kernel, blocks = self.load(), (-(-episodes // LANES), len(weights))
        workspace = torch.empty((*blocks, self._workspace_floats), device=self._gpu.device)
        kernel.launch(blocks, self._workers + self._traders, *arguments, weights, workspace)


class FusedEngine(DeviceEngine):
    """It plays in float32, whatever the precision of training, so that the CPU takes the same actions."""

    def _set_up(self, network: Network, keep_resident: bool) -> None:
        super()._set_up(network, keep_resident)
        self.rollout = self.rollout_for(network, LANES)

    def rollout_for(self, network: Network, episodes: int) -> Rollout:
        return Rollout(self.gpu, self.sim_config, network, self.selector, episodes, float32=True)

    def warm_up(self, network: Network) -> None:
        self.rollout.load()

    def run(self, network: Network, batch: Batch, explore: bool) -> None:
        self.rollout.launch(self.market_data, batch, self.params_address, pack(network).to(self.device)[None])

    def play_together(
        self, like: Network, weights: Tensor, rollout_params: Sequence[RolloutParams], starts: NDArray[Any]
    ) -> tuple[Tensor, Tensor]:
        """Each row of `weights` plays them all. Money and commands are [rows, episodes, horizon, ...]."""
        sim_config, members, weights = self.sim_config, len(weights), weights.to(self.device)
        rollout = self.rollout_for(like, members * len(starts)) if members > 1 else self.rollout

        def play(window: Window) -> tuple[Tensor, Tensor]:
            self._bring(window)
            batch = Batch.allocate(sim_config, len(window.accounts), False, self.device, members)
            batch.accounts.view(members, -1).copy_(on_device(window.accounts, self.device).flatten())
            params = np.zeros(members, SIM_PARAMS)
            params[:] = [sim_config.params(own, window.first_episode)[0] for own in rollout_params]
            params["holding_charge"] = params["message_charge"] = 0  # so that the rewards are the money
            given = on_device(params, self.device)
            rollout.launch(self.market_data, batch, given, weights)
            if given.cpu().numpy().view(SIM_PARAMS)["non_finite"].any():
                raise Diverged("the network's output")
            return batch.rewards.unflatten(0, (members, -1)), batch.sent.unflatten(0, (members, -1))

        parts = list(map(play, self.windows(starts)))
        money, sent = (torch.cat(part, 1) for part in zip(*parts, strict=True)) if parts[1:] else parts[0]
        return money, sent
