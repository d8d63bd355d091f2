"""One policy for several instruments."""

import json
from contextlib import chdir
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
import torch

import foxrl as api
from foxrl.config.run import RunConfig
from foxrl.deploy.trained import Trained
from foxrl.launch.evaluation import stored_for_live
from foxrl.launch.overrides import config_of
from foxrl.market.opening import load_markets
from foxrl.problems.instruments import prepare
from tests.support.command import BRIEF, BRIEF_FLOW, BRIEF_PPO, foxrl, killed, train, verdict_in
from tests.support.stocks import TABLE, stock, written

DAYS = range(25)
QUICK = [*TABLE, "loader.symbol=all", "horizon=10", "test_episodes=48", "stress_episodes=0"]
PARENTS = [*BRIEF, *QUICK, "task=execute", "task.lots=5%", "task.baselines=[twap,follow]"]
ODD = "<b>/.."


def three():
    return (
        stock("000001", DAYS),
        stock("BIG", [*range(21), 22, 23, 24], 0.5, 1000, "10:30"),
        stock(ODD, DAYS, lot=10),
    )


def mean_of(results):
    return results["test"]["policy"]["mean"]


def prepared(*settings):
    config = RunConfig.of(config_of([*PARENTS, *settings]))
    return prepare(config, load_markets(config))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("pooled")), pytest.MonkeyPatch.context() as patch:
        for module in ("market.dataset.file_loader", "store.looks"):
            patch.setattr(f"foxrl.{module}.cache_home", lambda: folder / "cache")
        settings = [*PARENTS, *written("all", *three()), "unseen_symbols=[BIG]", "stress_episodes=8"]
        result = foxrl(*settings, "hydra.run.dir=run")
    assert result.status == 0, result.err
    return folder / "run", result.out


def test_the_verdict_is_in_basis_points_with_a_row_for_each_and_a_block_for_each_day(run):
    verdict, rows = verdict_in(run[0]), api.Run(run[0]).by_symbol()
    assert (verdict["unit"], verdict["benchmark"], list(rows.index)) == (
        "basis points",
        "best",
        ["000001", ODD, "BIG"],
    )
    assert (verdict["test_blocks"], verdict["test_days"], verdict["by_symbol"]["BIG"]["test_blocks"]) == (
        5,
        5,
        4,
    )
    assert verdict["test"]["policy"]["mean"] == pytest.approx(rows["mean"].mean())
    assert verdict["policy_minus"]["best"]["mean"] == pytest.approx(rows["lead_mean"].mean())
    assert sum(verdict["result_split"].values()) == pytest.approx(verdict["test"]["policy"]["mean"])
    own = verdict["data"]["instruments"]
    assert (
        own["BIG"]["is_unseen"] and 500 < own["BIG"]["sizes"]["lots"] / own["000001"]["sizes"]["lots"] < 2000
    )
    assert {each["test"]["from"][:10] for each in own.values()} == {"2024-01-21"}
    page = (run[0] / "report.html").read_text()
    assert "unseen in training" in page and "&lt;b&gt;/.." in page and ODD not in page
    assert set(api.Run(run[0]).blotter()["folder"]) == {
        "symbols/000001",
        "symbols/BIG",
        "symbols/%3Cb%3E%2F..",
    }
    assert foxrl("report", run[0]).status == 0 and (run[0] / "report.html").read_text() == page


def test_evaluating_all_or_one_gives_the_run_s_results(run):
    verdict = verdict_in(run[0])
    assert api.evaluate(run[0], "stress_episodes=0", quiet=True).verdict["by_symbol"] == verdict["by_symbol"]
    one = api.evaluate(run[0], "loader.symbol=000001 stress_episodes=0", quiet=True).verdict
    assert one["unit"] == "ticks a lot" and one["cost_analysis"]
    assert mean_of(one["in_bps"]) == pytest.approx(mean_of(verdict["by_symbol"]["000001"]))


def test_neither_an_unseen_instrument_nor_the_test_days_teach_the_policy(run):
    first, _, last = three()
    first[0].loc[first[0]["time"] >= "2024-01-21", "bid_size_1"] = 7
    train("other", *PARENTS, *written("two", first, last))
    torch.testing.assert_close(
        *(torch.load(f"{each}/best.ckpt")["state_dict"] for each in (run[0], "other")), atol=0, rtol=0
    )


