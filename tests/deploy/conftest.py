"""Barely trained policies, which send many orders, and a simple exchange for them."""

import numpy as np
import pytest

import foxrl
from foxrl.market.records import has_order_ids
from tests.deploy.test_live import FROM_FILE, LIMITED, LIVELY, QUOTING
from tests.sim.order_flow import order_flow
from tests.support.books import dbn_bytes, rough_books
from tests.support.command import BRIEF_FLOW
from tests.support.orders import mbo_of

BOOKS, ORDERS = rough_books(0, 1500), mbo_of(order_flow(0, "anywhere", 1500))
SETTINGS = {
    "trade": [*LIVELY, "encoder=mamba2", "task.max_position=2", "task.lots=2"],
    "parent": [*LIVELY, "task=execute", "actions=desk", *LIMITED[:2], "task.min_horizon=10"],
    "capped": [*LIVELY, "task=execute", "actions=desk", *LIMITED],
    "clock": [
        *LIVELY,
        "task=execute",
        "task.lots=20",
        "loader.snapshot_interval=5ms",
        "loader.max_gap_s=0.05",
    ],
    "quotes": [*LIVELY, *QUOTING],
    "orders": [*LIVELY, "loader=mbo", "latency_us=0", "task.max_position=3"],
    "flow": [*BRIEF_FLOW, "stress_episodes=0", "agent.chunk=2", "task.max_position=3"],
}


def records_for(name):
    return ORDERS if name == "orders" else BOOKS


@pytest.fixture(scope="package")
def runs(tmp_path_factory):
    class Runs(dict):
        def __missing__(self, name):
            folder, records = tmp_path_factory.mktemp(name), records_for(name)
            schema = "mbo" if has_order_ids(records) else "mbp-10"
            (folder / "book.dbn").write_bytes(dbn_bytes(records, schema=schema))
            data = [f"loader.path={folder}/book.dbn", f"loader.cache={folder}", "explain=false"]
            self[name] = foxrl.train([*FROM_FILE, *SETTINGS[name], *data], folder / "run", quiet=True)
            return self[name]

    return Runs()


class Venue:
    """It answers late and at random: an order may fill after its cancel was sent, or be rejected."""

    def __init__(self, seed):
        self.random, self.open, self.cancels, self.position = np.random.default_rng(seed), {}, [], 0
        self.sent = []

    def take(self, requests):
        self.sent += requests
        for request in requests:
            if request.kind == "cancel":
                self.cancels.append(request.order_id)
            else:
                self.open[request.order_id] = request

    def exposure(self, side):
        return side * self.position + sum(order.lots for order in self.open.values() if order.side == side)

    def answer(self, policy):
        chance = self.random.random()
        if self.cancels and chance < 0.4:
            if self.open.pop(order_id := self.cancels.pop(0), None):
                self.take(policy.cancelled(order_id))
        elif self.open and chance > 0.6:
            order = self.open.pop(list(self.open)[self.random.integers(len(self.open))])
            if chance > 0.97:
                return self.take(policy.rejected(order.order_id))
            lots, fill_id = int(self.random.integers(1, order.lots + 1)), int(self.random.integers(2**40))
            self.position += order.side * lots
            if lots < order.lots:
                self.open[order.order_id] = order._replace(lots=order.lots - lots)
            for _ in range(1 + (chance < 0.7)):
                self.take(policy.filled(order.order_id, lots, fill_id))


def play(policy, venue, records, has_parent=False, each=lambda: None):
    decisions = []
    for record in records:
        if decision := policy.feed(record):
            decisions.append(decision)
            if venue:
                venue.take(decision.requests)
        if venue:
            venue.answer(policy)
        if has_parent and not policy.is_active and not (venue and venue.open):
            policy.start(-1)
            if venue:
                venue.position = 0
        each()
    return decisions


def real(run, **terms):
    """For a feed from a file, which does not show its orders."""
    return foxrl.load_policy(run, **{"paper": False, "feed_shows_ours": False} | terms)


def until_request(policy, records, kind):
    """With an exchange that refuses all other orders."""
    for record in records:
        requests = list(getattr(policy.feed(record), "requests", ()))
        for request in requests:
            if request.kind == kind:
                return request
            requests += policy.cancelled(request.order_id)
    raise AssertionError(kind)
