"""What a plugin's task inherits. These give a run all that it asks of a task, from a few public members."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, ClassVar

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from foxrl import registry
from foxrl.config.choices import Choice
from foxrl.config.schema import BEST
from foxrl.envs.external import ExternalEnv, ExternalRule
from foxrl.errors import FoxrlError

_RESERVED = {"policy", "untrained", "random", BEST}


class MarketTask:
    """The built-in task that it is `like`, on its own `terms`. Baselines in those join the usual."""

    like: ClassVar[str] = "trade"
    terms: Mapping[str, Any] = MappingProxyType({})  # settings of that task
    benchmark = BEST  # so that no choice of baselines can make a pass easier

    def __init_subclass__(cls) -> None:
        if cls.like not in ("trade", "execute", "quote"):
            raise FoxrlError(f"{cls.__name__}.like should be trade, execute or quote, and not {cls.like!r}.")
        if "baselines" in vars(cls):  # passing over them would make a pass easier
            raise FoxrlError(
                f"{cls.__name__} has baselines of its own. Register each as a baseline plugin, and name it "
                'in the task\'s terms, as in terms = {"baselines": ["fade"]}.'
            )
        for words in ("provides", "needs", "refuses"):
            if words not in vars(cls) and hasattr(usual := registry.find("task", cls.like).load(), words):
                setattr(cls, words, getattr(usual, words))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._usual, name)

    @cached_property
    def _usual(self) -> Any:
        usual = registry.find("task", self.like).defaults()
        baselines = [*usual["baselines"], *self.terms.get("baselines", ())]
        return Choice.of("task", self.like, {**usual, **self.terms, "baselines": baselines}).build()


class EnvironmentTask:
    """A Gymnasium environment in place of a market. A baseline gets a batch of its observations."""

    like: ClassVar[str] = "gym"  # whose presets it has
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
        if names := _RESERVED & set(own):
            raise FoxrlError(
                f"The task's baseline {min(names)} has the name of one of foxrl's own. Rename it."
            )
        return {name: partial(_without_draws, rule) for name, rule in own.items()}

    def open(self, horizon: int, continuous: bool) -> ExternalEnv:
        return ExternalEnv(type(self).__name__, self.environment, horizon, continuous)


def _without_draws(
    rule: Callable[[NDArray[Any]], ArrayLike], observations: NDArray[Any], _draws: Any
) -> NDArray[Any]:
    return np.asarray(rule(observations))
