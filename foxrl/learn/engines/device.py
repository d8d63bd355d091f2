"""What the two GPU engines share: the tape on the device, the control block and a batch's buffers."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foxrl.kernels.driver import gpu
from foxrl.kernels.layout import ACCOUNT, CONTROL
from foxrl.learn.engines.base import Diverged, Engine
from foxrl.learn.network import Network
from foxrl.learn.replay import Experience
from foxrl.sim.environment import Environment, Outcome, Steering
from foxrl.slots import Selector


class Batch(NamedTuple):
    """`Batch` of kernels/cuda/episode.cuh."""

    accounts: Tensor
    sent: Tensor
    actions: Tensor
    rewards: Tensor
    observations: Tensor  # without elements, and so at address zero, unless they are recorded
    episodes: int

    @classmethod
    def allocate(cls, environment: Environment, episodes: int, record: bool, device: torch.device) -> "Batch":
        steps = (episodes, environment.horizon)
        return cls(
            accounts=torch.empty(episodes * ACCOUNT.itemsize, dtype=torch.uint8, device=device),
            sent=torch.empty(steps, dtype=torch.int8, device=device),
            actions=torch.empty(steps, dtype=torch.uint8, device=device),
            rewards=torch.empty(steps, device=device),
            observations=torch.empty((*steps, len(environment.inputs)) if record else 0, device=device),
            episodes=episodes,
        )


def simulator_sizes(environment: Environment) -> dict[str, int]:
    return {
        "MARKET_INPUTS": environment.tape.features.shape[1],
        "INPUTS": len(environment.inputs),
        "ACTIONS": len(environment.orders),
    }


class DeviceEngine(Engine):
    def __init__(self, environment: Environment, network: Network, selector: Selector) -> None:
        super().__init__(environment, network, selector)
        self.gpu = gpu()
        self.device = self.gpu.device
        self.tape = tuple(torch.from_numpy(array).to(self.device) for array in environment.tape)
        self.control, self.control_address = self.gpu.mapped(CONTROL)
        self._batches: dict[tuple[int, bool], Batch] = {}

    def play(
        self, network: Network, starts: NDArray[Any], steering: Steering, record: bool = False
    ) -> tuple[Outcome, Experience | None]:
        batch = self.launch(network, starts, steering, record)
        # These copies wait for the device, so the control block is free for the next call.
        outcome = Outcome(batch.accounts.cpu().numpy().view(ACCOUNT), batch.rewards.cpu().numpy())
        if self.control["non_finite"][0]:
            raise Diverged("the network's output")
        return outcome, Experience(batch.observations, batch.actions, batch.rewards) if record else None

    @torch.no_grad()
    def launch(self, network: Network, starts: NDArray[Any], steering: Steering, record: bool) -> Batch:
        """Starts the episodes, and leaves their results on the device."""
        shape = (len(starts), record)
        if shape not in self._batches:
            self._batches[shape] = Batch.allocate(self.environment, *shape, self.device)
        batch = self._batches[shape]
        self.control[:] = self.environment.control(steering)
        accounts = self.environment.open_accounts(starts).view(np.uint8)
        batch.accounts.copy_(torch.from_numpy(accounts))
        self.run(network, batch, explore=steering.exploration is not None)
        return batch

    @abstractmethod
    def run(self, network: Network, batch: Batch, explore: bool) -> None:
        """Queues the work that plays the batch's opened accounts to their end."""
