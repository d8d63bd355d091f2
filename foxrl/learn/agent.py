"""What every agent is given, and how its best policy is picked on the validation span."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from lightning.pytorch import LightningModule
from numpy.typing import NDArray

from foxrl.baselines.teacher import Teacher
from foxrl.baselines.teaching import Lessons
from foxrl.contracts.model import Controller, Selector
from foxrl.learn.engines.base import Diverged, Engine, Experience, Results
from foxrl.learn.engines.pooled import PooledEngine
from foxrl.learn.forecast import Forecast, control_variate
from foxrl.learn.network import Network
from foxrl.learn.state import plain, restore, state_of
from foxrl.market.splits import evenly_spaced
from foxrl.offline.dataset import OfflineSources
from foxrl.offline.transitions import Transitions
from foxrl.seeds import HELD_OUT_KEY, Stream
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.rng import below, round_keys
from foxrl.sim.simulator import Outcome

_STATEFUL = ("validation", "selector", "controller")
_SETTLING_EPISODES, _SETTLING_ROWS = 256, 100_000
_SETTLING_SHARE = 0.25  # the latest starts, since an alpha that is refitted grows more confident


class Policy(NamedTuple):
    """A network with the gate and order size that it was trained under. It does not explore."""

    network: Network
    threshold: float
    attenuation: float
    own: tuple[tuple[str, Network], ...] = ()  # of some instruments, in place of `network`

    def on(self, symbol: str) -> "Policy":
        return Policy(dict(self.own).get(symbol, self.network), self.threshold, self.attenuation)

    @property
    def rollout_params(self) -> RolloutParams:
        return RolloutParams(threshold=self.threshold, attenuation=self.attenuation)

    def held_out_params(self, starts: NDArray[Any]) -> RolloutParams:
        """A flow map's noise follows the starts, so that no two batches or spans share theirs."""
        return self.rollout_params._replace(key=HELD_OUT_KEY ^ int(starts[0]))

    def play(self, engine: Engine, starts: NDArray[Any]) -> Results:
        rollout_params = self.held_out_params(starts)
        if isinstance(engine, PooledEngine):
            return engine.play_each(lambda symbol: self.on(symbol).network, starts, rollout_params)[0]
        return engine.play(self.network, starts, rollout_params)[0]


@dataclass
class Validation:
    """Keeps the policy that did best on the same validation episodes: of equals, the latest."""

    starts: NDArray[Any]
    margin: Callable[[NDArray[Any]], float] | None  # of some rewards: how much of their mean could be luck
    stop_at: float | None
    best_mean: float = field(default=-math.inf, init=False)
    unsaved: Callable[[], Policy] | None = field(default=None, init=False)  # the best, until it is stored
    _best_merit: float = field(default=-math.inf, init=False)

    @property
    def good_enough(self) -> bool:
        return self.stop_at is not None and self.best_mean >= self.stop_at

    def state(self) -> list[float]:
        return [self.best_mean, float(self._best_merit)]

    def restore(self, state: Sequence[float]) -> None:
        self.best_mean, self._best_merit = state

    def offer(self, mean: float, rewards: Callable[[], NDArray[Any]], policy: Callable[[], Policy]) -> bool:
        """Whether it is now the best. The last two are fetched only if they are needed."""
        merit = mean - self.margin(rewards()) if self.margin else mean
        is_best = merit >= self._best_merit or (self.stop_at is not None and mean >= self.stop_at)
        if is_best:
            self.best_mean, self._best_merit, self.unsaved = mean, merit, policy
        return is_best


class TrainingMarket(NamedTuple):
    """One instrument, for an agent that plays the simulator itself."""

    sim_config: SimConfig
    starts: NDArray[Any]
    lessons: Callable[[], Lessons]  # of its benchmark
    scale: float = 1.0  # from its own unit to that of the run
    symbol: str = ""  # among several


