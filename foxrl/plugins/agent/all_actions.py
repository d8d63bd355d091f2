from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from foxrl.learn.agent import MemberByMember, MemberContext, Policy
from foxrl.learn.all_actions.learner import Learner
from foxrl.learn.network import Network
from foxrl.learn.policy_head import policy_network
from foxrl.learn.state import plain
from foxrl.learn.torch_state import seed_torch
from foxrl.plugins.agent.settings import AllActionsSettings


class AllActions(AllActionsSettings, MemberByMember):
    """Each round tries every action from many states, and moves the policy towards those that did better."""

    def __init__(self, **settings: Any) -> None:
        AllActionsSettings.__init__(self, **settings)
        MemberByMember.__init__(self)

    network = staticmethod(policy_network)

    def prepare(self, contexts: Sequence[MemberContext]) -> None:
        self.members = [_Member(ctx, ctx.agent) for ctx in contexts]
        self.intervals = [range(index, index + 1) for index in range(self.rounds)]


def is_safer(clone: Any, learnt: Any) -> bool:
    """By the lower bounds of their leads. A sure loss is not safe, so there the means decide."""
    if learnt.low is None:  # a single block shows nothing for what was learnt
        return True
    return bool(clone.mean >= learnt.mean if clone.high < 0 else clone.low >= learnt.low)


class _Member:
    def __init__(self, ctx: MemberContext, settings: AllActionsSettings) -> None:
        self.ctx, self._settings, self._learner = ctx, settings, Learner(ctx, settings)
        self._keys = ctx.round_keys(settings.rounds)
        self._best = deepcopy(self._learner.network)
        self._fallback: dict[str, Any] | None = None
        ctx.validation.margin = None  # the fallback allows for luck instead
        ctx.engine.warm_up(self._learner.network)

    def round(self, index: int) -> None:
        ctx, (start_key, cloning_key, learning_key) = self.ctx, self._keys[index]
        seed_torch(learning_key, ctx.engine.device.type == "cuda")  # for a plugin that draws
        if index == 0:
            self._learner.start_from_best_constant()
        row = {"round": index + 1} | self._learner.round(start_key, learning_key)
        for total in ("steps", "episodes"):
            row[total] += ctx.metrics[-1][total] if ctx.metrics else 0
        network = deepcopy(self._learner.network)
        ctx.metrics.append(row | {"validation/mean": (mean := ctx.validate(network))})
        if mean == ctx.validation.best_mean:
            self._best = network
        is_stale = index - self._best_round >= self._settings.patience
        ctx.has_ended = ctx.must_end or is_stale or index + 1 == self._settings.rounds
        if ctx.has_ended and self._settings.fallback:
            self._fall_back(cloning_key)

    @property
    def _best_round(self) -> int:
        """Of equals, the first. It counts from 0."""
        means = [row["validation/mean"] for row in self.ctx.metrics]
        return means.index(max(means))

    def _fall_back(self, key: int) -> None:
        """Unless validation shows a lead, it keeps the safer of what was learnt and a clone."""
        validation, controller = self.ctx.validation, self.ctx.controller

        def validated(network: Network, own: Any = ()) -> tuple[Policy, float, Any]:
            policy = Policy(network, controller.threshold, controller.attenuation, own)
            results: Any = policy.play(self.ctx.engine, validation.starts)
            return policy, float(results.returns.mean()), self.ctx.training_data.lead(results.rewards)

        *_, lead = validated(self._best)
        if lead.above_zero:
            return
        clone, mean, clones_lead = validated(*self._learner.clones_of_benchmark(key))
        is_used = is_safer(clones_lead, lead)
        self._fallback = {"is_used": is_used, "learnt": lead._asdict(), "clone": clones_lead._asdict()}
        if is_used:
            validation.best_mean, validation.unsaved = mean, lambda: clone

    def state(self) -> dict[str, Any]:
        best = plain(dict(self._best.state_dict()))
        return {"learner": self._learner.state(), "best": best, "fallback": self._fallback}

    def restore(self, state: Any) -> None:
        self._learner.restore(state["learner"])
        self._best.load_state_dict(state["best"])
        self._fallback = state["fallback"]

    def summary(self) -> dict[str, Any]:
        metrics, settings = self.ctx.metrics, self._settings
        return {
            "learner": self._learner.fitter.learner.name,
            "n_episodes": metrics[-1]["episodes"],
            "updates": len(metrics) * settings.updates_per_round,
            "lr": settings.lr,
            "fallback": self._fallback,
        }
