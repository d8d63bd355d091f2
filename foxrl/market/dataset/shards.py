"""A file's records, decoded once and kept packed in the cache."""

import hashlib
import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter, ValidationError

from foxrl.market.blocks import CHANGE, HEAD, Block, BlockSlice, BlockStats, stats_of
from foxrl.market.dataset.cache import Cache, Damaged, Draft, Drafts, Entry, Section
from foxrl.market.formats.dbn import DbnFile
from foxrl.market.formats.facts import WITHOUT_TS_RECV, Facts
from foxrl.market.formats.mbp10_table import Mbp10Table
from foxrl.market.formats.streams import BadFile, format_of
from foxrl.market.packing import Packer
from foxrl.market.records import NANO

log = logging.getLogger(__name__)

_INDEX = np.dtype(
    [
        *((name, "<i8") for name in ("publisher_id", "instrument_id", "record_run", "records")),
        *((name, "<u8") for name in Section._fields),
        *((name, "<i8") for name in BlockStats._fields),
    ]
)
_FACTS = TypeAdapter(Facts)
_SETTLED_NS = 3 * NANO  # a file's times may be too coarse to show a change sooner than this


class Source(NamedTuple):
    path: Path
    sha256: str
    stamp: tuple[int, ...]  # changes with the file

    @classmethod
    def of(cls, path: Path, cache: Cache, drafts: Drafts) -> "Source":
        """The hash is remembered, so that a month need not be read to be recognised."""
        stamp = _stamp(path)
        memo = cache.path("hash", [str(path.resolve()), stamp])
        with suppress(Damaged):
            return cls(path, Entry(memo).footer["sha256"], stamp)
        settled = time.time_ns() - stamp[-1] > _SETTLED_NS
        source = cls(path, sha256(path), stamp)
        if settled:
            drafts.new(memo).finish(sha256=source.sha256)
        return source


class ShardSlice(NamedTuple):
    publisher_id: int
    record_run: int
    block_slice: BlockSlice


class Shard:
    def __init__(self, source: Source, cache: Cache) -> None:
        """Raises `Damaged` unless the cache holds it."""
        self.source, self._cache = source, cache
        self._entry = Entry(shard_path(source, cache))
        self._index = np.frombuffer(self._entry.read(Section(*self._entry.footer["index"])), _INDEX)
        try:
            self.facts = _FACTS.validate_python(self._entry.footer["facts"])
        except ValidationError:  # an earlier release kept fewer facts of a definition
            raise Damaged from None

    def slices(self) -> Iterator[ShardSlice]:
        for (
            publisher_id,
            instrument_id,
            record_run,
            records,
            offset,
            size,
            checksum,
            *stats,
        ) in self._index.tolist():
            read = partial(self._block, Section(offset, size, checksum), records)
            yield ShardSlice(
                publisher_id,
                record_run,
                BlockSlice(read, checksum, instrument_id, range(records), BlockStats(*stats)),
            )

    def _block(self, section: Section, records: int) -> Block:
        try:
            content = self._entry.read(section)
        except Damaged:
            content = self._rebuilt(section)
        heads = np.frombuffer(content, HEAD, records)
        return Block(heads, np.frombuffer(content, CHANGE, offset=heads.nbytes))

    def _rebuilt(self, section: Section) -> bytes:
        log.info("The cache of %s is damaged; decoding the file again", self.source.path)
        with self._cache.drafts() as drafts:
            draft = drafts.new(self._entry.path)
            decode(self.source, draft, threading.Event())
            draft.publish()
        try:
            return self._entry.read(section)
        except Damaged:
            raise BadFile(self.source.path, "had a damaged cache, which is now rebuilt. Run again.") from None


def shard_path(source: Source, cache: Cache) -> Path:
    return cache.path("records", source.sha256)


def decode(source: Source, draft: Draft, stop: threading.Event) -> None:
    path = source.path
    reader = DbnFile(path) if format_of(path) == "dbn" else Mbp10Table(path)
    packer, index = Packer(str(path)), []
    for publisher_id, instrument_id, record_run, block in packer.blocks(reader.chunks()):
        if stop.is_set():
            raise CancelledError
        records = range(len(block.heads))
        index.append(
            (
                publisher_id,
                instrument_id,
                record_run,
                len(records),
                *draft.append(block),
                *stats_of(block, records),
            )
        )
    if _stamp(path) != source.stamp:
        raise BadFile(path, "changed while it was being read. Wait until it is complete.")
    if packer.without_ts_recv:
        reader.facts.warnings.append(WITHOUT_TS_RECV)
    draft.finish(
        index=draft.append([np.array(index, _INDEX)]), facts=_FACTS.dump_python(reader.facts, mode="json")
    )


def sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BadFile(path, f"cannot be read: {error.strerror}. Check the path and permissions.") from error


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError as error:
        raise BadFile(path, f"cannot be read: {error.strerror}. Check the path and permissions.") from error
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