@dataclass(frozen=True)
class TrainingData:
    """What is to be learnt."""

    starts: NDArray[Any]  # of training episodes
    steps: int  # of an episode's experience
    distinct_states: int  # roughly
    typical_return: Callable[[float], float]  # for a discount
    random_returns: Callable[[], NDArray[Any]]
    confidence: Callable[[NDArray[Any]], NDArray[Any]] | None = None  # the alpha's, at some starts
    teacher: Teacher | None = None
    demonstrations: Callable[[int], Transitions] | None = None  # for a seed
    position_input: int | None = None  # its column, where a trade can be undone
    forecast: Callable[[], Forecast | None] = lambda: None
    one_tick: float = 1  # in the task's unit: of one order, or of a lot of a parent
    must_hold: bool = False  # a position, as a parent order does, so that the price's noise drowns all else
    markets: Sequence[TrainingMarket] = ()  # `starts` has theirs, one after another
    lead: Callable[[NDArray[Any]], Any] = lambda _: (
        None
    )  # on validation: from rewards to their lead over the benchmark

    def drawn_starts(self, key: int, episodes: int) -> NDArray[Any]:
        """Of one instrument, so that a round is one batch of one engine."""
        starts = self.starts
        if self.markets[1:]:
            ends = np.cumsum([len(market.starts) for market in self.markets])
            drawn = below(key, len(starts), 2, 1)[1, 0]
            starts = np.split(starts, ends)[np.searchsorted(ends, drawn, "right")]
        return starts[below(key, len(starts), 1, episodes)[0]]


