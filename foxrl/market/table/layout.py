"""What the user says of a table: its shape, its clock and the names of its columns."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal, NamedTuple

from foxrl.market.formats.batch import column_name, spelt
from foxrl.market.formats.streams import BadFile
from foxrl.market.formats.tables import index_columns
from foxrl.market.records import DEPTH

Shape = Literal["snapshots", "quotes", "levels"]
TimeUnit = Literal["s", "ms", "us", "ns"]

OF_A_LEVEL = ("bid_price", "bid_size", "ask_price", "ask_size")
VOLUMES = ("volume", "total_volume", "turnover", "total_turnover")
_LAST_NUMBER = re.compile(r"\d+(?=\D*$)")
_MOST_LISTED = 48
# Only for what a refusal suggests. Nothing is read by these.
_PRICE, _SIZE = r"(prices?|px|p)?", r"(sizes?|sz|qty|quantit(y|ies)|vol(ume)?s?|amounts?|v|q)"
_LEVEL = r"(best_?)?{}s?[\W_]*\d*[\W_]*{}[\W_]*\d*"
_LIKELY = {
    "time": r"(local_|received_)?(date_?time|time_?stamp|time|ts|at|ts_recv)",
    "date": r"(trad(e|ing)_?)?(date|day)",
    "symbol": r"symbol|ticker|instrument(_?id)?|code",
    "bid_price": _LEVEL.format("b(id)?", _PRICE),
    "bid_size": _LEVEL.format("b(id)?", _SIZE),
    "ask_price": _LEVEL.format("(a|ask|offer)", _PRICE),
    "ask_size": _LEVEL.format("(a|ask|offer)", _SIZE),
    "price": r"(trade_?)?(price|px)",
    "size": rf"(trade_?)?{_SIZE}",
    "side": r"side|type|direction",
}


class Columns(NamedTuple):
    """conf/loader/table.yaml explains them."""

    time: str = "time"
    date: str | None = None
    symbol: str = "symbol"
    bid_price: str = "bid_price_1"
    bid_size: str = "bid_size_1"
    ask_price: str = "ask_price_1"
    ask_size: str = "ask_size_1"
    side: str = "side"
    price: str = "price"
    size: str = "size"
    is_snapshot: str | None = None
    volume: str | None = None
    total_volume: str | None = None
    turnover: str | None = None
    total_turnover: str | None = None
    trade_time: str | None = None
    trade_symbol: str | None = None
    trade_price: str | None = None
    trade_size: str | None = None
    trade_side: str | None = None
    buyer_is_maker: str | None = None


class Found(NamedTuple):
    """The columns of one file."""

    named: dict[str, str]  # by the fields of `Columns`
    levels: list[tuple[str, ...]]  # each as `OF_A_LEVEL`, the best first

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.named.values(), *(name for level in self.levels for name in level)]))


@dataclass(frozen=True)
class Layout:
    shape: Shape | Literal["trades"] = "snapshots"
    columns: Columns = Columns()  # noqa: RUF009 (a tuple)
    header: tuple[str, ...] = ()  # of a file that has none
    timezone: str = "UTC"
    day: date | None = None  # of times that have no date
    day_start_hour: int = 0
    time_unit: TimeUnit | None = None
    time_format: str | None = None
    symbol: str | None = None  # of every row, whatever the columns say
    has_trade_table: bool = False
    is_plain: bool = False  # whether a vendor's program wrote it, with times as counts
    has_trade_columns: bool = False  # as that table would, among those of the snapshots

    def find(self, path: Path, names: list[str]) -> Found:
        search = _Search(self, path, names)
        levels: list[tuple[str, ...]] = []
        if self.shape == "trades":
            for key in ("time", "symbol", "price", "size", "side"):
                search.take_for_trades(key)
            search.take("date", "buyer_is_maker")
        else:
            search.take("time", "date", "symbol")
            if self.shape == "snapshots":
                search.take(*OF_A_LEVEL, *VOLUMES)
                levels = [] if search.missing else list(search.levels())
            else:
                search.take("side", "price", "size", "is_snapshot")
            if self.has_trade_columns:
                for key in ("price", "size", "side"):
                    search.take_for_trades(key)
                search.take("buyer_is_maker")
            elif not self.has_trade_table:
                search.take("trade_price", "trade_size", "trade_side", "buyer_is_maker")
        if search.missing:
            raise search.refusal()
        return Found(search.named, levels)


class _Search:
    def __init__(self, layout: Layout, path: Path, names: list[str]) -> None:
        self._layout, self._path, self._names = layout, path, names
        self.named: dict[str, str] = {}
        self.missing: dict[str, str] = {}

    def take(self, *keys: str) -> None:
        for key in keys:
            if name := getattr(self._layout.columns, key):
                self._first_of(key, [name], is_needed=(key, name) != ("symbol", "symbol"))

    def take_for_trades(self, key: str) -> None:
        """Under its own name, or else under the one that the books have for it, or the usual one."""
        own, shared = (getattr(self._layout.columns, each) for each in (f"trade_{key}", key))
        is_renamed_side = key == "side" and shared != key and not self._layout.columns.buyer_is_maker
        is_needed = bool(own) or key not in ("symbol", "side") or is_renamed_side
        self._first_of(f"trade_{key}", [own] if own else [shared, key], is_needed)
        if key in ("time", "symbol") and f"trade_{key}" in self.named:
            self.named[key] = self.named.pop(f"trade_{key}")

    def _first_of(self, key: str, candidates: list[str], is_needed: bool) -> None:
        names = [column_name(name) for name in candidates]
        names += index_columns(self._names) if "index" in names else []
        if (name := next((name for name in names if name in self._names), None)) is not None:
            self.named[key] = self._as_in_file(name)
        elif is_needed:
            self.missing[key] = candidates[0]

    def _as_in_file(self, name: str) -> str:
        return self._names[self._names.index(name)]

    def levels(self) -> Iterator[tuple[str, ...]]:
        best = tuple(self.named.pop(key) for key in OF_A_LEVEL)
        yield best
        for depth in range(1, DEPTH if all(map(_LAST_NUMBER.search, best)) else 0):
            level = tuple(_deeper(name, depth) for name in best)
            if not (absent := [name for name in level if name not in self._names]):
                yield tuple(map(self._as_in_file, level))
            elif len(absent) == len(level):
                return
            else:
                cause = f"has only a part of level {depth + 1}: it lacks the column {absent[0]}."
                raise BadFile(self._path, f"{cause} Add it, or drop the level.")

    def refusal(self) -> BadFile:
        names = [spelt(name)[:40] or "index" for name in self._names]
        listed = ", ".join(names[:_MOST_LISTED])
        listed += f" and {len(names) - _MOST_LISTED} more" * (len(names) > _MOST_LISTED)
        return BadFile(
            self._path,
            f"has no column {', '.join(self.missing.values())}. Its columns are: {listed}.\n"
            f"{self._way_out()}",
        )

    def _way_out(self) -> str:
        if sum(name.lstrip("_")[:1].isdigit() for name in self._names) > len(self._names) / 2:
            key, names = (
                ("trade_header", "time,price,size")
                if self._layout.shape == "trades"
                else ("header", "time,bid_price_1,bid_size_1,ask_price_1,ask_size_1")
            )
            return f"It seems to have no header. Name its columns in their order:\n  'loader.{key}=[{names}]'"
        keys, words = list(self.missing), []
        if self._layout.shape == "snapshots" and not self._likely("bid_price") and self._likely("price"):
            keys = [key for key in keys if key not in OF_A_LEVEL]
            keys += [key for key in ("side", "price", "size") if key not in self._names]
            words.append("loader.shape=quotes")
        words += [shlex.quote(f"loader.columns.{key}={self._likely(key) or 'NAME'}") for key in keys]
        others = (
            "\nThat is for rows that each give a new best bid or ask. If they give the new size at any "
            "price, use loader.shape=levels. A table of trades belongs in loader.trades."
        )
        if "shape" not in words[0]:
            others = (
                "\nIf a column has what traded since the row before, name it by loader.columns.volume or "
                "loader.columns.turnover. A table of trades belongs in loader.trades."
            ) * ("bid_price" in keys)
        return f"Check these settings, and add them:\n  {' '.join(words)}{others}"

    def _likely(self, key: str) -> str | None:
        pattern = _LIKELY.get(key.removeprefix("trade_"), key)
        found = [name for name in self._names if re.fullmatch(pattern, name)]
        found += ["index"] * bool(key.endswith("time") and index_columns(self._names))
        best = min(found, key=lambda name: int("".join(re.findall("[0-9]", name)[:4]) or 0), default=None)
        best = best and spelt(best)
        return f"'{best}'" if best and re.search(r"[^\w.]", best, re.ASCII) else best


def _deeper(name: str, depth: int) -> str:
    return _LAST_NUMBER.sub(lambda number: f"{int(number[0]) + depth:0{len(number[0])}}", name)
