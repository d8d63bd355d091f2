"""loader=table: each shape, each way to give trades, and what each gap in the data costs us."""

import json
import shlex
from datetime import date

import numpy as np
import pandas as pd
import pytest

from benchmarks.samples import SETTINGS
from foxrl.errors import FoxrlError
from tests.support.command import foxrl
from tests.support.tables import (
    START,
    TOP,
    events_of,
    opened,
    random_tables,
    saved,
    table,
    tape_of,
    trades_table,
)

BOOKS, TRADES = random_tables(0)
SIZES = [name for name in BOOKS if "size" in name]
UPDATE = ["side", "price", "size"]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("foxrl.market.formats.tables._PARQUET_ROWS", 7)


@pytest.fixture
def clean():
    return events_of(opened(saved(BOOKS, "clean.parquet"), saved(TRADES, "clean-trades.parquet")))


def volume_of(market):
    return sum(part.stats.volume for part in market.books.slices)


def test_the_books_and_trades_are_the_table_s():
    market = opened(BOOKS, TRADES)
    times_ns, trades, books = events_of(market)
    expected = (BOOKS.iloc[:, 1:].to_numpy().reshape(-1, 3, 2, 2) * [100, 1]).round().swapaxes(1, 2)
    np.testing.assert_array_equal(np.array(books)[:, :, :3], expected)
    assert [lots for _, lots in trades if lots] == [
        *np.where(TRADES["side"] == "buy", 1, -1) * TRADES["size"]
    ]
    assert times_ns == sorted(moment.value for moment in [*BOOKS["time"], *TRADES["time"]])
    assert (market.instrument.depth, market.feed.tick_nano, market.feed.name) == (3, 10**7, "books")


def _in_lists(pairs):
    frame = BOOKS[["time"]].copy()
    for side in ("bid", "ask"):
        prices, sizes = (BOOKS.filter(like=f"{side}_{what}").to_numpy(float) for what in ("price", "size"))
        frame[f"{side}s"] = (np.stack([prices, sizes], -1) if pairs else prices).tolist()
        frame[f"{side}_sizes"] = sizes.tolist()
    return frame


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
@pytest.mark.parametrize("pairs", [False, True])
def test_levels_may_come_in_lists(suffix, pairs, clean):
    columns = {"bid_price": "bids", "ask_price": "asks"}
    columns |= {f"{side}_size": f"{side}s" if pairs else f"{side}_sizes" for side in ("bid", "ask")}
    assert events_of(opened(saved(_in_lists(pairs), f"lists.{suffix}"), TRADES, columns=columns)) == clean


def test_deeper_levels_count_up_from_the_named_one(clean):
    renamed = BOOKS.rename(
        columns=lambda name: name if name == "time" else f"L{int(name[-1]) + 7:02} {name[:-2]}"
    )
    columns = {name[:-2]: f"L08 {name[:-2]}" for name in TOP}
    assert events_of(opened(renamed, TRADES, columns=columns)) == clean
    with pytest.raises(FoxrlError, match="only a part of level 3: it lacks the column l10_ask_size"):
        opened(renamed.iloc[:, :-1], columns=columns)


@pytest.mark.parametrize(
    "settings",
    [
        {"trades": "books.parquet"},
        {"columns": {"trade_price": "price", "trade_size": "size", "trade_side": "side"}},
    ],
)
def test_trades_may_lie_among_the_books(settings, clean, small_batches):
    assert (
        events_of(opened(pd.concat([BOOKS, TRADES]).sort_values("time", kind="stable"), **settings)) == clean
    )


def test_files_of_books_and_of_trades_may_be_cut_anywhere(clean, small_batches):
    for number, rows in enumerate([slice(40, 60), slice(0, 13), slice(13, 40), slice(0, 13)]):
        saved(BOOKS[rows], f"data/{number}.parquet")
    for number, rows in enumerate([slice(0, 3), slice(3, 22), slice(22, 30), slice(3, 22)]):
        saved(TRADES[rows], f"data/trades/{number}.csv")
    assert events_of(opened("data", "data/trades")) == clean


