from itertools import groupby
from pathlib import Path

import databento
import numpy as np
import pytest

import foxrl
from foxrl.config.run import RunConfig
from foxrl.learn.checkpoint import find_checkpoint, policies_in
from foxrl.learn.plan import Plan
from foxrl.market.records import has_order_ids, utc
from foxrl.problems.base import open_problem
from foxrl.seeds import HELD_OUT_KEY
from foxrl.sim.market_data import PARENT
from tests.sim.order_flow import order_flow
from tests.support.books import (
    DAY_MS,
    MS,
    START_NS,
    days_of_trading,
    dbn_bytes,
    in_time_order,
    rough_books,
    still,
)
from tests.support.command import BRIEF, BRIEF_FLOW
from tests.support.orders import mbo_of
from tests.support.vendor import status_bytes

LIVELY = [*BRIEF, "stress_episodes=0", "head.init_gain=3", "agent.lr=1e-5"]
FROM_FILE = [
    "loader=mbp10",
    "loader.path=book.dbn",
    "loader.snapshot_interval=3",
    "horizon=20",
    "latency_us=4000",
]
LIMITED = ["task.lots=60", "task.min_lots=9", "task.limit_ticks=2", "task.max_participation=0.2"]
LIMITED += ["impact.ticks_per_lot=0.01", "impact.half_life=50ms"]
QUOTING = ["task=quote", "task.baselines=[join_both]", "task.lots=2", "agent.imitation=0"]


def trained_on(records, *settings):
    Path("book.dbn").write_bytes(dbn_bytes(records, schema="mbo" if has_order_ids(records) else "mbp-10"))
    return foxrl.train([*settings], "run", quiet=True)


def backtest(run):
    trained = find_checkpoint(run.folder)
    plan = Plan(RunConfig.of(trained["config"], engine="cpu"))
    problem, policy = open_problem(plan, trained), policies_in(trained, plan)[0]
    return problem, policy, problem.engine(policy.network)


@pytest.mark.parametrize(
    ("settings", "side"),
    [
        ([*LIVELY, "encoder=mamba2", "task.max_position=3"], 1),
        ([*LIVELY, "task=execute", "task.lots=60", "latency_us=0", "fill.model=probabilistic"], -1),
        ([*BRIEF_FLOW, "stress_episodes=0", "task=execute", "task.lots=20", "agent.chunk=2"], 1),
        (
            [
                *LIVELY,
                "task=execute",
                "task.lots=60",
                "loader=mbo",
                "latency_us=[100,300]",
                "feed_latency_us=[0,40]",
            ],
            1,
        ),
        ([*LIVELY, "task=execute", "actions=desk", *LIMITED], -1),
        ([*LIVELY, *QUOTING], 1),
    ],
    ids=["trade", "sell", "flow map", "order by order", "limits", "quotes"],
)
def test_records_one_at_a_time_give_the_backtest_s_episodes(settings, side):
    records = mbo_of(order_flow(0, "anywhere", 1500)) if "loader=mbo" in settings else rough_books(0, 1500)
    run = trained_on(records, *FROM_FILE, *settings)
    problem, policy, engine = backtest(run)
    sim_config, market = problem.sim_config, problem.sim_config.market
    live, decisions, has_parent = foxrl.load_policy(run), [], bool(sim_config.mandate.opening_lots)
    own = {"lots": 30} if LIMITED[1] in settings else {}
    live.start(side, **own)
    for record in databento.DBNStore.from_file("book.dbn"):
        if decision := live.feed(record):
            decisions.append(decision)
            if has_parent and decision.order == "close":
                live.start(side, **own)
    for name in sim_config.scaler.names:
        assert [one.state[name] for one in decisions] == market.feature(name).tolist()

    kinds, parent, ledger = set(), np.zeros(1, PARENT), live.ledger()
    parent["side"], parent["lots"], parent["steps"] = side, own.get("lots", 0), 20
    starts, results, has_arrived = [at for at, one in enumerate(decisions[:-22]) if not one.step], [], []
    for number, start in enumerate(starts):
        (window,) = sim_config.data_loader.windows(np.array([start]), parent)
        rollout_params = policy.rollout_params._replace(key=HELD_OUT_KEY)
        played, seen = engine.play_window(
            policy.network, window._replace(first_episode=number), rollout_params, True
        )
        length = played.lengths[0]
        *episode, close = decisions[start : start + length + 1]
        states, n_features = (
            np.array([list(one.state.values()) for one in episode]),
            len(sim_config.scaler.names),
        )
        np.testing.assert_allclose([one.action for one in episode], seen.actions[0, :length], atol=1e-5)
        np.testing.assert_allclose(
            states[:, n_features:], seen.observations[0, :length, n_features:], atol=1e-5
        )
        assert close.order == "close"
        assert all(one.side in (0, side) for one in episode if has_parent)
        kinds |= {order.order for one in episode for order in one.orders}
        results.append(played.results[0])
        # A close that is on its way is played at once when the next episode is started.
        next_ns = close.time_ns if has_parent else decisions[start + length + 1].time_ns
        latency_ns = sim_config.costs.longest_latency_ns
        has_arrived.append(not latency_ns or next_ns > close.time_ns + latency_ns)
    assert len(kinds) > 1 and kinds & {"limit", "market"}
    profits = ledger["profit_ticks"][: len(starts)] / sim_config.mandate.lots_a_result
    assert np.isclose(profits, results, atol=1e-3)[has_arrived].all() and (sum(has_arrived) > 2 or has_parent)


