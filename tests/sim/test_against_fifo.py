"""Exact queues on worked orders, and against the independent replay of benchmarks/fifo.py on real ones."""

import numpy as np
import pytest

from benchmarks import fifo
from benchmarks.order_by_order import read_messages
from foxrl.errors import FoxrlError
from foxrl.fills.queues import EXACT, QueueModel
from foxrl.market.records import F_SNAPSHOT
from foxrl.slots import Command
from tests.support.books import MS, START_NS, rough_books
from tests.support.orders import mbo, sale
from tests.support.parts import load, market_of, replay_orders, sim_config_of

OPENING = [[("A", -1, 101, 9, 2), ("A", 1, 99, 9, 9)], [("A", 1, 100, 5, 1)]]
BEHIND = [("A", 1, 100, 5, 3)]
QUIET = [[("A", -1, 102 + at, 1, 50 + at)] for at in range(3)]


def filled(*events, model="exact", times=None, order=Command("limit", 1, 10), **feed):  # noqa: B008
    """The lots that a bid at 100 gets. It joins behind order 1, of five lots, and then come the events."""
    market = market_of(mbo(*OPENING, *events, *QUIET, times=times), **feed)
    sim_config = sim_config_of(market, len(market) - 1, [0, order], fill=model, lots=10)
    actions = np.eye(1, sim_config.horizon, dtype=int)
    return replay_orders(sim_config, [0], sim_config.commands[actions])[0].ledger["maker_lots"].sum()


@pytest.mark.parametrize(
    ("events", "exact", "pessimistic"),
    [
        ([BEHIND, sale(100, 1, 5, 0)], 0, 0),
        ([BEHIND, sale(100, 1, 5, 0), sale(100, 3, 2, 3)], 2, 2),
        ([BEHIND, [("C", 1, 100, 5, 1)], sale(100, 3, 2, 3)], 2, 0),
        ([BEHIND, [("C", 1, 100, 5, 3)], sale(100, 1, 2, 3)], 0, 0),
        ([BEHIND, [("M", 1, 100, 4, 1)], sale(100, 1, 1, 3)], 0, 0),
        ([[("M", 1, 100, 6, 1)], sale(100, 1, 1, 5)], 1, 0),
        ([[("M", 1, 98, 5, 1), *BEHIND], [("M", 1, 100, 5, 1)], sale(100, 3, 1, 4)], 1, 0),
        ([sale(100, 1, 7, 3)], 2, 2),
        ([sale(100, 1, 2, 5), sale(100, 1, 1, 4)], 1, 0),
        ([BEHIND, [*sale(100, 3, 2, 3), ("C", 1, 100, 5, 1)]], 2, 0),
        ([[("T", -1, 100, 8, 0), ("F", 1, 100, 8, 77), ("C", 1, 100, 8, 77)]], 0, 3),
        ([BEHIND, [("T", -1, 100, 6, 0), ("C", 1, 100, 5, 1), ("C", 1, 100, 1, 3)]], 1, 1),
        ([[("T", 0, 100, 8, 0)]], 0, 0),
    ],
    ids=[
        *("the front", "one behind", "a cancel ahead", "a cancel behind", "shrunk", "grown", "moved"),
        *("beyond an iceberg", "refilled", "passed over", "an unknown order", "no fills given", "hidden"),
    ],
)
def test_worked_orders(events, exact, pessimistic):
    assert (filled(*events), filled(*events, model="pessimistic")) == (exact, pessimistic)


def test_an_order_of_our_own_time_may_be_behind_us():
    events = BEHIND, [("C", 1, 100, 5, 1)], sale(100, 3, 2, 3)
    assert filled(*events, times=START_NS + MS * np.array([0, 1, 1, 2, 3, 4, 5, 6])) == 2


def test_a_cancel_counts_while_our_price_is_below_the_tenth_level():
    far_ask = [("M", -1, 130, 9, 2)]
    above = [("A", 1, 101 + at, 1, 20 + at) for at in range(12)]
    gone = [("C", *record[1:]) for record in above]
    events = far_ask + BEHIND, above, [("C", 1, 100, 5, 1)], gone, [("T", -1, 100, 2, 0), ("C", 1, 100, 2, 3)]
    assert (filled(*events), filled(*events, model="pessimistic")) == (2, 0)


def test_a_routine_snapshot_keeps_our_place():
    again = [("A", -1, 101, 9, 2), ("A", 1, 99, 9, 9), ("A", 1, 100, 5, 1), *BEHIND]
    snapshot = [(*record, F_SNAPSHOT) for record in [("R", 0, None, 0, 0), *again]]
    for order_id, lots in ((1, 0), (3, 2)):
        records = mbo(*OPENING, BEHIND, snapshot, sale(100, order_id, 2, 3), *QUIET)
        records["ts_event"][5:9] = records["ts_event"][:4]
        market = market_of(records)
        assert len(market.stretches) == 1
        fills = fifo.simulated(market, EXACT, np.array([0]), len(market) - 1, 10, 0)
        assert fills[0].total() == lots


def test_it_needs_order_ids():
    with pytest.raises(FoxrlError, match="needs order ids"):
        sim_config_of(market_of(rough_books(0, 50)), 5, fill="exact")


@pytest.mark.parametrize(
    ("loader", "pattern"), [("mbo", "es-other/*.mbo.dbn.zst"), ("lobster", "itch2003/yhoo/*2003-01-13*")]
)
def test_real_fills_equal_the_replay_s(real_data, loader, pattern):
    path = next(real_data.glob(pattern))
    market, messages = load(path, loader), list(read_messages(path))
    starts = fifo.starts_in(market, 300)
    for terms in ((starts, 300, 1, 0), (starts, 300, 50, 1000)):
        truth, ours = fifo.replayed(messages, market, *terms), fifo.simulated(market, EXACT, *terms)
        assert len(truth) > 4000 and np.mean(list(map(dict.__eq__, ours, truth))) >= 0.999
        assert not any(map(fifo.lead, ours, truth))
        assert np.mean(list(map(dict.__eq__, fifo.simulated(market, QueueModel(), *terms), truth))) < 0.995
