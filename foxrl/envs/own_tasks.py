"""What a plugin's task inherits. These give a run all that it asks of a task, from a few public members."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, ClassVar

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from foxrl import registry
from foxrl.baselines.play import Rule
from foxrl.config.choices import Choice
from foxrl.config.schema import BEST
from foxrl.contracts.commands import NUMBERED
from foxrl.envs.external import ExternalEnv, ExternalRule
from foxrl.errors import FoxrlError
from foxrl.market.scaler import NEUTRAL
from foxrl.sim.commands import packed
from foxrl.sim.config import SimConfig

State = Mapping[str, NDArray[Any]]
_COMMANDS = np.array(list(map(packed, NUMBERED)))
_RESERVED = {"policy", "untrained", "optimum", "random", BEST}


class MarketTask:
    """The built-in task that it is `like`, on its own `terms`, with more baselines to beat.

    A baseline gets the market's inputs by name, unscaled, with `position` in lots and `step`. It gives the
    number of an order. A parent's sale looks like a purchase, and its position is minus the lots left.
    """

    like: ClassVar[str] = "trade"
    terms: Mapping[str, Any] = MappingProxyType({})  # settings of that task
    benchmark = BEST  # so that no choice of baselines can make a pass easier

    def __init_subclass__(cls) -> None:
        if cls.like not in ("trade", "execute", "quote"):
            raise FoxrlError(f"{cls.__name__}.like should be trade, execute or quote, and not {cls.like!r}.")
        for words in ("provides", "needs", "refuses"):
            if words not in vars(cls) and hasattr(usual := registry.find("task", cls.like).load(), words):
                setattr(cls, words, getattr(usual, words))

    def baselines(self) -> Mapping[str, Callable[[State], ArrayLike]]:
        return {}

    def rules(self, sim_config: SimConfig, tuned: Mapping[str, Any]) -> dict[str, Rule]:
        rules, own = dict(self._usual.rules(sim_config, tuned)), self.baselines()
        _refuse_taken(own, {*rules, *_RESERVED})
        return rules | {name: partial(_commands, name, rule, sim_config) for name, rule in own.items()}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._usual, name)

    @cached_property
    def _usual(self) -> Any:
        return Choice.of(
            "task", self.like, registry.find("task", self.like).defaults() | dict(self.terms)
        ).build()


class EnvironmentTask:
    """A Gymnasium environment in place of a market. A baseline gets a batch of its observations."""

    benchmark = "random"  # or one of `baselines`
    unit = "reward an episode"
    usual_demonstrators = ("random",)
    provides = frozenset({"its own environment"})

    def environment(self) -> gymnasium.Env[Any, Any]:
        """A new one."""
        raise NotImplementedError

    def baselines(self) -> Mapping[str, Callable[[NDArray[Any]], ArrayLike]]:
        return {}

    def rules(self) -> dict[str, ExternalRule]:
        own = self.baselines()
        _refuse_taken(own, _RESERVED - {"optimum"})
        return {name: partial(_without_draws, rule) for name, rule in own.items()}

    def open(self, horizon: int, continuous: bool) -> ExternalEnv:
        return ExternalEnv(type(self).__name__, self.environment, horizon, continuous)


def _without_draws(
    rule: Callable[[NDArray[Any]], ArrayLike], observations: NDArray[Any], _draws: Any
) -> NDArray[Any]:
    return np.asarray(rule(observations))


def _refuse_taken(own: Mapping[str, Any], taken: set[str]) -> None:
    if names := taken & set(own):
        raise FoxrlError(f"The task's baseline {min(names)} has the name of one of foxrl's own. Rename it.")


def _commands(
    name: str,
    rule: Callable[[State], ArrayLike],
    sim_config: SimConfig,
    accounts: NDArray[Any],
    rows: NDArray[Any],
    *_: Any,
) -> NDArray[Any]:
    scaler, sells = sim_config.scaler, accounts["side"] < 0
    state = {"position": accounts["position"] * accounts["side"], "step": accounts["step"].copy()}
    for input_name, is_mirrored in zip(scaler.names, scaler.is_mirrored, strict=True):
        values = sim_config.market.feature(input_name, rows)
        state[input_name] = np.where(sells & is_mirrored, 2 * NEUTRAL.get(input_name, 0) - values, values)
    orders = np.asarray(rule(state))
    if (
        orders.dtype.kind not in "iub"
        or orders.shape not in ((), rows.shape)
        or not np.isin(orders, range(len(NUMBERED))).all()
    ):
        raise FoxrlError(
            f"The baseline {name} should give each episode an order's number, 0 to {len(NUMBERED) - 1}."
        )
    commands: NDArray[Any] = _COMMANDS[np.broadcast_to(orders, rows.shape).astype(int)]
    return commands
