"""Reads records, definitions or statuses from Databento's CSV, JSON Lines or Parquet, by column name."""

import zlib
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from databento_dbn import RType
from numpy.typing import NDArray

from foxrl.market.formats.batch import Spelling, TableBatch, flags
from foxrl.market.formats.facts import (
    CONTRACT_SIZE,
    DEFINITION_NUMBERS,
    DEFINITION_TEXTS,
    MATCH_ALGORITHM,
    WITHOUT_TS_RECV,
    Definition,
    Facts,
    Name,
    Status,
    is_halt,
)
from foxrl.market.formats.numbers import floats, identifiers, whole_numbers
from foxrl.market.formats.prices import PriceColumns
from foxrl.market.formats.schemas import ORDERS, TEN_LEVELS, TOP_SCHEMAS, Schema
from foxrl.market.formats.streams import BadFile
from foxrl.market.formats.tables import batches
from foxrl.market.formats.times import times
from foxrl.market.formats.top_of_book import as_ten_levels
from foxrl.market.records import (
    DAY_NS,
    DEPTH,
    F_LAST,
    F_SNAPSHOT,
    F_TOB,
    NANO,
    UNDEFINED_PRICE,
    Records,
    blank_orders,
    blank_records,
)

_PRICES = [f"{side}_px_{depth:02}" for depth in range(DEPTH) for side in ("bid", "ask")]
_SIZES = [name.replace("_px_", "_sz_") for name in _PRICES]
_OF_ANY_RECORD = ["action", "side", "price", "size", "flags"]
_NEEDED = {TEN_LEVELS: [*_OF_ANY_RECORD, *_PRICES, *_SIZES], ORDERS: [*_OF_ANY_RECORD, "order_id"]} | {
    schema: ["ts_event" if schema.interval_ns else "action", *_OF_ANY_RECORD[1:], *_PRICES[:2], *_SIZES[:2]]
    for schema in TOP_SCHEMAS
}
_STATUS = ["instrument_id", "ts_recv", "is_trading"]
_ANSWERS = {"y": True, "true": True, "n": False, "false": False}
_OPTIONAL = ["rtype", "publisher_id", "instrument_id", "symbol"]
_DEFINITION = ["instrument_id", *DEFINITION_NUMBERS, *DEFINITION_TEXTS]
_COARSE_NS = 1_000_000
_MOST_TIED_SHARE = 0.1


class NotMarketData(BadFile):
    """A sound table, of something else."""


def schema_of_columns(names: list[str]) -> Schema | None:
    """Of samples on a clock, the columns do not tell the interval. It gives the shortest."""
    if "bid_px_01" in names:
        return TEN_LEVELS
    if {"order_id", "action"} <= set(names):
        return ORDERS
    kind = "action" not in names, "bid_pb_00" in names
    fitting = (schema for schema in TOP_SCHEMAS if (bool(schema.interval_ns), schema.is_consolidated) == kind)
    return next(fitting) if "bid_px_00" in names else None


