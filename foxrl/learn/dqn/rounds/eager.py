"""Rounds led by the host, one member after another, for any engine and plugin. `FusedRounds` matches them."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from foxrl.learn.agent import MemberContext
from foxrl.learn.compiled import can_compile
from foxrl.learn.dqn.compiled_learner import CompiledLearner
from foxrl.learn.dqn.kill_criteria import EPISODES_FOR_SPREAD, flat_weights, value_spread
from foxrl.learn.dqn.learner import Learner
from foxrl.learn.dqn.replay import Replay
from foxrl.learn.dqn.schedule import DqnConfig, RoundMetrics
from foxrl.learn.engines.base import Experience


class EagerRounds:
    def __init__(self, contexts: Sequence[MemberContext], dqn_config: DqnConfig) -> None:
        self.members = [_Member(ctx, dqn_config) for ctx in contexts]
        contexts[0].engine.warm_up(self.members[0].network)

    @property
    def learner(self) -> str:
        return self.members[0].learner.name

    def run(self, schedule: NDArray[Any]) -> list[list[RoundMetrics]]:
        return [
            [member.round(hyperparams) for hyperparams in rounds.view(np.recarray) if not hyperparams.idle]
            for member, rounds in zip(self.members, schedule, strict=True)
        ]

    def validate(self, members: Sequence[int]) -> list[float]:
        due = [self.members[index] for index in members]
        return [member.ctx.validate(deepcopy(member.learner.averaged())) for member in due]

    def state(self) -> list[dict[str, Any]]:
        return [
            {"learner": member.learner.state(), "replay": member.replay.state()} for member in self.members
        ]

    def restore(self, state: Sequence[Mapping[str, Any]]) -> None:
        for member, saved in zip(self.members, state, strict=True):
            member.restore(saved)


class _Member:
    def __init__(self, ctx: MemberContext, dqn_config: DqnConfig) -> None:
        self.ctx, self.dqn_config, self.network = ctx, dqn_config, ctx.network.to(ctx.engine.device)
        self.initial_weights = flat_weights(self.network)
        self.replay = Replay(
            dqn_config.entries,
            ctx.training_data.steps,
            self.network.inputs,
            dqn_config.n_step,
            ctx.engine.device,
            dqn_config.position_input,
        )
        self._terms = self.network, dqn_config.optimizer, dqn_config.double_q, ctx.training_data.teacher
        is_compiled = can_compile(self.network) and not self.network.noise
        self.learner = (
            CompiledLearner(*self._terms, ctx.engine.threads) if is_compiled else Learner(*self._terms)
        )

    def restore(self, state: Mapping[str, Any]) -> None:
        # A run goes on with the learner whose state it has.
        if isinstance(state["learner"]["moments"], Mapping) and not isinstance(self.learner, Learner):
            self.learner = Learner(*self._terms)
        self.learner.restore(state["learner"])
        self.replay.restore(state["replay"])

    def round(self, hyperparams: Any) -> RoundMetrics:
        ctx, controller = self.ctx, self.ctx.controller
        outcome, experience = ctx.explore(
            self.dqn_config.episodes,
            hyperparams.start_key,
            int(hyperparams.action_key),
            float(hyperparams.exploration),
            bool(hyperparams.has_control_variate),
        )
        lengths = outcome.lengths
        self.replay.added = int(hyperparams.replay_round) * len(lengths)
        self.replay.add(
            self._for_learning(experience, lengths, hyperparams),
            lengths,
            outcome.cut_short,
            float(hyperparams.gamma),
            int(hyperparams.n_step),
        )
        learning = self._learn(hyperparams)

        played = torch.tensor(
            np.arange(ctx.training_data.steps) < lengths[:, None], device=self.replay.device
        )
        counts = experience.actions[played].long().bincount(minlength=ctx.engine.actions)
        spread = distance = np.nan
        if hyperparams.measures:
            few = slice(EPISODES_FOR_SPREAD)
            spread = value_spread(self.network, experience.observations[few], played[few])
            distance = float((flat_weights(self.network) - self.initial_weights).norm())
        return RoundMetrics(
            steps=int(lengths.sum()),
            mean=float(outcome.returns.mean()),
            trade_rate=outcome.trade_rate,
            threshold=controller.threshold,
            attenuation=controller.attenuation,
            learning=learning,
            action_counts=counts.cpu().numpy(),
            value_spread=spread,
            distance=distance,
        )

    def _for_learning(self, experience: Experience, lengths: NDArray[Any], hyperparams: Any) -> Experience:
        rewards = experience.rewards / float(hyperparams.reward_scale)
        if self.dqn_config.terminal_reward:
            last = torch.tensor(lengths[:, None] - 1, dtype=torch.long, device=rewards.device)
            rewards = torch.zeros_like(rewards).scatter(1, last, rewards.sum(1, keepdim=True))
        return experience._replace(rewards=rewards)

    def _learn(self, hyperparams: Any) -> dict[str, float]:
        dqn_config, context = self.dqn_config, self.network.encoder.context
        self.network.train()
        self.learner.set_hyperparams(hyperparams)
        batches = self.replay.batches(
            hyperparams.replay_key, dqn_config.updates, dqn_config.sequences, dqn_config.length, context
        )
        history: Sequence[Mapping[str, Any]] = self.learner.learn(batches)
        self.network.eval()
        return {name: float(sum(update[name] for update in history)) / len(history) for name in history[0]}
