"""Reads the records of books from a DBN file, strictly.

Databento's library decodes the header and the rare records of other types. Its array reader is not used:
it returns partial or misaligned data without an error for cut files, joined files and `ts_out`.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import databento_dbn
import numpy as np
from numpy.typing import NDArray

from foxrl.market.core.library import DECLARED, call
from foxrl.market.formats.facts import (
    CONTRACT_SIZE,
    DEFINITION_NUMBERS,
    DEFINITION_TEXTS,
    MATCH_ALGORITHM,
    Definition,
    Facts,
    Name,
    Status,
    is_halt,
)
from foxrl.market.formats.schemas import BOOK_SCHEMAS, TEN_LEVELS, Schema
from foxrl.market.formats.streams import GET_AGAIN, BadFile, open_bytes
from foxrl.market.formats.top_of_book import as_ten_levels
from foxrl.market.records import (
    CHUNK_RECORDS,
    DAY_NS,
    END_OF_TIME_NS,
    NANO,
    UNDEFINED_PRICE,
    Records,
    day_number,
)

MAX_HEADER_BYTES = 1 << 28
_PREFIX_BYTES = 8  # "DBN", the version and the header's length
_SHORTEST_RECORD = DECLARED.constant("SHORTEST_RECORD")
_FIRST_BYTES = 1 << 24

_RTYPES = {int(rtype): str(rtype) for rtype in databento_dbn.RType.variants()}
_STATUS, _DEFINITION, _ERROR, _MAPPING, _SYSTEM, _STATISTICS = 18, 19, 21, 22, 23, 24
_BESIDE_ANY_SCHEMA = {_STATUS, _DEFINITION, _ERROR, _MAPPING, _SYSTEM, _STATISTICS}
_SIDE_SCHEMAS = ("definition", "status")


class DbnFile:
    """It reads any schema of the `wanted` one's family. Without one, only the header is of use."""

    def __init__(self, path: Path, wanted: Schema | None = TEN_LEVELS) -> None:
        self.path, self.facts, self._wanted = path, Facts(), wanted or TEN_LEVELS
        with open_bytes(path) as stream:
            header = self._read_header(stream)
        self._version = header[3]
        with self._decoding("header"):
            self.metadata = databento_dbn.Metadata.decode(header)
            self.schema = None if self.metadata.schema is None else str(self.metadata.schema)
            self._take_names()
        if wanted:
            self._wanted = self.book_schema(wanted.family) or wanted
        if wanted and self.schema not in (self._wanted.name, None, *_SIDE_SCHEMAS):
            raise wanted.refusal(path, f"holds the {self.schema} schema.", self.schema)
        self._record_bytes = self._wanted.layout.itemsize + 8 * self.metadata.ts_out
        self._seen: Counter[int] = Counter()

    def book_schema(self, among: Sequence[Schema] = BOOK_SCHEMAS) -> Schema | None:
        """A live capture's header names none, so its first records tell."""
        names = [self.schema]
        if self.schema is None:
            with open_bytes(self.path) as stream:
                self._read_header(stream)
                data = np.frombuffer(bytearray(stream.read(_FIRST_BYTES)), np.uint8)
            names = [_RTYPES.get(rtype) for rtype in set(data[_walk(data, 0, -1)[0] + 1].tolist())]
        return next((schema for schema in among if schema.name in names), None)

    def chunks(self, chunk_records: int = CHUNK_RECORDS) -> Iterator[Records]:
        return as_ten_levels(self._as_stored(chunk_records), self._wanted, self.path, self.facts)

    def _as_stored(self, chunk_records: int) -> Iterator[Records]:
        rest = np.empty(0, np.uint8)
        with open_bytes(self.path, to_the_end=True) as stream:
            self._read_header(stream)
            while True:
                data = np.empty(len(rest) + chunk_records * self._record_bytes, np.uint8)
                data[: len(rest)] = rest
                filled = stream.readinto(data[len(rest) :])
                if not filled:
                    break
                records, rest = self._split(data[: len(rest) + filled])
                if len(records):
                    yield records
        if len(rest):
            raise BadFile(self.path, f"is cut short inside record {self._seen.total() + 1:,}. {GET_AGAIN}")
        self.facts.other_records = self._seen.total() - self._seen[self._wanted.rtype]
        self.facts.definitions = list(dict.fromkeys(self.facts.definitions))
        if (
            not self._seen[self._wanted.rtype]
            and self.facts.other_records
            and self.schema not in _SIDE_SCHEMAS
        ):
            found = ", ".join(_RTYPES[rtype] for rtype in +self._seen)
            other = self.book_schema()
            name = other.name if other else found
            raise self._wanted.refusal(self.path, f"holds only {found} records.", name)

    def _split(self, data: NDArray[np.uint8]) -> tuple[Records, NDArray[np.uint8]]:
        """The wanted records among those that are whole, and the bytes after them."""
        size, rtype, layout = self._record_bytes, self._wanted.rtype, self._wanted.layout
        offsets, end, is_sound = _walk(data, size, rtype)
        rtypes = data[offsets + 1]
        is_book = rtypes == rtype
        before = self._seen.total()
        self._seen[rtype] += int(is_book.sum())
        for index in np.flatnonzero(~is_book).tolist():
            at = int(offsets[index])
            self._take_other(data[at : at + 4 * int(data[at])].tobytes(), before + index + 1)
        if not is_sound:
            raise self._not_wanted(before + len(offsets) + 1)
        if size == layout.itemsize and is_book.all():
            return data[:end].view(layout), data[end:]
        if not is_book.any():
            return np.empty(0, layout), data[end:]
        anywhere = np.lib.stride_tricks.sliding_window_view(data, layout.itemsize)
        return anywhere[offsets[is_book]].view(layout)[:, 0], data[end:]

    def _take_other(self, record: bytes, number: int) -> None:
        rtype = record[1]
        if rtype not in (_BESIDE_ANY_SCHEMA if self.schema else _RTYPES):
            raise self._not_wanted(number)
        self._seen[rtype] += 1
        if rtype not in (_STATUS, _DEFINITION, _MAPPING):
            return
        with self._decoding(f"record {number:,}"):
            decoder = databento_dbn.DBNDecoder(False, self.metadata.ts_out, input_version=self._version)
            decoder.write(record)
            message: Any = decoder.decode()[0]
            instrument_id = message.instrument_id
            if rtype == _MAPPING:
                since = _day(message.ts_event)
                self.facts.names.append(Name(instrument_id, message.stype_out_symbol, (since, since + 1)))
            elif rtype == _DEFINITION:
                fields = _definition_fields(message)
                self.facts.definitions.append(Definition.of(instrument_id, _day(message.ts_recv), fields))
            elif message.is_trading is not None and message.ts_recv < END_OF_TIME_NS:
                halts = is_halt(int(message.action), int(message.reason))
                status = Status(
                    instrument_id, message.ts_recv, message.is_trading, message.publisher_id, halts
                )
                self.facts.statuses.append(status)

    def _take_names(self) -> None:
        stype_in = str(self.metadata.stype_in)
        if stype_in == "parent":
            self.facts.parents = list(self.metadata.symbols)
        for requested, intervals in self.metadata.mappings.items():
            for interval in intervals:
                pair = (requested, interval["symbol"])
                instrument_id, symbol = pair if stype_in == "instrument_id" else pair[::-1]
                days = (day_number(interval["start_date"]), day_number(interval["end_date"]))
                if instrument_id.isdecimal() and symbol:
                    self.facts.names.append(Name(int(instrument_id), symbol, days))

    def _read_header(self, stream: Any) -> bytes:
        header: bytes = stream.read(_PREFIX_BYTES)
        length = int.from_bytes(header[4:], "little")
        if length > MAX_HEADER_BYTES:
            raise BadFile(self.path, f"has a damaged header. {GET_AGAIN}")
        header += stream.read(length)
        if len(header) < _PREFIX_BYTES + length:
            raise BadFile(self.path, f"is cut short inside its header. {GET_AGAIN}")
        return header

    def _not_wanted(self, number: int) -> BadFile:
        return BadFile(
            self.path,
            f"has something other than {self._wanted.title} at record {number:,}: it is damaged, joined from "
            f"several files or of another schema. {GET_AGAIN}",
        )

    @contextmanager
    def _decoding(self, what: str) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            # The library's Rust can panic on damage, and a panic is no Exception.
            if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
                raise
            raise BadFile(self.path, f"has a damaged {what} ({error}). {GET_AGAIN}") from error


def _day(time_ns: int) -> int:
    return time_ns // DAY_NS if time_ns < END_OF_TIME_NS else 0


def _definition_fields(message: Any) -> dict[str, Any]:
    fixed = {name: getattr(message, name) for name in DEFINITION_NUMBERS}
    numbers = {name: math.nan if value == UNDEFINED_PRICE else value / NANO for name, value in fixed.items()}
    numbers[CONTRACT_SIZE] = getattr(message, CONTRACT_SIZE)
    return numbers | {name: str(getattr(message, name)) for name in (*DEFINITION_TEXTS, MATCH_ALGORITHM)}


def _walk(data: NDArray[np.uint8], book_bytes: int, book_rtype: int) -> tuple[NDArray[np.int64], int, bool]:
    """Where each whole record starts, where the last ends, and whether what follows can be a record."""
    offsets, found = np.empty(len(data) // _SHORTEST_RECORD, np.int64), np.empty(2, np.int64)
    is_sound = call("walk_records", data, len(data), book_bytes, book_rtype, offsets, found)
    count, end = found.tolist()
    return offsets[:count], end, bool(is_sound)
