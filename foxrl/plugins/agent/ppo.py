from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any

import numpy as np

from foxrl.learn.agent import MemberByMember, MemberContext
from foxrl.learn.budget import Budget
from foxrl.learn.policy_head import policy_network
from foxrl.learn.ppo.learner import PpoLearner, Rates
from foxrl.plugins.agent.settings import PpoSettings

_USUAL_ROUNDS = 100


class Ppo(PpoSettings, MemberByMember):
    """Each round plays a batch of episodes, learns from them for a few epochs, and drops them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        MemberByMember.__init__(self)

    network = staticmethod(policy_network)

    def prepare(self, contexts: Sequence[MemberContext]) -> None:
        self.budget = Budget.of(contexts[0].training_data, self, _USUAL_ROUNDS)
        self.members = [_Member(ctx, ctx.agent, self.budget) for ctx in contexts]
        self.intervals = [range(*ends) for ends in pairwise([0, *np.flatnonzero(self.budget.validates) + 1])]


class _Member:
    def __init__(self, ctx: MemberContext, settings: PpoSettings, budget: Budget) -> None:
        self.ctx, self._settings, self._budget, data = ctx, settings, budget, ctx.training_data
        self._returns, self._imitation = budget.returns(ctx), budget.imitation(data, settings)
        self._network = ctx.network.to(ctx.engine.device)
        self.learner = PpoLearner(self._network, settings, data.teacher)
        self._keys = ctx.round_keys(budget.most)
        ctx.engine.warm_up(self._network)

    def round(self, index: int) -> None:
        ctx, settings, (start_key, action_key, shuffle_key) = self.ctx, self._settings, self._keys[index]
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
        if self._budget.validates[index]:
            ctx.metrics[-1]["validation/mean"] = ctx.validate(deepcopy(self._network))
            ctx.has_ended = ctx.must_end or self._budget.is_spent(ctx.metrics)

    def state(self) -> dict[str, Any]:
        return self.learner.state()

    def restore(self, state: Any) -> None:
        self.learner.restore(state)

    def summary(self) -> dict[str, Any]:
        settings, rounds = self._settings, len(self.ctx.metrics)
        return self._budget.summary(self.ctx) | {
            "learner": "graphs" if self.learner.update.is_graph else "torch",
            "n_episodes": rounds * settings.episodes_per_round,
            "updates": rounds * settings.epochs * settings.minibatches,
            "lr": settings.lr,
            "grad_clip": settings.grad_clip,
        }
