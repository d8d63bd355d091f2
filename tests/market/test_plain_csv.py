"""The quick reader of plain CSV, against the general one."""

from pathlib import Path

import numpy as np
import pytest

from foxrl.errors import FoxrlError
from foxrl.market.formats import plain_csv
from foxrl.market.formats.csv_file import csv_batches
from foxrl.market.formats.numbers import floats
from foxrl.market.formats.times import times

WANTED = ["time", "side", "price", "size"]
NUMBERS = ["", "0", "7", "70", "28145.1", "28145.15", "0.001", "1e-8", "2.5e-7", "123456789.123456"]
ODD_CELLS = ['"5"', '"a,b"', "-1", "1E5", " 5", "x", "1,2", "1" * 25, "1e-", "1e-99", ".5", "5\r", "\n", "é"]


def random_cells(rng):
    """Rows often begin as those above do."""
    cells = [["venue", 1_704_067_200_000_001, "bid", "1", "id", "1"]]
    for _ in range(200):
        time, words = cells[-1][1] + int(rng.integers(12)), ["bid", "bids", "ask", ""]
        new = [
            "venue",
            time,
            rng.choice(words),
            rng.choice(NUMBERS),
            "i" * rng.integers(9),
            rng.choice(NUMBERS),
        ]
        alike = rng.integers(7)
        cells.append(cells[-1][:alike] + new[alike:])
    return cells


def read(batches):
    """Each row's number and cells, or the refusal."""
    rows = []
    try:
        for batch in batches:
            labels, index = batch.labels("side")
            numbers = (map(str, floats(batch, name)) for name in ("price", "size"))
            rows += zip(
                batch.row_numbers, times(batch, "time"), np.take(labels, index), *numbers, strict=True
            )
    except FoxrlError as error:
        return str(error)
    return rows


@pytest.mark.parametrize("seed", range(3 * len(ODD_CELLS)))
def test_it_reads_and_refuses_as_the_general_reader_does(seed, monkeypatch):
    rng, path, is_plain = np.random.default_rng(seed), Path("rows.csv"), seed < 6
    cells = random_cells(rng)
    if is_plain:
        monkeypatch.setattr(plain_csv, "csv_batches", None)
    else:
        cells[rng.integers(1, len(cells))][rng.integers(6)] = ODD_CELLS[seed % len(ODD_CELLS)]
    lines = ["exchange,time,side,price,id,size", *(",".join(map(str, row)) for row in cells)]
    path.write_text("\n".join(lines) + "\n" * (seed % 2), encoding="utf-8")
    monkeypatch.setattr(plain_csv, "BLOCK_BYTES", int(rng.choice([90, 700, 1 << 20])))
    quick = plain_csv.plain_batches(path, lambda names: WANTED, "time", ["side"])
    assert read(quick) == read(csv_batches(path, lambda names: WANTED))
