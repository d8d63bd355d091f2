"""CPU time and memory from a Parquet table to decision rows, for each shape and for ten times the rows.

    python -m benchmarks.loading_tables FOLDER [--rows 1000000] [--shapes ...]

Each measurement has its own process, one worker and an empty cache, and leaves out Python's imports. The
time includes hashing the files, checking them and writing the cache. Trades count as rows.
"""

import argparse
import logging
import re
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks.loading import load

GROUP_ROWS = 1 << 20  # as pandas writes them
SHAPES: dict[str, dict[str, Any]] = {
    "top": {},
    "5 levels": {},
    "10 levels": {},
    "5 levels, trades": {"trades": True},
    "5 levels, turnover": {"columns": {"turnover": "turnover"}},
    "quotes": {"shape": "quotes"},
    "levels": {"shape": "levels"},
}


def group_of(shape: str, first: int, rows: int) -> dict[str, Any]:
    """A price that swings by ticks of 0.1, sizes in steps of 0.001, and a row every millisecond or so."""
    random, at = np.random.default_rng(first), first + np.arange(rows)
    bid = 600_000 + np.rint(500 * np.sin(at / 20_000)).astype(np.int64)
    columns: dict[str, Any] = {
        "time": 1_704_067_200 * 10**9 + at * 1_000_000 + random.integers(0, 999_999, rows)
    }

    def sizes() -> np.ndarray:
        return random.integers(1, 5000, rows) / 1000

    if shape in ("quotes", "levels", "trades"):
        side = random.choice(3, rows, p=[0.45, 0.45, 0.1] if shape != "trades" else [0.5, 0.5, 0])
        behind = random.integers(0, 30, rows) * (shape == "levels") * (side < 2)
        words = ["sell", "buy"] if shape == "trades" else ["bid", "ask", "trade"]
        price = np.where(side == 1, bid + 1 + behind, bid - behind) / 10
        return columns | {"side": pa.array(words).take(side), "price": price, "size": sizes()}
    for depth in range(1 if shape == "top" else int(shape.split()[0])):
        for word, price in (("bid", bid - depth), ("ask", bid + 1 + depth)):
            columns |= {f"{word}_price_{depth + 1}": price / 10, f"{word}_size_{depth + 1}": sizes()}
    return columns | ({"turnover": sizes() * bid / 10} if "turnover" in shape else {})


def write(path: Path, shape: str, rows: int, every: int = 1) -> int:
    written = 0
    with pyarrow.parquet.ParquetWriter(path, pa.table(group_of(shape, 0, 1)).schema) as writer:
        for first in range(0, rows, GROUP_ROWS):
            table = pa.table(group_of(shape, first, min(GROUP_ROWS, rows - first)))[::every]
            writer.write_table(table)
            written += len(table)
    return written


def files_for(folder: Path, shape: str, rows: int) -> tuple[int, dict[str, Any]]:
    folder.mkdir(parents=True)
    settings = SHAPES[shape] | {
        "path": folder / "books.parquet",
        "cache": folder / "cache",
        "loader": "table",
    }
    written = write(settings["path"], shape, rows)
    if "trades" in settings:
        settings["trades"] = str(folder / "trades.parquet")
        written += write(folder / "trades.parquet", "trades", rows, every=5)
    return written, settings


def cost(warm_up: dict[str, Any], settings: dict[str, Any]) -> tuple[float, float]:
    logging.disable(logging.WARNING)
    load(**warm_up)
    began = time.process_time()
    load(**settings)
    seconds = time.process_time() - began
    (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return seconds, int(peak_kb) / 1024


def measure(folder: Path, shape: str, rows: int) -> float:
    try:
        (_, warm_up), (written, settings) = (
            files_for(folder / "few", shape, 1000),
            files_for(folder / "all", shape, rows),
        )
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, peak_mb = pool.submit(cost, warm_up, settings).result()
    finally:
        shutil.rmtree(folder)
    rate = written / seconds / 1e6
    print(f"{shape:<20}{written:>12,} rows{seconds:>8.2f} s{rate:>7.2f} M/s{peak_mb:>6.0f} MB", flush=True)
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--short", action="store_true", help="leave out ten times the rows")
    given = parser.parse_args()
    for name in given.shapes:
        once = measure(given.folder / "tables", name, given.rows)
        if not given.short:
            ten = measure(given.folder / "tables", name, 10 * given.rows)
            print(f"{'':20}{ten / once:.1f} times as long")
