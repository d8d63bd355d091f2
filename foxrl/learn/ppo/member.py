"""One policy that PPO trains."""

from copy import deepcopy
from typing import Any

from foxrl.learn.agent import MemberContext
from foxrl.learn.budget import Budget
from foxrl.learn.ppo.learner import PpoLearner, Rates
from foxrl.learn.ppo.settings import PpoSettings


class Member:
    def __init__(self, ctx: MemberContext, settings: PpoSettings, budget: Budget) -> None:
        self.ctx, self.settings, self._budget, data = ctx, settings, budget, ctx.training_data
        self.returns, self.keys = budget.returns(ctx), ctx.round_keys(budget.most)
        left = (1 - budget.progress).tolist()
        self.rates = [
            Rates(
                settings.lr * (share + (1 - share) * settings.final_lr_share), settings.entropy * share, pull
            )
            for share, pull in zip(left, budget.imitation(data, settings).tolist(), strict=True)
        ]
        self.learner = PpoLearner(ctx.network.to(ctx.engine.device), settings, data.teacher)
        ctx.engine.warm_up(ctx.network)

    def round(self, index: int) -> None:
        ctx, (start_key, action_key, shuffle_key) = self.ctx, self.keys[index]
        gamma, reward_scale, has_control_variate = self.returns[index]
        results, experience = ctx.explore(
            self.settings.episodes_per_round, start_key, action_key, 0.0, has_control_variate
        )
        scaled = experience._replace(rewards=experience.rewards / reward_scale)
        ctx.record(results, self.learner.learn(scaled, results, gamma, self.rates[index], shuffle_key))
        if self._budget.validates[index]:
            self.validate()

    def validate(self) -> None:
        ctx = self.ctx
        ctx.metrics[-1]["validation/mean"] = ctx.validate(deepcopy(ctx.network))
        ctx.has_ended = ctx.must_end or self._budget.is_spent(ctx.metrics)

    def state(self) -> dict[str, Any]:
        return self.learner.state()

    def restore(self, state: Any) -> None:
        self.learner.restore(state)

    def summary(self) -> dict[str, Any]:
        settings, rounds = self.settings, len(self.ctx.metrics)
        return self._budget.summary(self.ctx) | {
            "learner": "graphs" if self.learner.update.is_graph else "torch",
            "n_episodes": rounds * settings.episodes_per_round,
            "updates": rounds * settings.epochs * settings.minibatches,
            "lr": settings.lr,
            "grad_clip": settings.grad_clip,
        }
