"""What every agent is given, and how its best policy is picked on the validation span."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lightning.pytorch import LightningModule
from numpy.typing import NDArray
from torch import Tensor

from foxrl.learn.engines.base import Engine, Results
from foxrl.learn.network import Network
from foxrl.market.splits import spread
from foxrl.sim.environment import Steering
from foxrl.slots import Controller

_SETTLING_EPISODES, _SETTLING_ROWS = 256, 100_000
_SETTLING_SHARE = 0.25  # the latest starts, since an alpha that is refitted grows more confident

Teacher = Callable[[Tensor], Tensor]  # observations [..., inputs] to the actions of a plain rule


class Policy(NamedTuple):
    """A network with the gate and order size that it was trained under. It always acts greedily."""

    network: Network
    threshold: float
    attenuation: float

    @property
    def steering(self) -> Steering:
        return Steering(threshold=self.threshold, attenuation=self.attenuation)

    def play(self, engine: Engine, starts: NDArray[Any]) -> Results:
        return engine.play(self.network, starts, self.steering)[0]


@dataclass
class Validation:
    """Scores policies on the same validation episodes, and keeps the best: of equals, the latest."""

    engine: Engine
    starts: NDArray[Any]
    doubt: Callable[[Any], float] | None  # of some results: how much of their mean could be luck
    stop_at: float | None
    on_best: Callable[[Policy], None]
    best_mean: float = field(default=-math.inf, init=False)
    _best_merit: float = field(default=-math.inf, init=False)

    @property
    def good_enough(self) -> bool:
        return self.stop_at is not None and self.best_mean >= self.stop_at

    def score(self, policy: Policy) -> float:
        results = policy.play(self.engine, self.starts)
        mean = float(results.returns.mean())
        merit = mean - self.doubt(results) if self.doubt else mean
        if merit >= self._best_merit or (self.stop_at is not None and mean >= self.stop_at):
            self.best_mean, self._best_merit = mean, merit
            self.on_best(policy)
        return mean


@dataclass(frozen=True)
class Course:
    """What is to be learnt."""

    starts: NDArray[Any]  # of training episodes
    steps: int  # of an episode's experience
    distinct_states: int  # roughly
    typical_return: Callable[[float], float]  # for a discount
    random_returns: Callable[[], NDArray[Any]]
    confidence: Callable[[NDArray[Any]], NDArray[Any]] | None = None  # the alpha's, at some starts
    teacher: Teacher | None = None


@dataclass(frozen=True)
class Workbench:
    """An agent's whole view of a run. The test span is not in it."""

    engine: Engine
    network: Network
    controller: Controller
    course: Course
    validation: Validation
    seed: int

    def gated(self, network: Network) -> Policy:
        """Lets the controller settle its threshold on training episodes, if it can."""
        controller, course = self.controller, self.course
        if course.confidence and hasattr(controller, "settle"):
            latest = course.starts[int((1 - _SETTLING_SHARE) * len(course.starts)) :]
            starts = spread(latest, _SETTLING_EPISODES)
            controller.settle(
                lambda threshold: (
                    Policy(network, threshold, controller.attenuation).play(self.engine, starts).trade_rate
                ),
                course.confidence(spread(latest, _SETTLING_ROWS)),
            )
        return Policy(network, controller.threshold, controller.attenuation)


class Agent(LightningModule):
    """Built from its settings, then given a workbench. Each Lightning step is one of its `rounds`."""

    rounds: int
    steps: int  # decisions played in training so far

    def prepare(self, bench: Workbench) -> None:
        raise NotImplementedError

    def training_step(self, round_index: int) -> dict[str, float | Tensor]:
        """Plays, learns, offers policies to the validation, and returns the round's metrics."""
        raise NotImplementedError

    def summary(self) -> dict[str, Any]:
        """The agent's keys in verdict.json."""
        return {}
