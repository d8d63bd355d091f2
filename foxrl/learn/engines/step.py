"""Torch between the simulator's cubins, one step at a time, replayed as a CUDA graph."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from foxrl.kernels.compose import compose
from foxrl.learn.engines.device import Batch, DeviceEngine, simulator_sizes
from foxrl.learn.engines.stepper import Stepper
from foxrl.learn.network import Network
from foxrl.sim.config import SimConfig
from foxrl.sim.simulator import SWEEP_BYTES


def step_source(sim_config: SimConfig, draws: int) -> str:
    fill: Any = sim_config.fill
    sizes = simulator_sizes(sim_config, draws)
    return compose(
        "step.cu",
        {"Fill": fill.device_code()},
        sizes,
        sim_config.commands.tolist(),
        continuous=sim_config.continuous,
        command_bytes=sim_config.command_bytes,
        has_min_order=sim_config.mandate.min_order > 1,
    )


class StepEngine(DeviceEngine):
    def _set_up(self, network: Network, keep_resident: bool) -> None:
        super()._set_up(network, keep_resident)
        source = step_source(self.sim_config, self.draws)
        self.observe_all = self.gpu.kernel(source, "observe_all")
        self.advance_all = self.gpu.kernel(source, "advance_all")
        self.actor = deepcopy(network).to(self.device).requires_grad_(False).eval()
        self._steppers: dict[tuple[int, bool], _Stepper] = {}
        self._addresses: list[int] = []

    def run(self, network: Network, batch: Batch, explore: bool) -> None:
        self.actor.load_state_dict(network.state_dict())
        addresses = [array.data_ptr() for array in self.market_data]
        if addresses != self._addresses:
            self._addresses, self._steppers = addresses, {}
        key = (id(batch), explore)
        if key not in self._steppers:
            self._steppers[key] = _Stepper(self, batch, explore)
        stepper = self._steppers[key]
        stepper.reset_memory()
        for _ in range(self.sim_config.horizon):
            stepper.replay()


class _Stepper(Stepper):
    def __init__(self, engine: StepEngine, batch: Batch, explore: bool) -> None:
        self._owner, self._batch = engine, batch
        self._sweeps = torch.empty(batch.episodes, SWEEP_BYTES, dtype=torch.uint8, device=engine.device)
        super().__init__(engine, engine.gpu, engine.actor, batch.episodes, explore)

    @property
    def _simulator(self) -> tuple[Any, ...]:
        return self._owner.market_data, self._batch, self._owner.params_address

    def observe(self) -> None:
        self._owner.observe_all.for_each(
            self._batch.episodes, *self._simulator, self.observation, self.draws, self.exploration
        )

    def act(self, actions: Tensor, output_sums: Tensor) -> None:
        self._owner.advance_all.for_each(
            self._batch.episodes, *self._simulator, self._sweeps, actions, output_sums
        )

    def dry_run(self) -> None:
        opened = self._batch.accounts.clone()
        try:
            super().dry_run()
        finally:
            self._batch.accounts.copy_(opened)
