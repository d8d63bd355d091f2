"""The inputs and prices that a baseline sees. Each is worked out only if the baseline asks for it."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from foxrl.market.events import PRICE
from foxrl.market.features.computing import with_features
from foxrl.market.records import ASK, BID
from foxrl.market.rows import Market
from foxrl.market.scaler import NEUTRAL
from foxrl.sim.config import SimConfig
from foxrl.sim.simulator import VectorSimulator

TRADE_MEMORIES = (1, 4, 16)  # the half-lives of the feature `trade_prices`
_TRADE_PRICES: WeakKeyDictionary[Any, Mapping[str, NDArray[Any]]] = WeakKeyDictionary()  # by a market's books


class SeenInputs(Mapping[str, NDArray[Any]]):
    def __init__(self, sim_config: SimConfig, episodes: VectorSimulator, rows: NDArray[Any]) -> None:
        self._sim_config, self._episodes, self._rows = sim_config, episodes, rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._sim_config.inputs)

    def __len__(self) -> int:
        return len(self._sim_config.inputs)

    def __getitem__(self, name: str) -> NDArray[Any]:
        sim_config = self._sim_config
        if name not in sim_config.inputs:
            raise KeyError(f"{name} is none of the policy's inputs: {', '.join(self)}")
        place = sim_config.inputs.index(name)
        if place >= len(sim_config.scaler.names):
            self._episodes.observe()
            return self._episodes.observations[:, place].copy()
        values, neutral = sim_config.market.feature(name, self._rows), NEUTRAL.get(name, 0)
        is_mirrored = sim_config.scaler.is_mirrored[place]
        return np.where(is_mirrored & (self._episodes.accounts["side"] < 0), 2 * neutral - values, values)


class SeenPrices:
    """`tick` is one step of our own prices, in the market's ticks."""

    def __init__(
        self,
        sim_config: SimConfig,
        episodes: VectorSimulator,
        rows: NDArray[Any],
        forecasts: Mapping[int, Any],
    ) -> None:
        self._sim_config, self._market, self._forecasts = sim_config, sim_config.market, forecasts
        self._episodes, self._rows, self._side = episodes, rows, episodes.accounts["side"]

    @cached_property
    def tick(self) -> Any:
        return self._sim_config.price_step_at(self._rows)

    @cached_property
    def _units(self) -> NDArray[Any]:
        """[bid or ask, episodes], as the simulator's integers."""
        quotes = self._market.touch[self._rows, :, PRICE]
        return np.where(self._side > 0, quotes[:, [BID, ASK]].T, -quotes[:, [ASK, BID]].T)

    @property
    def bid(self) -> NDArray[Any]:
        return self._units[BID] / (self.tick * self._market.units_a_tick)

    @property
    def ask(self) -> NDArray[Any]:
        return self._units[ASK] / (self.tick * self._market.units_a_tick)

    def last_trades(self, rows: int) -> NDArray[Any]:
        return self._side * np.sinh(_trade_prices(self._market, rows)[self._rows]) / self.tick

    def forecast(self, steps: int) -> NDArray[Any]:
        accounts = self._episodes.accounts
        scaled = self._episodes.market_data.features.take(accounts["start"] + accounts["step"], 0)
        return self._side * np.einsum("ij,j", scaled, self._forecasts[steps]) / self.tick


def _trade_prices(market: Market, half_life: int) -> NDArray[Any]:
    """A rule sees them even where the policy does not."""
    name = f"trade_prices.over_{half_life}"
    if name in market.computed:
        return market.computed[name]
    if market.books not in _TRADE_PRICES:
        _TRADE_PRICES[market.books] = with_features(market, ["trade_prices"]).computed
    return _TRADE_PRICES[market.books][name]
