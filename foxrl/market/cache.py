"""Files of arrays, keyed by what they were made from. They hold numbers and JSON, and no code.

An entry is its sections end to end, then a JSON footer, then a trailer. Each part has a checksum, so that
damage is noticed where it is read.
"""

import errno
import hashlib
import json
import logging
import os
import re
import secrets
import struct
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64, xxh3_64_intdigest

from foxrl.errors import FoxrlError

log = logging.getLogger(__name__)

FORMAT = 3
_TRAILER = struct.Struct("<QQ")  # the footer's length and checksum
_READ_BYTES, _ROOM_BYTES = 1 << 22, 1 << 28
_ABANDONED_S = 86_400
_ENTRY_NAME = re.compile(r"[0-9a-f]{32}\.v\d+\.(records|rows|survey|feature|hash|rules|fit)")
_T = TypeVar("_T")


class Damaged(Exception):
    """The entry is missing, or not as it was written."""


class CannotCache(FoxrlError):
    def __init__(self, folder: Path, error: OSError) -> None:
        super().__init__(
            f"Cannot write to the cache in {folder}: {error.strerror}. Make room, or choose another folder "
            "with loader.cache=..."
        )


class Section(NamedTuple):
    offset: int
    size: int
    checksum: int


class Entry:
    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path = path
        with self._open() as file:
            file.seek(-_TRAILER.size, os.SEEK_END)
            end = file.tell()
            size, checksum = _TRAILER.unpack(file.read())
        if size > end:
            raise Damaged
        self.footer: dict[str, Any] = json.loads(self.read(Section(end - size, size, checksum)))
        if self.footer["name"] != (name or path.name) or self.footer["offset"] != end - size:
            raise Damaged

    def read(self, section: Section) -> bytes:
        with self._open() as file:
            file.seek(section.offset)
            content: bytes = file.read(section.size)
        if xxh3_64_intdigest(content) != section.checksum:
            raise Damaged
        return content

    def mapped(self, name: str, layout: np.dtype) -> NDArray[Any]:
        """The section that the footer holds under `name`. Checking it by reading keeps it out of memory."""
        section, digest = Section(*self.footer[name]), xxh3_64()
        with self._open() as file:
            file.seek(section.offset)
            for done in range(0, section.size, _READ_BYTES):
                digest.update(file.read(min(_READ_BYTES, section.size - done)))
            if digest.intdigest() != section.checksum:
                raise Damaged
            if not section.size:
                return np.empty(0, layout)
            return np.asarray(np.memmap(file, layout, "r", section.offset, section.size // layout.itemsize))

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            with self.path.open("rb", buffering=0) as file:
                yield file
        except OSError as error:
            raise Damaged from error


class Draft:
    """An entry that nobody else can see before `publish`."""

    def __init__(self, path: Path, make_room: Callable[[], bool]) -> None:
        self.path, self._size, self._make_room = path, 0, make_room
        self._partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")

    def append(self, parts: Iterable[NDArray[Any] | bytes]) -> Section:
        start, digest = self._size, xxh3_64()
        for part in parts:
            content = part if isinstance(part, bytes) else part.view(np.uint8).data
            digest.update(content)
            self._size += self._write(content)
        return Section(start, self._size - start, digest.intdigest())

    def _write(self, content: bytes | memoryview) -> int:
        while True:
            try:
                with self._partial.open("ab") as file:
                    if file.tell() != self._size:  # after `clear`, or a write that found the disk full
                        file.truncate(self._size)
                    return file.write(content)
            except OSError as error:
                if not (error.errno in (errno.ENOSPC, errno.EDQUOT) and self._make_room()):
                    raise CannotCache(self.path.parent, error) from error

    def clear(self) -> None:
        self._size = 0

    def finish(self, **footer: Any) -> None:
        footer |= {"format": FORMAT, "name": self.path.name, "offset": self._size}
        section = self.append([json.dumps(footer).encode()])
        self.append([_TRAILER.pack(section.size, section.checksum)])

    def entry(self) -> Entry:
        """To read before `publish`, after which another job may evict it at once."""
        return Entry(self._partial, self.path.name)

    def publish(self) -> None:
        try:
            self._partial.replace(self.path)
        except OSError as error:
            raise CannotCache(self.path.parent, error) from error

    def discard(self) -> None:
        with suppress(OSError):
            self._partial.unlink()


class Cache:
    def __init__(self, folder: Path, most_bytes: float | None = None) -> None:
        self.folder, self._most_bytes = folder, most_bytes
        self._in_use: set[str] = set()

    def entry(self, path: Path) -> Entry:
        """Its time of modification says when it was last used."""
        self._in_use.add(path.name)
        entry = Entry(path)
        with suppress(OSError):  # a cache may be shared read-only
            os.utime(path)
        return entry

    def trim(self) -> None:
        entries = self._entries() if self._most_bytes else []
        excess = sum(size for _, size in entries) - (self._most_bytes or 0)
        if (excess := excess - self._evict(entries, excess)) > 0:
            log.info("The cache in %s stays %.3g GB over loader.cache_gb for now", self.folder, excess / 1e9)

    def _entries(self) -> list[tuple[Path, int]]:
        """With their sizes, the least recently used first."""
        found = []
        with suppress(OSError):
            for path in self.folder.iterdir():
                with suppress(OSError):  # another job may be trimming too
                    if _ENTRY_NAME.fullmatch(path.name):
                        found.append((path.stat(), path))
        return [
            (path, status.st_size) for status, path in sorted(found, key=lambda pair: pair[0].st_mtime_ns)
        ]

    def _evict(self, entries: Iterable[tuple[Path, int]], wanted_bytes: float) -> int:
        """None that this job uses. It gives the bytes that were freed."""
        freed = 0
        for path, size in entries:
            if freed < wanted_bytes and path.name not in self._in_use:
                with suppress(OSError):
                    path.unlink()
                    freed += size
        return freed

    def path(self, kind: str, made_from: Any) -> Path:
        key = hashlib.sha256(json.dumps(made_from).encode()).hexdigest()[:32]
        return self.folder / f"{key}.v{FORMAT}.{kind}"

    def get(self, path: Path, read: Callable[[Entry], _T], write: Callable[[Draft], None]) -> _T:
        """Writes the entry first, if it is missing or damaged."""
        with suppress(Damaged):
            return read(self.entry(path))
        with self.alone(path.name), self.drafts() as drafts:
            with suppress(Damaged):  # another job may have written it meanwhile
                return read(self.entry(path))
            draft = drafts.new(path)
            write(draft)
            found = read(draft.entry())
            draft.publish()
            return found

    def remembered(self, kind: str, made_from: Any, work: Callable[[], Any]) -> Any:
        """The work gives plain values, and its tuples come back as lists. A read-only cache still serves."""
        path = self.path(kind, made_from)
        with suppress(Damaged):
            return self.entry(path).footer["found"]
        found = json.loads(json.dumps(work()))
        with suppress(CannotCache), self.drafts() as drafts:
            draft = drafts.new(path)
            draft.finish(found=found)
            draft.publish()
        return found

    @contextmanager
    def drafts(self) -> Iterator["Drafts"]:
        """What is not published by the end is removed."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CannotCache(self.folder, error) from error
        for partial in self.folder.glob(".*.partial"):
            with suppress(OSError):
                if time.time() - partial.stat().st_mtime > _ABANDONED_S:
                    partial.unlink()
        drafts = Drafts(lambda: self._evict(self._entries(), _ROOM_BYTES) > 0)
        try:
            yield drafts
        finally:
            for draft in drafts:
                draft.discard()

    @contextmanager
    def alone(self, work: Any, is_quiet: bool = False) -> Iterator[None]:
        """Lets one job of a sweep do the work while the others wait. Nothing breaks where locks fail."""
        path = self.path("lock", work)
        with ExitStack() as stack:
            with suppress(OSError):
                if sys.platform != "win32":
                    import fcntl

                    self.folder.mkdir(parents=True, exist_ok=True)
                    file = stack.enter_context(path.open("a"))
                    try:
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        if not is_quiet:
                            log.info("Waiting for another foxrl that is reading the same data")
                        fcntl.flock(file, fcntl.LOCK_EX)
                    stack.callback(path.unlink, missing_ok=True)
            yield


class Drafts(list[Draft]):
    def __init__(self, make_room: Callable[[], bool]) -> None:
        self._make_room = make_room

    def new(self, path: Path) -> Draft:
        self.append(draft := Draft(path, self._make_room))
        return draft

    def withdraw(self, draft: Draft) -> None:
        draft.discard()
        self.remove(draft)
