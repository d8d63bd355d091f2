"""Rounds led by the host, one member after another, for any engine and plugin. `FusedRounds` matches them."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from foxrl.learn.agent import Policy, Workbench
from foxrl.learn.compiled.parts import can_compile
from foxrl.learn.dqn.compiled_learner import CompiledLearner
from foxrl.learn.dqn.kill_criteria import EPISODES_FOR_SPREAD, flat_weights, value_spread
from foxrl.learn.dqn.learner import Learner
from foxrl.learn.dqn.replay import Replay
from foxrl.learn.dqn.schedule import Regime, Report
from foxrl.learn.experience import Experience
from foxrl.sim.config import Steering
from foxrl.sim.rng import below


class EagerRounds:
    def __init__(self, benches: Sequence[Workbench], regime: Regime) -> None:
        self.members = [_Member(bench, regime) for bench in benches]
        self.learner = self.members[0].learner.name
        self.members[0].warm_up()

    def run(self, agenda: NDArray[Any]) -> list[list[Report]]:
        return [
            [member.round(today) for today in own.view(np.recarray) if not today.idle]
            for member, own in zip(self.members, agenda, strict=True)
        ]

    def validate(self, members: Sequence[int]) -> list[float]:
        return [self.members[index].validate() for index in members]

    def state(self) -> list[dict[str, Any]]:
        return [{"learner": own.learner.state(), "replay": own.replay.state()} for own in self.members]

    def restore(self, state: Sequence[Mapping[str, Any]]) -> None:
        for member, own in zip(self.members, state, strict=True):
            member.learner.restore(own["learner"])
            member.replay.restore(own["replay"])


class _Member:
    def __init__(self, bench: Workbench, regime: Regime) -> None:
        self.bench, self.regime, self.network = bench, regime, bench.network.to(bench.engine.device)
        self.initial_weights = flat_weights(self.network)
        self.replay = Replay(
            regime.slots, bench.course.steps, self.network.inputs, regime.n_step, bench.engine.device
        )
        terms = self.network, regime.optimizer, regime.double_q
        teacher = bench.course.teacher
        self.learner = (
            CompiledLearner(*terms, bench.engine.threads)
            if can_compile(self.network) and not teacher and not self.network.noise
            else Learner(*terms, teacher)
        )

    def warm_up(self) -> None:
        first = torch.zeros(self.regime.stretches, dtype=torch.long, device=self.replay.device)
        self.learner.warm_up(
            self.replay.stretches(first, first, self.regime.length, self.network.encoder.context)
        )
        self.bench.engine.warm_up(self.network)

    def round(self, today: Any) -> Report:
        bench, controller = self.bench, self.bench.controller
        starts = bench.course.starts[
            below(today.start_key, len(bench.course.starts), 1, self.regime.episodes)[0]
        ]
        steering = Steering(
            int(today.action_key), float(today.exploration), controller.threshold, controller.attenuation
        )
        outcome, experience = bench.engine.play(self.network.eval(), starts, steering, record=True)
        assert experience is not None
        lengths = outcome.lengths
        self.replay.add(
            self._for_learning(experience, lengths, today), lengths, outcome.cut_short, float(today.gamma)
        )
        controller.update(outcome.trade_rate, outcome.returns.tolist())
        learning = self._learn(today)

        played = torch.tensor(np.arange(bench.course.steps) < lengths[:, None], device=self.replay.device)
        spread = distance = np.nan
        if today.measures:
            few = slice(EPISODES_FOR_SPREAD)
            spread = value_spread(self.network, experience.observations[few], played[few])
            distance = float((flat_weights(self.network) - self.initial_weights).norm())
        return Report(
            steps=int(lengths.sum()),
            mean=float(outcome.returns.mean()),
            trade_rate=outcome.trade_rate,
            threshold=controller.threshold,
            attenuation=controller.attenuation,
            learning=learning,
            action_counts=experience.actions[played]
            .long()
            .bincount(minlength=bench.engine.actions)
            .cpu()
            .numpy(),
            value_spread=spread,
            distance=distance,
        )

    def validate(self) -> float:
        network, validation = deepcopy(self.learner.averaged()), self.bench.validation
        steering = self.bench.settled(lambda: network)
        policy = Policy(network, steering.threshold, steering.attenuation)
        results: Any = policy.play(self.bench.engine, validation.starts)
        mean = float(results.returns.mean())
        validation.offer(mean, lambda: results.rewards, lambda: policy)
        return mean

    def _for_learning(self, experience: Experience, lengths: NDArray[Any], today: Any) -> Experience:
        rewards = experience.rewards / float(today.reward_scale)
        if self.regime.terminal_reward:
            last = torch.tensor(lengths[:, None] - 1, dtype=torch.long, device=rewards.device)
            rewards = torch.zeros_like(rewards).scatter(1, last, rewards.sum(1, keepdim=True))
        return experience._replace(rewards=rewards)

    def _learn(self, today: Any) -> dict[str, float]:
        regime, context = self.regime, self.network.encoder.context
        self.network.train()
        self.learner.follow(today)
        batches = self.replay.batches(
            today.replay_key, regime.updates, regime.stretches, regime.length, context
        )
        history: Sequence[Mapping[str, Any]] = self.learner.learn(batches)
        self.network.eval()
        return {name: float(sum(update[name] for update in history)) / len(history) for name in history[0]}
