"""LOBSTER's messages, alone or with their books."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.errors import FoxrlError
from foxrl.market.records import HOUR_NS, NANO
from tests.sim.order_flow import order_flow, records_of
from tests.support.books import zstd
from tests.support.command import BRIEF, foxrl, train
from tests.support.orders import (
    LOBSTER_NS,
    all_events,
    assert_same_books,
    book_file_of,
    books_of,
    write_lobster,
)
from tests.support.parts import assert_same_market, load, market_of, replay_orders, sim_config_of

FLOW = order_flow(0, "anywhere")
NAME = "XYZ_2024-01-01_34200000_57600000_message_1.csv"


def edited(path, row, change):
    lines = path.read_text().splitlines()
    lines[row - 1 : row] = change(lines[row - 1])
    path.write_text("".join(f"{line}\n" for line in lines))


def of_rows(*rows, name=NAME):
    Path(name).write_text("".join(f"{row}\n" for row in rows))
    return Path(name)


@pytest.mark.parametrize("depth", [None, 10, 12])
@pytest.mark.parametrize("block_chars", [1 << 22, 999])
def test_the_books_are_those_of_the_flow(depth, block_chars, monkeypatch):
    monkeypatch.setattr("foxrl.market.formats.csv_file.BLOCK_CHARS", block_chars)
    market = load(write_lobster(".", FLOW, depth), "lobster")
    assert_same_books(market, market_of(records_of(FLOW)))
    assert market.row_ns[0] - LOBSTER_NS == 34_200 * NANO + FLOW[1].ns - FLOW[0].ns
    assert (market.feed.name, market.feed.tick_value, market.feed.currency) == ("XYZ", 0.25, "USD")


def test_a_pair_is_found_from_either_file_and_in_any_compression():
    messages = write_lobster(".", FLOW, 3)
    expected, books = load(messages, "lobster"), book_file_of(messages)
    assert expected.instrument.depth == 3 and len(expected.feed.sources) == 2
    for path, suffix, compress in ((messages, ".gz", gzip.compress), (books, ".zst", zstd)):
        Path(f"{path}{suffix}").write_bytes(compress(path.read_bytes()))
        path.unlink()
    for path in (".", f"{messages}.gz", f"{books}.zst"):
        assert_same_market(load(path, "lobster"), expected)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: ("\ufefftime,type,id,size,price,direction\n" + text).replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", ",null\n").strip().encode(),
        lambda text: text.replace("\n", ",\n").encode(),
        lambda text: text.replace(",", ";").replace(".", ",").encode("utf-16"),
    ],
    ids=["a header", "a seventh column", "a last comma", "a spreadsheet"],
)
def test_as_people_save_it(save):
    path = write_lobster(".", FLOW, 2)
    expected = load(path, "lobster")
    path.write_bytes(save(path.read_text()))
    book_file_of(path).write_text(book_file_of(path).read_text().replace("\n", ",\n"))
    assert_same_market(load(path, "lobster"), expected)


def test_inspect_counts_hidden_executions_and_unknown_orders():
    rows = ["34200,1,1,10,1000000,1", "34200,1,2,10,1000100,-1", "34201,4,2,3,1000100,-1"]
    path = of_rows(*rows, "34202,5,0,7,1000050,1", "34203,3,99,5,990000,1", "34204,6,-1,500,1000000,-1")
    (book,) = json.loads(foxrl("inspect", path, "--json").out)["instruments"]
    assert [book[key] for key in ("records", "trades", "volume", "unsided_trades")] == [6, 2, 10, 1]
    assert (book["unknown_order_ids"], book["unknown_order_id_share"], book["tick"]) == (1, 0.5, 0.01)
    assert all_events(load(path, "lobster")).events[1].tolist() == [0, 2 * 10001, 3]


def test_a_clock_has_no_rows_in_a_halt_or_after_the_close():
    opening = ["34200,1,1,10,1000000,1", "34200,1,2,10,1000100,-1"]
    halt = ["34203.5,7,0,0,-1,-1", "34205,7,0,0,0,-1", "34207.5,7,0,0,1,-1", "34207.6,1,3,1,1000000,1"]
    for day in ("01", "02"):
        of_rows(*opening, *halt, name=f"XYZ_2024-01-{day}_34200000_34210000_message_1.csv")
    market = load(".", "lobster", snapshot_interval="1s")
    assert ((market.row_ns[:7] - LOBSTER_NS) // NANO - 34_200).tolist() == [0, 1, 2, 3, 8, 9, 86_400]


def test_a_new_york_day_goes_on_after_five_in_chicago():
    rows = [
        f"{17 * 3600 + 60 * at},1,{at + 1},1,{1000000 + 100 * (at % 2)},{1 - 2 * (at % 2)}"
        for at in range(120)
    ]
    market = load(of_rows(*rows, name="XYZ_2024-07-01_message_1.csv"), "lobster", hours="04:00-20:00")
    assert len(market.stretches) == 1 and market.row_ns[-1] // HOUR_NS % 24 == 22


def test_a_queue_beyond_the_file_s_levels_is_not_empty():
    rows = [
        "34200,1,1,50,1000000,1",
        "34201,5,0,1,1000000,1",
        "34202,1,2,5,1000100,1",
        "34203,3,2,5,1000100,1",
    ]
    path = of_rows(*rows, "34204,4,1,9,1000000,1", "34205,5,0,1,1000000,1")
    bids = ["1000000,50", "1000000,50", "1000100,5", "1000000,50", "1000000,41", "1000000,41"]
    book_file_of(path).write_text("".join(f"1000500,9,{bid}\n" for bid in bids))
    for model in ("exact", "pessimistic"):
        sim_config = sim_config_of(load(path, "lobster"), 4, fill=model)
        assert (
            not replay_orders(sim_config, [0], sim_config.commands[[[2, 0, 0, 0]]])[0]
            .ledger["maker_lots"]
            .any()
        )


@pytest.mark.parametrize(
    ("in_books", "row", "change", "cause"),
    [
        (True, 30, lambda line: [], r"orderbook_3.csv ends after row \d+, and .*message_3.csv goes on"),
        (False, 30, lambda line: [], "orderbook_3.csv is out of step with its messages"),
        (True, 30, lambda line: [line[:20]], "orderbook_3.csv row 30 has 5 cells"),
        (False, 30, lambda line: [line[:14]], "message_3.csv row 30 has [23] cells"),
        (False, 30, lambda line: [line.replace("34200", "34100")], "row 30, column time.*time goes back"),
        (False, 1, lambda line: [line.replace("34200", "#N/A")], "row 1, column time"),
        (False, 7, lambda line: ["34200,9,1,1,250000,1"], "row 7, column type"),
        (False, 6, lambda line: ["34200,1,1,1,25.5,1"], "row 6, column price"),
        (False, 6, lambda line: ["34200,1,1,1,250000,0"], "row 6, column direction"),
        (False, 6, lambda line: ["34200,1,1.2E+13,1,250000,1"], "row 6, column order_id.*lost digits"),
        (True, 9, lambda line: ["1,1," * 5 + "1,1"], "row 9, column bid_price_2.*not behind"),
    ],
)
def test_a_bad_row_is_named(in_books, row, change, cause, cache_folder):
    messages = write_lobster(".", FLOW, 3)
    edited(book_file_of(messages) if in_books else messages, row, change)
    with pytest.raises(FoxrlError, match=cause):
        load(".", "lobster")
    assert not list(cache_folder.iterdir())


def test_names_that_say_too_little_and_several_tickers(said):
    messages = write_lobster(".", FLOW, 3)
    with pytest.raises(FoxrlError, match="does not say its ticker and day"):
        load(of_rows("34200,1,1,10,1000000,1", name="day.csv"), "lobster")
    write_lobster(".", FLOW, ticker="ABC")
    with pytest.raises(FoxrlError, match=r"(?s)several books.*loader.symbol.*ABC.*XYZ"):
        load(".", "lobster")
    assert load(".", "lobster", symbol="ABC").feed.name == "ABC" and "Passed over day.csv" in said()
    messages.unlink()
    with pytest.raises(FoxrlError, match="needs its message file"):
        load(".", "lobster")


@given(st.integers(0, 2**32), st.booleans(), st.booleans())
def test_damage_is_refused_or_read(cache_folder, seed, in_books, is_cut):
    random, folder = np.random.default_rng(seed), Path(str(seed))
    folder.mkdir(exist_ok=True)
    messages = write_lobster(folder, FLOW[:80], 2)
    path = book_file_of(messages) if in_books else messages
    content = bytearray(path.read_bytes())
    for at in random.integers(len(content), size=0 if is_cut else 3):
        content[at] = random.choice(list(b'0123456789,.-e"\n\0\xff'))
    path.write_bytes(content[: random.integers(len(content))] if is_cut else content)
    before = set(cache_folder.glob("*.records"))
    result = foxrl("inspect", folder)
    assert result.status in (0, 2), result.err
    assert not result.status or set(cache_folder.glob("*.records")) == before


def test_a_run_has_exact_queues_and_walks_forward_by_new_york_s_days():
    Path("days").mkdir()
    for day in range(1, 9):
        write_lobster("days", order_flow(day, "anywhere"), day=f"2024-01-0{day}")
    Path("days/XYZ_2024-01-09_34200000_57600000_message_1.csv").write_text("never read")
    terms = [
        "loader=lobster",
        "loader.path=days",
        "loader.snapshot_interval=5ms",
        "loader.max_gap_s=0.1",
        "loader.last_day=2024-01-08",
    ]
    verdict = train(
        "run", *BRIEF, *terms, "task=execute", "folds=2", "fold_days.test=3", "fold_days.validation=1"
    )
    assert verdict["test_days"] == 6
    cases = {row["case"] for row in verdict["stress"]}
    assert cases >= {"pessimistic queue", "probabilistic queue", "optimistic queue"}


@pytest.mark.parametrize("ticker", ["AMZN", "MSFT"])
def test_real_books_equal_the_book_file(real_data, ticker):
    messages = next(real_data.glob(f"lobster/{ticker}*message*"))
    seconds, stored = (
        pd.read_csv(path, header=None).to_numpy() for path in (messages, book_file_of(messages))
    )
    times_ns = np.rint((seconds[:, 0] - seconds[0, 0]) * NANO)
    market = load(messages, "lobster")
    book_ns, levels = books_of(market)
    expected = stored.reshape(len(stored), -1, 2, 2)[:, :10, ::-1].swapaxes(1, 2) // [100, 1]
    is_last = np.append(np.diff(times_ns) > 0, True)
    ours = levels[np.searchsorted(book_ns, times_ns[is_last], "right") - 1]
    np.testing.assert_array_equal(ours[:, :, : market.instrument.depth], expected[is_last])


def test_rounded_times_are_refused(real_data):
    messages = next(real_data.glob("lobster/AMZN*message*"))
    table = pd.read_csv(messages, header=None, nrows=20_000)
    table.round({0: 2}).to_csv(NAME, header=False, index=False)
    with pytest.raises(FoxrlError, match=r"rounded to 0\.01 s"):
        load(NAME, "lobster")


def test_books_that_are_some_rows_apart_from_their_messages_are_refused():
    books = book_file_of(write_lobster(".", FLOW, 3))
    rows = books.read_text().splitlines(keepends=True)
    books.write_text("".join(rows[50:] + rows[-1:] * 50))
    with pytest.raises(FoxrlError, match="out of step with its messages"):
        load(".", "lobster")


def test_messages_of_a_few_levels_need_their_book_file():
    """The offer at 100.01 was cancelled while it lay beyond the levels, so no message says so."""
    rows = ["34200,1,1,10,1000000,1", "34200,1,2,10,1000100,-1"]
    rows += [f"{34_201 + at},1,{3 + at},10,1000500,1" for at in range(50)]
    with pytest.raises(FoxrlError, match="Put its orderbook file beside it"):
        load(of_rows(*rows), "lobster")


def test_an_archive_is_named_and_one_beside_the_files_is_passed_over():
    Path("day").mkdir()
    books = book_file_of(write_lobster("day", FLOW, 3))
    expected = load("day", "lobster")
    books.with_suffix(".7z").write_bytes(b"7z\xbc\xaf\x27\x1c" + bytes(99))
    books.with_suffix(".bak").write_text("1,1,1,1")
    assert_same_market(load("day", "lobster"), expected)
    packed = shutil.make_archive("packed/day", "zip", "day")
    for path in (packed, "packed", books.with_suffix(".7z").rename("day.7z")):
        assert "Unpack it" in foxrl("inspect", path).err
