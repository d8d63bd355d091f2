"""Which book is traded, when, and on what terms."""

from datetime import date

import numpy as np
import pytest

from foxrl.baselines.play import play_rule
from foxrl.errors import FoxrlError
from foxrl.market.events import PRICE, TRADE_LOTS
from foxrl.market.records import utc
from foxrl.market.sampling import FEATURES, Cause
from foxrl.market.splits import split_market
from tests.support.books import DAY_MS, HOUR_MS, MS, START_NS, book, dbn_bytes, in_time_order, still, trade
from tests.support.parts import load, sim_config_of, stay_long
from tests.support.vendor import definition_bytes, export, mapping_bytes, status_bytes

PRICES = {1: 20_000, 2: 20_200, 3: -200}
NAMES = {"ESH4": [1] * 9, "ESM4": [2] * 9, "ESH4-ESM4": [3] * 9}


def is_finite(market):
    return all(np.isfinite(market.rows[name]).all() for name in FEATURES)


def family(*volumes, books=(20, 20, 99)):
    """From noon UTC of each day: the front month, the next and their spread, each with its volume."""
    records = []
    for day, of_the_day in enumerate(volumes):
        noon = day * DAY_MS + 12 * HOUR_MS
        for at in range(max(books)):
            records += [still(price, noon + at, id_) for id_, price in PRICES.items() if at < books[id_ - 1]]
        records += [
            trade(PRICES[id_], lots, "B", noon + 99, id_) for id_, lots in enumerate(of_the_day, 1) if lots
        ]
    return in_time_order(*records)


def bids_by_day(market):
    return [
        int(market.touch[market.row_segment == day, 0, PRICE].max()) for day in range(len(market.segments))
    ]


@pytest.fixture
def mixed(tmp_path):
    path = tmp_path / "mixed.dbn"
    path.write_bytes(dbn_bytes(family((9, 1, 50)), NAMES))
    return path


def test_unrelated_books_need_a_symbol(tmp_path):
    path = tmp_path / "two.dbn"
    path.write_bytes(dbn_bytes(family((9, 1, 0), books=(9, 9, 0)), {"ESH4": [1], "NQH4": [2]}))
    with pytest.raises(FoxrlError, match=r"(?s)several books.*loader\.symbol.*ESH4 \(10 .*NQH4"):
        load(path)
    with pytest.raises(FoxrlError, match=r"(?s)no book of that symbol.*NQH4"):
        load(path, symbol="CLH4")


@pytest.mark.parametrize(
    ("symbol", "bid"),
    [("ESM4", 20_200), ("1", 20_000), ("ESH4-ESM4", -200), ("ES.FUT", 20_000), (None, 20_000)],
)
def test_one_book_is_taken_and_named(mixed, said, symbol, bid):
    market = load(mixed, symbol=symbol)
    assert (market.touch[:, :, PRICE] == [bid, bid + 1]).all() and is_finite(market)
    assert f"Book: {market.feed.name} (publisher 1" in said()


@pytest.mark.parametrize("names", [NAMES, {"ES.FUT": [(1, 2, 3)] * 9}], ids=["named", "unnamed"])
@pytest.mark.parametrize("form", ["dbn", "csv"])
def test_the_leader_is_picked_by_volume_already_seen(tmp_path, said, names, form):
    """The next month overtakes on day two, which is known only on day three. The spread trades most."""
    records = family((9, 1, 50), (2, 8, 50), (9, 1, 50), (1, 1, 50))
    market = load(export(tmp_path / f"es.{form}", dbn_bytes(records, names, parent="ES.FUT")))
    assert bids_by_day(market) == [20_000, 20_000, 20_200, 20_000]
    assert market.feed.name == "ES.FUT" and len(market.feed.contracts) == 3
    assert "the outright with the most volume so far" in said()


def test_equal_volume_goes_by_records_and_a_day_without_trades_is_no_guide(tmp_path):
    path = tmp_path / "es.dbn"
    path.write_bytes(dbn_bytes(family((5, 5, 0), books=(20, 30, 9)), NAMES))
    assert bids_by_day(load(path)) == [20_200]
    path.write_bytes(dbn_bytes(family((9, 1, 0), (0, 0, 0), (1, 9, 0), books=(20, 30, 9)), NAMES))
    assert bids_by_day(load(path)) == [20_000] * 3