@pytest.mark.parametrize("order", ["symbol", "time"])
def test_each_symbol_has_its_own_trades_and_lot_size(order, clean, small_batches):
    other, its_trades = random_tables(1)
    other[SIZES], its_trades["size"] = other[SIZES] / 1e7, its_trades["size"] / 1e7
    books, trades = (
        pd.concat([ours.assign(symbol="A"), theirs.assign(symbol="B")]).sort_values(order, kind="stable")
        for ours, theirs in ((BOOKS, other), (TRADES, its_trades))
    )
    assert events_of(opened(books, trades, symbol="A")) == clean
    assert opened(books, trades, symbol="B").feed.lot_size == 1e-7
    with pytest.raises(FoxrlError, match="one has several symbols, and the other names none"):
        opened(books, TRADES, symbol="A")


def test_files_of_different_instruments_are_not_taken_for_one(clean):
    saved(BOOKS, "data/A_1.csv")
    saved(BOOKS.assign(**(BOOKS.filter(like="price") + 5).round(2)), "data/B_1.csv")
    with pytest.raises(FoxrlError, match=r"different books for the same times.*symbol_in_name"):
        opened("data")
    assert events_of(opened("data", symbol="A", symbol_in_name=True))[2] == clean[2]


def test_quote_updates_make_one_book_for_each_time(small_batches):
    rows = [(0, "BID", 10, 5), (0, "ASK", 11, 6), (1, "BID", 11, 2), (1, "ASK", 12, 7), (1, "TRADE", 11, 6)]
    rows += [(2, "ASK", 12, 9), (3, "BID", 11, 3), (2, "BID", 11, 4), (5, "TRADE", 11, 1), (5, "BID", 0, 8)]
    assert tape_of(opened(table(rows, UPDATE), shape="quotes")) == [
        *[(10, 5, 11, 6), (11, 6), (11, 2, 12, 7), (11, 2, 12, 9)],
        *[(11, 4, 12, 9), (11, -1), (0, 0, 12, 9)],  # the clock held still at 3, and a price of 0 is no quote
    ]


def test_level_updates_rebuild_the_book(small_batches):
    rows = [(0, "bid", 8, 9, False), (1, "bid", 10, 5, True), (1, "bid", 9, 4, True), (1, "ask", 11, 6, True)]
    rows += [
        (1, "ask", 12, 1, True),
        (2, "ask", 11, 3, False),
        (3, "bid", 10, 0, False),
        (3, "trade", 10, 5, None),
    ]
    market = opened(table(rows, [*UPDATE, "new"]), shape="levels", columns={"is_snapshot": "new"})
    assert tape_of(market) == [(10, 5, 11, 6), (10, 5, 11, 3), (10, -5), (9, 4, 11, 3)]
    assert not market.doubts
    unopened = opened(table([row[:4] for row in rows], UPDATE), shape="levels")
    assert [doubt.kind for doubt in unopened.doubts] == ["incomplete_book"]


def test_a_trade_without_a_side_takes_that_of_the_quote_before_its_time():
    books = table([(0.1, 10, 5, 12, 5), (0.3, 12, 5, 13, 5), (0.5, 13, 5, 13, 5), (0.7, 12, 5, 13, 5)])
    trades = trades_table([(0, 12, 1), (0.2, 9, 2), (0.2, 11, 3), (0.3, 12, 4), (0.4, 12, 5), (0.6, 13, 6)])
    market = opened(books, trades)
    assert [event for event in tape_of(market) if len(event) == 2] == [(9, -2), (12, 4), (12, -5)]
    assert volume_of(market) == 21


def test_a_whole_second_s_book_is_known_only_at_its_end():
    books = table([(0, 10, 5, 11, 5), (1, 10, 9, 11, 5), (1, 10, 2, 11, 5), (2, 10, 2, 11, 1)])
    trades = trades_table([(1.7, 10, 7, "sell")])
    assert tape_of(opened(books, trades)) == [(10, 5, 11, 5), (10, -7), (10, 2, 11, 5), (10, 2, 11, 1)]


