"""What the data does not show counts against us, and what it shows counts once."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks.depth import cut_down, fill_times
from benchmarks.fifo import starts_in
from foxrl.slots import Command
from tests.sim.order_flow import order_flow, records_of
from tests.support.books import book, dbn_bytes, in_time_order, trade
from tests.support.orders import mbo_of
from tests.support.parts import load, market_of, replay_orders, sim_config_of


def lots_filled(records, ticks=0, is_file=False):
    """Of a bid for 5 lots, which is sent at the first row."""
    records = in_time_order(*records)
    Path("books.dbn").write_bytes(dbn_bytes(records))
    market = load("books.dbn", tick=0.25) if is_file else market_of(records)
    steps = len(market) - 1
    sim_config = sim_config_of(market, steps, [Command("keep"), Command("limit", 1, ticks=ticks)], lots=5)
    orders = sim_config.commands[[[1] + [0] * (steps - 2)]]
    return replay_orders(sim_config, [0], orders)[0].ledger["maker_lots"].sum()


@pytest.mark.parametrize("is_file", [False, True])
@pytest.mark.parametrize(("traded", "filled"), [(30, 0), (33, 3)])
def test_an_order_behind_the_last_level_is_behind_all_that_comes_into_view(is_file, traded, filled):
    first, later = book({100: 10}, {101: 10}), book({99: 30}, {101: 10})
    records = [first, first, first, later, trade(99, traded, "A"), later, later, later]
    assert lots_filled(records, -1, is_file) == filled


@pytest.mark.parametrize("is_file", [False, True])
def test_a_trade_counts_once_whether_it_comes_before_or_after_its_own_book(is_file):
    """Ten lots are ahead of us, and six trade. The next five fill one of ours."""
    full, sale, less = book({100: 10}, {101: 9}), trade(100, 6, "A", at=5), book({100: 4}, {101: 9}, at=5)
    rest = [trade(100, 5, "A"), *[book({99: 1}, {101: 9})] * 3]
    for tied in ([sale, less], [less, sale]):
        assert lots_filled([full, full, full, *tied, *rest], is_file=is_file) == 1


def test_a_whole_market_is_the_same_in_either_order():
    records = records_of(order_flow(0, "anywhere"))
    records = np.concatenate([records, records[-1:]])
    records["ts_recv"][-1] += 1
    swapped = records[np.lexsort([records["action"] == b"T", records["ts_recv"]])]
    assert (swapped["action"] != records["action"]).any()
    ours, expected = (market_of(each) for each in (swapped, records))
    times_ns = expected.row_ns[starts_in(expected, 100)]
    np.testing.assert_array_equal(*(fill_times(each, False, times_ns, 50, 0) for each in (ours, expected)))


def assert_never_sooner(whole, rest):
    times_ns = whole.row_ns[starts_in(whole, 2 * rest)]
    for depth, ticks in ((1, 0), (1, 1), (5, 0), (5, 8)):
        truth, ours = (
            fill_times(whole, True, times_ns, rest, ticks),
            fill_times(cut_down(whole, depth), False, times_ns, rest, ticks),
        )
        assert np.mean((ours > 0) & ((ours < truth) | (truth == 0))) < 0.001
        assert ticks or np.mean(ours[truth > 0] > 0) >= 0.8


def test_few_levels_fill_no_sooner_than_the_exact_queues():
    assert_never_sooner(market_of(mbo_of(order_flow(1, "anywhere", 1500))), 50)


def test_nor_on_a_real_hour(real_data):
    assert_never_sooner(load(real_data / "es-other/ESH4-20231225.mbo.dbn.zst", "mbo"), 600)
