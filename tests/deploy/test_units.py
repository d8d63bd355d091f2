"""Plain books and trades, and sizes in the data's own unit."""

from collections import namedtuple
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import foxrl
from foxrl.api import load_policy
from foxrl.deploy.live import LivePolicy
from foxrl.deploy.trained import Trained
from foxrl.learn.checkpoint import find_checkpoint
from foxrl.market.records import UNDEFINED_PRICE
from tests.deploy.conftest import BOOKS, play, real
from tests.support.books import START_NS

SIDES = {b"B": "buy", b"A": "SELL"}
SIDED = BOOKS[(BOOKS["action"] != b"T") | (BOOKS["side"] != b"N")][:400]


def plain(record, shape="lists", unit=1):
    time = int(record["ts_recv"])
    if record["action"] == b"T":
        return {
            "time": time,
            "price": record["price"] / 1e9,
            "size": record["size"] * unit,
            "side": SIDES[record["side"]],
        }
    prices = np.where(record["levels"]["price"] == UNDEFINED_PRICE, np.nan, record["levels"]["price"] / 1e9)
    bids, asks = (
        list(zip(prices[:, side], record["levels"]["size"][:, side] * unit, strict=True)) for side in (0, 1)
    )
    if shape == "lists":
        return {"time": time, "bids": bids[::-1], "asks": asks}
    row = {"time": pd.Timestamp(time, tz="Asia/Tokyo" if shape == "series" else None)}
    for name, levels in (("bid", bids), ("ask", asks)):
        for level, (price, size) in enumerate(levels, 1):
            row |= {f"{name}_price_{level}": price, f"{name}_size_{level}": size}
    return pd.Series(row) if shape == "series" else namedtuple("Row", row)(**row)


@pytest.mark.parametrize("shape", ["lists", "series", "tuple"])
def test_plain_records_give_the_decisions_of_databento_s(runs, shape):
    expected, found = (
        play(load_policy(runs["trade"]), None, records)
        for records in (SIDED, [plain(each, shape) for each in SIDED])
    )
    assert found == expected and len(found) > 40


def test_a_trade_without_a_side_has_that_of_its_quote(runs):
    policy = load_policy(runs["trade"])
    policy.feed({"time": START_NS, "bids": [(25, 5)], "asks": [(25.5, 5)]})
    for price in (25.5, 25.25, 24.75):
        policy.feed({"time": START_NS + 1, "price": price, "size": 2, "side": np.nan})
    assert policy._decider.stream.tape._used.events[1:, 2].tolist() == [2, -2]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"price": 1, "size": 1}, "lacks 'time'"),
        ({"time": START_NS // 10**9, "price": 1, "size": 1}, "nanoseconds since 1970"),
        ({"time": START_NS, "price": 1, "size": -1}, "its size is -1"),
        ({"time": START_NS, "price": 1e30, "size": 1}, "its price"),
        ({"time": START_NS, "price": 1, "size": 1, "side": "bid"}, "not buy or sell"),
        ({"time": START_NS, "bids": [(1, 1)]}, "lacks 'asks'"),
        ({"time": START_NS, "bids": [1, 1], "asks": []}, "no plain book"),
    ],
)
def test_a_bad_plain_record_is_refused_with_its_cause(runs, row, cause):
    with pytest.raises(foxrl.FoxrlError, match=cause):
        load_policy(runs["trade"]).feed(row)


def test_a_gateway_sees_only_the_data_s_own_unit(runs):
    trained = Trained(find_checkpoint(runs["parent"].folder))
    trained.feed.lot_size = 0.001
    whole, small = real(runs["parent"]), LivePolicy(trained, None, None, 0, False, None, False)
    whole.start(-1, 30), small.start(-1, 0.03)
    for record in SIDED[:200]:
        expected, found = whole.feed(record), small.feed(plain(record, unit=0.001))
        assert (found and replace(found, orders=(), position=0, requests=())) == (
            expected and replace(expected, orders=(), position=0, requests=())
        )
        for ours, theirs in zip(found.requests, expected.requests, strict=True) if found else ():
            assert ours == theirs._replace(lots=theirs.lots / 1000)
            if ours.kind != "cancel":
                (
                    small.filled(ours.order_id, ours.lots, None, 25),
                    whole.filled(theirs.order_id, theirs.lots, None, 25),
                )
    assert (small.position, small.lot_size) == (-0.03, 0.001)
    assert small.ledger()["profit"].item() == pytest.approx(whole.ledger()["profit"].item() / 1000)
    assert small.blotter()["lots"].tolist() == (whole.blotter()["lots"] / 1000).tolist()
    with pytest.raises(foxrl.FoxrlError, match=r"Try 0\.001 or 0\.002"):
        small.start(1, 0.0015)
    with pytest.raises(foxrl.PolicyStopped, match="cannot be counted") as stopped:
        small.filled(1, 0.0005)
    assert stopped.value.position == -0.03
