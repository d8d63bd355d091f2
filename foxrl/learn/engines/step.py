"""Torch between the simulator's cubins, one step at a time, replayed as a CUDA graph."""

import logging
import warnings
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch

from foxrl.kernels.compose import compose
from foxrl.learn.engines.device import Batch, DeviceEngine, simulator_sizes
from foxrl.learn.network import Network
from foxrl.sim.environment import EXTRA_DRAWS, Environment
from foxrl.slots import Selector

log = logging.getLogger(__name__)


def step_source(environment: Environment) -> str:
    fill: Any = environment.fill
    sizes = simulator_sizes(environment) | {"DRAWS": len(environment.orders) + EXTRA_DRAWS}
    return compose("step.cu", {"Fill": fill.device_code()}, sizes, environment.orders)


class StepEngine(DeviceEngine):
    name = "step"

    def __init__(self, environment: Environment, network: Network, selector: Selector) -> None:
        super().__init__(environment, network, selector)
        source = step_source(environment)
        self.observe_all = self.gpu.kernel(source, "observe_all")
        self.advance_all = self.gpu.kernel(source, "advance_all")
        # A graph holds addresses, so every network plays through this one's tensors.
        self.actor = deepcopy(network).to(self.device).requires_grad_(False).eval()
        self._steppers: dict[tuple[int, bool], _Stepper] = {}
        self._addresses: list[int] = []

    def run(self, network: Network, batch: Batch, explore: bool) -> None:
        self.actor.load_state_dict(network.state_dict())
        addresses = [array.data_ptr() for array in self.tape]
        if addresses != self._addresses:
            self._addresses, self._steppers = addresses, {}
        key = (id(batch), explore)
        if key not in self._steppers:
            self._steppers[key] = _Stepper(self, batch, explore)
        stepper = self._steppers[key]
        stepper.forget()
        for _ in range(self.environment.horizon):
            stepper.replay()


class _Stepper:
    """One step of one batch, on tensors that stay where they are."""

    def __init__(self, engine: StepEngine, batch: Batch, explore: bool) -> None:
        self.engine, self.batch, self.explore = engine, batch, explore
        environment, device = engine.environment, engine.device
        self.observation = torch.empty(batch.episodes, len(environment.inputs), device=device)
        self.draws = torch.empty(batch.episodes, len(environment.orders) + EXTRA_DRAWS, device=device)
        self.exploration = torch.empty((), device=device)
        self.memory = tuple(part.clone() for part in engine.actor.start(batch.episodes, device))
        self.replay = self._capture()

    def forget(self) -> None:
        for part, fresh in zip(
            self.memory, self.engine.actor.start(self.batch.episodes, self.engine.device), strict=True
        ):
            part.copy_(fresh)

    def _step(self) -> None:
        engine, batch = self.engine, self.batch
        simulator = (engine.tape, batch, engine.control_address)
        engine.observe_all.for_each(
            batch.episodes, *simulator, self.observation, self.draws, self.exploration
        )
        outputs, memory = engine.actor.step(self.observation, self.memory)
        actions = engine.select(engine.actor, outputs, self.draws, self.exploration if self.explore else None)
        engine.advance_all.for_each(
            batch.episodes, *simulator, actions.long().contiguous(), outputs.sum((1, 2)).float()
        )
        # Cloned first, since the new memory may be views of the old.
        for part, new in zip(self.memory, [new.clone() for new in memory], strict=True):
            part.copy_(new)

    def _capture(self) -> Callable[[], None]:
        self._rehearse()  # libraries set themselves up on first use, which a capture may not do
        if self._waits_for_device():
            log.warning(
                "A plugin waits for the GPU while acting, so steps run without a CUDA graph, and slower."
            )
            return self._step
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self.engine.gpu.stream):
            self._step()
        return graph.replay

    def _rehearse(self) -> None:
        opened = self.batch.accounts.clone()
        try:
            self._step()
        finally:
            self.batch.accounts.copy_(opened)

    def _waits_for_device(self) -> bool:
        """Asked beforehand, because a failed capture leaves CUDA's state in doubt."""
        mode = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(action="ignore"):  # that this mode is a prototype
            torch.cuda.set_sync_debug_mode("error")
            try:
                self._rehearse()
            except RuntimeError:
                return True
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        return False