def test_trades_in_whole_seconds_do_not_show_before_they_happen():
    times_ns, *_ = events_of(opened(BOOKS, TRADES.assign(time=TRADES["time"].dt.floor("s"))))
    assert not np.any(np.array(times_ns) % 10**9)


@pytest.mark.parametrize(
    ("after", "volume", "expected"),
    [
        ((10, 50, 11, 40), 90, []),  # nothing is seen to go
        ((10, 20, 11, 40), 90, [(10, -30)]),
        ((10, 20, 11, 40), 12, [(10, -12)]),
        ((10, 20, 11, 35), 12, [(10, -7)]),  # the other five may have been the ask's
        ((9, 70, 11, 40), 50, [(10, -50)]),
        ((9, 70, 11, 40), 49, []),  # some of it was cancelled, so all may have been
    ],
)
@pytest.mark.parametrize("column", ["volume", "total_volume", "turnover"])
def test_volume_alone_counts_no_more_than_the_book_loses(after, volume, expected, column):
    amounts = {"volume": [0, volume], "total_volume": [700, 700 + volume], "turnover": [0, 10.5 * volume]}
    books = table([(0, 10, 50, 11, 40), (3, *after)]).assign(v=amounts[column])
    market = opened(books, columns={column: "v"}, lot_size=1)
    assert (tape_of(market)[1:-1], volume_of(market)) == (expected, volume)


def test_the_mean_price_splits_the_volume_only_in_a_spread_of_one_tick():
    rows = [(0, 10, 5, 11, 5, 0, 0), (3, 10, 5, 13, 5, 100, 10_300), (6, 10, 5, 13, 5, 100, 11_500)]
    market = opened(
        table(rows, [*TOP, "v", "t"]), columns={"volume": "v", "turnover": "t"}, multiplier=10, lot_size=1
    )
    assert [event for event in tape_of(market) if len(event) == 2] == [(10, -70), (11, 30)]
    assert (volume_of(market), market.feed.tick_value) == (200, 10)
    with pytest.raises(FoxrlError, match=r"turnover of 300 times .*loader\.multiplier"):
        opened(BOOKS.assign(v=2, t=600 * BOOKS["bid_price_1"]), columns={"volume": "v", "turnover": "t"})


def test_trades_that_all_have_one_side_are_doubted():
    books, trades = random_tables(2, rows=1100, depth=1)
    assert "trade_sides" in [doubt.kind for doubt in opened(books, trades.assign(side="SELL")).doubts]


@pytest.mark.parametrize(
    ("size_factor", "price_factor"), [(0.001, 1), (1e-8, 1e-5), (5e6, 1000), (1, 1.23456789e8)]
)
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_the_scale_of_sizes_and_prices_changes_no_record(size_factor, price_factor, suffix, clean):
    def scaled(frame):
        factors = {
            name: size_factor if "size" in name else price_factor for name in frame.filter(regex="size|price")
        }
        return frame.assign(**{name: frame[name] * factor for name, factor in factors.items()})

    market = opened(saved(scaled(BOOKS), f"b.{suffix}"), saved(scaled(TRADES), f"t.{suffix}"))
    assert events_of(market) == clean
    assert (market.feed.lot_size, market.feed.tick_nano) == (size_factor, round(price_factor * 1e7))
    assert market.feed.tick_value == pytest.approx(size_factor * price_factor / 100)


@pytest.mark.parametrize("files", [1, 2])
def test_a_finer_size_late_in_the_data_sets_the_lot_of_all_of_it(files, small_batches):
    books = BOOKS.assign(**BOOKS[SIZES] * 100)
    books.loc[50, "ask_size_2"] = 25
    for number, rows in enumerate(np.array_split(books.index, files)):
        saved(books.loc[rows], f"data/{number}.parquet")
    market = opened("data")
    assert market.feed.lot_size == 25
    assert [top[1] for top in tape_of(market)] == [*4 * BOOKS["bid_size_1"]]
    assert [*market.touch[:, 0, 1]] == [*4 * BOOKS["bid_size_1"][1:]]


