"""Finds the data files under a path, and decodes those that the cache lacks, side by side."""

import logging
import os
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from foxrl.cores import usable_cores
from foxrl.errors import FoxrlError
from foxrl.market.blocks import LONG_SILENCE_NS
from foxrl.market.cache import Cache, CannotCache, Damaged, Drafts
from foxrl.market.calendars import Calendar
from foxrl.market.dataset.batch_job import SIDE_FILES, BatchJob
from foxrl.market.dataset.shards import Decoder, Shard, Source, decode, shard_path
from foxrl.market.formats.databento_table import NotMarketData
from foxrl.market.formats.schemas import OtherBooks
from foxrl.market.formats.streams import open_bytes
from foxrl.market.venues import venue_of
from foxrl.messages import ProgressBar

log = logging.getLogger(__name__)

MAX_FILES = 20_000
_MOST_WORKERS = 16
_SLOW_BYTES = 50_000_000
SUFFIXES = (".dbn", ".csv", ".json", ".parquet", ".dbz", ".tsv", ".jsonl", ".ndjson", ".pq")
_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".tgz")
_COMPRESSED = re.compile(r"\.(zstd?|gz)$")
_T = TypeVar("_T")


def find_files(path: Path, holds: str, suffixes: tuple[str, ...] = SUFFIXES) -> list[Path]:
    """`holds` is what messages call their content."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        cause = "is neither a file nor a folder" if path.exists() else "does not exist"
        raise FoxrlError(f"{path} {cause}. Give a file of {holds}, or a folder of them.")

    def refuse(error: OSError) -> None:
        raise FoxrlError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.")

    found, visited = [], set()
    for folder, folders, names in os.walk(path, onerror=refuse, followlinks=True):
        # Links can loop, and the folder of a run or a sweep holds no market data.
        if (real := Path(folder).resolve()) in visited or {".hydra", "sweep.json"} & {*folders, *names}:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(filter(_is_visible, folders))
        visible = (
            name
            for name in sorted(names)
            if _is_visible(name) and name not in (*SIDE_FILES, "leaderboard.csv")
        )
        found += [
            Path(folder, name) for name in visible if _COMPRESSED.sub("", name.lower()).endswith(suffixes)
        ]
        if len(found) > MAX_FILES:
            raise FoxrlError(f"{path} holds over {MAX_FILES:,} files. Choose a folder within it.")
    if not found and (archive := next((file for file in path.iterdir() if file.suffix in _ARCHIVES), None)):
        raise FoxrlError(f"{path} holds only the archive {archive.name}. Unpack it.")
    if not found:
        raise FoxrlError(
            f"{path} holds no {holds} files. foxrl reads {', '.join(suffixes[:4])}, and their .zst and .gz."
        )
    return found


def _is_visible(name: str) -> bool:
    """Not what macOS and office programs leave beside a file."""
    return not name.startswith((".", "~$", "__MACOSX"))


class Folder:
    """Nothing is cached unless every file is good, or is skipped."""

    def __init__(
        self, paths: Sequence[Path], decoder: Decoder, cache: Cache, skip_bad_files: bool, workers: int | None
    ) -> None:
        self._paths, self._cache, self._skip_bad_files = paths, cache, skip_bad_files
        self._workers = workers or min(usable_cores(), _MOST_WORKERS)
        self._decoder, self._stop = decoder, threading.Event()
        self.skipped: dict[Path, str] = {}
        self.jobs = {
            folder: BatchJob(folder, self._bad) for folder in dict.fromkeys(path.parent for path in paths)
        }
        with cache.drafts() as drafts:
            self.sources = list(self._each(lambda path: self._identify(path, drafts), paths).values())
            shards = self._open(self.sources, drafts)
        if chains := _chains_in(shards):
            sources = [Source.chained([shard.source for shard in chain]) for chain in chains]
            with cache.drafts() as drafts:
                whole = self._open(sources, drafts)
            shards = [*whole, *(shard for shard in shards if not any(shard in chain for chain in chains))]
        self.shards = sorted(shards, key=lambda shard: shard.source.path)

    @property
    def hashes(self) -> dict[str, str]:
        """Of each file that was read."""
        read = (source for source in self.sources if source.path not in self.skipped)
        return {str(file.path): file.sha256 for source in read for file in source.files}

    def _identify(self, path: Path, drafts: Drafts) -> Source:
        source = Source.of(path, self._decoder, self._cache, drafts)
        for file in source.files:
            self.jobs[path.parent].verify(file)
        return source

    def _open(self, given: Sequence[Source], drafts: Drafts) -> list[Shard]:
        distinct = {source.key: source for source in reversed(given)}
        sources = {source.path: source for source in reversed(distinct.values())}
        shards = self._cached(sources.values())
        if len(shards) < len(sources):
            with self._cache.alone(sorted(distinct)):
                shards = self._cached(sources.values())
                shards |= self._decode(
                    {path: sources[path] for path in sources if path not in shards}, drafts
                )
                self._publish(drafts)
        else:
            with suppress(CannotCache):
                self._publish(drafts)
        return list(shards.values())

    def _cached(self, sources: Iterable[Source]) -> dict[Path, Shard]:
        shards = {}
        for source in sources:
            with suppress(Damaged):
                shards[source.path] = Shard(source, self._cache)
        return shards

    def _decode(self, sources: dict[Path, Source], drafts: Drafts) -> dict[Path, Shard]:
        def decode_one(path: Path) -> Shard:
            draft = drafts.new(shard_path(sources[path], self._cache))
            try:
                decode(sources[path], draft, self._stop)
                return Shard(sources[path], self._cache, draft)
            except BaseException:
                drafts.withdraw(draft)
                raise

        # Most damage shows at a glance, so no good file is decoded in vain.
        sound = sorted(self._each(self._check_header, list(sources)), key=lambda path: -sources[path].size)
        size = sum(sources[path].size for path in sound)
        if size > _SLOW_BYTES:
            log.info("Decoding %.2f GB into the cache in %s", size / 1e9, self._cache.folder)
        return self._each(decode_one, sound, show_progress=size > _SLOW_BYTES)

    def _check_header(self, path: Path) -> None:
        with open_bytes(path, to_the_end=True):
            self._decoder.reader(path)

    def _publish(self, drafts: Drafts) -> None:
        for draft in drafts:
            draft.publish()

    def _each(
        self, work: Callable[[Path], _T], paths: Sequence[Path], show_progress: bool = False
    ) -> dict[Path, _T]:
        """Threads suffice, since zstd, Arrow and the packer all let go of the interpreter."""
        results = {}
        with (
            ThreadPoolExecutor(self._workers) as pool,
            ProgressBar("Decoding", len(paths), "file", is_shown=show_progress) as bar,
        ):
            futures = {pool.submit(work, path): path for path in paths}
            try:
                for future in as_completed(futures):
                    bar.update()
                    try:
                        results[futures[future]] = future.result()
                    except CannotCache:
                        raise
                    except FoxrlError as error:
                        self._bad(futures[future], error)
            except BaseException:
                self._stop.set()
                pool.shutdown(cancel_futures=True)
                raise
        return {path: results[path] for path in paths if path in results}

    def _bad(self, path: Path, error: FoxrlError) -> None:
        has_others = len(self._paths) > 1
        if (
            isinstance(error, NotMarketData)
            and has_others
            and not re.search(r"mbp|\bmbo\b", path.name.lower())
        ):
            log.warning("Passed over %s, which has none of Databento's columns.", path)
        elif isinstance(error, OtherBooks) and has_others:
            log.warning("Passed over %s, which holds MBP-10.", path)
        elif self._skip_bad_files:
            self.skipped[path] = str(error)
            log.warning("Skipped a bad file: %s", error)
        elif has_others:
            gap = "\n" if "\n" in str(error) else " "  # its last line may be words to paste
            raise FoxrlError(f"{error}{gap}To go on without it: loader.skip_bad_files=true") from error
        else:
            raise error


def _chains_in(shards: Sequence[Shard]) -> list[list[Shard]]:
    """Files of orders that go on from one another, as if cut by size or by hour, in order of time."""
    chains: list[list[Shard]] = []
    latest: dict[tuple[int, int], list[Shard]] = {}  # for each book
    for shard in sorted((shard for shard in shards if shard.facts.orders), key=lambda shard: shard.times_ns):
        books = [counts[:2] for counts in shard.facts.orders]
        earlier = (latest[book] for book in books if book in latest and not shard.facts.opens_book)
        chain = next((chain for chain in earlier if _follows(chain[-1], shard)), [])
        if not chain:
            chains.append(chain)
        chain.append(shard)
        latest |= dict.fromkeys(books, chain)
    return [chain for chain in chains if len(chain) > 1]


def _follows(earlier: Shard, later: Shard) -> bool:
    """A file that repeats the other's records cannot be replayed after it."""
    (_, ends_ns), (begins_ns, _) = earlier.times_ns, later.times_ns
    calendar = Calendar.of(later.facts.day_start or venue_of(later.facts.orders[0].publisher_id).day_start)
    is_near = begins_ns - ends_ns <= LONG_SILENCE_NS or calendar.day_of(begins_ns) == calendar.day_of(ends_ns)
    return is_near and begins_ns >= ends_ns
