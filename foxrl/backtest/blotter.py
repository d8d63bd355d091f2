"""Every order and fill of some episodes, and what their result is made of."""

from collections import Counter
from collections.abc import Iterable
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from foxrl.config.sizes import size_of
from foxrl.judge.result_split import MARKOUT_ROWS
from foxrl.market.records import NANO
from foxrl.market.rows import Market
from foxrl.sim.config import SimConfig
from foxrl.sim.journal import ENTRY, Kind

_WORDS = {  # the event, and how it came about
    Kind.MARKET_ORDER: ("order", "market"),
    Kind.LIMIT_ORDER: ("order", "limit"),
    Kind.CLOSING_ORDER: ("order", "close"),
    Kind.CANCEL: ("cancel", "limit"),
    Kind.MARKET_CANCEL: ("cancel", "market"),
    Kind.ACTIVE_FILL: ("fill", "active"),
    Kind.PASSIVE_FILL: ("fill", "passive"),
    Kind.CLOSING_FILL: ("fill", "close"),
    Kind.UNFILLED: ("unfilled", "close"),
}


def parts_of(market: Market, first_rows: NDArray[Any], fills: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """What each fill adds to the result of its episode, in ticks."""
    bought, is_close = fills["side"] * fills["lots"].astype(np.int64), fills["kind"] >= Kind.CLOSING_FILL
    price, mid = fills["price"] / market.units_a_tick, fills["mid_half_ticks"] / (2 * market.units_a_tick)
    return {
        "spread": bought * (mid - price) * ~is_close,
        "fees": -fills["fee_ticks"],
        "impact": -fills["impact_ticks"],
        "drift": bought * (market.mid_ticks[first_rows] - mid),
        "forced_close": bought * (mid - price) * is_close,
    }


def table_of(
    sim_config: SimConfig,
    entries: NDArray[Any],
    first_mids: NDArray[Any],
    positions: NDArray[Any],
    more_words: Iterable[tuple[str, str]] = (),
) -> Any:
    """In Arrow. `first_mids` are of the entries' episodes. `more_words` name further kinds of fill.

    It takes whole lots, and shows sizes in the data's own unit.
    """
    market, kind = sim_config.market, entries["kind"]
    filled = entries["lots"] * (kind >= Kind.ACTIVE_FILL)
    fees, impact = entries["fee_ticks"].copy(), entries["impact_ticks"].copy()
    gain = entries["side"] * filled * (first_mids - entries["price"] / market.units_a_tick)
    unit = market.feed.tick_nano / market.units_a_tick
    has_no_price = np.isin(kind, [Kind.MARKET_ORDER, Kind.CLOSING_ORDER, Kind.MARKET_CANCEL])
    words = zip(*map(_WORDS.get, Kind), *more_words, strict=True)
    events, manners = (pa.array(column).take(kind) for column in words)
    times = pa.array(entries["ns"].copy(), pa.timestamp("ns")).cast(pa.string())
    return pa.table(
        {
            "episode": entries["episode"].copy(),
            "time": pc.binary_join_element_wise(pc.replace_substring(times, " ", "T"), "Z", ""),
            "step": entries["step"].copy(),
            "order": entries["order"].copy(),
            "event": events,
            "how": manners,
            "side": pa.array(["sell", "buy"]).take((entries["side"] > 0).astype(int)),
            "lots": size_of(entries["lots"].copy(), market.feed.lot_size),
            "price": pa.array(entries["price"] * unit / NANO, mask=has_no_price),
            "mid": entries["mid_half_ticks"] * unit / (2 * NANO),
            "position": size_of(positions, market.feed.lot_size),
            "fee_ticks": fees + 0.0,
            "result_ticks": (gain - fees - impact) / sim_config.mandate.lots_a_result + 0.0,
            "impact_ticks": impact + 0.0,
        }
    )


class Blotter:
    def __init__(self, sim_config: SimConfig, starts: NDArray[Any], parents: NDArray[Any]) -> None:
        self._sim_config, self._starts = sim_config, starts
        # The simulator holds a parent order as a position to close. A trader counts what is done.
        self._parent_lots = parents["side"] * parents["lots"]
        self._sums: Counter[Any] = Counter()
        self.value_traded = 0.0  # in ticks

    def write(self, file: IO[bytes], journal: Iterable[NDArray[Any]]) -> None:
        schema = self._table(np.empty(0, ENTRY)).schema
        file.write(",".join(schema.names).encode() + b"\n")
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        for entries in journal:
            pyarrow.csv.write_csv(self._table(entries), file, options)
            self.add_up(entries)

    def add_up(self, entries: NDArray[Any]) -> None:
        """Without writing."""
        market, sums = self._sim_config.market, self._sums
        posted_lots = entries["lots"][entries["kind"] == Kind.LIMIT_ORDER]
        fills = entries.compress(entries["kind"] >= Kind.ACTIVE_FILL)  # a mask would copy field by field
        start, bought = self._starts[fills["episode"]], fills["side"] * fills["lots"].astype(np.int64)
        for part, ticks in parts_of(market, start, fills).items():
            sums[part] += ticks.sum()
        self.value_traded += float(np.abs(bought * (fills["price"] / market.units_a_tick)).sum())
        sums["closing_lots"] += np.abs(bought[fills["kind"] >= Kind.CLOSING_FILL]).sum()
        sums["unfilled_lots"] += np.abs(bought[fills["kind"] == Kind.UNFILLED]).sum()

        is_passive = fills["kind"] == Kind.PASSIVE_FILL
        row, bought = (start + fills["step"])[is_passive], bought[is_passive]
        price = fills["price"][is_passive] / market.units_a_tick
        sums["limit_orders"] += len(posted_lots)
        sums["limit_lots"] += posted_lots.sum()
        sums["rested_lots_filled"] += np.abs(bought).sum()
        for rows in MARKOUT_ROWS:
            later = np.minimum(row + rows, len(market) - 1)
            known = (later == row + rows) & (market.row_session[later] == market.row_session[row])
            sums[f"markout_{rows}"] += (bought * (market.mid_ticks[later] - price))[known].sum()
            sums[f"lots_{rows}"] += np.abs(bought[known]).sum()

    def counts(self) -> dict[str, float]:
        """Of what it was given, for `summary`. Those of several blotters may be added."""
        return dict(self._sums)

    def _table(self, entries: NDArray[Any]) -> Any:
        first_mids = self._sim_config.market.mid_ticks[self._starts[entries["episode"]]]
        return table_of(self._sim_config, entries, first_mids, self._positions(entries))

    def _positions(self, entries: NDArray[Any]) -> NDArray[Any]:
        """Without the lots that are booked but unfilled."""
        episode, unfilled = entries["episode"], entries["lots"] * (entries["kind"] == Kind.UNFILLED)
        before = np.append(0, unfilled.cumsum())
        unfilled = before[1:] - before[np.searchsorted(episode, episode)]
        positions: NDArray[Any] = (
            entries["position"] + self._parent_lots[episode] - entries["side"] * unfilled
        )
        return positions
