"""A baseline plugin as a rule that can be tuned and played."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.play import Rule, best_settings, mean_results
from foxrl.baselines.regression import fit_forecasts
from foxrl.baselines.seeing import TRADE_MEMORIES, SeenInputs, SeenPrices
from foxrl.config.choices import Choice
from foxrl.contracts.quoter import Standing
from foxrl.contracts.seen import Background
from foxrl.errors import FoxrlError
from foxrl.registry import BASELINE
from foxrl.sim.config import SimConfig
from foxrl.sim.simulator import VectorSimulator

_STEPS_A_BATCH = 1 << 21


def rows_of(sim_config: SimConfig, starts: NDArray[Any]) -> range:
    return range(starts.min(), starts.max() + sim_config.horizon + 1)


def study(sim_config: SimConfig, starts: NDArray[Any]) -> dict[str, Any]:
    """What the rules of every task learn from the training span, as plain values."""
    spreads = sim_config.market.feature("spread_ticks", starts) / sim_config.price_step_at(starts)
    return {
        "usual_spread_ticks": float(np.median(spreads)),
        "forecasts": list(fit_forecasts(sim_config, rows_of(sim_config, starts)).items()),
    }


def background_of(sim_config: SimConfig, studied: Mapping[str, Any]) -> Background:
    memories = TRADE_MEMORIES * sim_config.market.has_queues
    return Background(
        len(sim_config.orders),
        studied.get("usual_spread_ticks", 1),
        memories,
        tuple(steps for steps, _ in studied.get("forecasts", ())),
    )


class PluggedRule(ABC):
    method: ClassVar[str]  # that a plugin has for this task

    def __init__(
        self, name: str, sim_config: SimConfig, known: Any, studied: Mapping[str, Any], plugin: Any = None
    ) -> None:
        """`known` is what the task tells the plugin before the first step. Without one, `name` finds it."""
        self.name, self._sim_config = name, sim_config
        self._known = known._replace(background=background_of(sim_config, studied))
        self._forecasts = {steps: np.float32(weights) for steps, weights in studied.get("forecasts", ())}
        self._plugin = Choice.of(BASELINE, name).build() if plugin is None else plugin
        self.choices = self._plugin.choices(self._known) if hasattr(self._plugin, "choices") else {}

    @property
    def tries(self) -> int:
        """In one pass through its settings."""
        return sum(map(len, self.choices.values()))

    @classmethod
    def require_method(cls, name: str, plugin: Any) -> None:
        if not any(hasattr(plugin, each) for each in (cls.method, "action")):
            raise FoxrlError(
                f"The baseline {name} is not for this task, since it has no method `{cls.method}`."
            )

    def tuned_on(self, starts: NDArray[Any]) -> dict[str, Any]:
        if not isinstance(self.choices, Mapping) or not all(
            isinstance(values, Sequence | np.ndarray) and len(values) for values in self.choices.values()
        ):
            raise FoxrlError(
                f"The choices of the baseline {self.name} should map each setting to a list of values."
            )
        return best_settings(partial(self._earned, starts), self.choices)

    def _earned(
        self, starts: NDArray[Any], settings: Mapping[str, Any], key: str, values: Sequence[Any]
    ) -> list[float]:
        sim_config = self._sim_config
        if key not in vars(type(self._plugin)).get("takes_arrays", ()):  # a subclass may not keep the promise
            return [
                mean_results(sim_config, self.at({**settings, key: value}), starts)[0] for value in values
            ]

        def together(some: NDArray[Any], episodes: VectorSimulator, rows: NDArray[Any]) -> NDArray[Any]:
            of_each = some[episodes.accounts["episode"] // len(starts)]
            return self.at({**settings, key: of_each})(episodes, rows)

        batches = min(-(-len(values) * len(starts) * sim_config.horizon // _STEPS_A_BATCH), len(values))
        return [
            mean
            for some in np.array_split(values, batches)
            for mean in mean_results(sim_config, partial(together, some), starts, len(some))
        ]

    def at(self, settings: Mapping[str, Any]) -> Rule:
        usual = {key: values[0] for key, values in (self.choices or {}).items()}
        return partial(self._decide, usual | dict(settings))

    def _decide(
        self, settings: Mapping[str, Any], episodes: VectorSimulator, rows: NDArray[Any]
    ) -> NDArray[Any]:
        sim_config = self._sim_config
        prices = SeenPrices(sim_config, episodes, rows, self._forecasts)
        known, now = self._situation(episodes, rows, SeenInputs(sim_config, episodes, rows), prices)
        if hasattr(self._plugin, self.method):
            return self._commands(known, now, settings)
        action = self._plugin.action(known, now, **settings)
        return self._chosen(sim_config.commands, action, len(rows), "a place in the table of actions")

    def _situation(
        self, episodes: VectorSimulator, rows: NDArray[Any], inputs: SeenInputs, prices: SeenPrices
    ) -> tuple[Any, Any]:
        """What is known from the start, and now."""
        accounts, market = episodes.accounts, self._sim_config.market
        position = accounts["position"] / self._sim_config.mandate.order_lots
        book = market.feature("spread_ticks", rows) / prices.tick, market.feature("l1_imbalance", rows)
        return self._known, Standing(int(accounts["step"][0]), position, *book, inputs, prices)

    @abstractmethod
    def _commands(self, known: Any, now: Any, settings: Mapping[str, Any]) -> NDArray[Any]: ...

    def _whole_numbers(self, parts: Iterable[Any], episodes: int, wanted: str) -> list[NDArray[Any]]:
        arrays = list(map(np.asarray, parts))
        if any(array.dtype.kind not in "iub" or array.shape not in ((), (episodes,)) for array in arrays):
            has_nan = any(array.dtype.kind == "f" and np.isnan(array).any() for array in arrays)
            given = (
                "NaN" if has_nan else ", ".join(f"{array.dtype} of shape {array.shape}" for array in arrays)
            )
            raise FoxrlError(
                f"The baseline {self.name} should give {wanted}, one for all episodes or one for each. For "
                f"{episodes} episodes it gave {given}."
            )
        return arrays

    def _chosen(self, table: NDArray[Any], answer: Any, episodes: int, wanted: str) -> NDArray[Any]:
        (places,) = self._whole_numbers([answer], episodes, wanted)
        if not 0 <= places.min() <= places.max() < len(table):
            raise FoxrlError(f"The baseline {self.name} should give {wanted}, from 0 to {len(table) - 1}.")
        return table[np.broadcast_to(places, episodes).astype(np.intp)]
