"""What a run asks of a task. A plugin's task gets it from own_tasks.py."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from foxrl.baselines.play import Rule
from foxrl.baselines.plugged import PluggedRule
from foxrl.config.schema import Costs
from foxrl.contracts.commands import Action
from foxrl.contracts.data import Actions
from foxrl.cores import DoAll
from foxrl.envs.external import ExternalEnv, ExternalRule
from foxrl.market.rows import Market
from foxrl.market.scaler import Scaler
from foxrl.sim.config import SimConfig
from foxrl.sim.fill import SimulatedFill
from foxrl.sim.sizing import Sizes


class _AnyTask(Protocol):
    benchmark: str  # the baseline that a policy must beat to pass, or "best"
    unit: str
    usual_demonstrators: Sequence[str]


class ExternalTask(_AnyTask, Protocol):
    """It provides "its own environment"."""

    def open(self, horizon: int, continuous: bool) -> ExternalEnv: ...

    def baselines(self) -> Mapping[str, ExternalRule]: ...


class SimulatedTask(_AnyTask, Protocol):
    """On a market.

    It may add `teacher(sim_config, tuned, train_starts)`, which gives a `foxrl.baselines.teacher.Teacher` or
    None; `optimum(sim_config)`, which gives the best rule without impact and its mean, or None; and
    `demonstrators(sim_config)`, for the flow map to clone beside the baselines.
    """

    @property
    def sizes(self) -> Sizes: ...

    def orders(self, actions: Actions) -> tuple[Action, ...]:
        """What each of the network's actions sends."""

    def inputs(self, actions: Actions) -> tuple[str, ...]:
        """The names of an observation's entries, if the user adds no columns."""

    def sim_config(
        self,
        market: Market,
        scale: range | Scaler,
        horizon: int,
        costs: Costs,
        actions: Actions,
        fill: SimulatedFill,
        lots: Mapping[str, int] | None = None,
    ) -> SimConfig:
        """`scale` is the training rows, or the scaler of a policy that is already trained.

        `lots` are its `sizes` in whole lots, if those are known.
        """

    def tune(self, sim_config: SimConfig, train_starts: NDArray[Any], do_all: DoAll = ...) -> dict[str, Any]:
        """The baselines' settings, as plain values. `do_all` tunes each, or finds it tuned."""

    def rules(self, sim_config: SimConfig, tuned: Mapping[str, Any]) -> dict[str, Rule]:
        """The baselines that can play on these terms."""

    def own_rule(
        self, sim_config: SimConfig, tuned: Mapping[str, Any], name: str, baseline: Any
    ) -> PluggedRule:
        """A user's object, which is told what the baselines are."""
