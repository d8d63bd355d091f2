"""A live policy with real orders: reports by id, deadlines and a stale feed. See also tests/hostile."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import foxrl
from foxrl.contracts.data import Feed
from foxrl.deploy.episode import RealAccount
from foxrl.market.tape import Tape
from foxrl.native.structs import struct_of
from tests.deploy.conftest import BOOKS, ORDERS, SETTINGS, Venue, play, real, records_for, until_request
from tests.deploy.test_live import FROM_FILE, LIVELY, backtest, trained_on
from tests.support.books import MS, START_NS, TICK, still
from tests.support.command import install_plugin
from tests.support.orders import all_events
from tests.support.parts import market_of


def test_a_struct_reads_what_its_layout_holds():
    layout = np.dtype([("a", "i1"), ("b", [("c", "f8"), ("d", "i4")], 2), ("e", "S1")], align=True)
    record = np.array([(1, [(2.5, 3), (4.5, 5)], b"T")], layout)
    assert struct_of(layout).unpack(record) == (1, 2.5, 3, 4.5, 5, b"T")
    assert struct_of(layout[["a", "e"]]).unpack(record) == (1, b"T")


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
    account = on_paper._decider.episode._simulator.accounts[0]

    def as_on_paper(time_ns):
        order = account["orders"][0]
        legs = [(int(order["side"] * order["lots"]), int(order["price"]), 0), *[(0, 0, 0)] * 3]
        return RealAccount(int(account["position"]), 0, legs)

    told._decider._account_at = as_on_paper
    for record in records_for(name):
        decision, estimate = on_paper.feed(record), told.feed(record)
        if estimate and estimate.order != "close":
            queues.append((estimate.state["order_queue_share"], decision.state["order_queue_share"]))
    ours, simulated = np.transpose(queues)
    assert len(set(simulated)) > 8 and np.mean(ours == simulated) > 0.99


def test_on_a_stale_book_it_only_cancels_and_the_close_still_comes(runs, said):
    policy, records = real(runs["clock"], stale_after="12ms"), iter(BOOKS)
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
    assert close.order_id == policy.open_orders[-1] and order.order_id not in policy.open_orders
    assert close.kind == "market" and 2000 * MS <= close_ns - START_NS <= 2011 * MS
    assert policy.warnings["stale"] == 1 and "The feed is stale" in said()


def test_a_silence_between_rows_cancels_the_quotes(runs):
    policy = real(runs["quotes"], stale_after="1s")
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
    policy = real(runs["parent"])
    play(policy, None, [still(100, at) for at in range(80, 100)])
    policy.start(-1, 30, deadline)
    policy.tick(START_NS + 100 * MS - 1)
    for decision in play(policy, None, [still(100, 100 + at) for at in range(more)]):
        assert decision.order != "close"
        for request in decision.requests:
            policy.cancelled(request.order_id)
    assert policy.tick(START_NS + 3090 * MS) is None
    close = policy.tick(START_NS + 3110 * MS)
    assert close.order == "close" and [request[2:4] for request in close.requests] == [(-1, 30)]


def test_a_parent_outside_its_training_gets_a_warning_and_is_worked(runs, said):
    policy = foxrl.load_policy(runs["parent"])
    policy.start(1, 30, 15)
    assert not policy.warnings
    policy.stop(), policy.start(1, 5000, 90)
    *_, close = decisions = play(policy, None, BOOKS)
    assert policy.warnings["outside_training"] == 2 and "9 to 60 lots, and not 5,000" in said()
    assert len(decisions) == 91 and close.position + close.lots <= 5000 and close.position > 60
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
    policy, venue = real(runs["parent"]), Venue(0)
    limit = BOOKS[3]["levels"]["price"][0, 0] / 1e9 - side * 0.1
    policy.start(side, limit_price=limit)
    play(policy, venue, BOOKS[:200])
    assert venue.sent and all(
        side * order.price <= side * limit and not order.price % 0.25 for order in venue.sent
    )


def test_a_cap_on_participation_holds_whatever_fills(runs):
    policy, venue = real(runs["capped"]), Venue(0)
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


def test_paper_takes_no_reports_and_a_start_waits_for_them(runs):
    with pytest.raises(foxrl.FoxrlError, match="paper=False"):
        foxrl.load_policy(runs["trade"]).filled(1, 1)
    policy = real(runs["trade"])
    order = until_request(policy, BOOKS, "limit")
    with pytest.raises(foxrl.FoxrlError, match="still open"):
        policy.start()
    assert order._replace(kind="cancel") in policy.stop()
    assert {
        request.kind for decision in play(policy, None, BOOKS[900:]) for request in decision.requests
    } <= {"cancel"}


def test_the_tape_holds_what_a_file_s_reader_unpacks(monkeypatch):
    monkeypatch.setattr("foxrl.market.tape._FIRST_ROOM", 8)
    monkeypatch.setattr("foxrl.market.tape._RECORDS_AHEAD", 16)
    tape, expected = Tape(Feed("", (), TICK, 1, 60)), all_events(market_of(ORDERS))
    for record in ORDERS:
        tape.read(record.tobytes(), int(record["ts_recv"]), 1)
        tape.add()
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
    assert [decision.state["trade_sign.last"] for decision in decisions] == signs and len(set(signs)) > 1