def test_a_chosen_first_day_is_led_by_the_day_before(tmp_path):
    (tmp_path / "es.dbn").write_bytes(dbn_bytes(family((9, 1, 0), (1, 9, 0)), NAMES))
    assert bids_by_day(load(tmp_path, first_day=date(2024, 1, 2))) == [20_000]


def test_the_trading_day_turns_at_five_in_chicago_and_not_at_utc_midnight(tmp_path):
    hours = {12: (9, 1), 23.5: (1, 20), 24.5: (0, 0), 36: (0, 0), 47.5: (0, 0)}
    records = [
        record
        for hour, volumes in hours.items()
        for id_, lots in enumerate(volumes, 1)
        for record in [still(PRICES[id_], hour * HOUR_MS, id_)] * 3
        + [trade(9, lots, "B", hour * HOUR_MS, id_)]
    ]
    (tmp_path / "es.dbn").write_bytes(dbn_bytes(in_time_order(*records), NAMES))
    assert bids_by_day(load(tmp_path)) == [20_000] * 4 + [20_200]


def test_a_live_capture_is_named_by_its_own_records(tmp_path):
    records = in_time_order(*(still(100, None, 7) for _ in range(5)))
    (tmp_path / "live.dbn").write_bytes(
        dbn_bytes(records[:0], {}, schema=None) + mapping_bytes("ESH4", 7) + records.tobytes()
    )
    assert load(tmp_path).feed.name == "ESH4"


def test_no_profit_crosses_a_roll(tmp_path):
    """The roll comes a millisecond after the last quote, so no gap marks it."""
    before = [still(20_000, DAY_MS - 100 + at, 1) for at in range(100)]
    after = [still(20_200, DAY_MS + at, 2) for at in range(300)]
    (tmp_path / "c.dbn").write_bytes(dbn_bytes(in_time_order(*before, *after), {"ES.c.0": [1, 2]}))
    market = load(tmp_path)
    starts = split_market(market, 10, (0.2, 0.2), 0).train.starts
    assert starts.min() < 90 < 110 < starts.max()
    assert (play_rule(sim_config_of(market, 10, latency_us=5000), stay_long, starts).returns == -1).all()


def test_a_halt_on_record_has_no_rows_and_ends_no_episode(tmp_path):
    """The books look sound throughout, and no silence marks it."""
    records = in_time_order(*(still(100, at) for at in range(1, 31)))
    statuses = status_bytes(10.5, False) + status_bytes(20.5, True)
    (tmp_path / "status.dbn").write_bytes(dbn_bytes(records[:0], schema="status") + statuses)
    (tmp_path / "books.dbn").write_bytes(dbn_bytes(records))
    market, on_clock = load(tmp_path), load(tmp_path, snapshot_interval="500us")
    assert market.row_segment.tolist() == [0] * 9 + [1] * 9 and market.stretches.tolist() == [[0, 18]]
    assert ((on_clock.row_ns - START_NS) / MS).tolist() == [
        *np.arange(1, 10.5, 0.5),
        *np.arange(21, 30.5, 0.5),
    ]


@pytest.mark.parametrize(
    ("settings", "first", "last", "segments"),
    [
        ({"first_day": date(2024, 1, 2), "last_day": date(2024, 1, 2)}, "01-02T00:30", "01-02T23:30", 1),
        ({"last_day": date(2024, 1, 1), "timezone": "America/Chicago"}, "01-01T00:30", "01-02T05:30", 1),
        ({"hours": "08:30-15:00", "timezone": "America/Chicago"}, "01-01T15:00", "01-03T20:30", 3),
        (
            {"hours": "23:00-02:00", "first_day": date(2024, 1, 3), "last_day": date(2024, 1, 3)},
            "01-02T23:30",
            "01-03T01:30",
            1,
        ),
    ],
    ids=["days", "zone", "hours", "overnight"],
)
def test_days_and_hours_can_be_chosen(tmp_path, settings, first, last, segments):
    """A book every half hour. The first of a segment is no row."""
    (tmp_path / "f.dbn").write_bytes(
        dbn_bytes(in_time_order(*(still(100, half * HOUR_MS / 2) for half in range(144))))
    )
    market = load(tmp_path, max_gap_s=1e6, **settings)
    assert [utc(ns)[5:16] for ns in market.row_ns[[0, -1]]] == [first, last]
    assert market.segments["cause"].tolist() == [Cause.START] + [Cause.CLOSED] * (segments - 1)


