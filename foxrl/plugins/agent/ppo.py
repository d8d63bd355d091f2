from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from foxrl.learn.agent import MemberByMember, MemberContext
from foxrl.learn.budget import Budget
from foxrl.learn.policy_head import policy_network
from foxrl.learn.ppo.fused import fused_rounds
from foxrl.learn.ppo.member import Member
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
        self.members = [Member(ctx, ctx.agent, self.budget) for ctx in contexts]
        self.intervals = [range(*ends) for ends in pairwise([0, *np.flatnonzero(self.budget.validates) + 1])]
        self.fused = fused_rounds(self.members)

    def play(self, rounds: range) -> None:
        if not self.fused:
            return super().play(rounds)
        self.fused.play(rounds)
        for member in self.members:
            if not member.ctx.has_ended:
                member.validate()

    def summary_of(self, member: int) -> dict[str, Any]:
        return super().summary_of(member) | ({"learner": "fused"} if self.fused else {})