@dataclass
class MemberContext:
    """One member's whole view of a run. The test span is not in it."""

    engine: Engine
    training_data: TrainingData
    validation: Validation
    seed: int
    float32: bool  # or TF32, in the matrix products of fused training
    # Built from this member's settings.
    agent: Any
    network: Network
    selector: Selector
    controller: Controller
    # The agent fills these in.
    metrics: list[dict[str, float]] = field(default_factory=list)  # a row for each round, with its "steps"
    has_ended: bool = False
    deadline: float = math.inf  # by time.perf_counter

    @property
    def is_out_of_time(self) -> bool:
        return time.perf_counter() > self.deadline

    @property
    def must_end(self) -> bool:
        """After a validation: whether the user's `stop_at` or `max_train_time` is reached."""
        return self.validation.good_enough or self.is_out_of_time

    def state(self) -> dict[str, Any]:
        return {
            "metrics": plain(self.metrics),
            "has_ended": bool(self.has_ended),
            **{name: state_of(getattr(self, name)) for name in _STATEFUL},
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.metrics, self.has_ended = state["metrics"], state["has_ended"]
        for name in _STATEFUL:
            restore(getattr(self, name), state[name])

    def round_keys(self, rounds: int) -> list[tuple[int, ...]]:
        """For each round: the keys of its starts, of its actions, and of its learning."""
        streams = Stream.STARTS, Stream.ACTIONS, Stream.REPLAY
        return list(zip(*(round_keys(self.seed, stream, rounds).tolist() for stream in streams), strict=True))

    def record(self, results: Results, learnt: Mapping[str, float]) -> None:
        """Adds the row of metrics for a round that played and learnt these."""
        self.add_round(int(results.lengths.sum()), float(results.returns.mean()), results.trade_rate, learnt)

    def add_round(
        self, steps: int, mean_return: float, trade_rate: float, learnt: Mapping[str, float]
    ) -> None:
        number, means = len(self.metrics) + 1, {f"learn/{name}": float(mean) for name, mean in learnt.items()}
        if not all(map(math.isfinite, means.values())):
            raise Diverged(f"in round {number}, the loss")
        row = {
            "round": number,
            "steps": steps + (self.metrics[-1]["steps"] if self.metrics else 0),
            "train/mean": mean_return,
            "train/trade_rate": trade_rate,
        }
        self.metrics.append(row | means)

    def explore(
        self,
        episodes: int,
        start_key: int,
        action_key: int,
        exploration: float,
        has_control_variate: bool = False,
    ) -> tuple[Results, Experience]:
        """Plays a round of training episodes with the member's network, and tells the controller."""
        data, controller = self.training_data, self.controller
        starts = data.drawn_starts(start_key, episodes)
        rollout_params = RolloutParams(action_key, exploration, controller.threshold, controller.attenuation)
        results, experience = self.engine.play(self.network.eval(), starts, rollout_params, record=True)
        assert experience is not None
        controller.update(results.trade_rate, results.returns.tolist())
        if has_control_variate and (forecast := data.forecast()):
            # Less the usual earnings too, so that values need not count the steps that are left.
            variate = torch.from_numpy(control_variate(cast(Outcome, results), starts, forecast.surprises))
            experience = experience._replace(
                rewards=experience.rewards - (variate.to(self.engine.device) + forecast.earnings)
            )
        return results, experience

    def validate(self, network: Network) -> float:
        """Offers a network that will not change, and gives its mean."""
        rollout_params = self.settled(lambda: network)
        policy = Policy(network, rollout_params.threshold, rollout_params.attenuation)
        results: Any = policy.play(self.engine, self.validation.starts)
        mean = float(results.returns.mean())
        self.validation.offer(mean, lambda: results.rewards, lambda: policy)
        return mean

    def settled(self, network: Callable[[], Network]) -> RolloutParams:
        """Lets the controller settle its threshold on training episodes, if it can."""
        controller, training_data = self.controller, self.training_data
        if training_data.confidence and hasattr(controller, "settle"):
            latest = training_data.starts[int((1 - _SETTLING_SHARE) * len(training_data.starts)) :]
            starts, trained = evenly_spaced(latest, _SETTLING_EPISODES), network()
            controller.settle(
                lambda threshold: (
                    Policy(trained, threshold, controller.attenuation).play(self.engine, starts).trade_rate
                ),
                training_data.confidence(evenly_spaced(latest, _SETTLING_ROWS)),
            )
        return RolloutParams(threshold=controller.threshold, attenuation=controller.attenuation)


class LightningAgent(LightningModule):
    """Built from its settings. The first member's agent gets the contexts of all, and trains them.

    Beside what any plugin may declare, an agent may have `lacks`, the slots that stay empty; `not_for`, which
    maps other plugins' settings that it refuses to the way out; and `selects_in_tests`, if its selector does
    more than explore.
    """

    intervals: Sequence[range]  # the rounds of each Lightning step
    budget: Any = None  # a `Budget`, if it has one
    learner: str = "torch"
    sources: OfflineSources | None = None

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False

    @property
    def planned_rounds(self) -> int:
        """Later ones are played only while validation improves."""
        return self.budget.planned if self.budget else self.intervals[-1].stop

    def network(self, build: Callable[..., Any], inputs: int, actions: int) -> Network:
        """`build(slot, **sizes)` makes the chosen encoder or head."""
        encoder = build("encoder", inputs=inputs)
        return Network(encoder, build("head", inputs=encoder.width, actions=actions), inputs)

    def variants(self, network: Any) -> dict[str, tuple[Network, str]]:
        """What is tested beside the policy: networks, each with the name of a selector."""
        return {}

    def prepare(self, contexts: Sequence[MemberContext]) -> None:
        raise NotImplementedError

    def training_step(self, interval: int) -> None:
        """Plays, learns, and offers policies to the validations."""
        raise NotImplementedError

    def configure_optimizers(self) -> None:
        """An agent steps its own."""

    def state(self) -> Any:
        """Between intervals, as tensors and plain values. With None, a resumed run starts again."""

    def restore(self, state: Any) -> None:
        """After `prepare`."""

    def summary_of(self, member: int) -> dict[str, Any]:
        """The agent's keys in verdict.json."""
        return {}


class MemberByMember(LightningAgent):
    """Each of its `members` has a `ctx`, a `state` and a `summary`, and plays a `round` by its index."""

    members: Sequence[Any]

    def training_step(self, interval: int) -> None:
        self.play(self.intervals[interval])
        self.trainer.should_stop = all(member.ctx.has_ended for member in self.members)

    def play(self, rounds: range) -> None:
        for member in self.members:
            if not member.ctx.has_ended:
                for index in rounds:
                    member.round(index)

    def state(self) -> list[Any]:
        return [member.state() for member in self.members]

    def restore(self, state: Any) -> None:
        for member, saved in zip(self.members, state, strict=True):
            member.restore(saved)

    def summary_of(self, member: int) -> dict[str, Any]:
        summary: dict[str, Any] = self.members[member].summary()
        return summary
