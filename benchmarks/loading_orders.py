"""Time and memory from order-by-order files to decision rows, beside hftbacktest's converter in the same run.

    python -m venv peer && peer/bin/pip install hftbacktest==2.4.4 databento
    python -m benchmarks.loading_orders peer/bin/python FOLDER --mbo FILE.dbn.zst --lobster MESSAGES ...

It writes ten long days into FOLDER for each real file, by playing that file again and again, each time from
an empty book. Times and memory are measured as in benchmarks/loading.py, on one core.
"""

import argparse
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import databento
import numpy as np
import pandas as pd

from benchmarks.loading import Cost, linked, load, measure
from foxrl.market.formats.lobster import FileName, other_half
from foxrl.market.records import DAY_NS, F_SNAPSHOT, MBO, NANO
from tests.support.books import START_NS, dbn_bytes, zstd

DAYS, RECORDS_A_DAY = 10, 3_000_000
_PEER = r"""
import re, sys, time
from hftbacktest.data.utils.databento import convert
convert(sys.argv[1], None)
began = time.perf_counter()
convert(sys.argv[2], None)
seconds = time.perf_counter() - began
(peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())
print(seconds, int(peak_kb) / 1024)
"""
Write = Callable[[Path, int, int], tuple[Path, int]]  # of a folder, a day and about so many records


def write_mbo(real: Path, folder: Path, day: int, count: int) -> tuple[Path, int]:
    once = np.frombuffer(databento.DBNStore.from_file(real).to_ndarray().tobytes(), MBO)
    once = np.concatenate([once[:1], once])
    once["action"][0], once["flags"][0], once["instrument_id"] = b"R", F_SNAPSHOT, 1
    records = np.tile(once, -(-count // len(once)))
    pauses = np.minimum(np.diff(records["ts_recv"].astype(np.int64), prepend=0).clip(0), NANO).cumsum()
    delays = (records["ts_recv"] - records["ts_event"]).clip(0, NANO // 1000)
    records["ts_recv"] = (
        START_NS + day * DAY_NS + (pauses * min(1, 0.9 * DAY_NS / pauses[-1])).astype(np.int64)
    )
    records["ts_event"] = records["ts_recv"] - delays
    path = folder / f"{day}.mbo.dbn.zst"
    path.write_bytes(zstd(dbn_bytes(records, {"REAL": [1] * (DAYS + 1)}, schema="mbo")))
    return path, len(records)


def write_lobster(real: Path, folder: Path, day: int, count: int) -> tuple[Path, int]:
    """Without a book file, the orders that are left are deleted before each repeat."""
    once, books, name = pd.read_csv(real, header=None), other_half(real), FileName.of(real)
    assert name
    if not books:
        orders = once[once[1] < 5]
        left = orders[3].where(orders[1] == 1, -orders[3]).groupby(orders[2]).sum()
        adds = orders[(orders[1] == 1) & (orders[2].map(left) > 0)].copy()
        adds[0], adds[1], adds[3] = once[0].iloc[-1], 3, adds[2].map(left)
        once = pd.concat([once, adds])
    repeats = -(-count // len(once))
    messages = pd.concat([once] * repeats)
    messages[0] = 34_200 + (messages[0] - 34_200 + 23_400 * np.arange(repeats).repeat(len(once))) / repeats
    path = folder / f"{name.ticker}_2024-01-{day + 1:02}_34200000_57600000_message{name.levels or ''}.csv"
    messages.to_csv(path, header=False, index=False, float_format="%.9f")
    if books:
        rows = pd.read_csv(books, header=None).to_csv(header=False, index=False)
        path.with_name(path.name.replace("message", "orderbook")).write_text(rows * repeats)
    return path, len(messages)


def show(name: str, records: int, cost: Cost) -> float:
    rate = records / cost.seconds
    print(f"  {name:<32}{cost.seconds:>8.2f} s{rate / 1e6:>9.2f} M/s{cost.peak_mb:>8.0f} MB", flush=True)
    return rate


def compare(folder: Path, loader: str, write: Write, peer: str | None) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for name in ("tiny", "days"):
        (folder / name).mkdir(parents=True)
    tiny, _ = write(folder / "tiny", 0, 1)
    days = [write(folder / "days", day, RECORDS_A_DAY) for day in range(DAYS)]
    records, rates = days[0][1], []
    for count in (1, DAYS):
        files = [file for path, _ in days[:count] for file in (path, other_half(path)) if file]
        shutil.rmtree(folder / "cache", ignore_errors=True)
        cost = measure(folder, partial(load, linked(folder, files), folder / "cache", loader=loader), loader)
        rates.append(show(f"{count} days of {records:,}", count * records, cost))
    print(f"  Ten days take {DAYS * rates[0] / rates[1]:.1f}x as long as one")
    if peer:
        printed = subprocess.run([peer, "-P", "-c", _PEER, tiny, days[0][0]], check=True, capture_output=True)
        theirs = show("hftbacktest, one day", records, Cost(*map(float, printed.stdout.split()[-2:])))
        print(f"  foxrl is {rates[0] / theirs:.1f}x as fast")
    shutil.rmtree(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="of an environment that has hftbacktest")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mbo", nargs="*", type=Path, default=[])
    parser.add_argument("--lobster", nargs="*", type=Path, default=[])
    given = parser.parse_args()
    for kind, writer, python in (("mbo", write_mbo, given.python), ("lobster", write_lobster, None)):
        for real in getattr(given, kind):
            print(real.name)
            compare(given.folder.resolve() / "generated-days", kind, partial(writer, real), python)
