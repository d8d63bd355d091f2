import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.errors import FoxrlError
from foxrl.market.records import F_LAST, F_MAYBE_BAD_BOOK, F_SNAPSHOT
from foxrl.market.rows import build_market
from foxrl.market.sampling import FEATURES
from foxrl.market.splits import split_market
from foxrl.slots import Feed
from tests.support.books import TICK, book, in_time_order, rough_books, trade
from tests.support.parts import assert_same_market, market_of

SHARES = (0.2, 0.2)


def quiet(count, **options):
    return [book({100: 5}, {101: 5}, **options) for _ in range(count)]


def test_features_of_hand_worked_books():
    records = in_time_order(
        book({100: 10}, {101: 20}, at=0),
        book({100: 14}, {101: 20}, at=500),  # the bid grows: flow +4
        trade(101, 20, "B", at=1000),
        book({100: 14}, {102: 7}, at=1000, flags=F_LAST | 2),  # the ask is lifted: +20
        book({101: 3}, {102: 9}, at=3000),  # a better bid and a larger ask: +3 - 2
    )
    market = market_of(records)
    features = market.rows
    assert features["ofi_sum_5"].tolist() == [4, 24, 25]
    assert features["spread_ticks"].tolist() == [1, 2, 1]
    assert features["spread_bps"] == pytest.approx([1e4 / 100.5, 2e4 / 101, 1e4 / 101.5])
    assert features["l1_imbalance"] == pytest.approx([14 / 34, 14 / 21, 3 / 12])
    assert features["mid_drift_5"] == pytest.approx(
        [1e4 * math.log(mid / 100.5) for mid in (100.5, 101, 101.5)]
    )
    assert features["log_tau"] == pytest.approx(np.log1p([60, 0, 2]))
    assert features["log_event_rate"] == pytest.approx(np.log1p([2, 2, 0.5]))
    assert (market.feature("alpha_logit") == 0).all() and (market.feature("alpha_confidence") == 0.5).all()


def test_flow_covers_five_rows_and_no_snapshot():
    growing = [book({100: size}, {101: 5}) for size in range(1, 16)]
    snapshot = book({100: 900}, {101: 5}, flags=F_LAST | F_SNAPSHOT | 8)
    assert market_of(in_time_order(*growing), interval=2).rows["ofi_sum_5"].tolist() == [
        2,
        4,
        6,
        8,
        10,
        10,
        10,
    ]
    assert market_of(in_time_order(*growing[:2], snapshot)).rows["ofi_sum_5"].tolist() == [1, 1]


def test_only_finished_and_tradable_books_make_rows():
    records = in_time_order(
        *quiet(2),
        book({100: 5}, {101: 1}, flags=0),
        book({100: 5, 99: 1, 98: 1}, {}),
        book({101: 5}, {101: 5}),
        book({102: 5}, {101: 5}),
        *quiet(1, flags=F_LAST | F_MAYBE_BAD_BOOK),
        *quiet(1),
    )
    market = market_of(records)
    assert market.row_event.tolist() == [1, 6] and all(
        np.isfinite(market.rows[name]).all() for name in FEATURES
    )


def test_gaps_and_halts_end_a_segment():
    crossed = book({102: 5}, {101: 5}, at=70_010)
    records = in_time_order(
        *quiet(3), *quiet(1, at=70_000), *quiet(2), crossed, *quiet(1, at=75_000), *quiet(2)
    )
    assert market_of(records).row_segment.tolist() == [0, 0, 1, 1, 2, 2]


@given(st.integers(0, 99), st.integers(1, 300))
def test_chunks_do_not_matter(seed, size):
    records = rough_books(seed, 120)
    chunked = build_market(Feed("test", np.split(records, range(size, len(records), size)), TICK, 3))
    assert_same_market(chunked, market_of(records, 3))


@given(st.integers(0, 99), st.integers(30, 150))
def test_later_records_change_no_feature(seed, keep):
    records = rough_books(seed, 120)
    early = market_of(records[:keep], 2).rows
    np.testing.assert_array_equal(early, market_of(records, 2).rows[: len(early)])


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        (quiet(3, flags=0), "F_LAST"),
        ([book({100: 5}, {})], "one-sided"),
        (quiet(1, at=5000) + quiet(1, at=1), "Time runs backwards"),
        ([book({2**30: 5}, {2**30 + 1: 5})], "beyond the limit"),
    ],
)
def test_unusable_records_are_refused(records, cause):
    with pytest.raises(FoxrlError, match=cause):
        market_of(in_time_order(*records))


def test_spans_run_forward_with_a_gap():
    train, validation, test = split_market(market_of(in_time_order(*quiet(1001))), 20, SHARES, 0)
    assert (train.rows, validation.rows, test.rows) == (range(575), range(600, 775), range(800, 1000))
    assert test.starts.tolist() == list(range(800, 980))
    assert test.spread_starts(3).tolist() == [800, 890, 979]


def test_a_slow_order_does_not_reach_the_next_span():
    market = market_of(in_time_order(*quiet(1001)))
    assert split_market(market, 20, SHARES, 50_000_000).train.starts[-1] == 600 - 50 - 20 - 1
    with pytest.raises(FoxrlError, match="latency_us"):
        split_market(market, 20, SHARES, 10**9)


def test_too_few_rows_names_the_settings_that_just_fit():
    records = rough_books(0, 3000)
    with pytest.raises(FoxrlError, match="Too few rows for horizon=60") as refusal:
        split_market(market_of(records, 50), 60, SHARES, 0)
    fitting = re.search(r"fit: horizon=(\d+), or loader.snapshot_interval=(\d+)", str(refusal.value))
    horizon, interval = map(int, fitting.groups())
    split_market(market_of(records, 50), horizon, SHARES, 0)
    split_market(market_of(records, interval), 60, SHARES, 0)
    for too_long, too_coarse in ((horizon + 1, 50), (60, interval + 1)):
        with pytest.raises(FoxrlError):
            split_market(market_of(records, too_coarse), too_long, SHARES, 0)
    with pytest.raises(FoxrlError, match="No settings would fit"):
        split_market(market_of(in_time_order(*quiet(2)), 50), 60, SHARES, 0)
