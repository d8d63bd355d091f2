"""Rounds that never leave the GPU. One CUDA graph plays and learns a round for all members at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from foxrl.kernels import SOURCES
from foxrl.kernels.compose import LANES
from foxrl.learn.engines.base import Diverged
from foxrl.learn.engines.device import Batch, on_device, on_host
from foxrl.learn.engines.fused import FusedEngine
from foxrl.learn.exploring import Exploring
from foxrl.learn.packing import pack
from foxrl.learn.policy_kernels import UPDATE, WORKERS, PolicyKernels, can_learn_in_kernels, policy_source
from foxrl.learn.ppo.learner import METRICS, minibatches_of
from foxrl.learn.ppo.member import Member
from foxrl.native.declarations import Declarations
from foxrl.sim.config import SIM_PARAMS, RolloutParams

_TERMS = Declarations(SOURCES / "ppo.cu").struct("PpoTerms")


class _Planned(NamedTuple):
    """For a round. Each has a row for each member, after any dimension of updates."""

    params: Any
    terms: Any
    updates: Any
    minibatches: Any


def fused_rounds(members: Sequence[Member]) -> "FusedRounds | None":
    """Unless a plugin or the market's size needs the host in each round."""
    ctx = members[0].ctx
    engine, parts = ctx.engine, nn.ModuleList([ctx.network, members[0].learner.critic])
    if not (isinstance(engine, FusedEngine) and engine.is_resident and engine.sim_config.kernels_know_reward):
        return None
    if not (
        can_learn_in_kernels(ctx.network) and "ungated orders" in getattr(ctx.controller, "provides", ())
    ):
        return None
    source = policy_source("ppo.cu", parts, ctx.float32, IMITATES=bool(ctx.training_data.teacher))
    kernels = PolicyKernels(engine.gpu, source, parts, len(members))
    return FusedRounds(engine, members, kernels) if kernels.fits else None


class FusedRounds:
    """Between intervals the members hold their weights, so they are stored and resumed as in torch."""

    def __init__(self, engine: FusedEngine, members: Sequence[Member], kernels: PolicyKernels) -> None:
        self._engine, self._members, self._kernels, first = engine, members, kernels, members[0]
        episodes, data, device = first.settings.episodes_per_round, first.ctx.training_data, engine.device
        self._rollout = engine.rollout_for(first.ctx.network, len(members) * episodes)
        self._rollout.load()
        self._has_luck = any(each.has_control_variate for each in first.returns) and bool(data.forecast())
        self._exploring = Exploring.of(data, self._has_luck, device)
        self._batch = Batch.allocate(
            engine.sim_config, episodes, True, device, len(members), 0, self._has_luck
        )
        self._planned = _Planned._make(on_device(part[0], device) for part in self._plan(range(1)))
        self._played = torch.zeros(len(members), 3, dtype=torch.float64, device=device)
        self._of_steps = torch.zeros(3, *self._batch.rewards.shape, device=device)
        self._acting_weights = len(pack(first.ctx.network))
        self._round = engine.gpu.graph(self._queue_round)

    def play(self, rounds: range) -> None:
        kernels, planned = self._kernels, self._planned
        active = {at: member for at, member in enumerate(self._members) if not member.ctx.has_ended}
        for at, member in active.items():
            for rows, tensors in zip(kernels.state[:3], member.learner.tensors(), strict=False):
                kernels.load(rows[at], tensors)
        plans, found = [on_device(part, self._engine.device) for part in self._plan(rounds)], []
        for plan in zip(*plans, strict=True):
            for buffer, part in zip(planned, plan, strict=True):
                buffer.copy_(part)
            self._round()
            found.append([part.clone() for part in (planned.params, self._played, kernels.state.metrics)])
        params, played, sums = (on_host(torch.stack(parts)) for parts in zip(*found, strict=True))
        if params.view(SIM_PARAMS)["non_finite"].any():
            raise Diverged("the network's output")
        for at, member in active.items():
            self._collect(at, member, played[:, at], sums[:, at] / len(planned.updates))

    def _collect(self, at: int, member: Member, played: NDArray[Any], means: NDArray[Any]) -> None:
        for (results, steps, orders), learnt in zip(played.tolist(), means.tolist(), strict=True):
            mean = results / member.settings.episodes_per_round
            member.ctx.add_round(int(steps), mean, orders / steps, dict(zip(METRICS, learnt, strict=True)))
        *learnt, counts = member.learner.tensors()
        for rows, tensors in zip(self._kernels.state, learnt, strict=False):
            self._kernels.store(rows[at], tensors)
        for count in counts:
            count.fill_(len(member.ctx.metrics) * len(self._planned.updates))

    def _plan(self, rounds: range) -> _Planned:
        """With a first dimension of rounds."""
        members, some, shared = self._members, slice(rounds.start, rounds.stop), self._members[0].settings
        shape, count = (len(rounds), len(members)), shared.epochs * shared.minibatches
        params, terms = np.zeros(shape, SIM_PARAMS), np.zeros(shape, _TERMS)
        updates, minibatches = np.zeros((len(rounds), count, len(members)), UPDATE), []
        for at, member in enumerate(members):
            settings, controller, own = member.settings, member.ctx.controller, terms[:, at]
            rollout_params = RolloutParams(0, 0.0, controller.threshold, controller.attenuation)
            params[:, at] = self._engine.sim_config.params(rollout_params, 0)
            own["start_key"], params["key"][:, at], shuffle_keys = zip(*member.keys[some], strict=True)
            own[["gamma", "reward_scale", "has_control_variate"]] = member.returns[some]
            own["has_control_variate"] &= self._has_luck
            rates, own["entropy"], own["imitation"] = zip(*member.rates[some], strict=True)
            updates["lr"][..., at] = np.array(rates)[:, None]
            for name in ("gae_lambda", "clip", "value_weight"):
                own[name] = getattr(settings, name)
            for name in ("weight_decay", "grad_clip"):
                updates[name][..., at] = getattr(settings, name)
            params["idle"][:, at] = member.ctx.has_ended
            if not member.ctx.has_ended:
                updates["count"][..., at] = count * np.array(rounds)[:, None] + np.arange(1, count + 1)
            minibatches.append([minibatches_of(settings, key).numpy() for key in shuffle_keys])
        return _Planned(params, terms, updates, np.array(minibatches, np.int32).swapaxes(0, 1))

    def _queue_round(self) -> None:
        kernels, batch, planned, market_data = (
            self._kernels,
            self._batch,
            self._planned,
            self._engine.market_data,
        )
        (starts, luck, teacher), (members, updates, picked) = self._exploring, planned.minibatches.shape
        ppo_round, horizon = (
            (planned.params, planned.terms, self._played, *self._of_steps),
            batch.rewards.shape[1],
        )
        blocks = -(-batch.episodes // (LANES * WORKERS)), members
        kernels.kernel("open_round").launch(blocks, WORKERS, market_data, batch, ppo_round, starts)
        acting = kernels.state.weights[:, : self._acting_weights].contiguous()
        self._rollout.launch(market_data, batch, planned.params, acting)
        kernels.on_tiles("assess", batch.episodes * horizon)(batch, ppo_round)
        kernels.kernel("find_advantages").launch((1, members), WORKERS, batch, ppo_round, luck)
        given = batch, ppo_round, teacher, planned.minibatches, updates, picked
        kernels.queue_updates(planned.updates, picked * horizon, *given)
