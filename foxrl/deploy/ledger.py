"""A live policy's orders and fills, on paper or real, and what they come to."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from foxrl.backtest.blotter import table_of
from foxrl.config.schema import BPS
from foxrl.config.sizes import size_of
from foxrl.deploy.episode import LiveEpisode
from foxrl.deploy.orders import LiveOrder
from foxrl.market.records import NANO
from foxrl.market.streaming import RowStream
from foxrl.native.structs import RESIZED, struct_of
from foxrl.sim.config import SimConfig
from foxrl.sim.journal import ENTRY, Kind

if TYPE_CHECKING:
    from pandas import DataFrame

# A real fill may lie between two ticks. One that `is_stated` is known only from another report's total.
_FIELDS = [(name, "f8" if name == "price" else ENTRY[name]) for name in ENTRY.names or ()]
_LINE = np.dtype([*_FIELDS, ("is_stated", "?")], align=True)
_PACK, _ENTRIES = struct_of(_LINE).pack, struct_of(ENTRY)
_BUST, _RECONCILED = len(Kind), len(Kind) + 1
_MORE_WORDS = ("fill", "bust"), ("fill", "reconcile")
_TOTALS = ["time", "parent_lots", "position", "lots", "arrival_price", "average_price"]
_TOTALS += ["shortfall_ticks", "shortfall_bps", "profit_ticks", "profit"]
_ORDERS = {"market": Kind.MARKET_ORDER, "limit": Kind.LIMIT_ORDER, "close": Kind.CLOSING_ORDER}


@dataclass
class Opening:
    """Of an episode. Mids are in ticks."""

    time_ns: int
    parent_lots: int  # positive to buy
    position: int
    mid: float
    last_mid: float | None = None  # None while it goes on


class Ledger:
    """Real fills are charged the run's fees, since reports have none."""

    SAVED = (("_array", RESIZED), ("_openings", dict[int, Opening]))

    def __init__(self, sim_config: SimConfig, stream: RowStream, episode: LiveEpisode) -> None:
        self._sim_config, self._stream, self._episode = sim_config, stream, episode
        self._touch, self._tick_size = stream.tape.touch, sim_config.market.feed.tick_nano / NANO
        self._lines = bytearray()
        self._openings: dict[int, Opening] = {}

    def open(self, time_ns: int, position: int, mid: float) -> None:
        self.end(mid)
        self._openings[self._episode.number] = Opening(time_ns, self._episode.parent_lots, position, mid)

    def end(self, mid: float | None = None) -> None:
        """What the last episode has left open is valued at this mid."""
        last = self._openings.get(next(reversed(self._openings), -1))
        if last and last.last_mid is None:
            last.last_mid = self._mid if mid is None else mid

    def clear(self) -> None:
        """All but the last episode."""
        number = self._episode.number
        self._openings = {number: self._openings[number]} if number in self._openings else {}
        self._array = self._array[self._array["episode"] == number]

    def simulated(self, entries: memoryview) -> None:
        number = self._episode.number
        for time_ns, fee, impact, _, *others in _ENTRIES.iter_unpack(entries):
            self._lines += _PACK(time_ns, fee, impact, number, *others, False)

    def ordered(self, order_id: int, order: LiveOrder) -> None:
        self._book(order.episode, order_id, _ORDERS[order.kind], order.side, order.lots, order.price or 0)

    def cancelled(self, order_id: int, order: LiveOrder) -> None:
        kind = Kind.CANCEL if order.kind == "limit" else Kind.MARKET_CANCEL
        self._book(order.episode, order_id, kind, order.side, order.left, order.price or 0)

    def filled(
        self,
        episode: int,
        order_id: int,
        order: LiveOrder,
        lots: int,
        price: float | None,
        is_stated: bool = False,
    ) -> None:
        kind = Kind.ACTIVE_FILL if order.is_taker else Kind.PASSIVE_FILL
        kind = Kind.CLOSING_FILL if order.kind == "close" else kind
        self._book(episode, order_id, kind, order.side, lots, *self._terms(order, price), is_stated)

    def busted(self, episode: int, order_id: int, order: LiveOrder, lots: int, price: float | None) -> None:
        self._book(episode, order_id, _BUST, order.side, -lots, *self._terms(order, price))

    def take_back_stated(self, order_id: int, lots: int) -> None:
        """Their own report has come after all."""
        if lots:
            lines = np.frombuffer(self._lines, _LINE)
            for at in np.flatnonzero(lines["is_stated"] & (lines["order"] == order_id) & (lines["lots"] > 0)):
                taken = min(lots, lines["lots"][at])
                lines["fee_ticks"][at] *= 1 - taken / lines["lots"][at]
                lines["lots"][at], lots = lines["lots"][at] - taken, lots - taken

    def reconciled(self, episode: int, lots: int) -> None:
        """Nobody has said what they cost."""
        self._book(episode, 0, _RECONCILED, 1 if lots > 0 else -1, abs(lots), math.nan)

    def blotter(self) -> "DataFrame":
        import pandas as pd

        lines = self._array[self._array["lots"] != 0]
        openings = [self._openings[episode] for episode in lines["episode"].tolist()]
        bought = (
            lines["side"]
            * lines["lots"]
            * (lines["kind"] >= Kind.ACTIVE_FILL)
            * (lines["kind"] != Kind.UNFILLED)
        )
        positions = pd.Series(bought).groupby(lines["episode"]).cumsum() + [
            each.position for each in openings
        ]
        mids = np.array([each.mid for each in openings])
        blotter = table_of(self._sim_config, lines, mids, positions.to_numpy(int), _MORE_WORDS).to_pandas()
        return blotter.assign(time=pd.to_datetime(lines["ns"], utc=True))

    def totals(self) -> "DataFrame":
        import pandas as pd

        lines = self._array[(self._array["kind"] >= Kind.ACTIVE_FILL) & (self._array["lots"] != 0)]
        by_episode = pd.Series(lines["episode"]).groupby(lines["episode"]).indices
        rows = [
            self._total(opening, lines[by_episode.get(number, [])])
            for number, opening in self._openings.items()
        ]
        return pd.DataFrame(rows, pd.Index(list(self._openings), name="episode"), _TOTALS).assign(
            time=lambda table: pd.to_datetime(table["time"], utc=True)
        )

    def _total(self, opening: Opening, lines: NDArray[Any]) -> tuple[Any, ...]:
        bought, fills = lines["side"] * lines["lots"], lines[lines["kind"] != Kind.UNFILLED]
        lots, last_mid = int(fills["lots"].sum()), self._mid if opening.last_mid is None else opening.last_mid
        average = (fills["lots"] * fills["price"]).sum() / lots * self._tick_size if lots else math.nan
        still_open = opening.position + bought.sum() - opening.parent_lots
        profit = (bought * (opening.mid - lines["price"]) - lines["fee_ticks"] - lines["impact_ticks"]).sum()
        profit += still_open * (last_mid - opening.mid)
        position = opening.position + int((fills["side"] * fills["lots"]).sum())
        shortfall = -profit / abs(opening.parent_lots) if opening.parent_lots else math.nan
        lot_size = self._sim_config.market.feed.lot_size
        sizes = (size_of(count, lot_size) for count in (opening.parent_lots, position, lots))
        bps = BPS * shortfall / abs(opening.mid) if opening.mid else math.nan
        results = shortfall, bps, profit, profit * self._tick_size * lot_size
        return opening.time_ns, *sizes, opening.mid * self._tick_size, average, *results

    def _terms(self, order: LiveOrder, price: float | None) -> tuple[float, float]:
        """The price and the fee a lot. A fill without a price counts at its order's limit, if any."""
        known = order.price if price is None else price
        fees = self._sim_config.costs.fees_at(self._mid if known is None else known / self._tick_size)
        return math.nan if known is None else known, fees[order.is_taker]

    def _book(
        self,
        episode: int,
        order_id: int,
        kind: int,
        side: int,
        lots: int,
        price: float,
        fee_a_lot: float = 0,
        is_stated: bool = False,
    ) -> None:
        if lots and episode in self._openings:
            where = self._stream.now_ns, fee_a_lot * lots, 0, episode, order_id, self._episode.step
            mid = self._touch[0] + self._touch[1]
            self._lines += _PACK(*where, kind, side, price / self._tick_size, lots, 0, mid, is_stated)

    @property
    def _mid(self) -> float:
        return (self._touch[0] + self._touch[1]) / 2

    @property
    def _array(self) -> NDArray[Any]:
        return np.frombuffer(bytes(self._lines), _LINE)

    @_array.setter
    def _array(self, lines: NDArray[Any]) -> None:
        self._lines = bytearray(lines.tobytes())
