"""A desk's log of orders, cancels and fills, as the life of each order."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foxrl.config.sizes import size_text
from foxrl.contracts.data import Feed
from foxrl.market.events import MAX_TICKS
from foxrl.market.formats.batch import TableBatch
from foxrl.market.formats.numbers import floats
from foxrl.market.formats.streams import BadFile
from foxrl.market.formats.tables import batches
from foxrl.market.formats.times import times
from foxrl.market.records import NANO
from foxrl.market.table.cells import AGGRESSORS, coded
from foxrl.sim.commands import MOST_LOTS

MOST_ROWS = 2_000_000
_COLUMNS = ("time", "order_id", "event", "side", "lots", "price")
_ORDER, _FILL, _CANCEL, _OTHER = range(4)  # those of one time count in this order
_EVENTS = {"order": _ORDER, "fill": _FILL, "cancel": _CANCEL, "unfilled": _OTHER}
_LEAST_SHIFT_NS = NANO // 50
_ROUNDING = 1e-6  # of a lot or a tick


class Fill(NamedTuple):
    ns: int
    lots: int
    price: float  # in ticks; NaN if the log has none


@dataclass(slots=True)
class LoggedOrder:
    row: int
    id: str
    sent_ns: int
    side: int
    lots: int
    price: int | None  # in ticks; None for a market order
    fills: list[Fill] = field(default_factory=list)
    cancels: list[tuple[int, int]] = field(default_factory=list)  # when, and the lots

    @property
    def filled(self) -> int:
        return sum(fill.lots for fill in self.fills)

    @property
    def is_cancelled(self) -> bool:
        """Its last cancel was of all that it then had left."""
        filled = sum(fill.lots for fill in self.fills if self.cancels and fill.ns <= self.cancels[-1][0])
        return bool(self.cancels) and filled + sum(lots for _, lots in self.cancels) >= self.lots

    @property
    def is_finished(self) -> bool:
        return self.filled + sum(lots for _, lots in self.cancels) >= self.lots

    def ending_later(self) -> "LoggedOrder":
        """By a third of its life. No data shows this order, so it tells what chance can match."""

        def later(ns: int) -> int:
            return ns + (ns - self.sent_ns) // 3 + _LEAST_SHIFT_NS

        fills = [fill._replace(ns=later(fill.ns)) for fill in self.fills]
        return replace(self, fills=fills, cancels=[(later(ns), lots) for ns, lots in self.cancels])


class _Line(NamedTuple):
    ns: int
    event: int
    row: int
    id: str
    episode: str
    side: int
    lots: int
    price: float


class Skipped:
    """Counts what is left out or in doubt, and remembers each cause's first row."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._rows: dict[str, int] = {}

    def add(self, cause: str, row: int) -> None:
        self._counts[cause] += 1
        self._rows[cause] = min(row, self._rows.get(cause, row))

    def sentences(self) -> list[str]:
        return [
            f"{cause}: {count:,}, the first in row {self._rows[cause]:,}."
            for cause, count in self._counts.items()
        ]


