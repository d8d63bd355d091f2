"""What a plugin supplies in each slot, and the values that plugins exchange.

Any plugin class may also declare three sets of words, which are compared before data loads:
`provides`, `needs` (refused unless another plugin provides them) and `acts_on` (the plugin has no
effect without them). `refuses` maps words that must not all be provided to the reason.
`per_member` names the settings that may differ between the members of a population.
A plugin with a `device_code()` method can run inside the fused kernel.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, runtime_checkable

if TYPE_CHECKING:  # listing plugins must not cost an import of torch
    from numpy.typing import NDArray
    from torch import Tensor

    from foxrl.baselines.play import Rule
    from foxrl.market.rows import Market
    from foxrl.market.scaler import Scaler
    from foxrl.sim.simulator import Costs, Environment

EngineName = Literal["auto", "fused", "step", "cpu"]
# The average velocity u(x, r, t) in a given state. The times are numbers, or broadcast with x.
Flow = Callable[["Tensor", Any, Any], "Tensor"]


class Optimum(NamedTuple):
    """The best policy on a market whose law is known."""

    expected_ticks: float
    row_state: NDArray[Any]  # [rows]: what is known at each row, as an index
    target_position: NDArray[Any]  # [horizon, position + 1, state]


@dataclass
class Feed:
    """One order book, as chunks of `foxrl.market.records.MBP10` in time order."""

    name: str
    chunks: Iterable[NDArray[Any]]
    tick_nano: int  # in the records' price unit, 1e-9
    snapshot_interval: int
    max_gap_s: float = 60.0
    tick_value: float | None = None  # currency a tick and lot
    currency: str | None = None
    synthetic: bool = False
    has_times: bool = True
    sources: Mapping[str, str] = field(default_factory=dict)  # file name to SHA-256
    skipped: Mapping[str, str] = field(default_factory=dict)  # file name to what is wrong with it
    contracts: Sequence[tuple[str, str]] = ()  # each one's symbol, and the time from which it is traded
    # Row times in ns to the logit that the price will rise, as known at each of those times.
    alpha: Callable[[NDArray[Any]], NDArray[Any]] | None = None
    # Market, horizon and fee in ticks to the best one-lot policy.
    optimum: Callable[[Market, int, float], Optimum] | None = None


class DeviceCode(NamedTuple):
    """A plugin's part in the fused kernel."""

    header: Path
    struct: str  # a C++ type of that header, with its template arguments
    weights: Sequence[Tensor] = ()  # laid end to end, each padded to a multiple of four floats
    learning: Path | None = None  # the header with its backward pass, for the fused learner
    settings: Sequence[float] = ()  # a head's; they follow its weights
    metrics: Sequence[str] = ()  # the name of the one scalar that a head may log


class Lesson(NamedTuple):
    """A minibatch for a head's loss. Head outputs are [N, actions, outputs]; the rest are [N]."""

    online_t: Tensor  # the only field with a gradient
    target_t: Tensor
    target_next: Tensor
    chooser_next: Tensor  # picks the next action: the online network for double targets, else the target
    action: Tensor
    reward: Tensor
    discount: Tensor  # zero where the episode ended


class Loader(Protocol):
    def open(self) -> Feed | Market:
        """Built-in loaders give a `Market` where they keep their own rows."""


class Task(Protocol):
    """On a market. A task that provides "its own environment" has only the three attributes,
    `open(horizon, continuous)`, which gives a `foxrl.envs.external.Foreign`, and `baselines()`.

    It may add `teacher(environment, tuned)`, which gives a `foxrl.baselines.expert.Teacher` or None, and
    `learn_from`, the baseline that it stands for; and `demonstrators(environment)`, for the flow map to clone
    beside the baselines.
    """

    benchmark: str  # the baseline that a policy must beat to pass
    unit: str
    usual_demonstrators: Sequence[str]

    def orders(self, actions: Actions) -> tuple[int, ...]:
        """What each of the network's actions sends."""

    def inputs(self, actions: Actions) -> tuple[str, ...]:
        """The names of an observation's entries, if the user adds no columns."""

    def environment(
        self, market: Market, scale: range | Scaler, horizon: int, costs: Costs, actions: Actions, fill: Fill
    ) -> Environment:
        """`scale` is the training rows, or the scaler of a policy that is already trained."""

    def tune(self, environment: Environment, train_starts: NDArray[Any]) -> dict[str, Any]:
        """The baselines' settings, as plain values. They are stored with the policy."""

    def baselines(self, environment: Environment, tuned: Mapping[str, Any]) -> dict[str, Rule]: ...


