"""Rows on a clock, and which breaks episodes run into."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.baselines.play import play_rule
from foxrl.config.durations import duration_ns, duration_text, steps_in
from foxrl.errors import FoxrlError
from foxrl.market.events import PRICE
from foxrl.market.records import BID, F_LAST, utc
from foxrl.market.splits import span_of
from foxrl.sim.commands import Send
from tests.support.books import (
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
from tests.support.parts import load, market_of, replay_orders, sim_config_of, stay_long


def seconds_of(market):
    return ((market.row_ns - START_NS) / (1000 * MS)).tolist()


def test_lengths_of_time():
    assert [duration_text(duration_ns(text)) for text in ("5000ms", "1.5 min", ".5s")] == [
        "5s",
        "90s",
        "500ms",
    ]
    assert (steps_in("5min", "5s"), steps_in(7, "5s"), steps_in(7, 50)) == (60, 7, 7)


@given(st.integers(0, 999), st.sampled_from([300, 1000, 7000]), st.sampled_from([13, 10**6]))
def test_a_row_has_the_last_finished_book_at_or_before_its_time(monkeypatch, seed, interval_us, block):
    monkeypatch.setattr("foxrl.market.packing.BLOCK_RECORDS", block)
    records = rough_books(seed, 150)
    market, books = (
        market_of(records, f"{interval_us}us", max_gap_s=0.004),
        records[records["flags"] == F_LAST],
    )
    times, top = books["ts_recv"].astype(np.int64), books["levels"][:, 0]
    is_tradable = (top["size"] > 0).all(1) & (top["price"][:, 0] < top["price"][:, 1])
    clock = np.arange(
        -(-times[0] // (1000 * interval_us)) * 1000 * interval_us, times[-1] + 1, 1000 * interval_us
    )
    last = np.searchsorted(times, clock, side="right") - 1
    has_row = is_tradable[last] & (clock - times[last] <= 4 * MS)
    np.testing.assert_array_equal(market.row_ns, clock[has_row])
    np.testing.assert_array_equal(market.touch[:, :, 1], top["size"][last[has_row]])


def test_rates_and_times_are_measured_from_the_row():
    records = in_time_order(
        still(100, 0), trade(100, 1, "A", 500), still(100, 500), still(100, 900), still(100, 3000)
    )
    market = market_of(records, "1s")
    assert np.expm1(market.feature("log_event_rate")) == pytest.approx([0, 2, 0, 1])
    assert np.expm1(market.feature("log_tau")) == pytest.approx([60, 0.5, 1.5, 2.5])


@pytest.mark.parametrize(
    ("latency_us", "positions"), [(0, [1, 1, 1]), (500, [1, 1, 1]), (1_500_000, [0, 1, 1])]
)
def test_an_order_arrives_by_the_clock_although_no_event_comes(latency_us, positions):
    market = market_of(in_time_order(still(100, 0), still(200, 9000)), "1s")
    episodes = replay_orders(sim_config_of(market, 5, latency_us=latency_us), [0], [[Send.BUY, 0, 0]])[0]
    assert episodes.ledger["position"][0, :3].tolist() == positions and episodes.accounts["cash"] == -101


@pytest.mark.parametrize("interval", [1, "1s"])
@pytest.mark.parametrize("pause", [[book({}, {}, 5500), book({}, {}, 7000)], []], ids=["halt", "silence"])
def test_a_position_is_held_through_a_halt_and_meets_the_reopening_price(interval, pause):
    before, after = [still(100, 1000 * at) for at in range(6)], [still(90, 1000 * at) for at in range(9, 15)]
    market = market_of(
        in_time_order(*before, *pause, *after), interval, max_gap_s=0.9 if interval != 1 else 2
    )
    assert not {6, 7, 8} & set(seconds_of(market))
    starts = span_of(market, range(len(market)), 3).starts
    falls = market.touch[starts + 3, BID, PRICE] - market.touch[starts, BID, PRICE]
    assert (falls == -10).sum() == 3
    np.testing.assert_array_equal(play_rule(sim_config_of(market, 3), stay_long, starts).returns, falls - 1)


def test_an_order_that_arrives_in_a_halt_is_dropped():
    records = [still(100, 0), still(100, 10), book({}, {}, 10.1), *(still(90, 5000 + at) for at in range(4))]
    sim_config = sim_config_of(market_of(in_time_order(*records)), 2, latency_us=500)
    assert not replay_orders(sim_config, [0], [[Send.BUY, 0]])[0].accounts["lots_traded"]


@pytest.mark.parametrize(
    ("settings", "closes"),
    [({}, "22:59:59"), ({"hours": "22:00-22:59:45"}, "22:59:44"), ({"snapshot_interval": "5s"}, "22:59:55")],
)
def test_an_episode_ends_a_second_before_the_hours_or_the_trading_day(tmp_path, settings, closes):
    """On 1 January the trading day ends at 23:00 UTC. The venue is not known, and so has no calendar."""
    books = in_time_order(*(still(100, 23 * HOUR_MS + 250 * at) for at in range(-200, 200)))
    books["publisher_id"] = 0
    (tmp_path / "f.dbn").write_bytes(dbn_bytes(books))
    market = load(tmp_path, **settings)
    starts = span_of(market, range(len(market)), 2).starts
    last_close = starts[market.row_ns[starts] < START_NS + 23 * HOUR_MS * MS].max() + 2
    assert utc(market.row_ns[last_close])[11:] == f"{closes}.000Z"


def test_too_fine_a_clock_is_refused_before_any_row_is_made():
    with pytest.raises(FoxrlError, match="fit in this machine's memory"):
        market_of(in_time_order(*(still(100, 50_000 * at) for at in range(100))), "1ns")