class OrderLog:
    """Times without a zone are in `zone`."""

    def __init__(self, path: Path, feed: Feed, zone: str) -> None:
        self.path, self._feed, self._zone, self.skipped = path, feed, zone, Skipped()
        self.time_step_ns = 1
        lines: list[_Line] = []
        for batch in batches(path, self._wanted):
            lines += self._lines(batch)
            if len(lines) > MOST_ROWS:
                raise BadFile(path, f"has over {MOST_ROWS:,} rows. Give fewer days.")
        self.orders = self._orders(sorted(lines))
        if not self.orders:
            causes = " ".join(self.skipped.sentences())
            raise BadFile(path, f"has no order of {feed.name}: a row whose event is order. {causes}".strip())
        self.last_ns = max(lines).ns

    def _wanted(self, names: list[str]) -> list[str]:
        """A blotter calls the id `order`."""
        self._id = "order" if "order" in names and "order_id" not in names else "order_id"
        needed = [self._id if name == "order_id" else name for name in _COLUMNS]
        if missing := [name for name in needed if name not in names]:
            raise BadFile(
                self.path, f"has no column {missing[0]}. A log of orders has {', '.join(_COLUMNS)}."
            )
        return [*needed, *(name for name in ("symbol", "episode", "how") if name in names)]

    def _lines(self, batch: TableBatch) -> Iterator[_Line]:
        if "symbol" in batch.columns:
            symbols = {self._feed.name, *(symbol for symbol, _ in self._feed.contracts)}
            is_other = ~np.isin(np.char.upper(_texts(batch, "symbol")), ["", *map(str.upper, symbols)])
            for row in batch.row_numbers[is_other].tolist():
                self.skipped.add(f"Rows of another symbol than {self._feed.name}, left out", row)
            batch = batch.only(~is_other)
        # A blotter also books lots that no order filled.
        batch = batch.only(
            (coded(batch, "event", _EVENTS, "order, cancel or fill") != _OTHER)
            & (_texts(batch, "how") != "reconcile")
        )
        if not len(batch):
            return
        event, side = coded(batch, "event", _EVENTS, ""), coded(batch, "side", AGGRESSORS, "buy or sell")
        batch.refuse((event == _ORDER) & (side == 0), "side", "is not buy or sell. Correct it.")
        ids = np.array([text.removesuffix(".0") for text in _texts(batch, self._id)])
        batch.refuse(ids == "", self._id, "names no order. Correct it.")
        columns = self._times(batch), event, batch.row_numbers, ids, _texts(batch, "episode"), side
        terms = self._lots(batch, event), self._prices(batch, event)
        for row in batch.row_numbers[(event == _ORDER) & np.isnan(terms[1]) & (_texts(batch, "how") == "")]:
            self.skipped.add("Orders without a price, taken for market orders", int(row))
        yield from map(_Line, *(column.tolist() for column in (*columns, *terms)))

    def _times(self, batch: TableBatch) -> np.ndarray:
        stamps = times(batch, "time")
        self.time_step_ns = batch.spelling.time_step_ns or 1
        if batch.spelling.times_have_zone is not False:
            return stamps
        local = pa.array(stamps, pa.timestamp("ns"))
        return (
            pc.assume_timezone(local, self._zone, ambiguous="earliest", nonexistent="earliest")
            .cast(pa.int64())
            .to_numpy()
        )

    def _lots(self, batch: TableBatch, event: np.ndarray) -> np.ndarray:
        """A cancel without lots is of all that is left, and a bust is a fill of fewer than none."""
        lots = floats(batch, "lots") / self._feed.lot_size
        lots = np.where((event == _CANCEL) & (np.isnan(lots) | (lots == 0)), MOST_LOTS, lots)
        size = np.where(_texts(batch, "how") == "bust", -lots, lots)
        is_whole = (np.abs(size - np.rint(size)) <= _ROUNDING) & (np.rint(size) >= 1) & (size <= MOST_LOTS)
        cause = f"is not a size above zero in whole lots of {size_text(self._feed.lot_size)}. Correct it."
        batch.refuse(~is_whole, "lots", cause)
        return np.rint(lots).astype(np.int64)

    def _prices(self, batch: TableBatch, event: np.ndarray) -> np.ndarray:
        ticks = floats(batch, "price") * NANO / self._feed.tick_nano
        is_off = (event == _ORDER) & (np.abs(ticks - np.rint(ticks)) > 1e-3) | (np.abs(ticks) >= MAX_TICKS)
        tick = size_text(self._feed.tick_nano / NANO)
        batch.refuse(
            is_off,
            "price",
            f"is no price of {self._feed.name}, whose tick is {tick}. Is it another instrument's?",
        )
        return np.round(ticks, 6)

    def _orders(self, lines: list[_Line]) -> list[LoggedOrder]:
        """An id may be used again. A run's blotter does so in each episode, and a desk on each day."""
        episodes = {(line.id, line.episode) for line in lines if line.event == _ORDER}
        is_by_episode = len(episodes) > len({order_id for order_id, _ in episodes})
        keys = [(line.id, line.episode * is_by_episode) for line in lines]
        first_rows = {
            key: line.row for key, line in zip(keys[::-1], lines[::-1], strict=True) if line.event == _ORDER
        }
        orders: list[LoggedOrder] = []
        latest: dict[tuple[str, str], LoggedOrder] = {}
        for key, line in zip(keys, lines, strict=True):
            order = latest.get(key)
            if line.event == _ORDER:
                if order and not order.is_finished:  # it is amended
                    order.cancels.append((line.ns, order.lots))
                price = None if np.isnan(line.price) else round(line.price)
                latest[key] = LoggedOrder(line.row, line.id, line.ns, line.side, line.lots, price)
                orders.append(latest[key])
            elif order:
                self._add(order, line)
            elif key in first_rows:
                raise self.wrong(
                    line.row,
                    f"comes before its order, in row {first_rows[key]:,}. Give all times by one clock.",
                )
            else:
                self.skipped.add("Fills and cancels of orders that the log does not have, left out", line.row)
        return orders

    def _add(self, order: LoggedOrder, line: _Line) -> None:
        if line.side not in (0, order.side):
            raise self.wrong(
                line.row, f"has the other side than its order, in row {order.row:,}. Correct it."
            )
        if line.event == _CANCEL:
            order.cancels.append((line.ns, line.lots))
        elif line.lots < 0:
            busted = [fill for fill in order.fills if fill.lots == -line.lots]
            order.fills = [fill for fill in order.fills if not busted or fill is not busted[-1]]
        elif order.filled + line.lots > order.lots:
            raise self.wrong(
                line.row,
                f"fills more than its order, in row {order.row:,}, had left. Give each fill once.",
            )
        else:
            price = order.price if np.isnan(line.price) and order.price is not None else line.price
            order.fills.append(Fill(line.ns, line.lots, price))

    def wrong(self, row: int, cause: str) -> BadFile:
        return BadFile(self.path, f"row {row:,} {cause}")


def _texts(batch: TableBatch, name: str) -> np.ndarray:
    """Empty where there is no such column."""
    if name not in batch.columns:
        return np.full(len(batch), "")
    labels, index = batch.labels(name)
    return np.array([*labels, ""])[index]
