"""Reads MBP-10 records, or definitions, from the vendor's CSV, JSON Lines or Parquet, by column name."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.formats.batch import Batch, Spelling, flags
from foxrl.market.formats.facts import (
    DEFINITION_NUMBERS,
    DEFINITION_TEXTS,
    MATCH_ALGORITHM,
    WITHOUT_TS_RECV,
    Definition,
    Facts,
    Name,
)
from foxrl.market.formats.numbers import floats, whole_numbers
from foxrl.market.formats.prices import Prices
from foxrl.market.formats.streams import BadFile
from foxrl.market.formats.tables import batches
from foxrl.market.formats.times import times
from foxrl.market.records import DAY_NS, DEPTH, F_LAST, NANO, RTYPE, UNDEFINED_PRICE, Records, blank_records

_PRICES = [f"{side}_px_{depth:02}" for depth in range(DEPTH) for side in ("bid", "ask")]
_SIZES = [name.replace("_px_", "_sz_") for name in _PRICES]
_NEEDED = ["action", "side", "price", "size", "flags", *_PRICES, *_SIZES]
_OPTIONAL = ["rtype", "publisher_id", "instrument_id", "symbol"]
_DEFINITION = ["instrument_id", *DEFINITION_NUMBERS, *DEFINITION_TEXTS]
_COARSE_NS = 1_000_000
_MOST_TIED_SHARE = 0.1


class NotMarketData(BadFile):
    """A sound table, of something else."""


class Mbp10Table:
    def __init__(self, path: Path) -> None:
        self.path, self.facts = path, Facts()
        self._prices = Prices()
        self._clock = "ts_recv"
        self._symbols: dict[tuple[int, int], str] = {}
        self._records = 0

    def chunks(self) -> Iterator[Records]:
        spelling = Spelling()
        for batch in batches(self.path, self._wanted):
            spelling = batch.spelling
            if "bid_px_00" in batch.columns:
                books = self._books_only(batch)
                if len(books):
                    yield self._read_records(books)
            elif "min_price_increment" in batch.columns:
                self._read_definitions(batch)
        self.facts.names = [Name(id_, name, (day, day + 1)) for (id_, day), name in self._symbols.items()]
        if self._records:
            self._warn(spelling)

    def _wanted(self, names: list[str]) -> list[str]:
        if "bid_px_00" not in names and set(names) >= set(_DEFINITION):
            return [*_DEFINITION, *{MATCH_ALGORITHM} & set(names)]
        if "bid_px_01" not in names:
            if not {"rtype", "bid_px_00", "publisher_id"} & set(names):
                shown = ", ".join(names[:5])[:80]
                raise NotMarketData(
                    self.path, f"is not MBP-10: its columns begin {shown}. foxrl needs the vendor's names."
                )
            raise BadFile(
                self.path, "has no ten levels, so it is of another schema. foxrl needs schema=mbp-10."
            )
        self._clock = "ts_event" if "ts_recv" not in names and "ts_event" in names else "ts_recv"
        if missing := [name for name in (self._clock, *_NEEDED) if name not in names]:
            more = f" and {len(missing) - 4} more" * (len(missing) > 4)
            raise BadFile(
                self.path, f"lacks the column {', '.join(missing[:4])}{more}. Keep the vendor's columns."
            )
        return [self._clock, *_NEEDED, *(name for name in _OPTIONAL if name in names)]

    def _books_only(self, batch: Batch) -> Batch:
        if "rtype" not in batch.columns:
            return batch
        labels, _ = batch.labels("rtype")
        if {label.lower() for label in labels} <= {str(RTYPE), "mbp-10"}:
            return batch
        is_other = whole_numbers(batch, "rtype", 8) != RTYPE
        # A live capture's other records have no levels. One that has is damaged.
        has_levels = flags(batch.columns[_SIZES[-1]].is_valid())
        batch.refuse(is_other & has_levels, "rtype", "is not MBP-10, which is 10. foxrl needs schema=mbp-10.")
        self.facts.other_records += int(is_other.sum())
        return batch.only(~is_other)

    def _read_records(self, batch: Batch) -> Records:
        records = blank_records(len(batch))
        records["ts_recv"] = times(batch, self._clock)
        records["action"] = _letters(batch, "action", "ACMTRFN")
        records["side"] = _letters(batch, "side", "ABN")
        records["flags"] = whole_numbers(batch, "flags", 8)
        is_trade = records["action"] == b"T"
        records["size"] = whole_numbers(batch, "size", 32, may_be_blank=~is_trade)

        records["price"], *quotes = self._prices.read(batch, ["price", *_PRICES])
        batch.refuse(
            is_trade & (records["price"] == UNDEFINED_PRICE), "price", "is no price for a trade. Correct it."
        )
        sizes = []
        for price_name, size_name, prices in zip(_PRICES, _SIZES, quotes, strict=True):
            is_empty = prices == UNDEFINED_PRICE
            sizes.append(whole_numbers(batch, size_name, 32, may_be_blank=is_empty))
            batch.refuse(
                is_empty & (sizes[-1] > 0), price_name, "is no price for a level with a size. Correct it."
            )
        for at in range(2, len(quotes)):
            repeats = (quotes[at] == quotes[at - 2]) & (sizes[at] > 0) & (sizes[at - 2] > 0)
            batch.refuse(
                repeats, _PRICES[at], "equals the level above, so prices were rounded. Save every digit."
            )
        records["levels"]["price"] = np.array(quotes).T.reshape(-1, DEPTH, 2)
        records["levels"]["size"] = np.array(sizes).T.reshape(-1, DEPTH, 2)

        self._identify(batch, records)
        self._check_clock(batch, records)
        self._records += len(records)
        return records

    def _identify(self, batch: Batch, records: Records) -> None:
        if "publisher_id" in batch.columns:
            records["publisher_id"] = whole_numbers(batch, "publisher_id", 16)
        symbols, index = (
            batch.labels("symbol") if "symbol" in batch.columns else ([""], np.zeros(len(batch), int))
        )
        self.facts.has_ids = "instrument_id" in batch.columns
        if self.facts.has_ids:
            records["instrument_id"] = whole_numbers(batch, "instrument_id", 32)
        else:
            records["instrument_id"] = np.array([zlib.crc32(symbol.encode()) for symbol in symbols])[index]
        day = (records["ts_recv"] // DAY_NS).astype(np.int64)
        keys = (records["instrument_id"].astype(np.int64) << 16 | day) << 15 | np.minimum(index, 0x7FFF)
        for at in np.sort(np.unique(keys, return_index=True)[1]).tolist():
            symbol, key = symbols[index[at]], (int(records["instrument_id"][at]), int(day[at]))
            if symbol and self._symbols.setdefault(key, symbol) != symbol:
                cause = f"has the instrument_id of {self._symbols[key]}. Correct it, unless the file is cut."
                batch.refuse(np.arange(len(batch)) == at, "symbol", cause)

    def _check_clock(self, batch: Batch, records: Records) -> None:
        step_ns = batch.spelling.time_step_ns or 1
        if step_ns >= NANO:
            finished = records[records["flags"] & F_LAST != 0]
            tied = (np.diff(finished["ts_recv"]) == 0) & (np.diff(finished["instrument_id"]) == 0)
            batch.refuse(
                np.full(len(batch), step_ns > NANO or tied.sum() > _MOST_TIED_SHARE * len(finished)),
                self._clock,
                "has lost its fraction of a second, which latency needs. Use the original file.",
            )

    def _read_definitions(self, batch: Batch) -> None:
        numbers = np.array([floats(batch, name) for name in DEFINITION_NUMBERS])
        # A quantity of 1e-9 units would be at least this large, and a plain one never is.
        are_raw = (numbers[1] >= 1e8) | (numbers[3] >= 1e3)
        numbers = np.where(np.abs(numbers) < 9e18, numbers / np.where(are_raw, NANO, 1), np.nan)
        fields: dict[str, Any] = dict(zip(DEFINITION_NUMBERS, numbers.tolist(), strict=True))
        texts = batch.columns.keys() & {*DEFINITION_TEXTS, MATCH_ALGORITHM}
        fields |= {name: batch.text(name).fill_null("").to_pylist() for name in texts}
        for at, instrument_id in enumerate(whole_numbers(batch, "instrument_id", 32).tolist()):
            self.facts.definitions.append(
                Definition.of(instrument_id, {key: column[at] for key, column in fields.items()})
            )

    def _warn(self, spelling: Spelling) -> None:
        warnings = self.facts.warnings
        if self._clock != "ts_recv":
            warnings.append(WITHOUT_TS_RECV)
        if spelling.times_are_floats or (spelling.time_step_ns or 1) >= _COARSE_NS:
            warnings.append("has rounded times, so event rates and latency differ from the original's.")
        if spelling.differing_repeats:
            names = ", ".join(sorted(spelling.differing_repeats))
            warnings.append(
                f"has the column {names} more than once, with different values. The first is used."
            )


def _letters(batch: Batch, name: str, allowed: str) -> NDArray[Any]:
    labels, index = batch.labels(name)
    letters = [
        label.removeprefix("b'").removesuffix("'").upper() for label in labels
    ]  # as pandas saves bytes
    is_known = np.array([letter in set(allowed) for letter in letters])
    batch.refuse(~is_known[index], name, f"is none of {', '.join(allowed)}. Correct it.")
    return np.array([letter.encode()[:1] for letter in letters], "S1")[index]
