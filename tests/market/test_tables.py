"""MBP-10 as CSV, JSON Lines and Parquet: the vendor's, and the same as people save them again."""

import csv
import io
import itertools
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.errors import FoxrlError
from tests.support.books import dbn_bytes, rough_books
from tests.support.parts import assert_same_market, load, market_of
from tests.support.vendor import export

RECORDS = rough_books(3, 80, around=20_000)
RECORDS["ts_recv"] += np.arange(len(RECORDS), dtype=np.uint64) * 37 + 1  # so that every digit counts
DBN, MARKET = dbn_bytes(RECORDS), market_of(RECORDS)


@pytest.fixture(scope="module")
def vendor_rows(tmp_path_factory):
    with export(tmp_path_factory.mktemp("vendor") / "book.csv", DBN).open() as file:
        rows = list(csv.reader(file))
    return lambda: [list(row) for row in rows]


def saved(path, rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    path.write_bytes(text.getvalue().encode(encoding))
    return path


def without(rows, name):
    at = rows[0].index(name)
    return [row[:at] + row[at + 1 :] for row in rows]


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("options", list(itertools.product([True, False], repeat=3)), ids=str)
def test_the_vendors_forms_give_the_same_rows(tmp_path, form, options):
    market = load(export(tmp_path / f"book.{form}", DBN, *options))
    assert_same_market(market, MARKET)
    assert market.feed.name == ("ESH4" if options[2] else "1")


@pytest.mark.parametrize("form", ["dbn", "csv", "json", "parquet"])
@pytest.mark.parametrize("compression", ["gz", "zst"])
def test_compressed_forms_in_a_folder(tmp_path, form, compression):
    export(tmp_path / f"book.{form}.{compression}", DBN)
    assert_same_market(load(tmp_path), MARKET)


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_blocks_do_not_matter(tmp_path, monkeypatch, form):
    for module in ("csv_file", "json_file"):
        monkeypatch.setattr(f"foxrl.market.formats.{module}.BLOCK_CHARS", 3000)
    assert_same_market(load(export(tmp_path / f"book.{form}", DBN)), MARKET)


@pytest.mark.parametrize("pretty", [True, False])
@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.to_csv(path),
        lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False, na_rep="NaN"),
        lambda frame, path: frame.iloc[:, ::-1].assign(note="a,\n'b'").to_csv(path, sep="\t"),
        lambda frame, path: frame.to_json(path, orient="records", lines=True, double_precision=15),
        lambda frame, path: frame.astype({"action": "category"}).to_parquet(path),
    ],
    ids=["csv", "continental", "reordered", "json", "parquet"],
)
def test_saved_again_by_pandas(tmp_path, save, pretty):
    save(pd.read_csv(export(tmp_path / "book.csv", DBN, pretty, pretty)), tmp_path / "again")
    assert_same_market(load(tmp_path / "again"), MARKET)


def test_a_dataframe_in_another_zone(tmp_path):
    frame = pd.read_parquet(export(tmp_path / "book.parquet", DBN)).tz_convert("America/Chicago")
    frame.to_csv(tmp_path / "local.csv")
    assert_same_market(load(tmp_path / "local.csv"), MARKET)