def test_a_given_lot_rounds_against_us_and_makes_room_for_outsize_levels(said):
    books, trades = (
        table([(0.1, 10, 1e-8, 11, 30.5), (0.3, 10, 2, 11, 3)]),
        trades_table([(0.2, 11, 2.9, "buy")]),
    )
    with pytest.raises(FoxrlError, match=r"over 2,147,483,647 lots of 1e-08.*loader\.lot_size=1e-05"):
        opened(books, trades)
    assert tape_of(opened(books, trades, lot_size=1)) == [(10, 1, 11, 31), (11, 2), (10, 2, 11, 3)]
    assert "not whole lots of 1" in said()


def _clocks():
    times = BOOKS["time"]
    local, of_day = times + pd.Timedelta(hours=9), times - START.normalize()
    evening = {"date": date(2024, 1, 10), "day_start_hour": 18, "timezone": "Asia/Tokyo"}
    return [
        (local, {"timezone": "Asia/Tokyo"}),
        (times.dt.tz_localize("UTC").dt.tz_convert("America/Lima"), {"timezone": "Asia/Tokyo"}),
        (times.dt.as_unit("ms").astype("int64"), {"timezone": "Asia/Tokyo"}),
        (times.dt.as_unit("ms").astype("int64") / 1000, {}),
        (times.dt.strftime("%d/%m/%Y %H:%M:%S.%f"), {"time_format": "%d/%m/%Y %H:%M:%S.%f"}),
        (times.dt.strftime("%H%M%S%f").astype(int) // 1000, {"time_format": "%H%M%S%f", "date": "name"}),
        (times.dt.time, {"columns": {"date": "day"}}),
        (local.dt.strftime("%H:%M:%S.%f"), evening),
        (of_day // pd.Timedelta("1ms"), {"date": "name", "time_unit": "ms"}),
    ]


@pytest.mark.parametrize(("times", "settings"), _clocks())
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_times_in_any_spelling(times, settings, suffix):
    market = opened(saved(BOOKS.assign(time=times, day=20240109), f"X_20240109.{suffix}"), **settings)
    assert events_of(market)[0] == [moment.value for moment in BOOKS["time"]]


@pytest.mark.parametrize("save", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_the_time_may_be_pandas_unnamed_index(save):
    save(BOOKS.set_index("time").rename_axis(None), "indexed")
    assert events_of(opened("indexed", columns={"time": "index"})) == events_of(opened(BOOKS))


def test_a_bad_file_may_be_skipped_and_a_maker_s_flag_gives_the_side(clean):
    saved(BOOKS, "data/good.csv")
    saved(BOOKS.assign(time="never"), "data/bad.csv")
    trades = TRADES.assign(price=TRADES["price"] + 50, maker=TRADES["side"] == "sell")
    market = opened(
        "data", trades.drop(columns="side"), columns={"buyer_is_maker": "maker"}, skip_bad_files=True
    )
    assert [lots for _, lots in events_of(market)[1]] == [lots for _, lots in clean[1]]
    assert [name[-7:] for name in market.feed.skipped] == ["bad.csv"]


def test_a_local_time_that_came_twice_is_refused():
    books = BOOKS.assign(time=BOOKS["time"] - START + pd.Timestamp("2024-11-03 00:59:55"))
    with pytest.raises(
        FoxrlError, match=r"row \d+, column time: '2024-11-03 01:00:0.* clocks of America/New_York"
    ):
        opened(books, timezone="America/New_York")


def test_the_cache_follows_the_trades_and_the_settings(clean, monkeypatch):
    for number in range(2):
        saved(BOOKS[30 * number :][:30], f"data/{number}.parquet")
    assert events_of(opened("data", TRADES)) == clean
    with monkeypatch.context() as patch:
        patch.setattr("foxrl.market.table.parsing.ParsedTable._batches", None)
        assert events_of(opened("data", "trades.parquet", max_gap_s=9)) == clean
    assert volume_of(opened("data", TRADES.assign(size=1))) == len(TRADES)
    assert (
        events_of(opened("data", "trades.parquet", timezone="Europe/Paris"))[0][0]
        == clean[0][0] - 3600 * 10**9
    )
    swapped = opened("data", columns={"bid_size": "ask_size_1", "ask_size": "bid_size_1"})
    assert tape_of(swapped)[0][1] == BOOKS["ask_size_1"][0]


def test_a_market_that_never_closes_trades_through_a_sunday_s_evening():
    books = table([(60 * minute, 10, 1, 11, 2) for minute in range(13 * 60)])
    books["time"] += pd.Timedelta(days=5)
    assert opened(books, calendar="24/7").stretches.tolist() == [[0, 13 * 60 - 1]]


@pytest.mark.parametrize(
    "frame",
    [
        BOOKS.rename(
            columns=lambda name: (
                name.title().replace("_", "").replace("Size", "Volume").replace("Time", "DateTime")
            )
        ),
        BOOKS.rename(
            columns=lambda name: (
                name.replace("_price_", "").replace("id_size_", "size").replace("sk_size_", "size")
            )
        ),
        table([(0, "BID", 10, 5), (0, "ASK", 11, 6), (1, "ASK", 11, 7)], ["type", "price", "volume"]),
    ],
)
def test_a_refusal_lists_the_columns_and_settings_that_work(frame):
    refused = foxrl("inspect", saved(frame, "mine.csv"))
    assert refused.status == 2 and ", ".join(frame.columns) in refused.err
    words = shlex.split(next(line for line in refused.err.splitlines() if line.startswith("  loader.")))
    assert json.loads(foxrl("inspect", "mine.csv", *words, "--json").out)["instruments"][0]["records"] == len(
        frame
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"columns": {"volume": "v"}, "trades": "t.csv"}, "not both"),
        ({"columns": {"volume": "v"}, "shape": "quotes"}, "needs loader.shape=snapshots"),
        ({"columns": {"trade_price": "p"}}, "need both"),
        ({"columns": {"bid_prize": "p"}}, "no setting loader.columns.bid_prize"),
        ({"time_unit": "ms"}, "needs loader.date"),
        ({"time_format": "%Q"}, "codes of Python's"),
        ({"date": "name"}, "one date in its name"),
    ],
)
def test_settings_that_cannot_hold_are_refused(settings, cause):
    with pytest.raises(FoxrlError, match=cause):
        opened(BOOKS, **settings)


