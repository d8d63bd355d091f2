"""Rounds that never leave the GPU. One CUDA graph plays and learns a round for all members at once."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foxrl.baselines.expert import Teacher
from foxrl.contracts.device import DeviceCode
from foxrl.kernels import SOURCES
from foxrl.kernels.compose import LANES, compose
from foxrl.learn.agent import Policy, Workbench
from foxrl.learn.dqn.kill_criteria import EPISODES_FOR_SPREAD
from foxrl.learn.dqn.rounds.buffers import Ledger, Round, Weights, shared_terms
from foxrl.learn.dqn.rounds.updates import Updates, learner_source, why_too_long
from foxrl.learn.dqn.schedule import AGENDA, REPORT, Regime, Report
from foxrl.learn.engines.base import Diverged
from foxrl.learn.engines.device import Batch, on_host
from foxrl.learn.engines.fused import FusedEngine, Rollout
from foxrl.learn.network import Network, declares
from foxrl.learn.packing import Unpacker, pack, packed_sizes
from foxrl.learn.state import filled, refill
from foxrl.sim.config import CONTROL, Steering

_WARPS = 8  # a block of round.cu
_ROUND_KERNELS = (
    "open_round",
    "tally",
    "count_places",
    "add_noise",
    "sigma_gradient",
    "optimise",
    "close_round",
)
_HOST_CONTROLLER = DeviceCode(SOURCES / "controller/none.cuh", "NoController")


class Unfit(Exception):
    """Says why these plugins or sizes cannot learn on the fused path."""


def round_source(network: Network, controller: DeviceCode, actions: int, longest_period: int) -> str:
    sizes = packed_sizes(network) | {"ACTIONS": actions, "MOST_ROUNDS": longest_period}
    return compose("round.cu", {"Controller": controller}, sizes, workers=_WARPS)


class FusedRounds:
    learner = "fused"

    def __init__(self, engine: FusedEngine, benches: Sequence[Workbench], regime: Regime) -> None:
        self._engine, self._benches, self._regime = engine, benches, regime
        # A controller without a header takes its turn on the host, after each round.
        self._controls_itself = declares(benches[0].controller, "device_code")
        self._load_kernels()
        self._allocate()
        self._round = engine.gpu.graph(self._queue_round)

    def run(self, agenda: NDArray[Any]) -> list[list[Report]]:
        if agenda.shape[1] > 1 and not self._controls_itself:
            singly = map(self.run, np.hsplit(agenda, agenda.shape[1]))
            return [[report for part in own for report in part] for own in zip(*singly, strict=True)]
        rounds = agenda.shape[1]
        self._agenda[:, :rounds] = agenda
        self._round_in_period.zero_()
        self._controllers.copy_(self._controller_states())
        for _ in range(rounds):
            self._round()
        states = self._controllers.cpu().numpy()  # waits for the device
        return [
            [] if own["idle"][0] else self._collect(member, own, states[member])
            for member, own in enumerate(agenda)
        ]

    def validate(self, members: Sequence[int]) -> list[float]:
        engine, batch, averages = self._engine, self._validation, self.weights.average.clone()

        def network(member: int) -> Network:
            return self.unpack(averages[member], self._benches[member].network)

        def policy(member: int, steering: Steering) -> Policy:
            return Policy(network(member), steering.threshold, steering.attenuation)

        steerings = [self._benches[member].settled(partial(network, member)) for member in members]
        self._controls["idle"] = True
        for member, steering in zip(members, steerings, strict=True):
            self._controls[member] = engine.environment.control(steering, 0)[0]
        batch.accounts.view(len(averages), -1).copy_(self._opened)
        self._greedy_rollout.launch(engine.tape, batch, self._controls_address, averages)
        rewards = batch.rewards.unflatten(0, (len(averages), -1))
        means = rewards.sum(2).mean(1, dtype=torch.float64).tolist()
        if self._controls["non_finite"].any():
            raise Diverged("the network's output")
        for member, steering in zip(members, steerings, strict=True):
            self._benches[member].validation.offer(
                means[member], partial(on_host, rewards[member]), partial(policy, member, steering)
            )
        return [means[member] for member in members]

    def state(self) -> dict[str, list[Tensor]]:
        played = self._regime.episodes * max(len(bench.metrics) for bench in self._benches)
        return {
            "weights": [own.cpu() for own in self.weights],
            "slots": [filled(own, played) for own in self._slots],
        }

    def restore(self, state: Mapping[str, Sequence[Tensor]]) -> None:
        refill((*self.weights, *self._slots), (*state["weights"], *state["slots"]))

    @property
    def _slots(self) -> list[Tensor]:
        """The replay, as [slots, members, ...]."""
        steps = self.batch.observations, self.batch.actions, self.batch.rewards
        by_member = (*(own.unflatten(0, (len(self._benches), -1)) for own in steps), *self._ledger)
        return [own.transpose(0, 1) for own in by_member]

    def _load_kernels(self) -> None:
        engine, bench, regime, members = self._engine, self._benches[0], self._regime, len(self._benches)
        network, gpu, float32 = bench.network, engine.gpu, bench.float32
        if not engine.is_resident:
            raise Unfit("the market does not fit in half of the GPU's memory")
        for slot in ("encoder", "head"):
            if getattr(network, slot).device_code().learning is None:
                raise Unfit(f"the {slot} has no learning header")
        if cause := why_too_long(network, regime):
            raise Unfit(cause)
        self._rollout, self._greedy_rollout = (
            Rollout(
                gpu, engine.environment, network, engine.selector, members * max(episodes, LANES), float32
            )
            for episodes in (regime.episodes, len(bench.validation.starts))
        )
        learner = learner_source(
            network, engine.actions, regime.double_q, bool(bench.course.teacher), float32
        )
        controller: Any = bench.controller
        code = controller.device_code() if self._controls_itself else _HOST_CONTROLLER
        around = round_source(network, code, engine.actions, regime.longest_period)
        rollouts = (self._rollout, self._greedy_rollout, engine.rollout)
        gpu.load(learner, around, *(rollout.source for rollout in rollouts))
        self._updates = Updates(gpu, learner, network.encoder.context, regime, members)
        if not self._updates.fits:
            raise Unfit("the network is too wide for the GPU's shared memory")
        self._kernels = {name: gpu.kernel(around, name) for name in _ROUND_KERNELS}
        for rollout in rollouts:
            rollout.load()

    def _allocate(self) -> None:
        engine, bench, regime, members = self._engine, self._benches[0], self._regime, len(self._benches)
        environment, gpu, device = engine.environment, engine.gpu, engine.device

        def on_device(array: NDArray[Any]) -> Tensor:
            return torch.from_numpy(array).to(device)

        self.unpack = Unpacker(bench.network)
        self.weights = Weights.starting_from(
            torch.stack([pack(own.network) for own in self._benches]).to(device)
        )
        self._noisy = bench.network.noise and self.weights._replace(
            online=self.weights.online.clone(), target=self.weights.target.clone()
        )
        self.batch = Batch.allocate(environment, regime.episodes, True, device, members, regime.slots)
        self._ledger = Ledger.allocate(members, regime.slots, environment.executes, device)
        self._today = Round.allocate(members, regime.updates, device)
        self._starts = on_device(bench.course.starts.astype(np.int32))
        self._terms = on_device(environment.control(Steering(exploration=0, threshold=1), 0).view(np.uint8))
        teacher = bench.course.teacher or Teacher(0, ())
        self._teacher = (
            on_device(np.array(teacher.exceptions, np.float32)),
            len(teacher.exceptions),
            teacher.usual,
        )

        shape = (members, regime.longest_period)
        self._agenda, agenda = gpu.mapped(AGENDA, shape)
        self._reports, reports = gpu.mapped(REPORT, shape)
        self._action_counts, action_counts = gpu.mapped(np.dtype("i8"), (*shape, engine.actions))
        self._mailbox = (agenda, reports, action_counts)
        self._round_in_period = torch.zeros(members, dtype=torch.int32, device=device)
        self._controllers = self._controller_states().to(device)
        counts = torch.zeros(members, engine.actions, dtype=torch.int32, device=device)
        self._progress = (self._round_in_period, counts, self._controllers)

        self._validation = Batch.allocate(environment, len(bench.validation.starts), False, device, members)
        self._opened = on_device(environment.tapes.accounts_on_whole(bench.validation.starts).view(np.uint8))
        self._controls, self._controls_address = gpu.mapped(CONTROL, members)
        self._metric_names = bench.network.head.device_code().metrics

    def _queue_round(self) -> None:
        tape, batch, ledger = self._engine.tape, self.batch, self._ledger
        today, weights = self._today, self.weights
        regime, members = shared_terms(self._regime), len(self._benches)

        def launch(name: str, blocks: int, *arguments: Any) -> None:
            self._kernels[name].launch((blocks, members), _WARPS, *arguments)

        starts = self._starts, len(self._starts)
        launch("open_round", 1, tape, batch, today, self._mailbox, self._progress, self._terms, *starts)
        self._rollout.launch(tape, batch, today.controls, weights.online)
        launch("tally", -(-batch.episodes // _WARPS), batch, ledger, today, self._progress)
        if ledger.places.numel():
            self._kernels["count_places"].launch((1, members), 1, batch, ledger, regime, today)
        blocks, noisy = -(-weights.online.shape[1] // (LANES * _WARPS)), self._noisy
        for update in range(self._regime.updates):
            if noisy:
                launch("add_noise", blocks, today, weights, noisy, update)
            self._updates.gradient(batch, ledger, regime, today, noisy or weights, self._teacher, update)
            if noisy:
                launch("sigma_gradient", blocks, today, weights, update)
            launch("optimise", blocks, regime, today, weights, update)
        latest = min(batch.episodes, EPISODES_FOR_SPREAD), self._engine.environment.horizon
        self._updates.value_spread(*latest, batch, ledger, regime, today, weights)
        launch("close_round", 1, batch, ledger, regime, today, weights, self._mailbox, self._progress)

    def _controller_states(self) -> Tensor:
        controllers: list[Any] = [bench.controller for bench in self._benches]
        states = [
            own.state() if self._controls_itself else [own.threshold, own.attenuation] for own in controllers
        ]
        return torch.tensor(states, dtype=torch.float64)

    def _collect(self, member: int, agenda: NDArray[Any], state: NDArray[Any]) -> list[Report]:
        reports, controller = self._reports[member, : len(agenda)], self._benches[member].controller
        if reports["non_finite"].any():
            raise Diverged("the network's output")
        if self._controls_itself:
            controller.restore(state.tolist())  # type: ignore[attr-defined]
        else:
            slots = (
                int(agenda["round"][0]) * self.batch.episodes + np.arange(self.batch.episodes)
            ) % self.batch.slots
            controller.update(
                float(reports["trade_rate"][0]), on_host(self._ledger.results[member])[slots].tolist()
            )
            reports[["threshold", "attenuation"]] = controller.threshold, controller.attenuation
        names = ("loss", *self._metric_names)
        return [
            Report._make((*playing, dict(zip(names, (loss, metric), strict=False)), counts, spread, distance))
            for (*playing, loss, metric, spread, distance, _), counts in zip(
                reports.tolist(), self._action_counts[member].copy(), strict=False
            )
        ]
