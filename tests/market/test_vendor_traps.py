"""Sound files of the vendor's that are easy to misread."""

import json
from datetime import date
from pathlib import Path

import databento
import databento_dbn as dbn
import numpy as np
import pytest

from foxrl.market.events import SIZE
from foxrl.market.records import ASK, F_BAD_TS_RECV, F_LAST, F_SNAPSHOT, NANO, utc
from tests.support.books import (
    DAY_MS,
    HOUR_MS,
    MS,
    START_NS,
    book,
    dbn_bytes,
    in_time_order,
    rough_books,
    still,
    trade,
)
from tests.support.command import foxrl
from tests.support.parts import assert_same_market, load
from tests.support.vendor import definition_bytes, export, status_bytes

NASDAQ = 2


def saved(records, publisher_id=1, **header):
    records["publisher_id"] = publisher_id
    Path("books.dbn").write_bytes(dbn_bytes(records, **header))
    return "."


def beside(name, schema, content):
    export(Path(name), dbn_bytes(rough_books(0)[:0], schema=schema) + content)


@pytest.mark.parametrize("form", ["dbn", "csv"])
@pytest.mark.parametrize(("day", "tick", "value"), [(1, 0.05, 2.5), (20, 0.25, 5)])
def test_a_reused_id_has_the_definition_of_its_date(form, day, tick, value):
    later = {"ts_recv": START_NS + 19 * DAY_MS * MS, "unit_of_measure_qty": 20 * NANO}
    both = definition_bytes("ESH4", min_price_increment=NANO // 20) + definition_bytes("ESH4", **later)
    beside(f"definitions.{form}", "definition", both)
    saved(in_time_order(*(still(100, days * DAY_MS + at) for days in (0, 19) for at in range(1, 9))))
    feed = load(".", first_day=date(2024, 1, day), last_day=date(2024, 1, day)).feed
    assert (feed.tick_nano / NANO, feed.tick_value) == (tick, value)


def test_a_quantity_for_one_hour_of_a_contract_gives_no_value():
    gas = {
        "unit_of_measure": "MWh",
        "unit_of_measure_qty": NANO,
        "min_price_increment_amount": dbn.UNDEF_PRICE,
    }
    saved(in_time_order(*[still(100)] * 5))
    for size, value in ((743, None), (1, 0.25)):
        beside("definitions.dbn", "definition", definition_bytes("ESH4", original_contract_size=size, **gas))
        assert load(".").feed.tick_value == value


@pytest.mark.parametrize("repeated", [2, 40])
def test_records_that_repeat_within_a_second_count_once(repeated):
    records = rough_books(0, 300)
    records["ts_recv"] = records["ts_event"] = START_NS + MS * np.arange(len(records))
    expected = load(saved(records))
    assert_same_market(load(saved(np.concatenate([records[:200], records[200 - repeated :]]))), expected)


@pytest.mark.parametrize("form", ["dbn", "csv", "json"])
def test_a_close_lasts_until_the_recorded_open(form):
    """From 16:45 to 19:00 in Chicago, where the day turns at 17:00."""
    beside(
        f"status.{form}", "status", status_bytes(22.75 * HOUR_MS, False) + status_bytes(25 * HOUR_MS, True)
    )
    saved(in_time_order(*(still(100, HOUR_MS * (22 + quarter / 4) + 1) for quarter in range(16))))
    segments = load(".", max_gap_s=1e6).segments
    assert [utc(segments[end][at])[11:16] for end, at in (("last_ns", 0), ("first_ns", 1))] == [
        "22:30",
        "01:00",
    ]


@pytest.mark.parametrize(("publisher_id", "segments"), [(1, 2), (5, 1)])
def test_only_our_publishers_halt_is_ours(publisher_id, segments):
    beside(
        "status.dbn",
        "status",
        status_bytes(10.5, False, publisher_id) + status_bytes(20.5, True, publisher_id),
    )
    assert len(load(saved(in_time_order(*(still(100, at) for at in range(1, 31))))).segments) == segments


@pytest.mark.parametrize(("publisher_id", "offered"), [(NASDAQ, [5, 1]), (1, [5, 5, 1])])
def test_a_trade_that_shows_the_size_it_took_is_no_book(publisher_id, offered):
    taking = still(100)
    taking["action"], taking["side"], taking["price"], taking["size"] = (
        b"T",
        b"B",
        trade(101, 4, "B")["price"],
        4,
    )
    records = in_time_order(still(100), still(100), taking, book({100: 5}, {101: 1}))
    assert load(saved(records, publisher_id)).touch[:, ASK, SIZE].tolist() == offered


def test_no_row_of_soun_offers_what_its_trade_took(real_data):
    (path,) = real_data.glob("soun/*")
    records = databento.DBNStore.from_file(path).to_ndarray()
    is_last, takes = records["flags"] & F_LAST > 0, (records["action"] == b"T") & (records["side"] != b"N")
    (summary,) = json.loads(foxrl("inspect", path, "--json").out)["instruments"]
    assert (is_last & takes).sum() > 1000 and summary["unfinished"] == (~is_last | takes).sum()


@pytest.mark.parametrize(("flags", "warns"), [(F_BAD_TS_RECV, True), (F_BAD_TS_RECV | F_SNAPSHOT, False)])
def test_times_that_are_not_arrivals_get_a_warning(flags, warns, said):
    records = rough_books(0, 50)
    records["flags"] |= flags
    load(saved(records))
    assert ("hides the delay of the feed" in said()) == warns


@pytest.mark.parametrize(("hidden", "warns"), [(30, True), (5, False)])
def test_volume_without_a_side_is_counted(hidden, warns, said):
    saved(in_time_order(still(100), trade(101, 100 - hidden, "B"), trade(100.5, hidden, "N"), still(100)))
    load(".")
    assert (f"{hidden}% of the volume of ESH4 is in trades without a side" in said()) == warns
    (summary,) = json.loads(foxrl("inspect", ".", "--json").out)["instruments"]
    assert [summary[key] for key in ("volume", "unsided_trades", "unsided_volume_share")] == [
        100,
        1,
        hidden / 100,
    ]


@pytest.mark.parametrize(("publisher_id", "first_rows"), [(NASDAQ, [0]), (1, [0, 3])])
def test_a_day_of_shares_does_not_turn_at_five_in_chicago(publisher_id, first_rows):
    market = load(
        saved(in_time_order(*(still(100, HOUR_MS * (22 + at / 4)) for at in range(8))), publisher_id),
        max_gap_s=1e6,
    )
    assert market.calendar.first_of_each_day(market.row_ns).tolist() == first_rows
