import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from foxrl.errors import FoxrlError
from foxrl.learn.agent import Agent, Workbench
from foxrl.learn.engines.base import Diverged
from foxrl.learn.kill_criteria import KillCriteria
from foxrl.learn.learner import Learner, OptimizerName
from foxrl.learn.replay import Experience, Replay
from foxrl.settings import Share
from foxrl.sim.draws import Stream, stream_key
from foxrl.sim.environment import Steering

_FEWEST_UPDATES, _MOST_UPDATES, _ROWS_AN_UPDATE = 25, 200, 400
_FEW_ROWS = 5000


@dataclass(eq=False, repr=False)
class Dqn(Agent):
    """Q-learning with replay. Each round plays a batch of episodes and then learns from the replay."""

    rounds: PositiveInt
    episodes_per_round: PositiveInt
    updates_per_round: PositiveInt | None
    batch_size: PositiveInt | None
    stretch: PositiveInt
    replay_episodes: PositiveInt
    gamma: Share
    n_step: Annotated[int, Field(ge=1, le=100)]
    double_q: bool
    target_every: PositiveInt
    optimizer: OptimizerName
    lr: PositiveFloat
    final_lr_share: Share
    weight_decay: NonNegativeFloat
    grad_clip: PositiveFloat
    averaging: Annotated[float, Field(gt=0, le=1)]
    reward_scale: PositiveFloat | None
    terminal_reward: bool
    imitation: NonNegativeFloat
    final_imitation_share: Annotated[float, Field(gt=0, le=1)]
    validate_every: PositiveInt
    check_every: PositiveInt
    stop_on_kill: bool

    def __post_init__(self) -> None:
        super().__init__()
        if self.replay_episodes < self.episodes_per_round:
            raise FoxrlError(
                f"agent.replay_episodes={self.replay_episodes} cannot hold one round of "
                f"agent.episodes_per_round={self.episodes_per_round}. Raise it."
            )
        self.automatic_optimization = False
        self.steps = 0

    def prepare(self, bench: Workbench) -> None:
        course, horizon, self.bench, self.network = bench.course, bench.course.steps, bench, bench.network
        self.scale = self.reward_scale or course.typical_return(self.gamma)
        # A short file is soon learnt by heart, so more updates would only cost time.
        by_size = min(max(course.distinct_states // _ROWS_AN_UPDATE, _FEWEST_UPDATES), _MOST_UPDATES)
        self.updates = self.updates_per_round or by_size
        if self.batch_size is None:
            self.length, self.stretches = horizon, self.episodes_per_round
        else:
            # Neighbouring steps share their context, and an encoder without memory has none to share.
            self.length = 1 if self.network.encoder.context == 1 else min(self.stretch, horizon)
            self.stretches = math.ceil(self.batch_size / self.length)
        capacity = min(self.replay_episodes, self.rounds * self.episodes_per_round)
        self.replay = Replay(
            capacity, horizon, self.network.inputs, self.gamma, self.n_step, bench.engine.device
        )
        self.learner = Learner(
            self.network,
            self.optimizer,
            self.lr,
            self.weight_decay,
            self.grad_clip,
            self.double_q,
            self.averaging,
        )
        first = torch.zeros(self.stretches, dtype=torch.long, device=bench.engine.device)
        self.learner.warm_up(self.replay.stretches(first, first, self.length, self.network.encoder.context))
        self.kill_criteria = KillCriteria(self.network, bench.engine.actions, course.random_returns())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.learner.optimizer

    def training_step(self, round_index: int) -> dict[str, float | Tensor]:
        progress = round_index / max(self.rounds - 1, 1)
        metrics = self._play(round_index, progress) | self._learn(round_index, progress)

        killed = False
        if self.kill_criteria.unchecked_episodes >= self.check_every:
            metrics |= self._check()
            killed = self.stop_on_kill and not all(self.kill_criteria.passes().values())
        ending = killed or round_index + 1 == self.rounds
        if ending or (round_index + 1) % self.validate_every == 0:
            policy = self.bench.gated(self.learner.averaged())
            metrics["validation/mean"] = self.bench.validation.score(policy)
        if ending or self.bench.validation.good_enough:
            self.trainer.should_stop = True
            if self.kill_criteria.unchecked_episodes:
                metrics |= self._check()
        return dict(metrics)

    def _play(self, round_index: int, progress: float) -> dict[str, float]:
        bench, controller = self.bench, self.bench.controller
        starts = self._random(Stream.STARTS, round_index).choice(bench.course.starts, self.episodes_per_round)
        exploration = bench.engine.selector.exploration(progress)
        key = stream_key(bench.seed, Stream.ACTIONS, round_index)
        steering = Steering(key, exploration, controller.threshold, controller.attenuation)
        outcome, experience = bench.engine.play(self.network.eval(), starts, steering, record=True)
        assert experience is not None

        self.replay.add(self._for_learning(experience, outcome.lengths), outcome.lengths, outcome.cut_short)
        self.kill_criteria.watch(experience, outcome.returns, outcome.lengths)
        controller.update(outcome.trade_rate, outcome.returns.tolist())
        self.steps += int(outcome.lengths.sum())
        return {
            "train/mean": outcome.returns.mean(),
            "train/trade_rate": outcome.trade_rate,
            "train/exploration": exploration,
            "controller/threshold": controller.threshold,
            "controller/attenuation": controller.attenuation,
        }

    def _for_learning(self, experience: Experience, lengths: NDArray[Any]) -> Experience:
        rewards = experience.rewards / self.scale
        if self.terminal_reward:
            last = torch.tensor(lengths[:, None] - 1, dtype=torch.long, device=rewards.device)
            rewards = torch.zeros_like(rewards).scatter(1, last, rewards.sum(1, keepdim=True))
        return experience._replace(rewards=rewards)

    def _learn(self, round_index: int, progress: float) -> dict[str, float]:
        self.network.train()
        self.learner.optimizer.param_groups[0]["lr"] = self.lr * (1 - progress * (1 - self.final_lr_share))
        draws = self.replay.draw(
            self._random(Stream.REPLAY, round_index), self.updates, self.stretches, self.length
        )
        # The teacher guards against learning by heart, so with more data it lets go sooner.
        final_share = self.final_imitation_share * min(1, _FEW_ROWS / self.bench.course.distinct_states)
        history, imitation = [], self.imitation / self.scale * final_share**progress
        for episodes, first in draws:
            batch = self.replay.stretches(episodes, first, self.length, self.network.encoder.context)
            history.append(self.learner.update(batch, self.bench.course.teacher, imitation))
            if self.learner.updates % self.target_every == 0:
                self.learner.copy_target()
        self.network.eval()
        means = {name: torch.stack([update[name] for update in history]).mean().item() for name in history[0]}
        if not math.isfinite(means["loss"]):
            raise Diverged(f"in round {round_index + 1}, the loss")
        return {f"learn/{name}": mean for name, mean in means.items()}

    def _check(self) -> dict[str, float]:
        return {f"kill/{name}": value for name, value in self.kill_criteria.check(self.network).items()}

    def _random(self, stream: Stream, round_index: int) -> np.random.Generator:
        return np.random.default_rng(stream_key(self.bench.seed, stream, round_index))

    def summary(self) -> dict[str, Any]:
        return {
            "n_episodes": self.replay.added,
            "updates": self.learner.updates,
            "lr": self.lr,
            "gamma": self.gamma,
            "reward_scale": self.scale,
            "target_update_every": self.target_every,
            "grad_clip": self.grad_clip,
        } | self.kill_criteria.summary()
