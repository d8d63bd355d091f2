"""A file's records, decoded once and kept packed in the cache."""

import hashlib
import json
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from foxrl.market.blocks import Block, BlockSlice, BlockStats, stats_of
from foxrl.market.cache import Cache, CannotCache, Damaged, Draft, Drafts, Section
from foxrl.market.formats.facts import Facts, FileReader, ReadAgain
from foxrl.market.formats.streams import BadFile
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


class File(NamedTuple):
    path: Path
    sha256: str
    stamp: tuple[int, ...]  # changes with the file

    @classmethod
    def of(cls, path: Path, cache: Cache, drafts: Drafts) -> "File":
        """The hash is remembered, so that a month need not be read to be recognised."""
        stamp = _stamp(path)
        memo = cache.path("hash", [str(path.resolve()), stamp])
        with suppress(Damaged):
            return cls(path, cache.entry(memo).footer["sha256"], stamp)
        settled = time.time_ns() - stamp[-1] > _SETTLED_NS
        file = cls(path, sha256(path), stamp)
        if settled:
            draft = drafts.new(memo)
            try:
                draft.finish(sha256=file.sha256)
            except CannotCache:  # a cache that is shared read-only still serves
                drafts.withdraw(draft)
        return file


class Decoder(NamedTuple):
    """How a loader reads its files."""

    identity: Any  # plain values, which change whenever its records would
    reader: Callable[[Path], FileReader]
    context: Callable[[Path], tuple[Any, Path | Sequence[Path] | None]]
    packer: type[Packer]


class Source(NamedTuple):
    """All that one shard is made from."""

    files: list[File]
    decoder: Decoder
    key: str
    later: tuple[Path, ...] = ()  # files whose orders go on from those of the first

    @classmethod
    def of(cls, path: Path, decoder: Decoder, cache: Cache, drafts: Drafts) -> "Source":
        named, beside = decoder.context(path)
        others = [beside] if isinstance(beside, Path) else beside or []
        files = [File.of(each, cache, drafts) for each in (path, *others)]
        hashes = [file.sha256 for file in files]
        return cls(files, decoder, json.dumps([decoder.identity, named, hashes]))

    @classmethod
    def chained(cls, sources: Sequence["Source"]) -> "Source":
        first, *later = sources
        files = [file for source in sources for file in source.files]
        key = json.dumps([each.key for each in sources])
        return cls(files, first.decoder, key, tuple(source.path for source in later))

    @property
    def path(self) -> Path:
        return self.files[0].path

    @property
    def size(self) -> int:
        return sum(file.stamp[0] for file in self.files)


class ShardSlice(NamedTuple):
    publisher_id: int
    record_run: int
    block_slice: BlockSlice


class Shard:
    def __init__(self, source: Source, cache: Cache, draft: Draft | None = None) -> None:
        """Raises `Damaged` unless the cache holds it, or it comes as a `draft`, which is to be published."""
        self.source, self._cache, path = source, cache, shard_path(source, cache)
        self._entry = draft.entry() if draft else cache.entry(path)
        self._index = np.frombuffer(self._entry.read(Section(*self._entry.footer["index"])), _INDEX)
        self.facts = _FACTS.validate_python(self._entry.footer["facts"])
        self._entry.path = path

    @property
    def times_ns(self) -> tuple[int, int]:
        """Of its first record and its last."""
        return int(self._index["first_ns"].min()), int(self._index["last_ns"].max())

    def slices(self) -> Iterator[ShardSlice]:
        for publisher_id, instrument_id, record_run, records, *rest in self._index.tolist():
            section, stats = Section(*rest[:3]), BlockStats(*rest[3:])
            read = partial(self._block, section, records)
            block_slice = BlockSlice(read, section.checksum, instrument_id, range(records), stats)
            yield ShardSlice(publisher_id, record_run, block_slice)

    def _block(self, section: Section, records: int) -> Block:
        try:
            content = self._entry.read(section)
        except Damaged:
            content = self._rebuilt(section)
        return Block.from_bytes(content, records)

    def _rebuilt(self, section: Section) -> bytes:
        log.info("The cache of %s is damaged or gone; decoding the file again", self.source.path)
        with self._cache.drafts() as drafts:
            draft = drafts.new(self._entry.path)
            decode(self.source, draft, threading.Event())
            try:
                return draft.entry().read(section)
            except Damaged:
                cause = "had a damaged cache, which is now rebuilt. Run again."
                raise BadFile(self.source.path, cause) from None
            finally:
                draft.publish()


def shard_path(source: Source, cache: Cache) -> Path:
    return cache.path("records", source.key)


def decode(source: Source, draft: Draft, stop: threading.Event) -> None:
    try:
        _decode(source, draft, stop)
    except ReadAgain:
        draft.clear()
        _decode(source, draft, stop)


def _decode(source: Source, draft: Draft, stop: threading.Event) -> None:
    path = source.path
    readers = list(map(source.decoder.reader, (path, *source.later)))
    packer, index = source.decoder.packer(str(path)), []
    chunks = (chunk for reader in readers for chunk in reader.chunks())
    for *book_and_run, block in packer.blocks(chunks):
        if stop.is_set():
            raise CancelledError
        records = range(len(block.heads))
        index.append((*book_and_run, len(records), *draft.append(block), *stats_of(block, records)))
    for file in source.files:
        if _stamp(file.path) != file.stamp:
            raise BadFile(file.path, "changed while it was being read. Wait until it is complete.")
    facts = Facts.joined([reader.facts for reader in readers])
    if facts.if_crossed and packer.ends_crossed:
        raise BadFile(path, facts.if_crossed)
    facts.warnings += packer.warnings()
    facts.doubts += packer.doubts()
    facts.orders, facts.opens_book = packer.order_counts, packer.opens_book
    draft.finish(index=draft.append([np.array(index, _INDEX)]), facts=_FACTS.dump_python(facts, mode="json"))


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