def test_a_new_stock_gets_scales_from_its_earlier_days(run):
    """As if it had been among the unseen ones."""
    books, trades = (frame.assign(symbol="NEW") for frame in three()[1])
    new = [*written("new", (books, trades)), "loader.symbol=NEW"]
    judged = api.evaluate(run[0], [*new, "stress_episodes=0"], quiet=True).verdict
    assert mean_of(judged["in_bps"]) == pytest.approx(mean_of(verdict_in(run[0])["by_symbol"]["BIG"]))

    def states(policy):
        policy.start(1)
        fed = map(policy.feed, books[-40:].to_dict("records"))
        return [decision.state for decision in fed if decision]

    known = states(api.load_policy(run[0], symbol="BIG"))
    assert known and known == states(api.load_policy(run[0], settings=new))
    assert known != states(api.load_policy(run[0], symbol=ODD))
    path = api.Run(run[0]).export(settings=new)
    about = json.loads(onnx.load(path).metadata_props[0].value)
    assert (path.name, about["symbol"], about["tick"], about["lot_size"]) == (
        "policy-NEW.onnx",
        "NEW",
        0.5,
        1000,
    )


def test_a_stock_of_only_later_days_is_split_by_its_own(run):
    later = [*written("later", stock("LATE", range(40, 50))), "loader.symbol=LATE", "stress_episodes=0"]
    data = api.evaluate(run[0], later, quiet=True).verdict["data"]
    assert (data["train"]["from"][:10], data["test"]["from"][:10]) == ("2024-02-10", "2024-02-18")
    early = foxrl("evaluate", run[0], *written("early", stock("EARLY", range(12))), "loader.symbol=EARLY")
    assert early.status == 2 and "shaped the policy" in early.err


def test_live_and_exports_take_one_instrument(run):
    with pytest.raises(api.FoxrlError, match="symbol='000001'"):
        api.load_policy(run[0])
    assert "Name it with loader.symbol" in foxrl("export", run[0]).err


def test_a_policy_of_one_stock_fits_another_s_scales_too():
    data = written("all", *three())
    train("one", *PARENTS, *data, "loader.symbol=000001")
    other = api.evaluate("one", "loader.symbol=BIG", quiet=True).verdict
    assert (
        other["sizes"]["lots"] > 10_000
        and other["data"]["test"]["from"] > verdict_in("one")["data"]["validation"]["to"]
    )
    later = written("later", stock("LATE", range(40, 50), 0.05))
    assert (
        api.load_policy("one", symbol="LATE", settings=later)._decider._sim_config.market.feed.tick_nano
        == 5e7
    )
    with pytest.raises(api.FoxrlError, match="scales cannot be fitted"):
        api.load_policy("one", settings=[*later, "loader.symbol=null"])


@pytest.mark.parametrize(
    "settings",
    [
        [*BRIEF, *QUICK, "task.baselines=[long]", "folds=2", "fold_days.test=3", "seeds=2"],
        [*BRIEF_PPO, *QUICK, "task=quote", "task.baselines=[join_both]", "fill=fitted"],
    ],
    ids=["the DQN, folds and seeds", "PPO quotes"],
)
def test_other_tasks_and_agents(settings):
    verdict = train(
        "run", *settings, *written("all", stock("A", DAYS), stock("B", DAYS, 5), stock("OLD", range(6)))
    )
    assert set(verdict["by_symbol"]) == {"A", "B"} and verdict["test_blocks"] == (
        6 if verdict["folds"] else 5
    )
    means = [row["test"]["random"]["mean"] for row in verdict["by_symbol"].values()]
    assert verdict["test"]["random"]["mean"] == pytest.approx(np.mean(means)) != 0


def test_all_are_cut_at_the_same_times_even_within_a_day():
    stocks = prepared(
        *written("day", stock("A", range(3)), stock("B", range(3), opens="10:20")), "horizon=2"
    ).values()
    times = [
        {name: own.sim_config.market.row_ns[span.rows] for name, span in own.spans.items()} for own in stocks
    ]
    for earlier, later in (("train", "validation"), ("validation", "test")):
        assert max(own[earlier].max() for own in times) < min(own[later].min() for own in times)


def test_each_takes_its_own_rows_of_an_alpha():
    stocks = stock("A", DAYS), stock("B", DAYS)
    alphas = [
        books[["time", "symbol"]].assign(alpha=level + np.arange(len(books)) % 2)
        for (books, _), level in zip(stocks, (-5, 5), strict=True)
    ]
    pd.concat(alphas).sort_values("time").to_csv("alpha.csv", index=False)
    found = prepared(*written("all", *stocks), "alpha.path=alpha.csv", "alpha.timezone=UTC")
    assert [round(own.sim_config.market.signals.alpha_logit[9:].min()) for own in found.values()] == [-5, 5]


