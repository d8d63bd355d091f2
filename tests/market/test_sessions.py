"""No episode outlasts its exchange's close, and every one meets the halts that nobody foresaw."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from databento_dbn import StatusAction

import foxrl as package
from foxrl.baselines.play import play_rule
from foxrl.errors import FoxrlError
from foxrl.market.splits import span_of
from tests.support.books import MS, START_NS, dbn_bytes, in_time_order, still
from tests.support.command import BRIEF, foxrl
from tests.support.parts import load, sim_config_of, stay_long
from tests.support.vendor import status_bytes

CME, NASDAQ, UNKNOWN = 1, 2, 0
HORIZON = 4


def ms_of(moment):
    """`moment` is in New York."""
    return (pd.Timestamp(moment, tz="America/New_York").value - START_NS) // MS


def books(first, minutes, publisher, price=100):
    """One every ten seconds."""
    records = in_time_order(*(still(price, ms_of(first) + 10_000 * at) for at in range(6 * minutes + 1)))
    records["publisher_id"] = publisher
    return records


def saved(*parts):
    Path("data").mkdir(exist_ok=True)
    Path("data/books.dbn").write_bytes(dbn_bytes(np.concatenate(parts), {}))
    return "data"


def episodes(market):
    """The times at which they start and end, in New York."""
    starts = span_of(market, range(len(market)), HORIZON).starts
    times = pd.to_datetime(market.row_ns, utc=True).tz_convert("America/New_York").strftime("%m-%d %H:%M:%S")
    return times[starts], times[starts + HORIZON]


@pytest.mark.parametrize(
    ("first", "publisher", "settings", "last_end"),
    [
        ("2024-01-09 16:50", CME, {}, "01-09 16:59:50"),
        ("2024-01-09 15:50", NASDAQ, {}, "01-09 15:59:50"),
        ("2024-11-29 12:50", NASDAQ, {}, "11-29 12:59:50"),
        ("2024-11-29 12:50", NASDAQ, {"hours": "09:30-16:00"}, "11-29 12:59:50"),
        ("2024-01-09 15:50", NASDAQ, {"hours": "04:00-20:00"}, "01-09 16:10:00"),
        ("2024-01-09 11:20", UNKNOWN, {"calendar": "XLON"}, "01-09 11:29:50"),
        ("2024-01-09 15:50", NASDAQ, {"calendar": "24/7"}, "01-09 16:10:00"),
    ],
    ids=["CME", "US shares", "a half day", "a half day with hours", "extended hours", "London", "never"],
)
def test_episodes_end_before_the_close(first, publisher, settings, last_end):
    """The books go on for ten minutes after it."""
    market = load(saved(books(first, 20, publisher)), timezone="America/New_York", **settings)
    assert episodes(market)[1][-1] == last_end


def test_a_named_calendar_has_no_episodes_on_its_holidays():
    path = saved(*(books(f"2024-07-0{day} 10:00", 5, NASDAQ) for day in (3, 4, 5)))
    assert {start[:5] for start in episodes(load(path, calendar="XNYS"))[0]} == {"07-03", "07-05"}


def test_an_unknown_calendar_is_refused():
    with pytest.raises(FoxrlError, match=r"loader.calendar=XNYZ is unknown.*XNYS"):
        load("never read", calendar="XNYZ")


def test_without_a_calendar_no_order_follows_a_day_s_last_record():
    path = saved(*(books(f"2024-01-0{day} 10:00", 5, UNKNOWN) for day in (2, 3)))
    ends = episodes(load(path, snapshot_interval="5s"))[1]
    assert ends[ends < "01-03"].max() == "01-02 10:05:00"


def worst_result(market):
    starts = span_of(market, range(len(market)), HORIZON).starts
    return play_rule(sim_config_of(market, HORIZON), stay_long, starts).returns.min()


@pytest.mark.parametrize("interval", [1, "10s"])
@pytest.mark.parametrize(("action", "worst"), [(StatusAction.HALT, -41), (StatusAction.CLOSE, -1)])
def test_a_halt_that_lasts_into_the_next_day_catches_the_position(interval, action, worst):
    path = saved(books("2024-01-02 10:00", 5, NASDAQ), books("2024-01-03 09:30", 5, NASDAQ, price=60))
    stops, goes_on = ms_of("2024-01-02 10:05:01"), ms_of("2024-01-03 09:30")
    statuses = status_bytes(stops, False, NASDAQ, action) + status_bytes(goes_on, True, NASDAQ)
    Path(path, "status.dbn").write_bytes(dbn_bytes(still(1)[:0], {}, schema="status") + statuses)
    assert worst_result(load(path, snapshot_interval=interval)) == worst


def test_lobster_s_halt_does_so_too():
    for day, bid, last in (("02", 500_000, "34230,7,0,0,-1,-1"), ("03", 400_000, "")):
        rows = [f"34200,1,1,50,{bid},1", f"34200,1,2,50,{bid + 100},-1"]
        rows += [f"{34_201 + at},1,{3 + at},1,{bid},1" for at in range(20)]
        Path(f"XYZ_2024-01-{day}_34200000_57600000_message_1.csv").write_text("\n".join([*rows, last]))
    assert worst_result(load(".", "lobster", snapshot_interval="1s")) == -1001


def test_inspect_calls_no_night_or_weekend_a_halt():
    path = saved(*(books(f"2024-01-0{day} 15:50", 10, NASDAQ) for day in (4, 5, 8)))
    (book,) = json.loads(foxrl("inspect", path, "--json").out)["instruments"]
    assert (book["halts"], book["gaps"], book["calendar"]) == (0, 0, "XNYS")
    assert [each["cause"] for each in book["longest_breaks"]] == ["closed", "closed"]


def test_a_live_policy_closes_before_the_end_of_a_half_day():
    terms = ["loader=mbp10", f"loader.path={saved(books('2024-01-09 10:00', 100, NASDAQ))}", "impact=none"]
    run = package.train([*BRIEF, *terms, "loader.snapshot_interval=10s", "stress_episodes=0"], quiet=True)
    policy = package.load_policy(run)
    policy.start()
    decisions = filter(None, map(policy.feed, books("2024-11-29 12:58", 4, NASDAQ)))
    (close_ns,) = [decision.time_ns for decision in decisions if decision.order == "close"]
    assert ms_of("2024-11-29 12:59:45") < (close_ns - START_NS) // MS < ms_of("2024-11-29 13:00")
    policy.start()
    decisions = filter(None, map(policy.feed, books("2024-11-29 13:03", 4, NASDAQ)))
    assert not any(decision.lots for decision in decisions) and not policy.position
