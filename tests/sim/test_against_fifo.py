"""The default fills against the true ones, which benchmarks/fifo.py works out order by order."""

import numpy as np
import pytest

from benchmarks.fifo import compare
from benchmarks.order_by_order import NEVER, read_mbo, replay
from foxrl.market.records import BID, F_LAST

MBO = np.dtype(
    [
        ("action", "S1"),
        ("side", "S1"),
        *((name, "i8") for name in ("price", "size", "order_id", "flags", "ts_recv")),
    ]
)


def true_fill(*events):
    """Of a buy order that joins behind order 1, of five lots, at book 1. Order 3 then joins behind it."""
    opening = [[("A", "A", 101, 9, 2)], [("A", "B", 100, 5, 1)], [("A", "B", 100, 5, 3)]]
    records = [
        (*record, F_LAST * (record is event[-1]), 1) for event in (*opening, *events) for record in event
    ]
    return replay(np.array(records, MBO)).true_fill[1, BID]


def sale(order, lots, left):
    rest = ("M", "B", 100, left, order) if left else ("C", "B", 100, lots, order)
    return [("T", "A", 100, lots, 9), ("F", "B", 100, lots, order), rest]


@pytest.mark.parametrize(
    ("events", "book"),
    [
        ([sale(1, 5, 0)], NEVER),
        ([sale(1, 5, 0), sale(3, 1, 4)], 4),
        ([[("M", "B", 100, 4, 1)], sale(1, 1, 3)], NEVER),
        ([[("C", "B", 100, 5, 3)], [("M", "B", 100, 6, 1)], sale(1, 1, 5)], 5),
        ([[("C", "B", 100, 5, 3)], sale(1, 7, 3)], 4),
        ([[("C", "B", 100, 5, 3), ("C", "B", 100, 5, 1), ("A", "B", 98, 1, 5)], [("A", "A", 100, 1, 4)]], 4),
    ],
    ids=["the front", "one behind", "shrunk", "grown", "refilled", "the far quote"],
)
def test_the_truth_on_worked_orders(events, book):
    assert true_fill(*events) == book


@pytest.mark.parametrize("rest", [100, 600])
def test_the_default_is_close_to_the_truth_and_never_early(real_data, rest):
    history = replay(read_mbo(next(real_data.glob("es-other/*.mbo.dbn.zst")), None, 10**6))
    orders, scores = compare("ES", history, rest)
    assert orders > 7000
    for agreement, bias, exact, early, _ in scores["pessimistic"]:
        assert agreement >= 98 and -1.5 <= bias <= 0 and exact >= 60 and early == 0
    assert all(early > 0 for _, _, _, early, _ in scores["optimistic"])
