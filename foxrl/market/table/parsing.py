"""A table's rows as numbers, for each symbol, in order of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foxrl.market.formats.batch import TableBatch, flags
from foxrl.market.formats.csv_file import csv_batches, named_batches
from foxrl.market.formats.numbers import floats
from foxrl.market.formats.streams import BadFile, format_of
from foxrl.market.formats.tables import batches
from foxrl.market.packing import MAX_BOOKS
from foxrl.market.records import NANO, utc
from foxrl.market.table import cells
from foxrl.market.table.clock import row_times
from foxrl.market.table.layout import VOLUMES, Found, Layout
from foxrl.market.table.spool import Spool

# The last axis of each array is the rows'. All have `ns`. Snapshots have `price` and `size` as [depth, side],
# `is_book`, and any of `VOLUMES`. Updates have `side`, `price`, `size` and `is_snapshot`. Rows that may be
# trades have `is_trade`, `trade_price`, `trade_size` and `trade_side`. Prices are in 1e-9, and sizes floats.
Rows = dict[str, NDArray[Any]]

MOST_STEP_BACK_NS = 10 * NANO
_FEWEST_STEPS_BACK, _MOST_STEPS_BACK_SHARE = 3, 0.25


def chosen(rows: Rows, which: Any) -> Rows:
    return {name: column[..., which] for name, column in rows.items()}


def joined(parts: Sequence[Rows]) -> Rows:
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}


def _without_empty_rows(batch: TableBatch) -> TableBatch:
    if not all(column.null_count for column in batch.columns.values()):
        return batch
    return batch.only(np.any([flags(column.is_valid()) for column in batch.columns.values()], 0))


@dataclass
class _Order:
    clock_ns: int = 0
    last_ns: int = 0


class ParsedTable:
    """The symbol is "" if the table names none. The counts are complete once the rows are read."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path, self.layout = path, layout
        self.rows = self.steps_back = 0
        self.repeated_columns: set[str] = set()
        self._found = Found({}, [])
        self._orders: dict[str, _Order] = {}

    def __iter__(self) -> Iterator[tuple[str, Rows]]:
        for batch, times_ns in self._oldest_first():
            rows = {"ns": times_ns, **self._parsed(batch)}
            for symbol, which in self._by_symbol(batch):
                part = chosen(rows, which)
                part["ns"] = self._held_still(batch, which, symbol, part["ns"])
                yield symbol, part

    def spans(self) -> dict[str, tuple[int, int]]:
        """Each symbol's first and last time. It reads no other columns."""
        spans: dict[str, tuple[int, int]] = {}
        for batch in self._batches(("time", "date", "symbol")):
            times_ns = row_times(batch, self.layout, self._found)
            for symbol, which in self._by_symbol(batch):
                ends = [int(times_ns[which].min()), int(times_ns[which].max()), *spans.get(symbol, ())]
                spans[symbol] = min(ends), max(ends)
        return spans

    def _batches(self, only: Sequence[str] = ()) -> Iterator[TableBatch]:
        def wanted(names: list[str]) -> list[str]:
            self._found = found = self.layout.find(self.path, names)
            return [found.named[key] for key in only if key in found.named] or found.names

        if format_of(self.path) != "csv":
            return filter(len, map(_without_empty_rows, batches(self.path, wanted)))
        if self.layout.header:
            return named_batches(self.path, self.layout.header, wanted)
        type_of = self._plain_type if self.layout.is_plain else None
        return csv_batches(self.path, wanted, filter(None, self.layout.columns), type_of)

    def _plain_type(self, name: str) -> Any:
        columns = self.layout.columns
        is_word = name in (columns.symbol, columns.side, columns.is_snapshot)
        return pa.int64() if name == columns.time else pa.string() if is_word else pa.float64()

    def _oldest_first(self) -> Iterator[tuple[TableBatch, NDArray[np.int64]]]:
        timed = ((batch, row_times(batch, self.layout, self._found)) for batch in self._batches())
        if (first := next(timed, None)) is None:
            return
        self.repeated_columns = first[0].spelling.differing_repeats
        steps = np.concatenate([np.diff(first[1][which]) for _, which in self._by_symbol(first[0])])
        if (steps < 0).sum() <= 3 * (steps > 0).sum():
            yield from chain([first], timed)
            return
        spool = Spool()
        for place in [spool.put(each) for each in chain([first], timed)][::-1]:
            batch, times_ns = spool.get(place)
            columns = {name: column[::-1] for name, column in batch.columns.items()}
            yield replace(batch, columns=columns, row_numbers=batch.row_numbers[::-1]), times_ns[::-1]

    def _by_symbol(self, batch: TableBatch) -> Iterator[tuple[str, Any]]:
        if self.layout.symbol or not (name := self._found.named.get("symbol")):
            yield self.layout.symbol or "", slice(None)
            return
        labels, index = batch.labels(name)
        batch.refuse(np.array([not label for label in labels])[index], name, "is no symbol. Correct it.")
        if len(labels) == 1:
            yield labels[0], slice(None)
            return
        if len({*labels, *self._orders}) > MAX_BOOKS:
            raise BadFile(self.path, f"has over {MAX_BOOKS:,} symbols in column {name}. Keep fewer.")
        order = np.argsort(index, kind="stable")
        yield from zip(labels, np.split(order, np.bincount(index).cumsum()[:-1]), strict=True)

    def _held_still(self, batch: TableBatch, which: Any, symbol: str, times_ns: Any) -> NDArray[np.int64]:
        """Over a small step back the rows keep their order, and each is known only from the latest time."""
        order = self._orders.setdefault(symbol, _Order())
        clock_ns: NDArray[np.int64] = np.maximum(np.maximum.accumulate(times_ns), order.clock_ns)
        is_step_back = np.diff(times_ns, prepend=order.last_ns) < 0
        self.rows, self.steps_back = self.rows + len(times_ns), self.steps_back + int(is_step_back.sum())
        is_wrong = clock_ns - times_ns > MOST_STEP_BACK_NS
        if self.steps_back >= max(_FEWEST_STEPS_BACK, _MOST_STEPS_BACK_SHARE * self.rows):
            is_wrong |= is_step_back
        if is_wrong.any():
            in_batch = np.zeros(len(batch), bool)
            in_batch[which] = is_wrong
            lacks_date = bool(self.layout.day or "date" in self._found.named)
            batch.refuse(
                in_batch,
                self._found.named["time"],
                f"comes after a later time, {utc(clock_ns[is_wrong.argmax()])}. Sort the rows by time, "
                "keeping their order on ties."
                + " If the day begins the evening before, give loader.day_start_hour, such as 18."
                * lacks_date
                + " If they are of several instruments, give loader.columns.symbol." * (not symbol),
            )
        order.clock_ns, order.last_ns = int(clock_ns[-1]), int(times_ns[-1])
        return clock_ns

    def _parsed(self, batch: TableBatch) -> Rows:
        named, shape = self._found.named, self.layout.shape
        rows = self._trades(batch) if "trade_price" in named and "trade_size" in named else {}
        if shape == "snapshots":
            rows |= self._snapshots(batch)
            rows["is_book"] = ~rows.get("is_trade", np.zeros(len(batch), bool)) | rows["size"][0].any(0)
        elif shape != "trades":
            rows = self._updates(batch, rows)
        return rows

    def _trades(self, batch: TableBatch) -> Rows:
        names = self._found.named["trade_price"], self._found.named["trade_size"]
        prices, sizes = cells.priced_sizes(batch, names, is_quote=False)
        is_trade = (prices != 0) | (sizes > 0)
        trades = {"is_trade": is_trade, "trade_price": prices, "trade_size": sizes}
        return trades | {"trade_side": self._aggressors(batch, is_trade)}

    def _aggressors(self, batch: TableBatch, is_trade: NDArray[np.bool_]) -> NDArray[np.int8]:
        named, sides = self._found.named, np.zeros(len(batch), np.int8)
        if name := named.get("buyer_is_maker"):
            sides = 1 - 2 * cells.coded(batch, name, cells.TRUTHS, "true or false", is_trade)
        elif name := named.get("trade_side"):
            sides = cells.coded(batch, name, cells.AGGRESSORS, "the aggressor: buy, sell or blank", is_trade)
        return sides

    def _snapshots(self, batch: TableBatch) -> Rows:
        named, levels = self._found.named, self._found.levels
        rows = {key: floats(batch, named[key]) for key in VOLUMES if key in named}
        for key, amounts in rows.items():
            batch.refuse(
                (amounts < 0) | (amounts >= cells.MOST_SIZE), named[key], "is no amount. Correct it."
            )
        if any(cells.holds_lists(batch.columns[name]) for name in levels[0]):
            batch, levels = cells.spread_out(batch, levels[0])
        prices, sizes = (np.empty((len(levels), 2, len(batch)), kind) for kind in (np.int64, np.float64))
        for side, direction in enumerate((1, -1)):
            for depth, level in enumerate(levels):
                names = level[2 * side :][:2]
                cells.priced_sizes(batch, names, True, (prices[depth, side], sizes[depth, side]))
                if depth:
                    above, here = prices[depth - 1 : depth + 1, side]
                    is_behind = (here < above if direction > 0 else here > above) & (
                        sizes[depth - 1, side] > 0
                    )
                    cause = "is not behind the level above. Put the best level first, and save every digit."
                    batch.refuse(~is_behind & (sizes[depth, side] > 0), names[0], cause)
        return rows | {"price": prices, "size": sizes}

    def _updates(self, batch: TableBatch, trades: Rows) -> Rows:
        named = self._found.named
        is_update = ~trades.get("is_trade", np.False_)
        sides = cells.coded(batch, named["side"], cells.UPDATED_SIDES, "bid, ask or trade", is_update)
        is_trade, names = sides == 0, (named["price"], named["size"])
        nano, sizes = cells.priced_sizes(batch, names, ~is_trade)
        is_snapshot = np.zeros(len(batch), bool)
        if name := named.get("is_snapshot"):
            is_snapshot = cells.coded(batch, name, cells.TRUTHS, "true or false", ~is_trade) > 0
        rows = {"side": sides, "price": nano, "size": sizes * ~is_trade}
        if not (trades or self.layout.has_trade_table):
            trades = {"is_trade": is_trade, "trade_price": nano, "trade_size": sizes * is_trade}
            trades["trade_side"] = self._aggressors(batch, is_trade)
        return rows | trades | {"is_snapshot": is_snapshot}
