"""Rounds that never leave the GPU. One CUDA graph plays and learns a round for all members at once."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foxrl.contracts.device import DeviceCode
from foxrl.kernels import SOURCES
from foxrl.kernels.compose import LANES, compose
from foxrl.learn.agent import MemberContext, Policy
from foxrl.learn.dqn.kill_criteria import EPISODES_FOR_SPREAD
from foxrl.learn.dqn.rounds.buffers import EntryStats, Round, Weights, dqn_config_struct
from foxrl.learn.dqn.rounds.updates import GradientSteps, why_too_long
from foxrl.learn.dqn.schedule import ROUND_METRICS, SCHEDULE, DqnConfig, RoundMetrics
from foxrl.learn.engines.base import Diverged
from foxrl.learn.engines.device import Batch, on_device, on_host
from foxrl.learn.engines.fused import FusedEngine, Rollout
from foxrl.learn.exploring import Exploring
from foxrl.learn.network import Network, declares
from foxrl.learn.packing import Unpacker, pack, packed_sizes
from foxrl.learn.state import filled, refill
from foxrl.sim.config import SIM_PARAMS, RolloutParams

_WARPS = 8  # a block of round.cu
_ROUND_KERNELS = (
    "open_round",
    "total_episodes",
    "count_places",
    "add_noise",
    "sigma_gradient",
    "optimise",
    "close_round",
)
_HOST_CONTROLLER = DeviceCode(SOURCES / "controller/none.cuh", "NoController")


class CannotFuse(Exception):
    """Says why these plugins or sizes cannot learn on the fused path."""


def round_source(network: Network, controller: DeviceCode, actions: int, longest_interval: int) -> str:
    sizes = packed_sizes(network) | {"ACTIONS": actions, "MOST_ROUNDS": longest_interval}
    return compose("round.cu", {"Controller": controller}, sizes, workers=_WARPS)


class FusedRounds:
    learner = "fused"

    def __init__(self, engine: FusedEngine, contexts: Sequence[MemberContext], dqn_config: DqnConfig) -> None:
        self._engine, self._contexts, self._dqn_config = engine, contexts, dqn_config
        # A controller without a header takes its turn on the host, after each round.
        self._controller_on_device = declares(contexts[0].controller, "device_code")
        self._load_kernels()
        self._allocate()
        self._round = engine.gpu.graph(self._queue_round)

    def run(self, schedule: NDArray[Any]) -> list[list[RoundMetrics]]:
        if schedule.shape[1] > 1 and not self._controller_on_device:
            by_round = map(self.run, np.hsplit(schedule, schedule.shape[1]))
            return [
                [round_metrics for part in parts for round_metrics in part]
                for parts in zip(*by_round, strict=True)
            ]
        rounds = schedule.shape[1]
        self._schedule[:, :rounds] = schedule
        self._round_in_interval.zero_()
        self._controllers.copy_(self._controller_states())
        for _ in range(rounds):
            self._round()
        states = self._controllers.cpu().numpy()  # waits for the device
        return [
            [] if member_schedule["idle"][0] else self._collect(member, member_schedule, states[member])
            for member, member_schedule in enumerate(schedule)
        ]

    def validate(self, members: Sequence[int]) -> list[float]:
        engine, batch, averages = self._engine, self._validation, self.weights.average
        kept = averages.to("cpu", copy=True)

        def network(member: int) -> Network:
            return self.unpack(kept[member], self._contexts[member].network)

        def policy(member: int, rollout_params: RolloutParams) -> Policy:
            return Policy(network(member), rollout_params.threshold, rollout_params.attenuation)

        member_params = [self._contexts[member].settled(partial(network, member)) for member in members]
        self._validation_params["idle"] = True
        for member, rollout_params in zip(members, member_params, strict=True):
            self._validation_params[member] = engine.sim_config.params(rollout_params, 0)[0]
        batch.accounts.view(len(averages), -1).copy_(self._opened)
        self._greedy_rollout.launch(engine.market_data, batch, self._validation_params_address, averages)
        rewards = batch.rewards.unflatten(0, (len(averages), -1))
        means = rewards.sum(2).mean(1, dtype=torch.float64).tolist()
        if self._validation_params["non_finite"].any():
            raise Diverged("the network's output")
        for member, rollout_params in zip(members, member_params, strict=True):
            self._contexts[member].validation.offer(
                means[member], partial(on_host, rewards[member]), partial(policy, member, rollout_params)
            )
        return [means[member] for member in members]

    def state(self) -> dict[str, list[Tensor]]:
        played = self._dqn_config.episodes * max(len(ctx.metrics) for ctx in self._contexts)
        return {
            "weights": [tensor.cpu() for tensor in self.weights],
            "slots": [filled(ring, played) for ring in self._entries],
        }

    def restore(self, state: Mapping[str, Sequence[Tensor]]) -> None:
        refill((*self.weights, *self._entries), (*state["weights"], *state["slots"]))

    @property
    def _entries(self) -> list[Tensor]:
        """The replay, as [entries, members, ...]."""
        steps = self.batch.observations, self.batch.actions, self.batch.rewards
        by_member = (
            *(tensor.unflatten(0, (len(self._contexts), -1)) for tensor in steps),
            *self._entry_stats,
        )
        return [tensor.transpose(0, 1) for tensor in by_member]

    def _load_kernels(self) -> None:
        engine, dqn_config = self._engine, self._dqn_config
        ctx, members = self._contexts[0], len(self._contexts)
        network, gpu, float32 = ctx.network, engine.gpu, ctx.float32
        if not engine.is_resident:
            raise CannotFuse("the market does not fit in half of the GPU's memory")
        if not engine.sim_config.kernels_know_reward:
            raise CannotFuse("the reward is computed on the host")
        for slot in ("encoder", "head"):
            if getattr(network, slot).device_code().learning is None:
                raise CannotFuse(f"the {slot} has no learning header")
        if cause := why_too_long(network, dqn_config):
            raise CannotFuse(cause)
        self._rollout, self._greedy_rollout = (
            Rollout(gpu, engine.sim_config, network, engine.selector, members * max(episodes, LANES), float32)
            for episodes in (dqn_config.episodes, len(ctx.validation.starts))
        )
        self._updates = GradientSteps(gpu, ctx, dqn_config, engine.actions, members)
        controller: Any = ctx.controller
        code = controller.device_code() if self._controller_on_device else _HOST_CONTROLLER
        round_code = round_source(network, code, engine.actions, dqn_config.longest_interval)
        rollouts = [self._rollout, self._greedy_rollout, engine.rollout]
        if members > 1:  # the test's, which costs no time beside the others
            rollouts.append(engine.rollout_for(network, LANES * gpu.multiprocessors + 1))
        gpu.load(self._updates.source, round_code, *(rollout.source for rollout in rollouts))
        self._updates.load()
        self._kernels = {name: gpu.kernel(round_code, name) for name in _ROUND_KERNELS}
        for rollout in rollouts:
            rollout.load()

    def _allocate(self) -> None:
        engine, dqn_config = self._engine, self._dqn_config
        ctx, members = self._contexts[0], len(self._contexts)
        sim_config, gpu, device = engine.sim_config, engine.gpu, engine.device

        self.unpack = Unpacker(ctx.network)
        self.weights = Weights.starting_from(
            torch.stack([pack(member_ctx.network) for member_ctx in self._contexts]).to(device)
        )
        self._noisy = ctx.network.noise and self.weights._replace(
            online=self.weights.online.clone(), target=self.weights.target.clone()
        )
        self.batch = Batch.allocate(
            sim_config,
            dqn_config.episodes,
            True,
            device,
            members,
            dqn_config.entries,
            dqn_config.has_control_variate,
        )
        self._exploring = Exploring.of(ctx.training_data, dqn_config.has_control_variate, device)
        self._entry_stats = EntryStats.allocate(
            members, dqn_config.entries, sim_config.mandate.ends_when_flat, device
        )
        self._buffers = Round.allocate(members, dqn_config.updates, device)
        self._base_params = on_device(sim_config.params(RolloutParams(exploration=0, threshold=1), 0), device)

        shape = (members, dqn_config.longest_interval)
        self._schedule, schedule = gpu.mapped(SCHEDULE, shape)
        self._history, history = gpu.mapped(ROUND_METRICS, shape)
        self._action_counts, action_counts = gpu.mapped(np.dtype("i8"), (*shape, engine.actions))
        self._pinned = (schedule, history, action_counts)
        self._round_in_interval = torch.zeros(members, dtype=torch.int32, device=device)
        self._controllers = self._controller_states().to(device)
        counts = torch.zeros(members, engine.actions, dtype=torch.int32, device=device)
        self._progress = (self._round_in_interval, counts, self._controllers)

        self._validation = Batch.allocate(sim_config, len(ctx.validation.starts), False, device, members)
        opened = sim_config.data_loader.accounts_on_whole(ctx.validation.starts)
        self._opened = on_device(opened, device).flatten()
        self._validation_params, self._validation_params_address = gpu.mapped(SIM_PARAMS, members)
        self._metric_names = ctx.network.head.device_code().metrics

    def _queue_round(self) -> None:
        market_data, batch, entry_stats = self._engine.market_data, self.batch, self._entry_stats
        buffers, weights = self._buffers, self.weights
        dqn_config, members = dqn_config_struct(self._dqn_config), len(self._contexts)

        def launch(name: str, blocks: int, *arguments: Any) -> None:
            self._kernels[name].launch((blocks, members), _WARPS, *arguments)

        starts, luck, teacher = self._exploring
        launch(
            "open_round",
            -(-batch.episodes // (LANES * _WARPS)),
            market_data,
            batch,
            buffers,
            self._pinned,
            self._progress,
            self._base_params,
            starts,
        )
        self._rollout.launch(market_data, batch, buffers.params_of_members, weights.online)
        launch(
            "total_episodes",
            -(-batch.episodes // _WARPS),
            batch,
            entry_stats,
            buffers,
            self._progress,
            luck,
        )
        if entry_stats.places.numel():
            self._kernels["count_places"].launch((1, members), 1, batch, entry_stats, dqn_config, buffers)
        blocks, noisy = -(-weights.online.shape[1] // (LANES * _WARPS)), self._noisy
        for update in range(self._dqn_config.updates):
            if noisy:
                launch("add_noise", blocks, buffers, weights, noisy, update)
            self._updates.gradient(batch, entry_stats, dqn_config, buffers, noisy or weights, teacher, update)
            if noisy:
                launch("sigma_gradient", blocks, buffers, weights, update)
            launch("optimise", blocks, dqn_config, buffers, weights, update)
        latest = min(batch.episodes, EPISODES_FOR_SPREAD)
        self._updates.value_spread(latest, batch, entry_stats, dqn_config, buffers, weights)
        launch(
            "close_round", 1, batch, entry_stats, dqn_config, buffers, weights, self._pinned, self._progress
        )

    def _controller_states(self) -> Tensor:
        controllers: list[Any] = [ctx.controller for ctx in self._contexts]
        states = [
            controller.state()
            if self._controller_on_device
            else [controller.threshold, controller.attenuation]
            for controller in controllers
        ]
        return torch.tensor(states, dtype=torch.float64)

    def _collect(self, member: int, schedule: NDArray[Any], state: NDArray[Any]) -> list[RoundMetrics]:
        history, controller = self._history[member, : len(schedule)], self._contexts[member].controller
        if history["non_finite"].any():
            raise Diverged("the network's output")
        if self._controller_on_device:
            controller.restore(state.tolist())  # type: ignore[attr-defined]
        else:
            entries = (
                int(schedule["replay_round"][0]) * self.batch.episodes + np.arange(self.batch.episodes)
            ) % self.batch.entries
            controller.update(
                float(history["trade_rate"][0]), on_host(self._entry_stats.results[member])[entries].tolist()
            )
            history[["threshold", "attenuation"]] = controller.threshold, controller.attenuation
        names = ("loss", *self._metric_names)
        return [
            RoundMetrics._make(
                (*playing, dict(zip(names, (loss, metric), strict=False)), counts, spread, distance)
            )
            for (*playing, loss, metric, spread, distance, _), counts in zip(
                history.tolist(), self._action_counts[member].copy(), strict=False
            )
        ]
