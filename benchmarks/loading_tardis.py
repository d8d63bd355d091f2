"""Time and memory from a day of Tardis's files to decision rows, beside hftbacktest's converter.

    python -m venv peer && peer/bin/pip install hftbacktest==2.4.4
    python -m benchmarks.loading_tardis peer/bin/python FOLDER STREAM

STREAM is a recording of Binance's futures as hftbacktest makes them: a time and a message on each line. Its
snapshot, level updates and trades are played again and again, to fill a day. Both readers run on one core,
after a small file has warmed them up. Their times are CPU seconds, the least of three.
"""

import argparse
import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from tests.support.tardis import FIRST_US

_TIMED = r"""
import re, sys, tempfile, time
from pathlib import Path
{define_read}
read(Path(sys.argv[1]))
began = time.process_time()
read(Path(sys.argv[2]))
seconds = time.process_time() - began
(peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())
print(seconds, int(peak_kb) / 1024)
"""
_OURS = """
from benchmarks.loading import load
def read(folder):
    with tempfile.TemporaryDirectory() as cache:
        load(folder, Path(cache), loader="tardis")
"""
_THEIRS = """
from hftbacktest.data.utils.tardis import convert
def read(folder):
    convert(sorted(map(str, folder.iterdir()), reverse=True), {output})
"""


def recorded(stream: Path) -> dict[str, pd.DataFrame]:
    """From its snapshot on, with times in microseconds since then."""
    updates, trades = [], []
    with gzip.open(stream, "rt") as lines:
        for stamp, _, text in (line.partition(" ") for line in lines):
            message, time_us = json.loads(text), int(stamp[:16])
            event, is_snapshot = message.get("data", message), "lastUpdateId" in message
            if is_snapshot or (updates and event["e"] == "depthUpdate"):
                for side in ("bid", "ask"):
                    levels = event[f"{side}s" if is_snapshot else side[0]]
                    updates += [(time_us, is_snapshot, side, *map(float, level)) for level in levels]
            elif updates and event["e"] == "trade" and event["X"] == "MARKET":
                side = "sell" if event["m"] else "buy"
                trades.append((time_us, event["t"], side, float(event["p"]), float(event["q"])))
    return {
        data_type: pd.DataFrame(
            [(time_us - updates[0][0], *rest) for time_us, *rest in rows],
            columns=["local_timestamp", own, "side", "price", "amount"],
        )
        for data_type, own, rows in (
            ("incremental_book_L2", "is_snapshot", updates),
            ("trades", "id", trades),
        )
    }


def write_day(folder: Path, once: dict[str, pd.DataFrame], repeats: int) -> int:
    folder.mkdir(parents=True)
    length_us = 1 + max(int(rows["local_timestamp"].max()) for rows in once.values())
    stretch = min(86_000e6 / (repeats * length_us), 10)
    for data_type, rows in once.items():
        with gzip.open(folder / f"binance-futures_{data_type}_2024-01-01_BTCUSDT.csv.gz", "wb", 6) as file:
            file.write(",".join(["exchange,symbol,timestamp", *rows.columns]).encode() + b"\n")
            for repeat in range(repeats):
                times = FIRST_US + ((rows["local_timestamp"] + repeat * length_us) * stretch).astype(np.int64)
                first = {
                    "exchange": "binance-futures",
                    "symbol": "BTCUSDT",
                    "timestamp": times // 1000 * 1000,
                }
                table = pa.table(pd.DataFrame(first).join(rows.assign(local_timestamp=times + 3000)))
                pyarrow.csv.write_csv(
                    table, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
                )
    return repeats * sum(map(len, once.values()))


def main(peer: str, folder: Path, stream: Path, updates: int) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    once = recorded(stream)
    write_day(folder / "tiny", once, 1)
    rows = write_day(folder / "day", once, -(-updates // len(once["incremental_book_L2"])))
    print(f"{rows:,} rows in {sum(path.stat().st_size for path in (folder / 'day').iterdir()) / 1e6:.0f} MB")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    readers = {
        "foxrl, into its cache": (sys.executable, _OURS),
        "hftbacktest, into its file": (peer, _THEIRS.format(output=repr(str(folder / "day.npz")))),
        "hftbacktest, into memory": (peer, _THEIRS.format(output=None)),
    }
    ours = 0.0
    for name, (python, define_read) in readers.items():
        command = [python, "-c", _TIMED.format(define_read=define_read), folder / "tiny", folder / "day"]
        printed = (subprocess.run(command, check=True, capture_output=True).stdout for _ in range(3))
        seconds, peak_mb = min(tuple(map(float, each.split()[-2:])) for each in printed)
        ours = ours or seconds
        speed = f"{seconds:>7.2f} s{rows / seconds / 1e6:>7.2f} M/s{seconds / ours:>6.1f}x"
        print(f"{name:<28}{speed}{peak_mb:>7.0f} MB", flush=True)
    shutil.rmtree(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="of an environment that has hftbacktest")
    parser.add_argument("folder", type=Path)
    parser.add_argument("stream", type=Path)
    parser.add_argument("--updates", type=int, default=10_000_000)
    given = parser.parse_args()
    main(given.python, given.folder.resolve() / "generated-day", given.stream, given.updates)
