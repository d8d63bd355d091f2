import logging
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.learn.agent import LightningAgent, MemberContext
from foxrl.learn.budget import Budget, Returns
from foxrl.learn.dqn.kill_criteria import KillCriteria
from foxrl.learn.dqn.rounds.eager import EagerRounds
from foxrl.learn.dqn.rounds.fused import CannotFuse, FusedRounds
from foxrl.learn.dqn.schedule import SCHEDULE, DqnConfig, RoundMetrics, Rounds
from foxrl.learn.engines.base import Diverged
from foxrl.learn.engines.fused import FusedEngine
from foxrl.plugins.agent.settings import DqnSettings

_FEWEST_UPDATES, _MOST_UPDATES, _ROWS_AN_UPDATE = 25, 200, 400
_USUAL_ROUNDS = 20
_STEPS_WITH_CONTROL_VARIATE, _STEPS_IF_STRONG = 8, 3  # of a return; luck makes each further one noisier
_LONGEST_INTERVAL = 100  # rounds, so that progress shows
log = logging.getLogger(__name__)


class Dqn(DqnSettings, LightningAgent):
    """Q-learning with replay. Each round plays a batch of episodes and then learns from the replay."""

    def __post_init__(self) -> None:
        super().__post_init__()
        LightningAgent.__init__(self)

    def prepare(self, contexts: Sequence[MemberContext]) -> None:
        self.contexts, data = contexts, contexts[0].training_data
        self.budget = Budget.of(data, self, _USUAL_ROUNDS)
        self.dqn_config, self._validates = self._dqn_config(contexts[0]), self.budget.validates
        done = np.arange(1, self.budget.most + 1)
        self._checks = done % math.ceil(self.check_every / self.episodes_per_round) == 0
        pauses = self._validates | (self._checks & self.stop_on_kill) | (done % _LONGEST_INTERVAL == 0)
        self.intervals = [range(*ends) for ends in pairwise([0, *done[pauses].tolist()])]
        self.schedule = np.stack([ctx.agent.schedule_for(ctx, self.budget) for ctx in contexts])
        self.schedule["measures"] = self._checks | pauses  # training may end at any pause, with a last check
        self.runner = _fastest_rounds(contexts, self.dqn_config)
        self.learner = self.runner.learner
        random_returns = contexts[0].training_data.random_returns()
        self.kill_criteria = [
            KillCriteria(ctx.network, ctx.engine.actions, self.episodes_per_round, random_returns)
            for ctx in contexts
        ]

    def _dqn_config(self, ctx: MemberContext) -> DqnConfig:
        horizon, has_control_variate = ctx.training_data.steps, self.budget.with_control_variate > 0
        # A short file is soon learnt by heart, so more updates would only cost time.
        by_size = min(
            max(ctx.training_data.distinct_states // _ROWS_AN_UPDATE, _FEWEST_UPDATES), _MOST_UPDATES
        )
        if self.batch_size is None:
            length, sequences = horizon, self.episodes_per_round
        else:
            # Neighbouring steps share their context, and an encoder without memory has none to share.
            length = 1 if ctx.network.encoder.context == 1 else min(self.stretch, horizon)
            sequences = math.ceil(self.batch_size / length)
        return DqnConfig(
            episodes=self.episodes_per_round,
            updates=self.updates_per_round or by_size,
            sequences=sequences,
            length=length,
            entries=min(self.replay_episodes, self.budget.most * self.episodes_per_round),
            n_step=self._n_step(ctx, has_control_variate),
            position_input=ctx.training_data.position_input,
            double_q=self.double_q,
            terminal_reward=self.terminal_reward,
            has_control_variate=has_control_variate,
            optimizer=self.optimizer,
            longest_interval=_LONGEST_INTERVAL,
        )

    def _n_step(self, ctx: MemberContext, has_control_variate: bool) -> int:
        if self.n_step or has_control_variate:
            return self.n_step or _STEPS_WITH_CONTROL_VARIATE
        forecast = ctx.training_data.forecast()
        return _STEPS_IF_STRONG if forecast and forecast.stands_out else 1

    def schedule_for(self, ctx: MemberContext, budget: Budget) -> NDArray[Any]:
        """Each round of the member whose settings these are."""
        schedule, progress = np.zeros(budget.most, SCHEDULE), budget.progress
        schedule["round"] = np.arange(budget.most)
        schedule[["start_key", "action_key", "replay_key"]] = ctx.round_keys(budget.most)
        for name in ("weight_decay", "grad_clip", "averaging", "target_every"):
            schedule[name] = getattr(self, name)
        schedule[list(Returns._fields)] = budget.returns(ctx)
        schedule["n_step"] = [
            self._n_step(ctx, has_control_variate) for has_control_variate in schedule["has_control_variate"]
        ]
        # Each stage has its own kind of reward, and so fills the replay anew.
        schedule["replay_round"] = schedule["round"] - budget.with_control_variate * (
            1 - schedule["has_control_variate"]
        )
        schedule["exploration"] = [ctx.selector.exploration(share) for share in progress.tolist()]
        schedule["lr"] = self.lr * (1 - progress * (1 - self.final_lr_share))
        imitation = budget.imitation(ctx.training_data, self) * ctx.training_data.one_tick
        schedule["imitation"] = imitation / schedule["reward_scale"]
        return schedule

    def training_step(self, interval: int) -> None:
        rounds = self.intervals[interval]
        schedule = self.schedule[:, rounds.start : rounds.stop]
        schedule["idle"] = [[ctx.has_ended] for ctx in self.contexts]
        active = [member for member, ctx in enumerate(self.contexts) if not ctx.has_ended]
        for member, history in enumerate(self.runner.run(schedule)):
            for index, round_metrics in zip(rounds, history, strict=False):
                self._record(member, index, round_metrics)

        ending = {
            member for member in active if self.contexts[member].is_out_of_time or self._is_killed(member)
        }
        due = active if self._validates[rounds[-1]] else sorted(ending)
        for member, mean in zip(due, self.runner.validate(due) if due else (), strict=True):
            ctx = self.contexts[member]
            ctx.metrics[-1]["validation/mean"] = mean
            ctx.has_ended = member in ending or ctx.must_end or self.budget.is_spent(ctx.metrics)
            if ctx.has_ended and self.kill_criteria[member].unchecked:
                self._check(member)
        self.trainer.should_stop = all(ctx.has_ended for ctx in self.contexts)

    def _record(self, member: int, index: int, round_metrics: RoundMetrics) -> None:
        metrics = self.contexts[member].metrics
        if not math.isfinite(round_metrics.learning["loss"]):
            raise Diverged(f"in round {index + 1}, the loss")
        row = {
            "round": index + 1,
            "steps": round_metrics.steps + (metrics[-1]["steps"] if metrics else 0),
            "train/mean": round_metrics.mean,
            "train/trade_rate": round_metrics.trade_rate,
            "train/exploration": float(self.schedule["exploration"][member, index]),
            "controller/threshold": round_metrics.threshold,
            "controller/attenuation": round_metrics.attenuation,
        }
        metrics.append(row | {f"learn/{name}": mean for name, mean in round_metrics.learning.items()})
        self.kill_criteria[member].unchecked.append(round_metrics)
        if self._checks[index]:
            self._check(member)

    def _check(self, member: int) -> None:
        smoothed = self.kill_criteria[member].check()
        self.contexts[member].metrics[-1].update({f"kill/{name}": value for name, value in smoothed.items()})

    def _is_killed(self, member: int) -> bool:
        criteria = self.kill_criteria[member]
        return self.stop_on_kill and bool(criteria.log) and not all(criteria.passes().values())

    def state(self) -> dict[str, Any]:
        return {
            "rounds": self.runner.state(),
            "kill_criteria": [criteria.state() for criteria in self.kill_criteria],
        }

    def restore(self, state: Any) -> None:
        self.runner.restore(state["rounds"])
        self.learner = self.runner.learner
        for criteria, saved in zip(self.kill_criteria, state["kill_criteria"], strict=True):
            criteria.restore(saved)

    def summary_of(self, member: int) -> dict[str, Any]:
        agent, rounds = self.contexts[member].agent, len(self.contexts[member].metrics)
        return (
            self.budget.summary(self.contexts[member])
            | {
                "n_episodes": rounds * self.dqn_config.episodes,
                "updates": rounds * self.dqn_config.updates,
                "lr": agent.lr,
                "target_update_every": agent.target_every,
                "grad_clip": agent.grad_clip,
            }
            | self.kill_criteria[member].summary()
        )


def _fastest_rounds(contexts: Sequence[MemberContext], dqn_config: DqnConfig) -> Rounds:
    """That the engine, the plugins and their sizes allow."""
    engine = contexts[0].engine
    if isinstance(engine, FusedEngine):
        try:
            return FusedRounds(engine, contexts, dqn_config)
        except CannotFuse as cause:
            log.warning("The learner runs in torch, and much more slowly, because %s.", cause)
    return EagerRounds(contexts, dqn_config)
