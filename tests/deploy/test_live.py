from pathlib import Path

import databento
import numpy as np
import pytest

import foxrl
from foxrl.config.run import RunConfig
from foxrl.learn.checkpoint import find_checkpoint, policies_in
from foxrl.learn.plan import Plan
from foxrl.problems.base import open_problem
from foxrl.seeds import HELD_OUT_KEY
from tests.support.books import days_of_trading, dbn_bytes, in_time_order, rough_books, still
from tests.support.command import BRIEF, BRIEF_FLOW

LIVELY = [*BRIEF, "stress_episodes=0", "head.init_gain=3", "agent.lr=1e-5"]
FROM_FILE = [
    "loader=mbp10",
    "loader.path=book.dbn",
    "loader.snapshot_interval=3",
    "horizon=20",
    "latency_us=4000",
]


def trained_on(records, *settings):
    Path("book.dbn").write_bytes(dbn_bytes(records))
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
    ],
    ids=["trade", "sell", "flow map"],
)
def test_records_one_at_a_time_give_the_backtest_s_episodes(settings, side):
    records = rough_books(0, 1500)
    run = trained_on(records, *FROM_FILE, *settings)
    problem, policy, engine = backtest(run)
    sim_config, market = problem.sim_config, problem.sim_config.market
    live, starts, decisions = foxrl.load_policy(run), np.arange(3, len(market) - 21, 21), []
    live.start(side)
    for record in databento.DBNStore.from_file("book.dbn"):
        if decision := live.feed(record):
            decisions.append(decision)
            if len(decisions) == 3 or decision.order == "close":
                live.start(side)
    for name in sim_config.scaler.names:
        assert [one.state[name] for one in decisions] == market.feature(name).tolist()

    kinds = set()
    for number, start in enumerate(starts, 1):
        (window,) = sim_config.data_loader.windows(starts[number - 1 : number], np.array([side]))
        rollout_params = policy.rollout_params._replace(key=HELD_OUT_KEY)
        played, seen = engine.play_window(
            policy.network, window._replace(first_episode=number), rollout_params, True
        )
        length, close = played.lengths[0], decisions[start + 20]
        episode = decisions[start : start + length]
        states, n_features = (
            np.array([list(one.state.values()) for one in episode]),
            len(sim_config.scaler.names),
        )
        np.testing.assert_allclose([one.action for one in episode], seen.actions[0, :length], atol=1e-5)
        np.testing.assert_allclose(
            states[:, n_features:], seen.observations[0, :length, n_features:], atol=1e-5
        )
        assert close.order == "close" and all(
            one.side in (0, side) for one in episode if sim_config.mandate.opening_lots
        )
        kinds |= {one.order for one in episode}
    assert kinds >= {"wait", "limit"} or kinds >= {"wait", "market"}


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
    for name in ("alpha_logit", "alpha_confidence", "ofi_sum_5", "log_tau", "log_event_rate"):
        assert [one.state[name] for one in decisions] == market.feature(name).tolist()
    for first_of_day in np.flatnonzero(np.diff(market.row_segment)) + 1:
        before, first = decisions[first_of_day - 1 : first_of_day + 1]
        assert first.order == "close" or first.step == 0
        if before.order == "market":
            assert first.side * first.lots == -(before.position + before.side * before.lots)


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


def test_a_real_account_and_bad_records():
    run = trained_on(
        rough_books(0, 1500),
        *LIVELY,
        *FROM_FILE,
        "loader.snapshot_interval=1",
        "task.max_position=2",
        "task.lots=2",
    )
    live, books = (
        foxrl.load_policy(run),
        iter(in_time_order(*(still(100 + step % 3, 2000 + step) for step in range(40)))),
    )
    while not live.feed(next(books)):
        pass
    account = foxrl.Account(position=1, lots_in_flight=-2, working_lots=-2, working_price=26.0, queue_ahead=9)
    decision = live.feed(next(books), account)
    assert list(decision.state.values())[8:] == pytest.approx([0.5, 0.05, -1, -1, 0.25, np.log(10) / 5])
    for _ in range(15):
        decision = live.feed(next(books), foxrl.Account(position=2))
        assert decision.position == 2 and decision.side <= 0

    for record, more, said in [
        ({"price": 1}, {}, "not one MBP-10 record"),
        (still(100, 3000, instrument=2), {}, "several books"),
        (still(100, 1), {}, "Time runs backwards"),
        (next(books), {"alpha_logit": 1.0}, "takes no alpha_logit"),
        (next(books), {"account": foxrl.Account(position=3)}, "positions from -2 to 2"),
        (next(books), {"account": foxrl.Account(lots_in_flight=2**40)}, "beyond the limits"),
    ]:
        with pytest.raises(foxrl.FoxrlError, match=said):
            live.feed(record, **more)
    assert live.feed(next(books)).step == 17
    assert foxrl.load_policy(run, instrument_id=1).feed(still(100, 3000, instrument=2)) is None