def _read(path):
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    header = None if path.parent.name == "ctp" else 0
    return pd.concat(
        pd.read_parquet(file) if file.suffix == ".parquet" else pd.read_csv(file, header=header)
        for file in files
    )


@pytest.mark.parametrize(
    ("name", "books", "trades", "volume"),
    [
        ("uae", "uae/spinneys.parquet", None, lambda rows: rows["volume"][rows["type"] == "TRADE"].sum()),
        ("hyperliquid", "tables/hyperliquid/orderbooks", "trades", lambda rows: rows["size"].sum()),
        ("ctp", "tables/ctp/rb1805_20171113.csv.zst", None, lambda rows: rows[6].diff().sum()),
        (
            "szse2014",
            "tables/szse2014/000001-quote-20140704.csv.zst",
            "000001-trade-20140704.csv.zst",
            lambda rows: rows["size"].sum(),
        ),
        ("darwinex", "tables/darwinex/eurusd-20220131.parquet", None, lambda rows: 0),
    ],
)
def test_real_tables_have_the_rows_and_volume_that_pandas_gives(name, books, trades, volume, real_data):
    path = real_data / books
    words = [f"loader.trades={path.parent / trades}"] if trades else []
    (book,) = json.loads(foxrl("inspect", path, *SETTINGS[name], *words, "--json").out)["instruments"]
    rows = _read(path)
    assert book["records"] - book["trades"] * (name != "uae") == len(rows)
    assert book["volume"] == pytest.approx(volume(_read(path.parent / trades) if trades else rows), rel=1e-12)
