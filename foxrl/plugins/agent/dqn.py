import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.learn.agent import Agent, Workbench
from foxrl.learn.dqn.kill_criteria import KillCriteria
from foxrl.learn.dqn.rounds.choice import choose_rounds
from foxrl.learn.dqn.schedule import AGENDA, Regime, Report
from foxrl.learn.engines.base import Diverged
from foxrl.plugins.agent.settings import DqnSettings
from foxrl.seeds import Stream
from foxrl.sim.rng import round_keys

_FEWEST_UPDATES, _MOST_UPDATES, _ROWS_AN_UPDATE = 25, 200, 400
_FEW_ROWS = 5000
_LONGEST_PERIOD = 100  # rounds, so that progress shows


class Dqn(DqnSettings, Agent):
    """Q-learning with replay. Each round plays a batch of episodes and then learns from the replay."""

    def __post_init__(self) -> None:
        super().__post_init__()
        Agent.__init__(self)

    def prepare(self, benches: Sequence[Workbench]) -> None:
        self.benches, self.regime = benches, self._regime(benches[0])
        done = np.arange(1, self.rounds + 1)
        self._checks = done % math.ceil(self.check_every / self.episodes_per_round) == 0
        self._validates = (done % self.validate_every == 0) | (done == self.rounds)
        pauses = self._validates | (self._checks & self.stop_on_kill) | (done % _LONGEST_PERIOD == 0)
        self.periods = [range(*ends) for ends in pairwise([0, *done[pauses].tolist()])]
        self.agenda = np.stack([bench.agent.agenda_for(bench) for bench in benches])
        self.agenda["measures"] = self._checks | pauses  # training may end at any pause, with a last check
        self.runner = choose_rounds(benches, self.regime)
        self.learner = self.runner.learner
        random_returns = benches[0].course.random_returns()
        self.kill_criteria = [
            KillCriteria(bench.network, bench.engine.actions, self.episodes_per_round, random_returns)
            for bench in benches
        ]

    def _regime(self, bench: Workbench) -> Regime:
        horizon = bench.course.steps
        # A short file is soon learnt by heart, so more updates would only cost time.
        by_size = min(max(bench.course.distinct_states // _ROWS_AN_UPDATE, _FEWEST_UPDATES), _MOST_UPDATES)
        if self.batch_size is None:
            length, stretches = horizon, self.episodes_per_round
        else:
            # Neighbouring steps share their context, and an encoder without memory has none to share.
            length = 1 if bench.network.encoder.context == 1 else min(self.stretch, horizon)
            stretches = math.ceil(self.batch_size / length)
        return Regime(
            episodes=self.episodes_per_round,
            updates=self.updates_per_round or by_size,
            stretches=stretches,
            length=length,
            slots=min(self.replay_episodes, self.rounds * self.episodes_per_round),
            n_step=self.n_step,
            double_q=self.double_q,
            terminal_reward=self.terminal_reward,
            optimizer=self.optimizer,
            longest_period=_LONGEST_PERIOD,
        )

    def agenda_for(self, bench: Workbench) -> NDArray[Any]:
        """Each round of the member whose settings these are."""
        agenda, progress = np.zeros(self.rounds, AGENDA), np.linspace(0, 1, self.rounds)
        agenda["round"] = np.arange(self.rounds)
        streams = {"start_key": Stream.STARTS, "action_key": Stream.ACTIONS, "replay_key": Stream.REPLAY}
        for name, stream in streams.items():
            agenda[name] = round_keys(bench.seed, stream, self.rounds)
        for name in ("gamma", "weight_decay", "grad_clip", "averaging", "target_every"):
            agenda[name] = getattr(self, name)
        agenda["reward_scale"] = self.scale = self.reward_scale or bench.course.typical_return(self.gamma)
        agenda["exploration"] = [bench.selector.exploration(share) for share in progress.tolist()]
        agenda["lr"] = self.lr * (1 - progress * (1 - self.final_lr_share))
        # The teacher guards against learning by heart, so with more data it lets go sooner.
        final_share = self.final_imitation_share * min(1, _FEW_ROWS / bench.course.distinct_states)
        agenda["imitation"] = self.imitation / self.scale * final_share**progress
        return agenda

    def training_step(self, period: int) -> None:
        rounds = self.periods[period]
        agenda = self.agenda[:, rounds.start : rounds.stop]
        agenda["idle"] = [[bench.has_ended] for bench in self.benches]
        active = [member for member, bench in enumerate(self.benches) if not bench.has_ended]
        for member, reports in enumerate(self.runner.run(agenda)):
            for index, report in zip(rounds, reports, strict=False):
                self._take_in(member, index, report)

        ending = {member for member in active if rounds.stop == self.rounds or self._is_killed(member)}
        due = active if self._validates[rounds[-1]] else sorted(ending)
        for member, mean in zip(due, self.runner.validate(due) if due else (), strict=True):
            bench = self.benches[member]
            bench.metrics[-1]["validation/mean"] = mean
            bench.has_ended = member in ending or bench.validation.good_enough
            if bench.has_ended and self.kill_criteria[member].unchecked:
                self._check(member)
        self.trainer.should_stop = all(bench.has_ended for bench in self.benches)

    def _take_in(self, member: int, index: int, report: Report) -> None:
        metrics = self.benches[member].metrics
        if not math.isfinite(report.learning["loss"]):
            raise Diverged(f"in round {index + 1}, the loss")
        row = {
            "round": index + 1,
            "steps": report.steps + (metrics[-1]["steps"] if metrics else 0),
            "train/mean": report.mean,
            "train/trade_rate": report.trade_rate,
            "train/exploration": float(self.agenda["exploration"][member, index]),
            "controller/threshold": report.threshold,
            "controller/attenuation": report.attenuation,
        }
        metrics.append(row | {f"learn/{name}": mean for name, mean in report.learning.items()})
        self.kill_criteria[member].unchecked.append(report)
        if self._checks[index]:
            self._check(member)

    def _check(self, member: int) -> None:
        smoothed = self.kill_criteria[member].check()
        self.benches[member].metrics[-1].update({f"kill/{name}": value for name, value in smoothed.items()})

    def _is_killed(self, member: int) -> bool:
        criteria = self.kill_criteria[member]
        return self.stop_on_kill and bool(criteria.log) and not all(criteria.passes().values())

    def state(self) -> dict[str, Any]:
        return {"rounds": self.runner.state(), "kill_criteria": [own.state() for own in self.kill_criteria]}

    def restore(self, state: Any) -> None:
        self.runner.restore(state["rounds"])
        for criteria, own in zip(self.kill_criteria, state["kill_criteria"], strict=True):
            criteria.restore(own)

    def summary_of(self, member: int) -> dict[str, Any]:
        own, rounds = self.benches[member].agent, len(self.benches[member].metrics)
        return {
            "n_episodes": rounds * self.regime.episodes,
            "updates": rounds * self.regime.updates,
            "lr": own.lr,
            "gamma": own.gamma,
            "reward_scale": own.scale,
            "target_update_every": own.target_every,
            "grad_clip": own.grad_clip,
        } | self.kill_criteria[member].summary()
