"""A user's own strategy gets what a policy gets, and cannot cheat."""

import hashlib
import json
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch

import foxrl
from foxrl import registry
from foxrl.baselines.strategy import Strategy
from foxrl.learn.checkpoint import find_checkpoint, plan_on_cpu, policies_in
from foxrl.slots import OrderCode, Orders
from tests.support import command
from tests.support.stocks import TABLE, stock, written

SMALL = ["loader.events=3000", "horizon=20", "test_episodes=64", "validation_episodes=16"]
TASKS = {
    "execute": ["task=execute", "task.lots=20", "task.baselines=[twap,peg]"],
    "quote": ["task=quote", "loader.market=quoting", "task.baselines=[skew]"],
    "trade": ["task.baselines=[rule]"],
}
evaluate = partial(foxrl.evaluate, quiet=True)


def waits(observations):
    return np.zeros(len(observations), int)


def on_days(*symbols, days=20):
    data = written("days", *(stock(symbol, range(days)) for symbol in symbols))
    several = ["loader.symbol=all"] * (len(symbols) > 1)
    return [*TABLE, *data, *several, "horizon=10", "task.baselines=[long]", "actions=pruned"]


@pytest.mark.parametrize(("task", "name"), [("execute", "peg"), ("quote", "skew"), ("trade", "rule")])
def test_a_built_in_rule_gets_its_own_result(task, name):
    rule = registry.find("baseline", name).load()
    verdict = evaluate(rule(), [*SMALL, *TASKS[task], f"task.benchmark={name}"]).verdict
    assert verdict["test"]["policy"] == verdict["test"][name] != verdict["test"]["random"]
    assert verdict["strategy"]["settings"] and not verdict["doubts"] and "untrained" not in verdict["test"]
    assert [row["minus_benchmark"]["mean"] for row in verdict["stress"]] == [0] * len(verdict["stress"]) != []


@pytest.mark.parametrize(("task", "window_bytes"), [("execute", 20_000), ("trade", None)])
def test_a_policy_as_a_function_gets_its_run_s_result(task, window_bytes, monkeypatch):
    settings = [*SMALL, *TASKS[task], "latency_us=9000", "impact=transient", "impact.ticks_per_lot=0.01"]
    if window_bytes:  # so that episodes of several windows overlap
        monkeypatch.setattr("foxrl.sim.market_data.WINDOW_BYTES", window_bytes)
    brief = ["agent.rounds=2", "agent.episodes_per_round=8", "agent.updates_per_round=3", "explain=false"]
    trained = command.train("run", *settings, *brief, *["head.init_gain=5"] * (task == "trade"))
    stored = find_checkpoint(Path("run"))
    network = policies_in(stored, plan_on_cpu(stored))[0].network

    def acts(observations):
        return network.head.values(network(torch.from_numpy(observations)[:, None]))[:, 0].argmax(-1)

    verdict = evaluate(acts, settings, "again").verdict
    assert verdict["test"]["policy"] == trained["test"]["policy"] and verdict["test"]["policy"]["mean"]
    assert all(verdict[key] == trained[key] for key in ("stress", "reason", "result_split", "cost_analysis"))
    assert Path("again/blotter.csv").read_bytes() == Path("run/blotter.csv").read_bytes()


def test_a_function_sees_what_the_environment_shows_and_may_give_points():
    settings, shown = [*SMALL, *TASKS["execute"], "agent=flowmap", "task.side=buy", "test_episodes=1"], []

    def hurries(observations):
        shown.append(observations)
        return np.tile([0.1, 1.0], (len(observations), 1))

    verdict = evaluate(hurries, settings).verdict
    env = gymnasium.make("foxrl.gym:foxrl/Market-v1", overrides=settings, span="test")
    steps = [(env.reset(options={"row": env.unwrapped.starts[0]})[0], 0, False)]
    while not steps[-1][2]:
        steps.append(env.step(np.float32([0.1, 1.0]))[:3])
    seen, rewards, _ = zip(*steps, strict=True)
    np.testing.assert_array_equal(
        [batch[0] for batch in shown if len(batch) == 1][: len(seen) - 1], seen[:-1]
    )
    assert sum(rewards) == pytest.approx(verdict["test"]["policy"]["mean"])


@pytest.mark.parametrize("more", [[], ["folds=2"]])
def test_a_function_is_shown_no_row_before_it_has_acted_on_all_earlier_ones(more):
    settings, shown = on_days("A", "B"), []
    times = pd.DatetimeIndex(pd.read_parquet("days-books.parquet")["time"].unique())
    pd.DataFrame({"time": times, "minute": 60 * times.hour + times.minute}).to_parquet("clock.parquet")

    def records(observations):
        assert observations.base is None
        shown.append(observations[:, 0])
        return waits(observations)

    run = evaluate(records, [*settings, "features.path=clock.parquet", "stress_episodes=0", *more])
    is_one_row = np.array([np.ptp(batch) == 0 for batch in shown])
    first = is_one_row.argmax()  # before it comes the trial on the first training rows
    clock = np.array([batch[0] for batch in shown[first:][: is_one_row[first:].argmin()]])
    days = run.verdict["test_days"] // max(len(more) * 2, 1)
    assert len(clock) > 2 * 100 * days and (np.diff(clock) < 0).sum() == days - 1
    assert (clock[::2] == clock[1::2]).all()


def peeks(observations, drift):
    """In lockstep, the next episode is one row ahead."""
    return np.where(np.roll(observations[:, drift], -1) > observations[:, drift], 1, 2)