class DatabentoTable:
    def __init__(self, path: Path, schema: Schema) -> None:
        self.path, self.facts, self._schema = path, Facts(), schema
        self._prices = PriceColumns()
        self._clock = "ts_recv"
        self._symbols: dict[tuple[int, int], str] = {}
        self._records = 0

    def chunks(self) -> Iterator[Records]:
        stored = self._as_stored()
        first = list(islice(stored, 1))  # it settles the schema
        yield from as_ten_levels(chain(first, stored), self._schema, self.path, self.facts)

    def _as_stored(self) -> Iterator[Records]:
        spelling = Spelling()
        for batch in batches(self.path, self._wanted):
            spelling = batch.spelling
            if "is_trading" in batch.columns:
                self._read_statuses(batch)
            elif "flags" in batch.columns:
                books = self._books_only(batch)
                if len(books):
                    yield self._read_records(books)
            else:
                self._read_definitions(batch)
        self.facts.names = [Name(id_, name, (day, day + 1)) for (id_, day), name in self._symbols.items()]
        if self._records:
            self._warn(spelling)

    def _wanted(self, names: list[str]) -> list[str]:
        schema, found = self._schema, schema_of_columns(names)
        if not found and set(names) >= set(_DEFINITION):
            return [*_DEFINITION, *{MATCH_ALGORITHM, CONTRACT_SIZE, "ts_recv"} & set(names)]
        if not found and set(names) >= set(_STATUS):
            return [*_STATUS, *{"publisher_id", "action", "reason"} & set(names)]
        if not found and not {"rtype", "publisher_id"} & set(names):
            shown = ", ".join(names[:5])[:80]
            raise NotMarketData(
                self.path,
                f"is not {schema.title}: its columns begin {shown}. foxrl needs the vendor's names.",
            )
        if not found or found not in schema.family:
            lacks = "order ids" if schema == ORDERS else "quotes"
            raise schema.refusal(
                self.path, f"has no {lacks}, so it is of another schema.", found and found.name
            )
        schema = self._schema = found
        if "ts_recv" not in names and "ts_event" in names and not schema.interval_ns:
            self._clock = "ts_event"
        if missing := [name for name in (self._clock, *_NEEDED[schema]) if name not in names]:
            more = f" and {len(missing) - 4} more" * (len(missing) > 4)
            raise BadFile(
                self.path, f"lacks the column {', '.join(missing[:4])}{more}. Keep the vendor's columns."
            )
        optional = [*_OPTIONAL, *["ts_event"] * (schema == ORDERS)]
        return [self._clock, *_NEEDED[schema], *(name for name in optional if name in names)]

    def _books_only(self, batch: TableBatch) -> TableBatch:
        if "rtype" not in batch.columns:
            return batch
        rtypes = {label.lower() for label in batch.labels("rtype")[0]}
        if self._schema.depth == 1 and not self._records:
            self._schema = self._top_schema(rtypes)
        schema = self._schema
        if rtypes <= {str(schema.rtype), schema.name}:
            return batch
        is_other = whole_numbers(batch, "rtype", 8) != schema.rtype
        # A live capture's other records have no levels and no order. One that has is damaged.
        is_book = flags(batch.columns[_NEEDED[schema][-1]].is_valid())
        cause = f"is not {schema.title}, which is {schema.rtype}. This loader needs schema={schema.name}."
        batch.refuse(is_other & is_book, "rtype", cause)
        self.facts.other_records += int(is_other.sum())
        return batch.only(~is_other)

    def _top_schema(self, rtypes: set[str]) -> Schema:
        if rtypes & {str(TEN_LEVELS.rtype), TEN_LEVELS.name}:
            raise BadFile(self.path, "is MBP-10, but lacks the column bid_px_01. Keep the vendor's columns.")
        if rtypes & {str(int(RType.TCBBO)), "tcbbo"}:
            raise self._schema.refusal(self.path, "", "tcbbo")
        alike = (schema for schema in TOP_SCHEMAS if _NEEDED[schema] == _NEEDED[self._schema])
        return next((schema for schema in alike if rtypes & {str(schema.rtype), schema.name}), self._schema)

    def _read_records(self, batch: TableBatch) -> Records:
        schema, has_ids = self._schema, self._schema == ORDERS
        records = blank_orders(len(batch)) if has_ids else blank_records(len(batch))
        records["ts_recv"] = times(batch, self._clock)
        if not schema.interval_ns:
            records["action"] = _letters(batch, "action", "ACMTRFN")
        records["side"] = _letters(batch, "side", "ABN")
        records["flags"] = whole_numbers(batch, "flags", 8)
        is_priced = np.isin(records["action"], [b"T", b"A", b"M"] if has_ids else [b"T"])
        records["size"] = whole_numbers(batch, "size", 32, may_be_blank=~is_priced)
        quoted = [] if has_ids else _PRICES[: 2 * schema.depth]
        records["price"], *quotes = self._prices.read(batch, ["price", *quoted])
        is_needed = is_priced & (records["flags"] & F_TOB == 0) | (records["action"] == b"T")
        cause = f"is no price for a trade{' or an order' * has_ids}. Correct it."
        batch.refuse(is_needed & (records["price"] == UNDEFINED_PRICE), "price", cause)
        if has_ids:
            records["order_id"] = identifiers(batch, "order_id")
            if "ts_event" in batch.columns and (is_snapshot := records["flags"] & F_SNAPSHOT != 0).any():
                records["ts_event"][is_snapshot] = times(batch.only(is_snapshot), "ts_event")
        else:
            _read_levels(batch, quotes, records)
        self._identify(batch, records)
        if not schema.interval_ns:
            self._check_clock(batch, records)
        elif (has_trade := records["price"] != UNDEFINED_PRICE).any():
            records["ts_event"][has_trade] = times(batch.only(has_trade), "ts_event")
        self._records += len(records)
        return records

    def _identify(self, batch: TableBatch, records: Records) -> None:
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

    def _check_clock(self, batch: TableBatch, records: Records) -> None:
        step_ns = batch.spelling.time_step_ns or 1
        if step_ns >= NANO:
            finished = records[records["flags"] & F_LAST != 0]
            tied = (np.diff(finished["ts_recv"]) == 0) & (np.diff(finished["instrument_id"]) == 0)
            batch.refuse(
                np.full(len(batch), step_ns > NANO or tied.sum() > _MOST_TIED_SHARE * len(finished)),
                self._clock,
                "has lost its fraction of a second, which latency needs. Use the original file.",
            )

    def _read_definitions(self, batch: TableBatch) -> None:
        numbers = np.array([floats(batch, name) for name in DEFINITION_NUMBERS])
        # A quantity of 1e-9 units would be at least this large, and a plain one never is.
        are_raw = (numbers[1] >= 1e8) | (numbers[3] >= 1e3)
        numbers = np.where(np.abs(numbers) < 9e18, numbers / np.where(are_raw, NANO, 1), np.nan)
        fields: dict[str, Any] = dict(zip(DEFINITION_NUMBERS, numbers.tolist(), strict=True))
        if CONTRACT_SIZE in batch.columns:
            fields[CONTRACT_SIZE] = floats(batch, CONTRACT_SIZE).tolist()
        days = times(batch, "ts_recv") // DAY_NS if "ts_recv" in batch.columns else np.zeros(len(batch), int)
        texts = batch.columns.keys() & {*DEFINITION_TEXTS, MATCH_ALGORITHM}
        fields |= {name: batch.text(name).fill_null("").to_pylist() for name in texts}
        for at, instrument_id in enumerate(whole_numbers(batch, "instrument_id", 32).tolist()):
            self.facts.definitions.append(
                Definition.of(
                    instrument_id, int(days[at]), {key: column[at] for key, column in fields.items()}
                )
            )

    def _read_statuses(self, batch: TableBatch) -> None:
        labels, index = batch.labels("is_trading")
        is_known = np.array([label.lower() in (*_ANSWERS, "~", "", "none") for label in labels])
        batch.refuse(~is_known[index], "is_trading", "is none of Y, N and ~. Correct it.")
        ids, times_ns = whole_numbers(batch, "instrument_id", 32), times(batch, "ts_recv")
        others = (
            whole_numbers(batch, name, 16) if name in batch.columns else 0 * ids
            for name in ("publisher_id", "action", "reason")
        )
        for id_, time_ns, at, publisher_id, *why in np.column_stack([ids, times_ns, index, *others]).tolist():
            if (is_trading := _ANSWERS.get(labels[at].lower())) is not None:
                self.facts.statuses.append(Status(id_, time_ns, is_trading, publisher_id, is_halt(*why)))

    def _warn(self, spelling: Spelling) -> None:
        warnings = self.facts.warnings
        if self._clock != "ts_recv":
            warnings.append(WITHOUT_TS_RECV)
        is_coarse = (spelling.time_step_ns or 1) >= _COARSE_NS and not self._schema.interval_ns
        if spelling.times_are_floats or is_coarse:
            warnings.append("has rounded times, so event rates and latency differ from the original's.")
        if spelling.differing_repeats:
            names = ", ".join(sorted(spelling.differing_repeats))
            warnings.append(
                f"has the column {names} more than once, with different values. The first is used."
            )


def _read_levels(batch: TableBatch, quotes: list[NDArray[np.int64]], records: Records) -> None:
    sizes = []
    for price_name, size_name, prices in zip(_PRICES, _SIZES, quotes, strict=False):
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
    levels = records["levels"][:, : len(quotes) // 2]
    levels["price"] = np.array(quotes).T.reshape(len(records), -1, 2)
    levels["size"] = np.array(sizes).T.reshape(len(records), -1, 2)


def _letters(batch: TableBatch, name: str, allowed: str) -> NDArray[Any]:
    labels, index = batch.labels(name)
    letters = [
        label.removeprefix("b'").removesuffix("'").upper() for label in labels
    ]  # as pandas saves bytes
    is_known = np.array([letter in set(allowed) for letter in letters])
    batch.refuse(~is_known[index], name, f"is none of {', '.join(allowed)}. Correct it.")
    return np.array([letter.encode()[:1] for letter in letters], "S1")[index]
