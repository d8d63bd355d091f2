"""Tables as people save them, and tables that are damaged."""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foxrl.errors import FoxrlError
from tests.support.tables import events_of, opened, random_tables, saved, table

BOOKS, TRADES = random_tables(3, rows=24, depth=2)
BOOKS, TRADES = (each.rename(columns={"time": "When"}).drop_duplicates("When") for each in (BOOKS, TRADES))
NAMED = {"columns": {"time": "when"}}


def _dated(frame, spelling):
    return frame.assign(When=frame["When"].dt.strftime(spelling)).to_csv(index=False)


SAVINGS = {
    "semicolons and decimal commas": lambda frame: frame.to_csv(index=False, sep=";", decimal=",").encode(),
    "tabs in UTF-16": lambda frame: frame.to_csv(index=False, sep="\t").encode("utf-16"),
    "capitals": lambda frame: frame.to_csv(index=False).upper().encode(),
    "quotes and an index": lambda frame: frame.to_csv(quoting=1, lineterminator="\r\n").encode("utf-8-sig"),
    "a title": lambda frame: f"Export, 9 January\n\n{frame.to_csv(index=False)}".encode(),
    "empty rows": lambda frame: frame.to_csv(index=False).replace("\n", "\n\n,,,\n").encode(),
    "newest first": lambda frame: frame[::-1].to_csv(index=False).encode(),
    "slashes": lambda frame: _dated(frame, "%Y/%m/%d %H:%M:%S.%f").encode(),
    "a zone": lambda frame: _dated(frame, "%Y-%m-%dT%H:%M:%S.%fZ").encode(),
    "joined": lambda frame: (frame[:5].to_csv(index=False) + frame[5:].to_csv(index=False)).encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_table_as_people_save_it_reads_like_a_clean_one(saving):
    for name, frame in (("books.csv", BOOKS), ("trades.csv", TRADES)):
        Path(name).write_bytes(SAVINGS[saving](frame))
    assert events_of(opened("books.csv", "trades.csv", **NAMED)) == events_of(opened(BOOKS, TRADES, **NAMED))


def test_a_long_table_may_be_newest_first_or_have_no_header(monkeypatch):
    monkeypatch.setattr("foxrl.market.formats.tables._PARQUET_ROWS", 5)
    clean = events_of(opened(BOOKS, TRADES, **NAMED))
    assert events_of(opened(BOOKS[::-1], TRADES[::-1], **NAMED)) == clean
    BOOKS.assign(note=7).to_csv("bare.csv", header=False, index=False)
    with pytest.raises(FoxrlError, match=r"no header.*\n.*loader\.header="):
        opened("bare.csv")
    assert events_of(opened("bare.csv", TRADES, header=[*BOOKS], **NAMED)) == clean


@pytest.mark.parametrize(
    ("name", "column", "cell", "cause"),
    [
        ("books", "When", "09/01/2024 10:00", "loader.time_format"),
        ("books", "When", "2024-01-09 09:00:00", "Sort the rows"),
        ("books", "bid_price_1", "ten", "not a number"),
        ("books", "bid_price_1", "", "no price"),
        ("books", "ask_price_2", "1", "not behind the level above"),
        ("books", "ask_price_2", "1e10", "beyond the highest price"),
        ("books", "bid_price_2", "0.0000000015", "more than nine decimals"),
        ("books", "ask_size_1", "-3", "not a size"),
        ("books", "ask_size_1", "", "no size"),
        ("trades", "side", "ask", "the aggressor"),
        ("trades", "size", "inf", "infinite"),
    ],
)
def test_a_bad_cell_is_named_and_nothing_is_cached(name, column, cell, cause, cache_folder):
    frames = {"books": BOOKS.astype(str), "trades": TRADES.astype(str)}
    frames[name].iloc[5, frames[name].columns.get_loc(column)] = cell
    saved(BOOKS.assign(When=BOOKS["When"] + pd.Timedelta("1h")), "data/good.csv")
    saved(frames["books"], "data/books.csv")
    with pytest.raises(FoxrlError, match=f"{name}.csv row 7, column {column}: .*{cause}"):
        opened("data", saved(frames["trades"], "trades.csv"), **NAMED)
    assert not list(cache_folder.iterdir())


def _shapes():
    books, trades = random_tables(4, rows=16, depth=2)
    updates = table(
        [(at / 2, ("bid", "ask", "trade")[at % 3], 10 + at % 3, at, at < 2) for at in range(1, 16)],
        ["side", "price", "size", "new"],
    )
    lists = books[["time"]].assign(
        **{name: books.filter(like=name).to_numpy().tolist() for name in ("bid", "ask")}
    )
    of_day = books.assign(time=books["time"].dt.strftime("%H:%M:%S.%f"), day=20240109)
    return [
        ([books.assign(symbol="A"), trades], {}),
        ([books.assign(v=np.arange(16) * 7, t=70.0)], {"columns": {"total_volume": "v", "turnover": "t"}}),
        ([updates], {"shape": "quotes", "timezone": "Asia/Dubai"}),
        ([updates], {"shape": "levels", "columns": {"is_snapshot": "new"}}),
        (
            [lists],
            {"columns": {"bid_price": "bid", "bid_size": "bid", "ask_price": "ask", "ask_size": "ask"}},
        ),
        ([of_day], {"columns": {"date": "day"}}),
    ]


SHAPES = _shapes()
CELLS = [
    "",
    " ",
    "0",
    "-1",
    "1e300",
    "1e-300",
    "9e17",
    "nan",
    "x",
    '"',
    "[",
    "[1, 2",
    "\0",
    "é",
    "1,5",
    "25:61:00",
]
VALUES = [
    None,
    0,
    -1.5,
    1e300,
    1e-11,
    2**62,
    True,
    "x",
    b"\xff",
    [1.0],
    [[1.0]],
    [],
    {"a": 1},
    pd.Timedelta("1h"),
    pd.Timestamp("1970-01-01"),
]


def _damaged(frame, name, chance):
    column, row = chance.choice([*frame]), chance.randrange(len(frame))
    kind = chance.randrange(5)
    if kind == 0:
        frame = frame.astype(str)
        frame.iloc[row, frame.columns.get_loc(column)] = chance.choice(CELLS)
    elif kind == 1:
        frame = frame.assign(**{column: [chance.choice(VALUES)] * len(frame)})
    elif kind == 2:
        frame = chance.choice(
            [frame.drop(columns=column), frame[: row % 3], frame.sample(frac=1, random_state=row)]
        )
    path = Path(saved(frame, f"{name}.{chance.choice(['parquet', 'csv', *['jsonl'] * (kind != 1)])}"))
    content = path.read_bytes()
    at = chance.randrange(len(content) + 1)
    if kind > 2:
        path.write_bytes(content[:at] + (chance.randbytes(2) + content[at + 2 :]) * (kind == 3))
    return str(path)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_table_is_read_or_refused_by_name(seed, tmp_path, cases=40):
    chance, refused = random.Random(seed), 0
    frames, settings = SHAPES[seed % len(SHAPES)]
    for case in range(cases):
        hit, cache = chance.randrange(len(frames)), tmp_path / str(case)
        paths = [
            _damaged(frame, f"t{at}", chance) if at == hit else saved(frame, f"t{at}.parquet")
            for at, frame in enumerate(frames)
        ]
        try:
            opened(*paths, cache=str(cache), **settings)
        except FoxrlError as error:
            if paths[hit] in str(error):  # or else its rows are sound, and give no book to trade
                refused += 1
                assert not list(cache.glob("*.records")) or "holds no records" in str(error)
    assert refused > cases / 4
