"""What the two GPU engines share: the tape on the device, the control block and a batch's buffers."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foxrl.kernels.driver import gpu
from foxrl.learn.engines.base import Diverged, MarketEngine, blank_actions
from foxrl.learn.engines.device_data import upload, upload_whole
from foxrl.learn.experience import Experience
from foxrl.learn.network import Network
from foxrl.sim.config import CONTROL, Environment, Steering
from foxrl.sim.market_data import ACCOUNT, Window
from foxrl.sim.simulator import Outcome

_RESIDENT_SHARE = 0.5  # of the free memory; a larger tape comes a window at a time


class Batch(NamedTuple):
    """`Batch` of kernels/cuda/batch.cuh."""

    accounts: Tensor
    sent: Tensor
    actions: Tensor
    rewards: Tensor
    observations: Tensor  # without elements, and so at address zero, unless they are recorded
    episodes: int
    slots: int

    @classmethod
    def allocate(
        cls,
        environment: Environment,
        episodes: int,
        record: bool,
        device: torch.device,
        members: int = 1,
        slots: int = 0,
    ) -> "Batch":
        steps = (members * (slots or episodes), environment.horizon)
        action = torch.from_numpy(blank_actions((), environment.actions, environment.continuous))
        order_type = torch.int32 if environment.has_sized_orders else torch.int8
        return cls(
            accounts=torch.empty(members * episodes * ACCOUNT.itemsize, dtype=torch.uint8, device=device),
            sent=torch.empty(members * episodes, environment.horizon, dtype=order_type, device=device),
            actions=torch.empty((*steps, *action.shape), dtype=action.dtype, device=device),
            rewards=torch.empty(steps, device=device),
            observations=torch.empty((*steps, len(environment.inputs)) if record else 0, device=device),
            episodes=episodes,
            slots=slots or episodes,
        )


def simulator_sizes(environment: Environment, draws: int) -> dict[str, int]:
    of_market, _, has_working_order, has_side = environment.input_layout
    return {
        "MARKET_INPUTS": of_market,
        "HAS_WORKING_ORDER_INPUTS": has_working_order,
        "HAS_SIDE_INPUT": has_side,
        "INPUTS": len(environment.inputs),
        "ACTIONS": environment.actions,
        "DRAWS": draws,
    }


def on_host(tensor: Tensor) -> NDArray[Any]:
    return tensor.to("cpu", copy=True).numpy()


class DeviceEngine(MarketEngine):
    def _set_up(self, network: Network, for_long: bool) -> None:
        environment = self.environment
        self.gpu = gpu()
        self.device = self.gpu.device
        self.is_resident = (
            for_long and environment.tapes.whole_bytes <= _RESIDENT_SHARE * self.gpu.free_bytes()
        )
        self.tape: Any = (
            upload_whole(environment.tapes, len(environment.market), self.device)
            if self.is_resident
            else None
        )
        self.control, self.control_address = self.gpu.mapped(CONTROL)
        self._batches: dict[tuple[int, bool], Batch] = {}

    def windows(self, starts: NDArray[Any]) -> Iterator[Window]:
        if self.is_resident:
            return iter([Window(self.tape, self.environment.tapes.accounts_on_whole(starts))])
        return super().windows(starts)

    def play_window(
        self, network: Network, window: Window, steering: Steering, record: bool
    ) -> tuple[Outcome, Experience | None]:
        batch = self.launch(network, window, steering, record)
        # These copies wait for the device, so the control block is free for the next call.
        outcome = Outcome(on_host(batch.accounts).view(ACCOUNT), on_host(batch.rewards), on_host(batch.sent))
        if self.control["non_finite"][0]:
            raise Diverged("the network's output")
        return outcome, Experience(batch.observations, batch.actions, batch.rewards) if record else None

    @torch.no_grad()
    def launch(self, network: Network, window: Window, steering: Steering, record: bool) -> Batch:
        """Starts the episodes, and leaves their results on the device."""
        if not self.is_resident:
            self.tape = upload(window.tape, self.tape, self.device)
        shape = (len(window.accounts), record)
        if shape not in self._batches:
            self._batches[shape] = Batch.allocate(self.environment, *shape, self.device)
        batch = self._batches[shape]
        self.control[:] = self.environment.control(steering, window.first_episode)
        batch.accounts.copy_(torch.from_numpy(window.accounts.view(np.uint8)))
        self.run(network, batch, explore=steering.exploration is not None)
        return batch

    @abstractmethod
    def run(self, network: Network, batch: Batch, explore: bool) -> None:
        """Queues the work that plays the batch's opened accounts to their end."""
