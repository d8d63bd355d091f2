"""Each way in which a real feed or exchange has tripped a policy. Each policy here has only one action."""

import json
import logging
from unittest import mock

import numpy as np
import pytest

import foxrl
from foxrl.deploy.actor import Actor
from foxrl.deploy.states import NEXT_ORDER_STATE, NEXT_STAGE, OrderState, Stage
from foxrl.market.records import F_MAYBE_BAD_BOOK
from foxrl.plugins.actions.tables import Desk
from foxrl.slots import Command
from tests.deploy.test_live import LIVELY
from tests.support.books import DAY_MS, HOUR_MS, MS, START_NS, book, dbn_bytes, in_time_order, trade
from tests.support.orders import mbo
from tests.support.vendor import status_bytes

NOON = DAY_MS + 17 * HOUR_MS  # of 2 January in New York, in ms
HOURS = {"hours": "08:30-15:00", "timezone": "America/Chicago"}
OPEN, CLOSE = DAY_MS + 14.5 * HOUR_MS, DAY_MS + 21 * HOUR_MS
JOIN, IMPROVE, TAKE, KEEP = Command("limit"), Command("limit", ticks=1), Command("market"), Command("keep")
_PARENT = ["task=execute", "actions=desk", "task.baselines=[twap]", "task.learn_from=null", "task.lots=10"]
_SETTINGS = {"parent": _PARENT, "capped": [*_PARENT, "task.lots=1000", "task.max_participation=0.2"]}
_SETTINGS["trade"] = ["actions=pruned", "task.max_position=2", "task.baselines=[long]"]


def quotes(at, bids=(), asks=(), spread=1, **terms):
    """Others show 50 lots a level. `bids` and `asks` are added to theirs, as (price, lots)."""
    sides = [{400 - depth: 50 for depth in range(10)}, {400 + spread + depth: 50 for depth in range(10)}]
    for levels, ours in zip(sides, (bids, asks), strict=True):
        for price, lots in ours:
            levels[price] = levels.get(price, 0) + lots
    return book(
        *(dict(sorted(each.items(), reverse=not side)[:10]) for side, each in enumerate(sides)), at, **terms
    )


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    records = in_time_order(*(quotes(NOON + 1000 * second) for second in range(900)))
    (folder / "book.dbn").write_bytes(dbn_bytes(records, {"ESH4": [1, 1]}))
    usual = [
        *LIVELY,
        "loader=mbp10",
        f"loader.path={folder}/book.dbn",
        f"loader.cache={folder}",
        "impact=none",
    ]
    usual += ["loader.snapshot_interval=1s", "horizon=60", "explain=false", "test_episodes=4"]

    def gateway(action, name="parent", **terms):
        if not (folder / name).exists():
            foxrl.train([*usual, *_SETTINGS[name]], folder / name, quiet=True)
        policy = foxrl.load_policy(folder / name, **{"paper": False} | terms)
        return Gateway(policy, action if isinstance(action, int) else Desk.orders.index(action))

    return gateway


class Gateway:
    """Market orders fill at once, and limit orders rest. It refuses so many cancels and market orders."""

    def __init__(self, policy, action):
        self.policy, self.action, self.refusals, self.rejections = policy, action, 0, 0
        self.resting, self.sent, self.decisions, self.at = {}, [], [], 0

    def feed(self, *records):
        for record in records:
            self._act(self.policy.feed, record)

    def tick(self, at):
        self.at = at
        self._act(self.policy.tick, START_NS + round(at * MS))

    def run(self, first, seconds, records=lambda at: [quotes(at)]):
        for at in np.arange(seconds) * 1000 + first:
            self.feed(*records(at + 100))
            for part in (500, 1000):
                self.tick(at + part)

    def send(self, requests):
        for request in requests:
            self.sent.append((self.at, request))
            order_id = request.order_id
            if request.kind == "limit":
                self.resting[order_id] = request
            elif request.kind == "market":
                self.rejections -= 1
                is_rejected = self.rejections >= 0
                self.send(
                    self.policy.rejected(order_id)
                    if is_rejected
                    else self.policy.filled(order_id, request.lots)
                )
            elif self.refusals:
                self.refusals -= 1
                self.send(self.policy.cancel_rejected(order_id))
            else:
                del self.resting[order_id]
                self.send(self.policy.cancelled(order_id))

    def of_kind(self, kind):
        return [request for _, request in self.sent if request.kind == kind]

    def _act(self, call, argument):
        with mock.patch.object(Actor, "act", lambda *_: self.action):
            decision = call(argument)
        if decision:
            self.decisions.append(decision)
            self.send(decision.requests)