@given(
    st.sampled_from(
        [
            (",", ".", ""),
            (",", ".", ","),
            (";", ",", "."),
            (";", ",", "\u00a0"),
            ("\t", ",", ""),
            ("|", ".", ""),
        ]
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([str, str.upper, lambda name: f" {name.replace('_', ' ').title()} "]),
    st.sets(
        st.sampled_from(["title", "blank rows", "repeated column", "second header", "empty column", "spaces"])
    ),
    st.randoms(),
)
def test_saved_again_by_a_spreadsheet(
    tmp_path, vendor_rows, marks, encoding, ending, quoting, rename, extras, random
):
    (delimiter, decimal, group), (header, *rows) = marks, vendor_rows()

    def respell(cell):
        if re.fullmatch(r"\d+\.\d+", cell):
            return f"{float(cell):,.3f}".rstrip("0").rstrip(".").translate({44: group, 46: decimal})
        return cell.replace("T", " ").replace("Z", "+00:00") if cell.endswith("Z") else cell

    order = random.sample(range(len(header)), len(header)) + [20] * ("repeated column" in extras)
    pad = " " * ("spaces" in extras)
    table = [list(map(rename, header)), *([pad + respell(cell) for cell in row] for row in rows)]
    table = [[row[at] for at in order] + [""] * ("empty column" in extras) for row in table]
    if "second header" in extras:
        table.insert(9, table[0])
    if "blank rows" in extras:
        table = [*table[:5], [], [""] * len(table[0]), *table[5:], []]
    table = [["ES, January"], []] * ("title" in extras) + table
    path = saved(
        tmp_path / "again.csv", table, encoding, delimiter=delimiter, lineterminator=ending, quoting=quoting
    )
    assert_same_market(load(path), MARKET)


def test_without_ts_recv_the_event_time_serves_with_a_warning(tmp_path, vendor_rows, said):
    market = load(saved(tmp_path / "book.csv", without(vendor_rows(), "ts_recv")))
    np.testing.assert_array_equal(market.touch, MARKET.touch)
    assert set(market.row_ns) <= set(RECORDS["ts_event"]) and "lacks ts_recv" in said()


def test_a_repeated_column_that_differs_gets_a_warning(tmp_path, vendor_rows, said):
    rows = vendor_rows()
    rows = [[*rows[0], "size"], *([*row, "1"] for row in rows[1:])]
    assert_same_market(load(saved(tmp_path / "book.csv", rows)), MARKET)
    assert "size more than once" in said()


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("bid_px_00", "5000.2x"),
        ("bid_px_00", ""),
        ("ask_px_00", "#VALUE!"),
        ("ask_px_00", "inf"),
        ("bid_sz_00", "-3"),
        ("bid_sz_00", "1.5"),
        ("ts_recv", "yesterday"),
        ("ts_recv", ""),
        ("ts_recv", "2024-01-01T00:00:00.02"),
        ("action", "X"),
        ("side", "Buy"),
        ("flags", "256"),
        ("instrument_id", "ES"),
        ("rtype", "1"),
    ],
)
@pytest.mark.parametrize("block_chars", [3000, 1 << 22])
def test_an_unreadable_cell_is_named(
    tmp_path, vendor_rows, cache_folder, monkeypatch, column, cell, block_chars
):
    monkeypatch.setattr("foxrl.market.formats.csv_file.BLOCK_CHARS", block_chars)
    rows = vendor_rows()
    at = 40 + int((RECORDS["levels"]["size"][39:, 0] > 0).all(1).argmax())
    rows[at][rows[0].index(column)] = cell
    with pytest.raises(FoxrlError, match=rf"book\.csv row {at + 3}, column {column}: "):
        load(saved(tmp_path / "book.csv", [["A title"], *rows[:9], [], *rows[9:]]))
    assert not any(cache_folder.iterdir())


@pytest.mark.parametrize(
    ("pretty", "pattern", "damage", "cause"),
    [
        (False, r"\b17\d{17}\b", lambda cell: f"{int(cell):.5E}", "ts_recv: .* lost digits"),
        (False, r"\b[45]\d{12}\b", lambda cell: f"{int(cell) + 10**13:.5E}", "may have lost digits"),
        (True, r"\.\d{9}Z", lambda cell: "Z", "lost its fraction of a second"),
        (True, r"\d{4}-\d\d-\d\dT", lambda cell: "01/02/2024 ", "is not a time"),
        (True, r"\b[45]\d{3}\.\d{9}", lambda cell: f"{float(cell):.0f}", "prices were rounded"),
    ],
    ids=["times", "prices", "seconds", "local dates", "whole prices"],
)
def test_what_a_spreadsheet_has_destroyed_is_refused(tmp_path, pretty, pattern, damage, cause):
    path = export(tmp_path / "book.csv", DBN, pretty, pretty)
    path.write_text(re.sub(pattern, lambda found: damage(found[0]), path.read_text()))
    with pytest.raises(FoxrlError, match=cause):
        load(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: without(rows, "ask_sz_07"), "lacks the column ask_sz_07"),
        (lambda rows: [row[:19] for row in rows], "lacks the column bid_px_01"),
        (lambda rows: rows[:1], "no records"),
        (lambda rows: [rows[0], *rows[:0:-1]], "out of order"),
        (lambda rows: [*rows[:-1], rows[-1][:30]], f"row {len(RECORDS) + 1} has 30 cells"),
        (lambda rows: [["a", "b"], [1, 2]], "is not MBP-10"),
        (lambda rows: [rows[0] + ["x"] * 2000], "the limit is 2,000"),
    ],
)
def test_other_tables_are_refused(tmp_path, vendor_rows, change, cause):
    with pytest.raises(FoxrlError, match=cause):
        load(saved(tmp_path / "book.csv", change(vendor_rows())))


@pytest.mark.parametrize("folder", ["es", "soun"])
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_real_books_in_other_forms(tmp_path, real_data, folder, form):
    (path,) = (real_data / folder).iterdir()
    assert_same_market(load(export(tmp_path / f"book.{form}", path.read_bytes())), load(path))