class Fill(Protocol):
    """It may add `alternatives()`, which names queue models for the stress table, and
    `prepare(environment, splits)`, which comes before any episode and returns files for the run's folder.
    For a queue model of its own it adds `requeue`, a ctypes twin of `Queue::requeue` of sim/core/queue.h.
    """

    @property
    def queue_setting(self) -> int: ...


@runtime_checkable
class DrawnFill(Fill, Protocol):
    """Fills at our own price are drawn, and do not come from the queue."""

    @property
    def drawn_lots(self) -> int: ...

    def fill_ages(self, market: Market, rows: NDArray[Any]) -> NDArray[Any]:
        """These rows of `foxrl.sim.market_data.Tape.fill_ages`."""


class Actions(Protocol):
    orders: tuple[int, ...]  # the `foxrl.sim.orders.Order` that each action sends


def is_continuous(actions: Actions) -> bool:
    return "continuous actions" in getattr(actions, "provides", ())


class Encoder(Protocol):
    """A causal torch module, built as `Encoder(inputs=C, **settings)`.

    It may add a faster way to act: `start(batch)` gives a tuple of zeroed tensors, batch first, and
    `step(observation [B, C], memory)` gives the features [B, D] and the next memory.
    """

    width: int  # D
    context: int  # rows that one output depends on, its own included

    def __call__(self, observations: Tensor) -> Tensor:
        """[B, T, C] to [B, T, D]."""


class Head(Protocol):
    """A torch module, built as `Head(inputs=D, actions=A, **settings)`."""

    def __call__(self, features: Tensor) -> Tensor:
        """[..., D] to [..., A, outputs]."""

    def values(self, outputs: Tensor) -> Tensor:
        """[..., A, outputs] to what the policy maximises, [..., A]: expected returns, unless
        it has `means` for those.
        """

    def loss(self, lesson: Lesson) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss of each transition, [N], and scalars to log."""


class DistributionalHead(Head, Protocol):
    """A head that provides "a distribution"."""

    def quantile(self, outputs: Tensor, level: Tensor) -> Tensor:
        """The return at a level in [0, 1) of each action's distribution, [..., A]."""


class Selector(Protocol):
    def exploration(self, progress: float) -> float:
        """The `exploration` to select with, at a point in [0, 1] of the training."""

    def select(self, head: Any, outputs: Tensor, draws: Tensor, exploration: Tensor) -> Tensor:
        """Head outputs [B, A, outputs] and uniform draws [B, A + 2] to actions [B]."""


class FlowSelector(Protocol):
    """It provides "a flow-map selector"."""

    samples: int  # of noise that a decision takes
    uses_critics: bool

    def select(self, flow: Flow, score: Callable[[Tensor], Tensor], noise: Tensor) -> Tensor:
        """Normal noise [B, samples, D] to actions [B, D] in the box. `score` takes [B, N, D] to [B, N]."""


class Controller(Protocol):
    threshold: float  # orders that add risk wait while the alpha's confidence is below it
    attenuation: float  # the share of `task.lots` that an order is for

    def update(self, trade_rate: float, returns: Sequence[float]) -> None:
        """Take in one batch of training episodes.

        It may add `settle(trade_rate_at, confidence)`, which is called before each validation with the
        policy's trade rate as a function of the threshold, and the alpha's confidence on the training rows.
        """


# In the order of the defaults list. An agent is a `foxrl.learn.agent.Agent`.
SLOTS = ("loader", "task", "fill", "actions", "encoder", "head", "selector", "controller", "agent")
# The sizes that foxrl itself gives to a constructor.
WIRED = {"encoder": ("inputs",), "head": ("inputs", "actions")}