def working(desk, action=JOIN, seconds=3, deadline=None, **terms):
    gateway = desk(action, **terms)
    gateway.policy.start(1, deadline=deadline)
    gateway.run(NOON, seconds)
    return gateway


def test_every_report_has_a_meaning_in_every_state():
    assert all(
        (state, report) in NEXT_ORDER_STATE
        for state in OrderState
        for report in ("refusal", "last_fill", "gone", "reconcile")
    )
    assert all(
        (stage, event) in NEXT_STAGE
        for stage in Stage
        for event in ("fill", "bust", "stop", "fail", "reconcile")
    )


@pytest.mark.parametrize(("shows_ours", "highest"), [(None, 401), (False, 419)])
def test_it_does_not_outbid_itself(desk, shows_ours, highest):
    gateway = desk(IMPROVE, feed_shows_ours=shows_ours)
    gateway.policy.start(1)
    gateway.run(
        NOON,
        19,
        lambda at: [
            quotes(at, [(each.price * 4, each.lots) for each in gateway.resting.values()], spread=40)
        ],
    )
    assert max(request.price for request in gateway.of_kind("limit")) == highest / 4


def test_a_level_that_our_order_pushes_out_of_view_is_remembered(desk):
    shown, hidden = desk(IMPROVE), desk(IMPROVE, feed_shows_ours=False)
    for gateway in (shown, hidden):
        gateway.policy.start(1)
    shown.run(
        NOON, 9, lambda at: [quotes(at, [(401, 10)] * len(shown.resting), spread=4 + int(at // 1000) % 2)]
    )
    hidden.run(NOON, 9, lambda at: [quotes(at, spread=4 + int(at // 1000) % 2)])
    assert shown.decisions == hidden.decisions and len(shown.sent) == 1


@pytest.mark.parametrize("fault", ["our own trades", "records twice", "a replay"])
def test_the_cap_counts_the_trades_of_others_once(desk, fault):
    gateway, printed, history = desk(TAKE, "capped", feed_shows_ours=fault == "our own trades"), [0], []

    def records(at):
        ours, printed[0] = gateway.policy.position - printed[0], gateway.policy.position
        theirs = in_time_order(trade(400, 20, b"A", at), quotes(at))
        theirs["sequence"] = at // 1000
        history.extend(theirs)
        if fault == "our own trades":
            return [*[trade(401, ours, b"B", at - 99), quotes(at - 99)] * bool(ours), *theirs]
        return [*theirs, *theirs] if fault == "records twice" else [*history[-40:], *theirs]

    gateway.policy.start(1)
    gateway.run(NOON, 62, records)
    assert gateway.policy.position == 1200 / 4 and gateway.policy.warnings["close_unfilled"] == 1
    assert not (gateway.policy._decider.stream.tape._used.events[:, 2] > 0).any()  # no buyer is on the tape


def test_a_book_of_orders_takes_a_repeated_add_or_snapshot_once(desk):
    snapshot = [("A", 1, 400, 5, 1, 32), ("A", -1, 401, 5, 2, 32), ("A", -1, 402, 5, 3, 32)]
    events = snapshot, [("C", -1, 401, 2, 2)], [("C", -1, 401, 3, 2)], [("A", 1, 399, 5, 4)]
    records = mbo(*events, times=[START_NS + (NOON + 1500 * at + 1) * MS for at in range(4)])
    records["sequence"] = np.arange(1, len(records) + 1)
    once, twice = desk(KEEP), desk(KEEP)
    for gateway, fed in ((once, records), (twice, [*records[:4], records[3], records[4], *records])):
        gateway.policy.start(1)
        gateway.feed(*fed)
        gateway.tick(NOON + 5000)
    assert twice.decisions == once.decisions and once.decisions[-1].state["spread_ticks"] == 2


@pytest.mark.parametrize("gap", ["a night", "a restore"])
def test_a_deadline_does_not_run_from_an_old_clock(desk, gap):
    gateway, first = desk(JOIN, **HOURS), OPEN + DAY_MS if gap == "a night" else NOON + 40_000
    gateway.run(CLOSE - 5000 if gap == "a night" else NOON, 4)
    gateway.policy.restore(json.loads(json.dumps(gateway.policy.save())))
    gateway.policy.start(1, deadline="30s")
    gateway.run(first, 33)
    ((close_at, _),) = [sent for sent in gateway.sent if sent[1].kind == "market"]
    assert 30_000 <= close_at - first <= 31_500


def test_a_parent_that_starts_before_the_hours_waits_for_them(desk):
    gateway = desk(JOIN, **HOURS)
    gateway.run(CLOSE - DAY_MS - 5000, 4)
    gateway.run(OPEN - 40_000, 5)
    gateway.policy.start(1, deadline="10s")
    gateway.run(OPEN - 35_000, 50)
    assert (
        gateway.sent[0][0] > OPEN and gateway.sent[-1][0] >= OPEN + 10_000 and gateway.policy.position == 10
    )


def test_a_deadline_before_the_open_stops_it_without_an_order(desk):
    gateway = desk(JOIN, **HOURS)
    gateway.run(CLOSE - DAY_MS - 5000, 4)
    gateway.policy.start(1, deadline=START_NS + int(OPEN - 20_000) * MS)
    with pytest.raises(foxrl.PolicyStopped, match="outside the session"):
        gateway.run(OPEN - 30_000, 40)
    assert not gateway.sent


@pytest.mark.parametrize(
    ("calendar", "shuts"), [(None, 22 * HOUR_MS + DAY_MS), ("XNYS", 18 * HOUR_MS + 333 * DAY_MS)]
)
def test_it_is_done_by_the_close_without_hours_and_on_a_half_day(desk, calendar, shuts):
    gateway = desk(JOIN, calendar=calendar)
    gateway.policy.start(1)
    gateway.run(shuts - 10_000, 20)
    assert gateway.policy.position == 10 and gateway.sent[-1][0] < shuts


def test_a_market_that_shuts_unforeseen_gets_no_close_and_stops_the_policy(desk, caplog):
    gateway = desk(1, "trade", **HOURS)
    gateway.run(CLOSE - 30_000, 5)
    gateway.feed(status_bytes(CLOSE - 24_000, False))
    sent = len(gateway.sent)
    with pytest.raises(foxrl.PolicyStopped, match="shut with 2 lots") as stopped:
        gateway.run(CLOSE - 24_000, 30, lambda at: [])
    assert (stopped.value.position, len(gateway.sent), gateway.policy.warnings["halt"]) == (2, sent, 1)
    assert [record.levelno for record in caplog.records][-1] == logging.ERROR


def test_a_repeated_status_does_not_end_a_later_halt(desk):
    gateway = working(desk)
    gateway.feed(
        *(
            status_bytes(NOON + at, is_trading)
            for at, is_trading in [(3100, True), (3200, False), (3100, True)]
        )
    )
    gateway.run(NOON + 4000, 5)
    assert not gateway.resting and len(gateway.of_kind("limit")) == 1


def test_real_orders_need_a_calendar_or_hours():
    run = foxrl.train([*LIVELY, "loader.events=2000", "explain=false"], quiet=True)
    with pytest.raises(foxrl.FoxrlError, match="neither a calendar nor hours"):
        foxrl.load_policy(run, paper=False)
    assert all(
        foxrl.load_policy(run, paper=False, **terms).is_active for terms in (HOURS, {"calendar": "24/7"})
    )


@pytest.mark.parametrize(("refusals", "rejections"), [(1, 0), (5, 0), (0, 5)])
def test_a_cancel_or_a_close_that_fails_is_tried_again(desk, refusals, rejections):
    gateway = working(desk, deadline="5s")
    gateway.refusals, gateway.rejections = refusals, rejections
    gateway.run(NOON + 3000, 9)
    assert (gateway.resting, gateway.policy.position, gateway.policy.stage) == ({}, 10, "done")


@pytest.mark.parametrize(
    ("failing", "cause"), [("refusals", "still open after 8 cancels"), ("rejections", "failed 8 times")]
)
def test_one_that_always_fails_stops_the_policy_once_and_loudly(desk, failing, cause):
    gateway = working(desk, deadline="5s")
    setattr(gateway, failing, 1000)
    with pytest.raises(foxrl.PolicyStopped, match=cause) as stopped:
        gateway.run(NOON + 3000, 30)
    assert (stopped.value.position, stopped.value.open_orders) == (0, tuple(gateway.resting))
    with pytest.raises(foxrl.FoxrlError, match="reconcile"):
        gateway.policy.start(1)
    gateway.refusals = gateway.rejections = 0
    gateway.run(NOON + 40_000, 3)
    assert (gateway.resting, gateway.policy.position, gateway.policy.stage) == ({}, 0, "failed")
    gateway.policy.reconcile(0), gateway.policy.start(1)


def test_the_cancel_of_stop_is_sent_again_without_another_call(desk):
    gateway = working(desk)
    gateway.refusals = 1
    gateway.send(gateway.policy.stop())
    assert not gateway.resting and len(gateway.of_kind("cancel")) == 2


def test_a_pause_keeps_the_parent(desk):
    gateway = working(desk, deadline="10s")
    gateway.send(gateway.policy.pause())
    gateway.run(NOON + 3000, 20)
    assert not gateway.resting and not gateway.policy.position and gateway.policy.is_active
    gateway.policy.resume()
    gateway.tick(NOON + 24_000)
    assert gateway.policy.position == 10


def test_on_paper_a_silent_feed_gets_its_close_at_the_horizon(desk):
    gateway = working(desk, paper=True)
    gateway.feed(status_bytes(NOON + 3100, False))
    gateway.run(NOON + 4000, 70, lambda at: [])
    assert (gateway.decisions[-1].order, gateway.decisions[-1].time_ns) == (
        "close",
        START_NS + (NOON + 61_000) * MS,
    )


def test_a_paper_parent_ends_when_it_is_filled(desk):
    gateway = working(desk, TAKE, 20, paper=True)
    assert [decision.order for decision in gateway.decisions] == ["market", "close"]
    assert (gateway.policy.position, gateway.policy.is_active) == (10, False)


@pytest.mark.parametrize(
    "broken", [{"bids": [(405, 1)]}, {"flags": 128 | F_MAYBE_BAD_BOOK}, {"bids": [(400.5, 1)]}]
)
def test_orders_do_not_rest_on_a_broken_book(desk, broken):
    gateway = working(desk)
    gateway.run(NOON + 3000, 2, lambda at: [quotes(at, **broken)])
    assert not gateway.resting and gateway.policy.is_stale
    gateway.run(NOON + 5000, 2)
    assert gateway.resting and not gateway.policy.is_stale


def test_a_stub_quote_is_passed_over(desk):
    gateway = working(desk)
    gateway.run(NOON + 3000, 3, lambda at: [book({400: 5, 399: 5, 0.0004: 5}, {401: 5}, at)])
    assert len(gateway.decisions) == 6 and not {"stale", "off_tick"} & set(gateway.policy.warnings)


def test_an_overfill_counts_and_stops_the_policy(desk):
    gateway = working(desk)
    with pytest.raises(foxrl.PolicyStopped, match="outside 0 to 10"):
        gateway.policy.filled(1, 11, "new")
    gateway.run(NOON + 3000, 70)
    assert gateway.policy.position == 11 and len(gateway.sent) == 1


@pytest.mark.parametrize("order_id", ["1", b"1", 1.0, np.int64(1)])
def test_an_id_may_be_text(desk, order_id):
    policy = working(desk).policy
    policy.filled(order_id, 3, 7), policy.filled(1, 3, "7")
    assert policy.position == 3 and policy.warnings["duplicate_fill"] == 1


@pytest.mark.parametrize(
    ("reports", "cause"),
    [
        (lambda policy: policy.filled("x", 1), "does not know"),
        (lambda policy: policy.cancelled(99, 2), "does not know"),
        (lambda policy: (policy.filled(1, 6), policy.filled(1, 6)), "a repeat or an overfill"),
        (
            lambda policy: (policy.stop(), policy.cancelled(1), policy.start(1), policy.filled(1, 1)),
            "earlier parent",
        ),
    ],
)
def test_a_fill_that_cannot_be_counted_stops_the_policy(desk, reports, cause):
    with pytest.raises(foxrl.PolicyStopped, match=cause):
        reports(working(desk).policy)


def test_a_bad_report_is_refused_and_changes_nothing(desk):
    policy = working(desk).policy
    state = policy.save()
    for terms in [(0,), (-1,), (0.5,), (np.nan,), ("1",), (1, "a", np.nan), (1, "a", "100")]:
        with pytest.raises(foxrl.FoxrlError, match="is not possible"):
            policy.filled(1, *terms)
    assert policy.save() == state


def test_a_cancel_s_total_stands_in_for_a_fill_that_it_overtook(desk):
    gateway = working(desk)
    policy = gateway.policy
    policy.pause(), policy.cancelled(1, filled_lots=4)
    assert policy.position == 4
    policy.filled(1, 3, "a", 99.75), policy.busted(1, 1, "b"), policy.filled(1, 1, "b", 99.75)
    assert policy.position == 3 and policy.ledger()["average_price"].item() == 99.75


@pytest.mark.parametrize("paper", [True, False])
def test_start_does_not_replace_a_parent(desk, paper):
    gateway = desk(KEEP, paper=paper)
    gateway.policy.start(1)
    for _ in ("waiting", "working"):
        with pytest.raises(foxrl.FoxrlError, match="is running"):
            gateway.policy.start(-1)
        gateway.run(NOON + 5000 * len(gateway.decisions), 2)


def test_the_ledger_of_a_parent_that_its_limit_price_leaves_short(desk):
    gateway = desk(JOIN)
    policy = gateway.policy
    policy.start(1, deadline="3s", limit_price=100.5)
    gateway.run(NOON, 2)
    policy.filled(1, 4, "a", 99.9)
    gateway.send = lambda requests: None
    gateway.run(NOON + 2000, 3, lambda at: [book({404: 5}, {405: 5}, at)])
    (*_, close) = [request for order_id in policy.open_orders for request in policy.cancelled(order_id)]
    policy.cancelled(close.order_id)
    assert (close.price, policy.stage, policy.warnings["close_unfilled"]) == (100.5, "done", 1)
    # Four lots gain 0.9 of a tick on the mid of 400.5, less a fee of 0.25. Six miss a rise of four ticks.
    total = policy.ledger().iloc[0]
    assert total.tolist()[1:] == pytest.approx(
        [10, 4, 4, 100.125, 99.9, 2.14, 2.14e4 / 400.5, -21.4, -21.4 / 4]
    )
    (fill,) = policy.blotter().query("event == 'fill'").to_dict("records")
    assert (fill["how"], fill["price"], fill["position"]) == ("passive", pytest.approx(99.9), 4)


def test_a_trader_s_profit_runs_on_and_an_unknown_price_is_not_guessed(desk):
    gateway = desk(1, "trade")
    policy = gateway.policy
    assert policy.blotter().empty and policy.ledger().empty
    gateway.send = lambda requests: [
        policy.filled(each.order_id, 1, each.order_id, 100.25) for each in requests
    ]
    gateway.run(NOON, 4)
    gateway.run(NOON + 4000, 1, lambda at: [book({403: 5}, {404: 5}, at)])
    assert policy.ledger()["profit_ticks"].item() == 2 * (403.5 - 401 - 0.25)
    del gateway.send
    gateway.run(NOON + 5000, 60)
    assert np.isnan(policy.ledger()["profit_ticks"][0]) and len(policy.ledger()) == 2
    policy.clear_ledger()
    assert set(policy.blotter()["episode"]) == set(policy.ledger().index) == {1}


def test_the_blotter_has_a_run_s_columns(desk, runs):
    blotter = working(desk, TAKE, paper=True).policy.blotter()
    assert blotter.dtypes.keys().tolist() == runs["parent"].blotter().columns.tolist()
    assert blotter[["event", "how", "lots", "position"]].values.tolist() == [
        ["order", "market", 10, 0],
        ["fill", "active", 10, 10],
    ]
