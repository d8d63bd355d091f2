"""How long an agent trains and how far ahead it looks, where the settings leave that to the data."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.learn.agent import MemberContext, TrainingData

_USUAL_ROWS, _MOST_TIMES_USUAL, _MOST_TIMES_PLANNED = 300_000, 3, 3
_TIMES_WITH_CONTROL_VARIATE, _TIMES_IF_STRONG = 2, 0.8
_FEW_ROWS = 5000
_VALIDATIONS = 10  # in the planned rounds
_LATEST_SHARE, _LEAST_GAIN = 0.25, 0.02
_FEWEST_STEPS_AHEAD = 1 / (1 - 0.97)
_LIFETIMES_AHEAD = 1.5  # with luck, every step ahead adds to a return's noise
_LIFETIMES_WITH_CONTROL_VARIATE = 12


class Returns(NamedTuple):
    """How a stage makes returns of its rewards."""

    gamma: float
    reward_scale: float
    has_control_variate: bool


class Budget(NamedTuple):
    """In rounds. Where the signal is faint, a stage without luck comes before the one on true rewards.

    The first can learn only what the forecast sees, and the second only what stands out. Validation chooses.
    A parent order has only the first.
    """

    with_control_variate: int
    planned: int  # of both stages
    most: int
    validate_every: int

    @classmethod
    def of(cls, data: TrainingData, settings: Any, usual: int) -> "Budget":
        """`usual` rounds suit a little data, of which nothing is known."""
        forecast = data.forecast() if settings.remove_luck or not settings.rounds else None
        is_strong = forecast and forecast.stands_out
        is_faint = forecast and forecast.pays and not is_strong
        times = _TIMES_WITH_CONTROL_VARIATE if is_faint and settings.remove_luck else 0
        if settings.rounds:
            with_control_variate, planned = settings.rounds * times // (times + 1), settings.rounds
        else:
            by_size = min(max(math.sqrt(data.distinct_states / _USUAL_ROWS), 1), _MOST_TIMES_USUAL)
            on_true_rewards = round(usual * by_size * (_TIMES_IF_STRONG if is_strong else 1))
            with_control_variate, planned = times * usual, times * usual + on_true_rewards
        most = settings.rounds or _MOST_TIMES_PLANNED * planned
        if data.must_hold and settings.remove_luck:
            with_control_variate = most
        return cls(
            with_control_variate, planned, most, settings.validate_every or max(planned // _VALIDATIONS, 2)
        )

    @property
    def progress(self) -> NDArray[np.float64]:
        """For each round, from 0 to 1 in each stage. The learning rate and exploration follow it."""
        first = min(self.with_control_variate, self.planned)
        stages = (np.linspace(0, 1, rounds) for rounds in (first, self.planned - first))
        return np.concatenate([*stages, np.ones(self.most - self.planned)])

    @property
    def validates(self) -> NDArray[np.bool_]:
        """For each round, whether a validation follows it."""
        done = np.arange(1, self.most + 1)
        return (done % self.validate_every == 0) | np.isin(
            done, [self.with_control_variate, self.planned, self.most]
        )

    def returns(self, ctx: MemberContext) -> list[Returns]:
        """For each round."""
        first = (
            [_returns(ctx, has_control_variate=True)] * self.with_control_variate
            if self.with_control_variate
            else []
        )
        return first + [_returns(ctx, has_control_variate=False)] * (self.most - self.with_control_variate)

    def imitation(self, data: TrainingData, settings: Any) -> NDArray[np.float64]:
        """For each round. The teacher guards against learning by heart, so with more data it holds less."""
        final_share = settings.final_imitation_share * min(1, _FEW_ROWS / data.distinct_states)
        weights: NDArray[np.float64] = final_share ** np.minimum(
            self.progress / settings.imitation_falls_in, 1
        )
        return float(settings.imitation) * weights

    def is_spent(self, metrics: Sequence[Mapping[str, float]]) -> bool:
        """After a validation: whether the plan is done, and the latest rounds have brought nothing."""
        means = [row.get("validation/mean", -math.inf) for row in metrics]
        earlier = max(means[: int((1 - _LATEST_SHARE) * len(means))], default=-math.inf)
        is_improving = math.isinf(earlier) or max(means) - earlier > _LEAST_GAIN * abs(earlier)
        return len(means) >= (self.most if is_improving else self.planned)

    def summary(self, ctx: MemberContext) -> dict[str, Any]:
        """For verdict.json, once training has ended. The returns are those that the chosen policy learnt."""
        rounds = len(ctx.metrics)
        chosen = max(
            row["round"] for row in ctx.metrics if row.get("validation/mean") == ctx.validation.best_mean
        )
        returns = self.returns(ctx)[int(chosen) - 1]
        forecast = (
            ctx.training_data.forecast() if ctx.agent.gamma is None or self.with_control_variate else None
        )
        causes = {
            "stop_at": ctx.validation.good_enough,
            "rounds": rounds == self.most,
            "validation": self.is_spent(ctx.metrics),
            "max_train_time": ctx.is_out_of_time,
            "agent.stop_on_kill": True,
        }
        return {
            "gamma": returns.gamma,
            "reward_scale": returns.reward_scale,
            "budget": {
                "rounds": rounds,
                "rounds_without_luck": min(self.with_control_variate, rounds),
                "chosen_round": chosen,
                "ended_by": next(cause for cause, holds in causes.items() if holds),
                "forecast": {"edge": forecast.edge, "lifetime": forecast.lifetime}
                if forecast and forecast.lifetime
                else None,
            },
        }


def _returns(ctx: MemberContext, has_control_variate: bool) -> Returns:
    data, gamma, scale = ctx.training_data, ctx.agent.gamma, ctx.agent.reward_scale
    forecast = data.forecast() if gamma is None or has_control_variate else None
    if gamma is None:
        lifetimes = _LIFETIMES_WITH_CONTROL_VARIATE if has_control_variate else _LIFETIMES_AHEAD
        steps = min(lifetimes * forecast.lifetime, data.steps) if forecast else 0
        gamma = round(1 - 1 / max(steps, _FEWEST_STEPS_AHEAD), 4)
    if forecast and has_control_variate and not scale:
        # Values then lie around zero. A policy that earns nothing yet is four units below it.
        scale = math.hypot(forecast.cost, forecast.earnings / max(1 - gamma, 1 / data.steps) / 4)
    return Returns(gamma, scale or data.typical_return(gamma), has_control_variate)
