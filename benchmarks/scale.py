"""A whole run on many instruments and days, made by repeating the sample stocks of Abu Dhabi and Dubai.

    python -m benchmarks.scale FOLDER INSTRUMENTSxDAYS ... [overrides]

Such as 10x100 100x100 50x250. Nothing is cached at the start. The results mean nothing, since days repeat.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.instruments import SYMBOLS, settings_of
from benchmarks.samples import LAST_DAY_FOR_DESIGN
from benchmarks.timing import FOXRL


def write_stocks(source: Path, folder: Path, instruments: int, days: int) -> int:
    """Each begins at another real day. Gives the records."""
    names, dates, records = (
        SYMBOLS["uae"].strip("[]").split(","),
        pd.bdate_range("2025-01-01", periods=days),
        0,
    )
    for first, name in enumerate(names):
        real = pd.read_parquet(source / f"{name}.parquet").query(
            f"timestamp < '{LAST_DAY_FOR_DESIGN['uae']}'"
        )
        real_days = list(real.groupby(real["timestamp"].dt.normalize()))
        for number in range(first, instruments, len(names)):
            chosen = (real_days[place] for place in (number + np.arange(days)) % len(real_days))
            moved = [
                rows.assign(timestamp=rows["timestamp"] + (new - old))
                for new, (old, rows) in zip(dates, chosen, strict=True)
            ]
            pd.concat(moved).to_parquet(folder / f"stock{number}.parquet", index=False)
            records += sum(map(len, moved))
    return records


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("words", nargs="+")
    given = parser.parse_args()
    overrides = [word for word in given.words if "=" in word]
    for size in (word for word in given.words if word not in overrides):
        with tempfile.TemporaryDirectory() as scratch:
            (data := Path(scratch, "data")).mkdir()
            records = write_stocks(given.folder, data, *map(int, size.split("x")))
            settings = [*settings_of("uae", data, has_last_days=True), "loader.symbol=all", *overrides]
            began = time.perf_counter()
            process = subprocess.Popen(
                [*FOXRL, *settings, f"hydra.run.dir={scratch}/run"],
                env=os.environ | {"XDG_CACHE_HOME": scratch},
                stdout=subprocess.DEVNULL,
            )
            _, _, usage = os.wait4(process.pid, 0)
            seconds, verdict = (
                time.perf_counter() - began,
                json.loads(Path(scratch, "run/verdict.json").read_text()),
            )
        print(
            f"{size}: {records:,} records take {seconds:.0f} s and {usage.ru_maxrss / 1e6:.1f} GB. "
            f"Loading is {verdict['load_seconds']:.0f} s, and training {verdict['train_seconds']:.0f} s.",
            flush=True,
        )
