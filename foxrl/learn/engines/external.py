"""Engines for an environment that runs in Python, on the host."""

import math
from abc import abstractmethod
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foxrl.envs.external import ExternalEnv, ExternalEpisodes, ExternalOutcome
from foxrl.kernels.compose import compose
from foxrl.kernels.driver import gpu
from foxrl.learn.engines.base import Diverged, Engine, Experience, blank_actions
from foxrl.learn.engines.stepper import Stepper
from foxrl.learn.network import Network
from foxrl.sim.config import SIM_PARAMS, RolloutParams
from foxrl.sim.rng import draws_of

Actor = Callable[[NDArray[np.float32], int], NDArray[Any]]  # observations and the step, to actions


class ExternalEngine(Engine):
    def __init__(self, external: ExternalEnv, network: Network, selector: Any) -> None:
        super().__init__(external.space.size, network, selector)
        self.external = external

    @torch.no_grad()
    def play(
        self, network: Network, starts: NDArray[Any], rollout_params: RolloutParams, record: bool = False
    ) -> tuple[ExternalOutcome, Experience | None]:
        """The starts are seeds. The experience has one more step, for the last observation."""
        episodes = ExternalEpisodes(self.external, starts)
        act = self.actor(network, len(starts), rollout_params)
        shape = (len(starts), self.external.horizon + 1)
        observations = np.zeros((*shape, network.inputs) if record else (*shape, 0), np.float32)
        actions = blank_actions(shape, self.actions, self.external.continuous)
        while True:
            if record:
                observations[:, episodes.step] = episodes.observations
            if not episodes.running.any():
                break
            actions[:, episodes.step] = act(episodes.observations, episodes.step)
            episodes.send(actions[:, episodes.step])
        rewards = np.pad(episodes.rewards, ((0, 0), (0, 1))).astype(np.float32)
        recorded = (torch.from_numpy(array).to(self.device) for array in (observations, actions, rewards))
        return episodes.played(), Experience(*recorded) if record else None

    @abstractmethod
    def actor(self, network: Network, episodes: int, rollout_params: RolloutParams) -> Actor: ...


class ExternalCpuEngine(ExternalEngine):
    device = torch.device("cpu")

    def actor(self, network: Network, episodes: int, rollout_params: RolloutParams) -> Actor:
        memory = network.start(episodes, self.device)
        exploration = None if rollout_params.exploration is None else torch.tensor(rollout_params.exploration)

        def act(observations: NDArray[np.float32], step: int) -> NDArray[Any]:
            nonlocal memory
            draws = torch.from_numpy(
                draws_of(rollout_params.key, np.arange(episodes), step, self.draws, self.external.continuous)
            )
            actions, sums, memory = network.act(
                torch.from_numpy(observations), memory, self.selector, draws, exploration
            )
            if not math.isfinite(sums.sum()):
                raise Diverged("the network's output")
            return actions.numpy()

        return act


def external_step_source(inputs: int, draws: int, action_shape: tuple[int, ...]) -> str:
    sizes = {"INPUTS": inputs, "DRAWS": draws, "ACTION_WIDTH": math.prod(action_shape)}
    return compose("external_step.cu", sizes=sizes, continuous=bool(action_shape))


class ExternalStepEngine(ExternalEngine):
    """Observations and actions pass through mapped-pinned memory, so a step is one graph and one wait."""

    def __init__(self, external: ExternalEnv, network: Network, selector: Any) -> None:
        super().__init__(external, network, selector)
        self.gpu = gpu()
        self.device = self.gpu.device
        self.action_shape = (self.actions,) * external.continuous
        source = external_step_source(network.inputs, self.draws, self.action_shape)
        self.read_observations, self.write_actions = (
            self.gpu.kernel(source, name) for name in ("read_observations", "write_actions")
        )
        self.network = deepcopy(network).to(self.device).requires_grad_(False).eval()
        self._steppers: dict[tuple[int, bool], _PinnedStepper] = {}

    def actor(self, network: Network, episodes: int, rollout_params: RolloutParams) -> Actor:
        self.network.load_state_dict(network.state_dict())
        kind = (episodes, rollout_params.exploration is not None)
        if kind not in self._steppers:
            self._steppers[kind] = _PinnedStepper(self, *kind)
        stepper = self._steppers[kind]
        stepper.reset_memory()
        self.gpu.wait()  # no rehearsal may still be using the buffers
        stepper.params[["key", "exploration", "non_finite"]] = (
            rollout_params.key,
            rollout_params.exploration or 0,
            0,
        )

        def act(observations: NDArray[np.float32], step: int) -> NDArray[Any]:
            stepper.observations[:], stepper.step[0] = observations.ravel(), step
            stepper.replay()
            self.gpu.wait()
            if stepper.params["non_finite"][0]:
                raise Diverged("the network's output")
            return stepper.actions

        return act


class _PinnedStepper(Stepper):
    def __init__(self, engine: ExternalStepEngine, episodes: int, explore: bool) -> None:
        self._owner, mapped = engine, engine.gpu.mapped
        self.params, params = mapped(SIM_PARAMS)
        self.step, step = mapped(np.dtype("i4"))
        self.observations, observations = mapped(np.dtype("f4"), episodes * engine.network.inputs)
        self.actions, actions = mapped(np.dtype("f4"), (episodes, *engine.action_shape))
        self._addresses = (params, step, observations, actions, episodes)
        super().__init__(engine, engine.gpu, engine.network, episodes, explore)

    def observe(self) -> None:
        self._owner.read_observations.for_each(
            len(self.actions), self._addresses, self.observation, self.draws, self.exploration
        )

    def act(self, actions: Tensor, output_sums: Tensor) -> None:
        self._owner.write_actions.for_each(len(self.actions), self._addresses, actions, output_sums)
