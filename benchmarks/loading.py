"""Time and memory from DBN files to decision rows, beside Databento's `to_df` in the same run.

    python -m benchmarks.loading FOLDER [--train]

It writes 22 generated ES-like days into FOLDER, which needs 17 GB with the caches. Each measurement has
its own process and an empty cache, and leaves out Python's imports. foxrl's time
includes hashing the files, checking them and writing the cache. It reads memory as Linux reports it.
"""

import argparse
import logging
import re
import shutil
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from foxrl import registry
from foxrl.market.events import PRICE, SIZE
from foxrl.market.records import ASK, BID, F_LAST

MONTH, PEER_RECORDS, PEER_CHUNK = 22, 2_000_000, 65_536


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def load(path: Path, cache: Path | None, workers: int = 1, loader: str = "mbp10", **settings: Any) -> Any:
    plugin = registry.find("loader", loader)
    settings |= {"path": str(path), "cache": cache and str(cache), "workers": workers}
    return plugin.load()(**plugin.defaults() | settings).open()


def to_df(path: Path, count: int | None) -> None:
    import databento

    frames = databento.DBNStore.from_file(path).to_df(count=count)
    assert sum(map(len, frames if count else [frames])) == PEER_RECORDS


def train(days: Path, cache: Path, out: Path) -> None:
    from foxrl.cli.main import main

    assert main(["loader=mbp10", f"loader.path={days}", f"loader.cache={cache}", f"hydra.run.dir={out}"]) == 0


def check(path: Path, cache: Path) -> None:
    """The rows are every 50th finished book of the front month, as Databento's library reads it."""
    import databento

    records = databento.DBNStore.from_file(path).to_ndarray()
    expected = records[(records["instrument_id"] == 1) & (records["flags"] & F_LAST > 0)][50::50]
    market = load(path, cache, max_gap_s=86_400)  # a gap would restart the count
    np.testing.assert_array_equal(market.row_ns, expected["ts_recv"])
    np.testing.assert_array_equal(
        market.touch[:, BID, PRICE].astype(int) * market.feed.tick_nano, expected["bid_px_00"]
    )
    np.testing.assert_array_equal(market.touch[:, ASK, SIZE], expected["ask_sz_00"])


def _timed(warm_up: Callable[[], Any], work: Callable[[], Any]) -> Cost:
    logging.disable(logging.WARNING)
    warm_up()
    began = time.perf_counter()
    work()
    seconds = time.perf_counter() - began
    # Not getrusage, whose peak is inherited from the parent.
    (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return Cost(seconds, int(peak_kb) / 1024)


def measure(folder: Path, work: Callable[[], Any], loader: str = "mbp10") -> Cost:
    shutil.rmtree(folder / "warm-up", ignore_errors=True)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(
            _timed, partial(load, folder / "tiny", folder / "warm-up", loader=loader), work
        ).result()


def linked(folder: Path, days: Sequence[Path]) -> Path:
    links = folder / f"{len(days)}-days"
    shutil.rmtree(links, ignore_errors=True)
    links.mkdir()
    for day in days:
        (links / day.name).symlink_to(day)
    return links


def main(folder: Path, with_training: bool) -> None:
    from benchmarks.es_days import RECORDS_A_DAY, write_day  # only this needs the `peers` extra

    for name in ("days", "short", "tiny"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    short, cache = write_day(folder / "short", 0, PEER_RECORDS), folder / "cache"
    write_day(folder / "tiny", 0, 100_000)
    with ThreadPoolExecutor(4) as pool:
        days = list(pool.map(partial(write_day, folder / "days"), range(MONTH)))
    print(f"A day: {RECORDS_A_DAY:,} records, {days[0].stat().st_size / RECORDS_A_DAY:.1f} bytes each")

    def show(name: str, records: int, work: Callable[[], Any], cached: bool = False) -> float:
        if not cached:
            shutil.rmtree(cache, ignore_errors=True)
        seconds, peak_mb = measure(folder, work)
        print(f"{name:<28}{seconds:>8.2f} s{records / seconds / 1e6:>9.2f} M/s{peak_mb:>8.0f} MB", flush=True)
        return records / seconds

    def cold(count: int, workers: int) -> float:
        work = partial(load, linked(folder, days[:count]), cache, workers)
        return show(f"{count} days, {workers} workers", count * RECORDS_A_DAY, work)

    measure(folder, partial(check, short, cache))
    peer = max(
        show(f"to_df(count={count})", PEER_RECORDS, partial(to_df, short, count))
        for count in (None, PEER_CHUNK)
    )
    same_file = show("foxrl, the same file", PEER_RECORDS, partial(load, short, cache))
    one, ten, month = cold(1, 1), cold(10, 1), cold(MONTH, 2)
    show(
        "the month again, cached",
        MONTH * RECORDS_A_DAY,
        partial(load, folder / f"{MONTH}-days", cache),
        cached=True,
    )
    print(f"Against the faster to_df: {same_file / peer:.1f}x on its file, {one / peer:.1f}x on a day")
    print(f"Ten days take {10 * one / ten:.1f}x as long as one; two workers are {month / ten:.1f}x as fast")
    if with_training:
        shutil.rmtree(folder / "run", ignore_errors=True)
        work = partial(train, linked(folder, days[:20]), cache, folder / "run")
        show("a default run on 20 days", 20 * RECORDS_A_DAY, work, cached=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--train", action="store_true")
    given = parser.parse_args()
    main(given.folder.resolve(), given.train)