def test_hours_follow_daylight_saving(tmp_path):
    """Chicago's clocks went forward on 10 March 2024, the year's 70th day."""
    books = (still(100, 68 * DAY_MS + half * HOUR_MS / 2) for half in range(96))
    (tmp_path / "f.dbn").write_bytes(dbn_bytes(in_time_order(*books)))
    market = load(tmp_path, max_gap_s=1e6, hours="08:30-15:00", timezone="America/Chicago")
    assert [utc(ns)[5:16] for ns in market.segments["first_ns"]] == ["03-09T14:30", "03-10T13:30"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"first_day": date(2025, 1, 1)}, "no records in the chosen days"),
        ({"first_day": date(2024, 1, 2), "last_day": date(2024, 1, 1)}, "Swap them"),
        ({"hours": "8-15"}, "as in 08:30-15:00"),
        ({"timezone": "Chicago"}, "America/Chicago"),
    ],
)
def test_impossible_days_and_hours(mixed, settings, cause):
    with pytest.raises(FoxrlError, match=cause):
        load(mixed, **settings)


@pytest.mark.parametrize("form", ["dbn", "csv", "raw.csv", "jsonl", "parquet"])
def test_a_definition_gives_the_tick_and_its_value_and_the_user_overrides_both(tmp_path, form):
    """These quotes alone would suggest a tick of 0.5."""
    records = in_time_order(*[book({100: 5}, {102: 5})] * 5)
    (tmp_path / "books.dbn").write_bytes(dbn_bytes(records))
    assert (load(tmp_path).feed.tick_nano, load(tmp_path).feed.tick_value) == (500_000_000, None)
    content = dbn_bytes(records[:0], schema="definition") + definition_bytes("ESH4")
    export(tmp_path / f"definitions.{form}", content, pretty_px=form != "raw.csv")
    feed = load(tmp_path).feed
    assert (feed.tick_nano, feed.tick_value, feed.currency) == (250_000_000, 12.5, "USD")
    assert load(tmp_path, tick=0.05).feed.tick_value == pytest.approx(2.5)
    assert load(tmp_path, tick_value=1.25).feed.tick_value == 1.25


def test_the_real_definition_of_es(real_data):
    (definitions,) = real_data.glob("es-other/*.definition.*")
    assert load(real_data / "es", definitions=str(definitions)).feed.tick_value == 12.5


def test_a_tick_that_the_quotes_do_not_fit_is_refused(mixed):
    assert load(mixed, symbol="ESH4", tick=0.05).touch[0, :, PRICE].tolist() == [100_000, 100_005]
    with pytest.raises(FoxrlError, match=r"5000\.25 .*loader\.tick"):
        load(mixed, symbol="ESH4", tick=0.5)


@pytest.mark.parametrize(
    ("folder", "tick_nano", "trades"), [("es", 250_000_000, 2972), ("soun", 10_000_000, None)]
)
def test_real_books(real_data, folder, tick_nano, trades):
    """SOUN prints trades between its ticks, and ES has one auction trade without a side."""
    market = load(real_data / folder, snapshot_interval=10)
    assert market.feed.tick_nano == tick_nano
    assert (np.diff(market.touch[:, :, PRICE]) > 0).all() and is_finite(market)
    events = market.books.unpack([range(market.segments["last_event"][-1] + 1)]).events
    assert trades in (None, np.count_nonzero(events[:, TRADE_LOTS]))