def test_bars_of_several_symbols():
    books = pd.concat([stock("A", DAYS)[0], stock("B", DAYS, 5)[0]]).sort_values("time")
    books.rename(columns={"bid_price_1": "close"})[["time", "symbol", "close"]].to_csv(
        "bars.csv", index=False
    )
    settings = ["loader=fxcache", "loader.path=bars.csv", "loader.symbol=all", "loader.timezone=UTC"]
    markets = load_markets(RunConfig.of(config_of([*settings, "actions=pruned", "loader.tick=0.01"])))
    assert list(markets) == ["A", "B"] and markets["A"].mid_ticks.max() < 3000 < markets["B"].mid_ticks.min()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["loader.symbol=[A,LATE]"], "LATE has no unbroken episode before"),
        (["loader.symbol=[A,OLD]", "unseen_symbols=OLD"], "OLD is unseen, and has no episode to test"),
        (["loader.symbol=[A,B]", "unseen_symbols=[b]"], "unseen_symbols names b"),
        (["loader.symbol=[A,B]", "unseen_symbols=[A,B]"], "no instrument to learn from"),
        (["loader.symbol=A", "unseen_symbols=B"], "needs other instruments"),
        (["loader.symbol=[A,NONE]"], "NONE"),
        (["loader.symbol=[A,A]"], "each once"),
        (["loader.symbol=[]"], "one or more"),
    ],
)
def test_what_cannot_work_is_refused_by_name(settings, cause):
    data = written(
        "all", stock("A", DAYS), stock("B", DAYS), stock("OLD", range(6)), stock("LATE", range(24, 30))
    )
    result = foxrl(*PARENTS, *data, *settings, "hydra.run.dir=run")
    assert result.status == 2 and cause in result.err and not Path("run/config.yaml").exists(), result.err


def test_the_flow_map_takes_one():
    result = foxrl(*BRIEF_FLOW, *QUICK, *written("all", stock("A", DAYS), stock("B", DAYS)))
    assert result.status == 2 and "takes one instrument" in result.err


def test_a_sweep_over_lists_resumes_from_a_kill():
    settings = [
        *PARENTS,
        *written("all", *three()),
        "checkpoint_every_s=0",
        "-m",
        "loader.symbol=[000001,BIG],all",
    ]
    with killed(after_writes=1):
        foxrl(*settings, "hydra.sweep.dir=sweep")
    result = foxrl("resume", "sweep")
    assert result.status == 0 and "Resuming after round 1" in result.err and "basis points" in result.out
    assert [len(verdict_in(f"sweep/{job}")["by_symbol"]) for job in range(2)] == [2, 3]


@pytest.mark.long
def test_the_fused_engine_tests_a_pooled_policy_as_the_cpu_does(device):
    data = written("all", stock("A", DAYS), stock("B", DAYS, 5, 10))
    verdict = train("run", *PARENTS, *data, "engine=fused", "test_episodes=16")
    on_cpu = api.evaluate("run", "engine=cpu", quiet=True).verdict
    assert verdict["engine"] == "fused" and on_cpu["test"]["policy"] == pytest.approx(
        verdict["test"]["policy"]
    )


def test_inspect_shows_the_spans_that_they_would_share(run):
    paths = [
        f"loader.path={run[0].parent}/all-books.parquet",
        f"loader.trades={run[0].parent}/all-trades.parquet",
    ]
    found = json.loads(foxrl("inspect", *QUICK, *paths, "unseen_symbols=[BIG]", "--json").out)["run"]
    data = verdict_in(run[0])["data"]
    assert found["problem"] is None and "BIG" in found["name"]
    assert all(found[span]["rows"] == data[span]["rows"] for span in ("train", "validation", "test"))


def test_the_fallback_copies_each_instrument_s_own_rule(monkeypatch):
    rules = {"000001": "cross", "BIG": "follow_all"}
    monkeypatch.setattr(
        "foxrl.problems.prepared.PreparedMarket.benchmark",
        property(lambda own: rules[own.sim_config.market.feed.name]),
    )
    monkeypatch.setattr("foxrl.plugins.agent.all_actions.is_safer", lambda *_: True)
    monkeypatch.setattr("foxrl.judge.intervals.Estimate.above_zero", False)
    settings = [
        *PARENTS,
        *written("two", *three()[:2]),
        "task.baselines=[cross,follow_all]",
        "agent.rounds=1",
    ]
    verdict = train("run", *settings, "agent.updates_per_round=50", "agent.batch_size=256")
    for symbol, rule in rules.items():
        row = verdict["by_symbol"][symbol]
        apart = abs(row["test"]["cross"]["mean"] - row["test"]["follow_all"]["mean"])
        assert abs(row["policy_minus"][rule]["mean"]) < 0.1 * apart
        alone = api.evaluate("run", f"loader.symbol='{symbol}'", quiet=True).verdict
        assert alone["in_bps"]["factor"] * mean_of(alone) == pytest.approx(mean_of(row))
    assert api.evaluate("run", quiet=True).verdict["test"] == verdict["test"]
    stored = torch.load("run/best.ckpt", weights_only=True)["instruments"]
    for symbol in rules:
        live = Trained(stored_for_live(Path("run"), {"loader.symbol": symbol})).policy.network.state_dict()
        assert all(map(torch.equal, live.values(), stored[symbol]["state_dict"].values()))