def test_a_live_parent_keeps_to_its_own_size_deadline_and_limits():
    records = rough_books(0, 1500)
    settings = [
        "task=execute",
        *LIMITED,
        "task.min_horizon=5",
        "task.side=sell",
        "task.max_participation=0.1",
    ]
    live = foxrl.load_policy(trained_on(records, *LIVELY, *FROM_FILE, *settings))
    with pytest.raises(foxrl.FoxrlError, match="only -1"):
        live.start(1)
    live.start(-1, lots=50, deadline=12)
    *orders, close = filter(None, map(live.feed, records))
    assert (len(orders), close.order, orders[0].state["parent_lots"]) == (12, "close", pytest.approx(50 / 60))
    traded = records["size"][(records["action"] == b"T") & (records["ts_recv"] <= close.time_ns)].sum()
    assert 0 < close.lots - close.position <= traded / 9
    assert all(one.price is not None for one in (*orders, close) if one.lots)


def test_hours_breaks_and_an_alpha_give_the_rows_of_training():
    records = days_of_trading(4, 700)  # each from 15:00 UTC, for 70 s
    settings = [*LIVELY, *FROM_FILE, "loader.hours=15:00:20-15:01", "horizon=10"]
    first = backtest(trained_on(records, *settings))[0].sim_config.market
    Path("alpha.csv").write_text(
        "ts,alpha\n" + "".join(f"{ns - 1},{np.sin(ns % 1013):.3f}\n" for ns in first.row_ns)
    )
    run = foxrl.train([*settings, "alpha.path=alpha.csv"], "with alpha", quiet=True)
    market, live = backtest(run)[0].sim_config.market, foxrl.load_policy(run)
    Path("book.dbn").unlink()
    fed = (
        live.feed(record, alpha_logit=round(np.sin(int(record["ts_recv"]) % 1013), 3)) for record in records
    )
    decisions = list(filter(None, fed))
    playable = np.concatenate([np.arange(*stretch) for stretch in market.stretches])
    on_rows = [one for one in decisions if one.time_ns in market.row_ns]
    for name in ("alpha_logit", "alpha_confidence", "ofi_sum_5", "log_tau", "log_event_rate"):
        assert [one.state[name] for one in on_rows] == market.feature(name, playable).tolist()
    for _, of_day in groupby(decisions, lambda one: one.time_ns // (DAY_MS * MS)):
        first, *_, before, last = of_day
        assert (first.step, last.order) == (0, "close") and utc(last.time_ns)[11:21] <= "15:00:59.1"
        if before.order == "market":
            assert last.side * last.lots == -(before.position + before.side * before.lots)


def broken_books():
    """With a halt in the books, a halt by status, a silence, and the end of the hours at 00:00:07."""
    records = rough_books(0, 2600)
    at_ms = (records["ts_recv"] - START_NS) / MS
    records["levels"]["size"][(at_ms > 300) & (at_ms < 1400)] = 0
    records["ts_recv"] = records["ts_event"] = records["ts_recv"] + np.uint64(2500 * MS) * (at_ms > 2400)
    statuses = [status_bytes(1800.05, False), status_bytes(1900.05, True)]
    timed = [(int(record["ts_recv"]), bytes(record)) for record in records]
    timed += [(int.from_bytes(status[16:24], "little"), status) for status in statuses]
    return records, statuses, sorted(timed, key=lambda pair: pair[0])


@pytest.fixture(scope="module", params=["10ms", "6"])
def broken(request, tmp_path_factory):
    folder, (records, statuses, timed) = tmp_path_factory.mktemp("broken"), broken_books()
    (folder / "book.dbn").write_bytes(dbn_bytes(records) + b"".join(statuses))
    data = [
        f"loader.path={folder}/book.dbn",
        f"loader.snapshot_interval={request.param}",
        f"loader.cache={folder}",
    ]
    breaks = [
        "loader.hours=00:00-00:00:07",
        "loader.max_gap_s=0.05",
        "latency_us=12000",
        "task.max_position=3",
    ]
    horizon = "horizon=200ms" if request.param == "10ms" else "horizon=20"
    return foxrl.train([*LIVELY, *FROM_FILE, *data, *breaks, horizon], folder / "run", quiet=True), timed


@pytest.mark.parametrize("ticks", [False, True], ids=["records alone", "with ticks"])
def test_through_breaks_and_to_the_end_of_the_hours_live_is_the_backtest(broken, ticks):
    run, timed = broken
    (problem, policy, engine), live, decisions = backtest(run), foxrl.load_policy(run), []
    market, clock = problem.sim_config.market, iter(range(START_NS, START_NS + 10**10, 5 * MS))
    now_ns = next(clock)
    for time_ns, record in timed:
        while ticks and now_ns < time_ns:
            decisions.append(live.tick(now_ns))
            assert decisions[-1] is None or decisions[-1].time_ns == now_ns
            now_ns = next(clock)
        decisions.append(live.feed(record))
    decisions = list(filter(None, decisions))

    ((_, stop),) = market.stretches
    starts = np.arange(0, stop - 20, 21)
    assert len(set(market.row_segment[starts])) == 4 and stop < len(market)
    seen = engine.play(policy.network, starts, policy.rollout_params, record=True)[1]
    assert [one.time_ns for one in decisions[:stop]] == market.row_ns[:stop].tolist()
    for episode, start in enumerate(starts):
        *ours, close = decisions[start : start + 21]
        assert [one.action for one in ours] == seen.actions[episode].tolist() and close.order == "close"
        of_market = len(problem.sim_config.scaler.names)
        accounts = [list(one.state.values())[of_market:] for one in ours]
        np.testing.assert_allclose(accounts, seen.observations[episode, :, of_market:], atol=1e-5)
    assert decisions[-1].order == "close" and decisions[-1].time_ns < START_NS + 6010 * MS


def test_a_real_account_gets_no_stale_order_and_never_loses_its_close(broken):
    live = foxrl.load_policy(broken[0], paper=False, feed_shows_ours=False)
    live.reconcile(1)
    assert live.tick(START_NS) is None
    assert list(filter(None, (live.feed(still(100, at)) for at in range(1, 32))))
    late = live.tick(START_NS + 65 * MS)
    assert late is None or late.time_ns == START_NS + 60 * MS
    assert live.tick(START_NS + 66 * MS) is None
    live.reconcile(1)
    close = live.tick(START_NS + 6000 * MS)
    assert (close.order, close.side, close.lots) == ("close", -1, 1) == ("close", *close.requests[0][2:4])
    with pytest.raises(foxrl.FoxrlError, match="nanoseconds since 1970"):
        live.tick(START_NS // 10**9)


def test_a_row_on_the_clock_does_not_see_the_alpha_of_the_record_that_reveals_it():
    records = days_of_trading(1, 1500)
    Path("alpha.csv").write_text(
        "ts,alpha\n" + "".join(f"{ns},{np.sin(ns % 1013):.3f}\n" for ns in np.unique(records["ts_recv"]))
    )
    run = trained_on(
        records, *LIVELY, *FROM_FILE, "loader.snapshot_interval=1s", "horizon=5s", "alpha.path=alpha.csv"
    )
    live, books = foxrl.load_policy(run), in_time_order(still(100, 500), still(100, 1500))
    assert live.feed(books[0], alpha_logit=1.0) is None
    assert live.feed(books[1], alpha_logit=2.0).state["alpha_logit"] == 1
    assert live.tick(START_NS + 2000 * MS).state["alpha_logit"] == 2
    assert live.tick(START_NS + 3000 * MS, alpha_logit=0.1).state["alpha_logit"] == float(np.float32(0.1))
    for wrong in (np.nan, 1e39):
        with pytest.raises(foxrl.FoxrlError, match="NaN or infinite"):
            live.tick(START_NS + 3001 * MS, alpha_logit=wrong)


def test_the_real_es_hour_one_record_at_a_time(real_data):
    (path,) = (real_data / "es").iterdir()
    run = foxrl.train([*LIVELY, *FROM_FILE, f"loader.path={path}", "loader.snapshot_interval=20"], quiet=True)
    live, market = foxrl.load_policy(run), backtest(run)[0].sim_config.market
    decisions = list(filter(None, map(live.feed, databento.DBNStore.from_file(path).to_ndarray())))
    assert [one.time_ns for one in decisions] == market.row_ns.tolist()
    for name in list(decisions[0].state)[:8]:
        assert [one.state[name] for one in decisions] == market.feature(name).tolist()


def test_the_checkpoint_alone_is_enough():
    records = days_of_trading(1, 1500)
    trained_on(records, *LIVELY, *FROM_FILE, "loader.snapshot_interval=1", "fill=fitted")
    run = foxrl.train(
        [*LIVELY, *FROM_FILE, "loader.snapshot_interval=1", "fill=fitted", "fill.path=run/fill.json"]
    )
    (run.folder / "best.ckpt").rename("mine.ckpt")
    for name in ("book.dbn", "run/fill.json"):
        Path(name).unlink()
    assert any(map(foxrl.load_policy("mine.ckpt").feed, records))


def test_bad_records_are_refused_and_change_nothing():
    run = trained_on(rough_books(0, 1500), *LIVELY, *FROM_FILE, "loader.snapshot_interval=1")
    live, books = foxrl.load_policy(run), iter(in_time_order(*(still(100, 2000 + step) for step in range(9))))
    while not live.feed(next(books)):
        pass
    for record, more, said in [
        ("a book", {}, "not one MBP-10 record"),
        (still(100, 3000, instrument=2), {}, "several books"),
        (still(100, 1), {}, "Time runs backwards"),
        (next(books), {"alpha_logit": 1.0}, "takes no alpha_logit"),
    ]:
        with pytest.raises(foxrl.FoxrlError, match=said):
            live.feed(record, **more)
    assert live.feed(next(books)).step == 1
    assert foxrl.load_policy(run, instrument_id=1).feed(still(100, 3000, instrument=2)) is None


def test_records_without_the_last_flag_or_without_trades_get_a_warning(said, monkeypatch):
    monkeypatch.setattr("foxrl.market.streaming._MANY_BOOKS", 500)
    run, books = trained_on(rough_books(0, 1500), *LIVELY, *FROM_FILE), in_time_order(*[still(100)] * 1000)
    unfinished = books.copy()
    unfinished["flags"] = 0
    for records, warning in (
        (rough_books(0, 1000), None),
        (unfinished, "has F_LAST"),
        (books, "came with a trade"),
    ):
        list(map(foxrl.load_policy(run).feed, records))
        assert warning in said() if warning else "None of the first" not in said()