def test_a_look_at_the_rest_of_the_batch_earns_nothing():
    settings = ["loader.market=nosignal", "loader.events=5000", "horizon=20", "fee_ticks=0", *TASKS["trade"]]
    inputs = gymnasium.make("foxrl.gym:foxrl/Market-v1", overrides=settings).unwrapped.inputs
    verdict = evaluate(
        partial(peeks, drift=inputs.index("mid_drift_5")), [*settings, "stress_episodes=2048"]
    ).verdict
    assert verdict["verdict"] == "fail" and verdict["stress"][0]["policy"] == verdict["test"]["policy"]

    class Peeks:
        def trade(self, terms, now):
            move = np.roll(now.prices.bid, now.step - terms.steps) - now.prices.bid
            return np.select([move > 1, move < -1], [OrderCode.BUY, OrderCode.SELL], OrderCode.WAIT)

    verdict = evaluate(Peeks, settings).verdict
    assert verdict["test"]["policy"]["low"] > 0 and verdict["verdict"] == "inconclusive"
    assert [doubt["kind"] for doubt in verdict["doubts"]] == ["look_ahead"]


class NoOrders:
    def orders(self, parent, now):
        return Orders(cross=now.lots_left * np.nan)


@pytest.mark.parametrize(
    ("strategy", "cause"),
    [
        (lambda seen: 0, "<lambda> gave the wrong shape"),
        (lambda seen: np.zeros((len(seen), 1)), "wrong shape"),
        (lambda seen: np.full(len(seen), np.nan), "gave NaN"),
        (lambda seen: np.where(len(seen) == 2, np.nan, waits(seen)), "gave NaN"),
        (lambda seen: waits(seen) - 1, "unknown action -1"),
        (lambda seen: waits(seen) + 99, "unknown action 99"),
        (lambda seen: waits(seen) + 0.5, "unknown action 0.5"),
        (lambda seen: (waits(seen), None), "should give an array of actions"),
        (lambda seen: seen[:, 999], r"raised IndexError, at line \d+ of .*test_strategies.py"),
        (NoOrders, "NoOrders should give Orders of whole numbers.* NaN"),
        (type("Quoter", (), {"quote": waits}), "Quoter is not for this task"),
        (type("Odd", (NoOrders,), {"choices": lambda *_: {"a": 1}}), "Odd should map each setting"),
        (type("Model", (), {"predict": waits})(), "Model is no strategy.* calls its `predict`"),
        ("gone.py:mine", "gone.py does not exist"),
    ],
)
def test_a_bad_strategy_is_refused_by_name_and_leaves_nothing(strategy, cause):
    with pytest.raises(foxrl.FoxrlError, match=cause):
        evaluate(strategy, [*SMALL, *TASKS["execute"]], "run")
    assert not Path("run").exists()


@pytest.mark.parametrize("symbols", ["A", "AB"])
def test_the_test_leaves_out_what_was_seen(symbols):
    settings = on_days(*symbols)

    def first_day(*more):
        run = evaluate(lambda seen: waits(seen) + 1, [*settings, "stress_episodes=0", *more])
        assert str(run.blotter()["time"].min())[:10] == run.verdict["data"]["test"]["from"][:10]
        return run.verdict["data"]["test"]["from"][:10], run.verdict["test_days"]

    assert first_day() == first_day("seen_until=2024-01-03") == ("2024-01-17", 4)
    assert first_day("seen_until=2024-01-18") == ("2024-01-19", 2)
    assert first_day("seen_until=2024-01-14", "folds=3", "fold_days.test=3") == ("2024-01-15", 6)
    assert first_day("seen_until=2024-01-15", "folds=3", "fold_days.test=3") == ("2024-01-16", 5)
    with pytest.raises(foxrl.FoxrlError, match="seen_until=2024-01-20 leaves no episode"):
        first_day("seen_until=2024-01-20")


def test_with_folds_the_environment_shows_no_test_day():
    settings = [*on_days("A"), "folds=3"]
    env = gymnasium.make("foxrl.gym:foxrl/Market-v1", overrides=settings, span="validation")
    last_ns = env.reset(options={"row": env.unwrapped.starts[-1]})[1]["time_ns"]
    assert last_ns < pd.Timestamp(evaluate(waits, settings).verdict["data"]["test"]["from"]).value


def test_the_command_needs_no_torch_and_stores_no_code():
    Path("desk").mkdir()
    Path("desk/helper.py").write_text("SECRET = 0\n")
    source = "import numpy as np\nfrom helper import SECRET\nmine = lambda seen: np.full(len(seen), SECRET)\n"
    Path("desk/rules.py").write_text(source)
    script = "import sys; sys.modules['torch'] = None; from foxrl.cli.main import main; main()"
    result = command.python(
        "-c", script, "evaluate", "desk/rules.py:mine", *SMALL, "hydra.run.dir=run", "--json"
    )
    about = json.loads(result.out)["strategy"]
    assert (about["name"], about["sha256"]) == ("rules.py:mine", hashlib.sha256(source.encode()).hexdigest())
    assert not any(b"SECRET" in path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
    assert command.foxrl("report", "run").status == 0
    for given, cause in (("desk/rules.py:mien", "Did you mean mine"), ("desk/rules.py", "FILE.py:NAME")):
        result = command.foxrl("evaluate", given)
        assert result.status == 2 and cause in result.err


def test_the_hash_follows_the_code_and_what_it_holds():
    def with_weights(weights):
        return lambda observations: (observations @ weights).argmax(1)

    strategies = (
        with_weights(np.eye(3)),
        with_weights(np.eye(3)),
        with_weights(2 * np.eye(3)),
        waits,
        NoOrders,
    )
    same, *hashes = (Strategy.of(strategy).sha256 for strategy in strategies)
    assert same == hashes[0] and len(set(hashes)) == 4
