from collections.abc import Callable, Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any

import numpy as np

from foxrl.learn.agent import LightningAgent, MemberContext
from foxrl.learn.budget import Budget
from foxrl.learn.network import Network
from foxrl.learn.policy_head import PolicyHead
from foxrl.learn.ppo.learner import PpoLearner, Rates
from foxrl.plugins.agent.settings import PpoSettings

_USUAL_ROUNDS = 100


class Ppo(PpoSettings, LightningAgent):
    """Each round plays a batch of episodes, learns from them for a few epochs, and drops them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        LightningAgent.__init__(self)

    def network(self, build: Callable[..., Any], inputs: int, actions: int) -> Network:
        encoder = build("encoder", inputs=inputs)
        return Network(encoder, PolicyHead(encoder.width, actions), inputs)

    def prepare(self, contexts: Sequence[MemberContext]) -> None:
        self.budget = Budget.of(contexts[0].training_data, self, _USUAL_ROUNDS)
        self.contexts = contexts
        self.members = [_Member(ctx, ctx.agent, self.budget) for ctx in contexts]
        self.intervals = [range(*ends) for ends in pairwise([0, *np.flatnonzero(self.budget.validates) + 1])]

    def training_step(self, interval: int) -> None:
        for ctx, member in zip(self.contexts, self.members, strict=True):
            if not ctx.has_ended:
                for index in self.intervals[interval]:
                    member.round(index)
                ctx.metrics[-1]["validation/mean"] = member.validate()
                ctx.has_ended = ctx.must_end or self.budget.is_spent(ctx.metrics)
        self.trainer.should_stop = all(ctx.has_ended for ctx in self.contexts)

    def state(self) -> list[dict[str, Any]]:
        return [member.learner.state() for member in self.members]

    def restore(self, state: Any) -> None:
        for member, saved in zip(self.members, state, strict=True):
            member.learner.restore(saved)

    def summary_of(self, member: int) -> dict[str, Any]:
        return self.members[member].summary()


class _Member:
    def __init__(self, ctx: MemberContext, settings: PpoSettings, budget: Budget) -> None:
        self._ctx, self._settings, self._budget, data = ctx, settings, budget, ctx.training_data
        self._returns, self._imitation = budget.returns(ctx), budget.imitation(data, settings)
        self._network = ctx.network.to(ctx.engine.device)
        self.learner = PpoLearner(self._network, settings, data.teacher)
        self._keys = ctx.round_keys(budget.most)
        ctx.engine.warm_up(self._network)

    def round(self, index: int) -> None:
        ctx, settings, (start_key, action_key, shuffle_key) = self._ctx, self._settings, self._keys[index]
        gamma, reward_scale, has_control_variate = self._returns[index]
        results, experience = ctx.explore(
            settings.episodes_per_round, start_key, action_key, 0.0, has_control_variate
        )
        left = 1 - float(self._budget.progress[index])
        rates = Rates(
            settings.lr * (left + (1 - left) * settings.final_lr_share),
            settings.entropy * left,
            float(self._imitation[index]),
        )
        scaled = experience._replace(rewards=experience.rewards / reward_scale)
        ctx.record(results, self.learner.learn(scaled, results, gamma, rates, shuffle_key))

    def validate(self) -> float:
        return self._ctx.validate(deepcopy(self._network))

    def summary(self) -> dict[str, Any]:
        settings, rounds = self._settings, len(self._ctx.metrics)
        return self._budget.summary(self._ctx) | {
            "learner": "graphs" if self.learner.update.is_graph else "torch",
            "n_episodes": rounds * settings.episodes_per_round,
            "updates": rounds * settings.epochs * settings.minibatches,
            "lr": settings.lr,
            "grad_clip": settings.grad_clip,
        }
