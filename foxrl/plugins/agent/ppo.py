from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from foxrl.learn.agent import LightningAgent, MemberContext
from foxrl.learn.budget import Budget
from foxrl.learn.network import Network
from foxrl.learn.ppo.head import PolicyHead
from foxrl.learn.ppo.trainer import PpoTrainer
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
        self.contexts, self.ppo_trainers = (
            contexts,
            [PpoTrainer(ctx, ctx.agent, self.budget) for ctx in contexts],
        )
        self.intervals = [range(*ends) for ends in pairwise([0, *np.flatnonzero(self.budget.validates) + 1])]

    def training_step(self, interval: int) -> None:
        for ctx, ppo_trainer in zip(self.contexts, self.ppo_trainers, strict=True):
            if not ctx.has_ended:
                for index in self.intervals[interval]:
                    ppo_trainer.round(index)
                ctx.metrics[-1]["validation/mean"] = ppo_trainer.validate()
                ctx.has_ended = ctx.must_end or self.budget.is_spent(ctx.metrics)
        self.trainer.should_stop = all(ctx.has_ended for ctx in self.contexts)

    def state(self) -> list[dict[str, Any]]:
        return [ppo_trainer.learner.state() for ppo_trainer in self.ppo_trainers]

    def restore(self, state: Any) -> None:
        for ppo_trainer, saved in zip(self.ppo_trainers, state, strict=True):
            ppo_trainer.learner.restore(saved)

    def summary_of(self, member: int) -> dict[str, Any]:
        return self.ppo_trainers[member].summary()
