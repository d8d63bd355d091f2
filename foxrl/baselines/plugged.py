"""A baseline plugin as a rule that can be tuned and played."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any

from numpy.typing import NDArray

from foxrl.baselines.play import Rule, best_settings
from foxrl.config.choices import Choice
from foxrl.registry import BASELINE
from foxrl.sim.config import SimConfig


class PluggedRule(ABC):
    def __init__(self, name: str, sim_config: SimConfig, known: Any) -> None:
        """`known` is what the task tells the plugin before the first step."""
        self.name, self._sim_config, self._known = name, sim_config, known
        self._plugin = Choice.of(BASELINE, name).build()
        self.choices = self._plugin.choices(known)

    def tuned_on(self, starts: NDArray[Any]) -> dict[str, Any]:
        return best_settings(self._sim_config, self.at, self.choices, starts)

    def at(self, settings: Mapping[str, Any]) -> Rule:
        usual = {key: values[0] for key, values in self.choices.items()}
        return partial(self._commands, usual | dict(settings))

    @abstractmethod
    def _commands(
        self,
        settings: Mapping[str, Any],
        accounts: NDArray[Any],
        rows: NDArray[Any],
        _: Any,
        volume: NDArray[Any],
    ) -> NDArray[Any]: ...
