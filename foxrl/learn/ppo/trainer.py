"""One policy's training by PPO, round by round."""

from copy import deepcopy
from typing import Any

from foxrl.learn.agent import MemberContext
from foxrl.learn.budget import Budget
from foxrl.learn.ppo.learner import PpoLearner, Rates
from foxrl.learn.ppo.settings import PpoSettings


class PpoTrainer:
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
