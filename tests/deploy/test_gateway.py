"""A live policy with real orders: reports by id, a stale feed, and a restart."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import foxrl
from foxrl.contracts.data import Feed
from foxrl.deploy.saving import plain, restored
from foxrl.market.records import has_order_ids
from foxrl.market.tape import Tape
from foxrl.native.structs import struct_of
from tests.deploy.test_live import FROM_FILE, LIMITED, LIVELY, QUOTING, backtest, trained_on
from tests.sim.order_flow import order_flow
from tests.support.books import MS, START_NS, TICK, dbn_bytes, rough_books, still
from tests.support.command import BRIEF_FLOW, install_plugin
from tests.support.orders import all_events, mbo_of
from tests.support.parts import market_of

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


@pytest.fixture(scope="module")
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
            decisions.append((decision, decision.requests))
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


@pytest.mark.parametrize(("name", "ends"), [("trade", (-2, 2)), ("quotes", (-6, 6)), ("parent", (-60, 0))])
@settings(max_examples=15)
@given(seed=st.integers(0, 2**32))
def test_no_order_could_ever_pass_the_limit(runs, name, ends, seed):
    policy, venue = (
        runs.setdefault((name, "real"), None) or foxrl.load_policy(runs[name], paper=False),
        Venue(seed),
    )
    runs[name, "real"] = policy
    policy.restore(runs.setdefault((name, "fresh"), policy.save()))

    def check():
        assert policy.position == venue.position
        assert venue.exposure(1) <= ends[1] and venue.exposure(-1) <= -ends[0]

    play(policy, venue, BOOKS[:500], name == "parent", check)
    assert len(venue.sent) > 5 and set(policy.warnings) <= {
        "duplicate_fill",
        "rejected",
        "close_unfilled",
        "unlike_training",
    }


@pytest.mark.parametrize("paper", [True, False])
@pytest.mark.parametrize("name", ["trade", "capped", "clock", "quotes", "orders", "flow"])
def test_restored_at_any_record_it_goes_on_as_if_unbroken(runs, name, paper):
    records, has_parent = records_for(name)[:170], name in ("capped", "clock")
    whole, *turns = (foxrl.load_policy(runs[name], paper=paper) for _ in range(3))
    expected, found, venue = play(whole, None if paper else Venue(1), records, has_parent), [], Venue(1)
    for at, record in enumerate(records):
        policy, other = turns[at % 2], turns[1 - at % 2]
        if at % 50 == 49:
            policy = turns[at % 2] = foxrl.load_policy(runs[name], paper=paper)
        policy.restore(json.loads(json.dumps(other.save(), allow_nan=False)))
        found += play(policy, None if paper else venue, [record], has_parent)
    assert found == expected and len(found) > 15 and policy.warnings == whole.warnings


def test_a_struct_reads_what_its_layout_holds():
    layout = np.dtype([("a", "i1"), ("b", [("c", "f8"), ("d", "i4")], 2), ("e", "S1")], align=True)
    record = np.array([(1, [(2.5, 3), (4.5, 5)], b"T")], layout)
    assert struct_of(layout).unpack(record) == (1, 2.5, 3, 4.5, 5, b"T")
    assert struct_of(layout[["a", "e"]]).unpack(record) == (1, b"T")


def test_a_state_must_be_this_policy_s_and_unchanged(runs):
    policy = foxrl.load_policy(runs["trade"])
    state = policy.save()
    for taker, given_state, cause in [
        (policy, {"position": 1}, "no state of format 1"),
        (policy, state | {"book": ["list", [7, None]]}, "has changed"),
        (foxrl.load_policy(runs["quotes"]), state, "another policy"),
        (foxrl.load_policy(runs["trade"], paper=False), state, "paper=True"),
    ]:
        with pytest.raises(foxrl.FoxrlError, match=cause):
            taker.restore(given_state)


def test_a_feature_s_own_memory_is_saved_or_named():
    class Feature:
        def __init__(self):
            self.last, self.seen, self.log = None, {}, np.log

    used = Feature()
    used.last, used.seen = np.arange(3.0), {(1, 2): [float("nan"), np.float32(2)]}
    np.testing.assert_equal(vars(restored(json.loads(json.dumps(plain(used))), Feature(), {})), vars(used))
    used.last = np.random.default_rng(0)
    with pytest.raises(foxrl.FoxrlError, match=r"Feature\.last holds a Generator"):
        plain(used)


def until_request(policy, records, kind):
    """With an exchange that refuses all other orders."""
    for record in records:
        requests = list(getattr(policy.feed(record), "requests", ()))
        for request in requests:
            if request.kind == kind:
                return request
            requests += policy.cancelled(request.order_id)
    raise AssertionError(kind)


def test_duplicate_late_and_unknown_reports_are_counted(runs):
    policy = foxrl.load_policy(runs["parent"], paper=False)
    policy.start(1)
    order = until_request(policy, BOOKS, "limit")
    assert order.lots > 2
    policy.filled(order.order_id, 1, "a"), policy.filled(order.order_id, 1, "a")
    policy.filled(order.order_id, order.lots), policy.filled(999, 1), policy.cancelled("x")
    policy.cancelled(order.order_id), policy.filled(order.order_id, 1, "b")
    counts = {kind: policy.warnings[kind] for kind in ("duplicate_fill", "unknown_order", "late_fill")}
    assert policy.position == 2 and counts == {"duplicate_fill": 2, "unknown_order": 2, "late_fill": 1}
    for lots in (0, -1, 0.5, float("nan"), "1"):
        with pytest.raises(foxrl.FoxrlError, match="is not possible"):
            policy.filled(order.order_id, lots)


def test_a_late_fill_past_the_limit_is_an_error_and_stops_new_orders(runs):
    policy, records = foxrl.load_policy(runs["trade"], paper=False), iter(BOOKS)
    sent = []
    while len({order.side for order in sent}) == len(sent):
        sent.append(until_request(policy, records, "limit"))
        policy.cancelled(sent[-1].order_id)
    first, second = (order for order in sent if order.side == sent[-1].side)
    policy.filled(first.order_id, 2)
    with pytest.raises(foxrl.FoxrlError, match="outside -2 to 2"):
        policy.filled(second.order_id, 2)
    later = [decision for decision, _ in play(policy, None, [next(records) for _ in range(200)])]
    assert policy.position == 2 * first.side and {one.order for one in later} == {"cancel", "close"}
    policy.reconcile(0)
    assert until_request(policy, records, "limit")


def test_a_record_out_of_order_is_counted(runs):
    policy = foxrl.load_policy(runs["trade"])
    policy.feed(still(100, 50)), policy.feed(still(100, 40))
    assert policy.warnings == {"record_out_of_order": 1}


@pytest.mark.parametrize("name", ["trade", "orders"])
def test_its_estimate_of_the_queue_is_the_simulator_s(runs, name):
    run = runs[name]
    if name == "trade":
        terms = [*FROM_FILE, *SETTINGS[name], f"loader.path={run.folder.parent}/book.dbn", "latency_us=0"]
        run = foxrl.train([*terms, "fill.model=probabilistic", "explain=false"], quiet=True)
    on_paper, told, queues = foxrl.load_policy(run), foxrl.load_policy(run), []
    for record in records_for(name):
        decision = on_paper.feed(record)
        account = on_paper._decider.episode._simulator.accounts[0]
        order = account["orders"][0]
        working = int(order["side"] * order["lots"]), int(order["price"]) * TICK / 1e9
        if estimate := told.feed(record, foxrl.Account(int(account["position"]), 0, *working, None)):
            queues.append((estimate.state["order_queue_ahead"], decision.state["order_queue_ahead"]))
    ours, simulated = np.transpose(queues)
    assert len(set(simulated)) > 8 and np.mean(ours == simulated) > 0.99


def test_on_a_stale_book_it_only_cancels_and_the_close_still_comes(runs, said):
    policy, records = foxrl.load_policy(runs["clock"], paper=False, stale_after="12ms"), iter(BOOKS)
    policy.start(1, deadline="2s")
    order = until_request(policy, records, "limit")
    began_ns, requests = policy._decider.stream.now_ns, []
    for now_ns in range(began_ns, began_ns + 2100 * MS, MS):
        pending = list(getattr(policy.tick(now_ns), "requests", ()))
        for request in pending:
            requests.append((now_ns, policy.is_stale, request))
            if request.kind == "cancel":
                pending += policy.cancelled(request.order_id)
    *before, (close_ns, _, close) = [one for one in requests if one[1]]
    assert all(request.kind == "cancel" for _, _, request in before) and order.lots
    assert list(policy._decider.tracker.open.values())[-1].kind == "close"
    assert not [sent for sent in policy._decider.tracker.open.values() if sent.kind == "limit"]
    assert close.kind == "market" and 2000 * MS <= close_ns - START_NS <= 2011 * MS
    assert policy.warnings["stale"] == 1 and "The feed is stale" in said()


def test_a_silence_between_rows_cancels_the_quotes(runs):
    policy = foxrl.load_policy(runs["quotes"], paper=False, stale_after="1s")
    order = until_request(policy, BOOKS, "limit")
    assert policy.tick(START_NS + 900 * MS) is None and not policy.is_stale
    decision = policy.tick(START_NS + 3000 * MS)
    assert ("cancel", order.order_id) in [request[:2] for request in decision.requests] and policy.is_stale
    late = [policy.feed(still(100, 1500 + at)) for at in range(9)]
    assert {one.order for decision in filter(None, late) for one in decision.orders} == {"cancel"}


@pytest.mark.parametrize(
    "deadline",
    ["3s", timedelta(seconds=3), START_NS + 3100 * MS, datetime.fromtimestamp(START_NS / 1e9 + 3.1, UTC)],
)
@pytest.mark.parametrize("more", [0, 9], ids=["no row since", "some rows"])
def test_a_deadline_in_time_closes_though_no_more_rows_come(runs, deadline, more):
    policy = foxrl.load_policy(runs["parent"], paper=False)
    play(policy, None, [still(100, at) for at in range(80, 100)])
    policy.start(-1, 30, deadline)
    for decision, requests in play(policy, None, [still(100, 100 + at) for at in range(more)]):
        assert decision.order != "close"
        for request in requests:
            policy.cancelled(request.order_id)
    assert policy.tick(START_NS + 3090 * MS) is None
    close = policy.tick(START_NS + 3110 * MS)
    assert close.order == "close" and [request[2:4] for request in close.requests] == [(-1, 30)]


def test_a_parent_outside_its_training_gets_a_warning_and_is_worked(runs, said):
    policy = foxrl.load_policy(runs["parent"])
    policy.start(1, 30, 15)
    assert not policy.warnings
    policy.start(1, 500, 90)
    *_, close = decisions = [decision for decision, _ in play(policy, None, BOOKS)]
    assert policy.warnings["outside_training"] == 2 and "9 to 60 lots, and not 500" in said()
    assert len(decisions) == 91 and close.position + close.lots <= 500 and close.position > 60
    for wrong in (
        {"lots": 0},
        {"lots": 1.5},
        {"deadline": "soon"},
        {"deadline": START_NS},
        {"limit_price": np.nan},
    ):
        with pytest.raises(foxrl.FoxrlError, match=r"not possible|has passed"):
            policy.start(1, **wrong)


@pytest.mark.parametrize("side", [1, -1])
def test_no_order_is_priced_beyond_the_limit_price(runs, side):
    policy, venue = foxrl.load_policy(runs["parent"], paper=False), Venue(0)
    limit = BOOKS[3]["levels"]["price"][0, 0] / 1e9 - side * 0.1
    policy.start(side, limit_price=limit)
    play(policy, venue, BOOKS[:200])
    assert venue.sent and all(
        side * order.price <= side * limit and not order.price % 0.25 for order in venue.sent
    )


def test_a_cap_on_participation_holds_whatever_fills(runs):
    policy, venue = foxrl.load_policy(runs["capped"], paper=False), Venue(0)
    policy.start(1)
    traded = 0
    for record in BOOKS[:200]:
        traded += int(record["size"]) * (record["action"] == b"T")
        play(policy, venue, [record])
        assert venue.exposure(1) <= traded / 4
    assert venue.position > 0


def test_it_says_when_the_feed_is_unlike_its_training(runs):
    policy, thick = foxrl.load_policy(runs["trade"]), BOOKS.copy()
    play(policy, None, BOOKS[:700])
    assert not policy.unusual_inputs
    thick["levels"]["size"] *= 1000
    play(policy, None, thick[700:])
    assert "depth.log_lots" in policy.unusual_inputs and policy.warnings["unlike_training"]
    again = foxrl.load_policy(runs["trade"])
    again.restore(policy.save())
    assert again.unusual_inputs == policy.unusual_inputs


def test_reports_and_accounts_do_not_mix(runs):
    with pytest.raises(foxrl.FoxrlError, match="paper=False"):
        foxrl.load_policy(runs["trade"]).filled(1, 1)
    policy = foxrl.load_policy(runs["trade"], paper=False)
    with pytest.raises(foxrl.FoxrlError, match="keeps its own account"):
        policy.feed(BOOKS[0], foxrl.Account())
    order = until_request(policy, BOOKS, "limit")
    with pytest.raises(foxrl.FoxrlError, match="still open"):
        policy.start()
    assert policy.stop() == (order._replace(kind="cancel"),) and not play(policy, None, BOOKS[900:])


def test_the_tape_holds_what_a_file_s_reader_unpacks(monkeypatch):
    monkeypatch.setattr("foxrl.market.tape._FIRST_ROOM", 8)
    monkeypatch.setattr("foxrl.market.tape._RECORDS_AHEAD", 16)
    tape, expected = Tape(Feed("", (), TICK, 1, 60)), all_events(market_of(ORDERS))
    for record in ORDERS:
        tape.add(record.tobytes(), int(record["ts_recv"]), 1, is_shown=True)
    found = tape._used._replace(removals=tape._used.removals[: len(expected.removals)])
    np.testing.assert_equal(
        found._replace(queue_news=found.queue_news[:-2]),
        expected._replace(queue_news=expected.queue_news[:-2]),
    )
    assert len(expected.removals) > 100 and expected.queue_news[:, 1].any()


def test_a_plugin_s_feature_is_computed_live_and_saved(site):
    source = (Path(__file__).parents[2] / "examples/foxrl-desk/foxrl_desk/__init__.py").read_text()
    install_plugin(site, "desk_feature", "feature", "trade_sign", f"{source}\nPlugin = TradeSign")
    run = trained_on(BOOKS, *FROM_FILE, *LIVELY, "features.use=[basic,trade_sign,averages]", "explain=false")
    before, after = foxrl.load_policy(run), foxrl.load_policy(run)
    decisions = play(before, None, BOOKS[:700])
    after.restore(before.save())
    decisions += play(after, None, BOOKS[700:])
    signs = backtest(run)[0].sim_config.market.feature("trade_sign.last").tolist()
    assert [decision.state["trade_sign.last"] for decision, _ in decisions] == signs and len(set(signs)) > 1
