import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch

from foxrl.baselines.play import play_rule
from tests.support.books import DAY_MS, MS, book, dbn_bytes, in_time_order, rough_books, trade
from tests.support.command import BRIEF, TINY, foxrl, train, verdict_in, with_alpha
from tests.support.parts import problem_in

JUDGED = ("verdict", "test", "policy_minus", "stress", "result_split", "limit_orders")


def evaluate(run, *overrides):
    result = foxrl("evaluate", run, "--json", *overrides)
    assert result.status == 0, result.err
    return json.loads(result.out)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_books(path, records, days_later=0):
    records = records.copy()
    records["ts_recv"] = records["ts_recv"].astype("i8") + days_later * DAY_MS * MS
    path.write_bytes(dbn_bytes(records))
    return f"loader.path={path}"


@pytest.fixture(scope="module")
def books():
    return rough_books(0, 3000)


@pytest.fixture(scope="module")
def run(tmp_path_factory, books):
    """Trained from a relative path, in another folder than the tests use."""
    folder = tmp_path_factory.mktemp("evaluated")
    write_books(folder / "books.dbn", books)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        data = [
            "loader=mbp10",
            "loader.path=books.dbn",
            "loader.snapshot_interval=2",
            f"loader.cache={folder}/c",
        ]
        train(
            folder / "run",
            *BRIEF,
            *data,
            "task=execute",
            "actions=full",
            "task.learn_from=follow",
            "task.lots=6",
            "impact.ticks_per_lot=0.01",
        )
    return folder / "run"


def test_without_overrides_it_repeats_the_verdict_and_changes_nothing(run, tmp_path):
    before = contents(run)
    again = evaluate(run, f"hydra.run.dir={tmp_path / 'again'}")
    assert [again[key] for key in JUDGED] == [verdict_in(run)[key] for key in JUDGED]
    assert (tmp_path / "again/blotter.csv").read_bytes() == before[run / "blotter.csv"]
    assert foxrl("evaluate", run, f"hydra.run.dir={run}").status == 2
    assert contents(run) == before


def test_the_blotter_adds_up_to_the_verdict(run):
    verdict, blotter = verdict_in(run), pd.read_csv(run / "blotter.csv")
    mean = pytest.approx(verdict["test"]["policy"]["mean"], abs=1e-5)
    assert (
        blotter["result_ticks"].sum() / verdict["test_episodes"]
        == mean
        == sum(verdict["result_split"].values())
    )


@pytest.mark.parametrize(
    ("case", "overrides"),
    [
        ("fee_ticks=0.5", ["fee_ticks=0.5"]),
        ("latency_us=5000", ["latency_us=5000"]),
        ("5 times the size", ["task.lots=30", "task.child_lots=5"]),
        ("twice the impact", ["impact.ticks_per_lot=0.02"]),
        ("impact.half_life=15s", ["impact.half_life=15s"]),
        ("optimistic queue", ["fill.model=optimistic"]),
    ],
)
def test_each_row_of_the_stress_table_is_an_evaluation(run, case, overrides):
    rows = {row["case"]: row for row in verdict_in(run)["stress"]}
    again = evaluate(run, *overrides, "stress_episodes=0")
    assert again["test"]["policy"] == rows[case]["policy"] != rows["as tested"]["policy"]


def test_at_the_break_even_fee_nothing_is_left(tmp_path):
    verdict = train(
        tmp_path / "run", "actions=pruned", "loader.events=40000", "horizon=100", "agent.rounds=10"
    )
    assert verdict["break_even_fee_ticks"] > 0.25
    again = evaluate(tmp_path / "run", f"fee_ticks={verdict['break_even_fee_ticks']}")
    assert again["test"]["policy"]["mean"] == pytest.approx(0, abs=1e-4)
    other = evaluate(tmp_path / "run", "loader.seed=5")
    assert other["policy_minus"]["flat"]["low"] > 0 and other["data"]["test"]["rows"] == other["data"]["rows"]
    assert foxrl("evaluate", tmp_path / "run", "fee_ticks=9", "strict=true").status == 3


def test_only_rows_that_the_policy_has_not_seen_count(run, books, tmp_path):
    def judged(*records_and_shift):
        verdict = evaluate(run, write_books(tmp_path / "other.dbn", *records_and_shift))
        return verdict, verdict["data"]["test"]["rows"] / verdict["data"]["rows"]

    assert judged(books, 1)[1] == 1
    assert "older than the training span" in judged(books, -1)[0]["doubts"][0]["text"]
    assert judged(books[50:])[1] == pytest.approx(0.2, abs=0.01)
    verdict, share = judged(books[: len(books) // 2])
    assert (verdict["verdict"], share) == ("inconclusive", 1) and "not held out" in verdict["reason"]


@pytest.mark.parametrize("interval", [1, 7, 20, "30ms"])
@pytest.mark.parametrize("symbol", ["ESH4", "another name"])
def test_other_rows_of_the_same_prices_are_seen(run, books, tmp_path, interval, symbol):
    (tmp_path / "early.dbn").write_bytes(dbn_bytes(books[: len(books) * 7 // 10], {symbol: [1]}))
    verdict = evaluate(
        run, f"loader.path={tmp_path}/early.dbn", f"loader.snapshot_interval={interval}", "stress_episodes=0"
    )
    assert verdict["verdict"] == "inconclusive" and "not held out" in verdict["reason"]


def test_the_benchmark_is_the_best_rule_on_validation_or_the_one_named(run, books, tmp_path):
    problem = problem_in(run)
    starts = problem.validation()[0]
    means = {
        name: play_rule(problem.sim_config, rule, starts).returns.mean()
        for name, rule in problem.rules.items()
    }
    assert verdict_in(run)["benchmark"] == max(means, key=means.get) != "twap"
    assert evaluate(run, "task.benchmark=twap", "stress_episodes=0")["benchmark"] == "twap"
    later = evaluate(run, write_books(tmp_path / "later.dbn", books, 1), "stress_episodes=0")
    assert later["benchmark"] == later["best_rule"]
    assert "does not play" in foxrl("evaluate", run, "task.benchmark=follow_all", "task.lots=1").err


def test_on_another_stock_the_rules_are_tuned_again(run, tmp_path):
    """Its spread is wide, and each trade is inside it, so only an order ahead of the touch is filled."""
    cycle = [book({1000: 500}, {1040: 500}), trade(1001, 9, "A"), trade(1039, 9, "B")]
    other = write_books(tmp_path / "other.dbn", in_time_order(*cycle * 400), 1)
    verdict = evaluate(run, other, "loader.tick=0.25", "stress_episodes=0")
    assert verdict["test"]["peg"]["mean"] > 15 > -15 > verdict["test"]["follow"]["mean"]


def test_a_table_that_has_changed_is_named(tmp_path):
    train("run", *TINY, *with_alpha(2000), "stress_episodes=0")
    assert not evaluate("run")["warnings"]
    Path("alpha.csv").write_text(Path("alpha.csv").read_text().replace(",0.", ",-0."))
    assert "alpha.csv has changed since" in evaluate("run")["warnings"][0]


def test_earlier_looks_are_counted_by_instrument_and_time(run, books, tmp_path):
    def looks(*overrides):
        folder = tmp_path / f"look{len(list(tmp_path.glob('look*')))}"
        foxrl("evaluate", run, "stress_episodes=0", *overrides, f"hydra.run.dir={folder}")
        count = json.loads((folder / "verdict.json").read_text())["earlier_looks"]
        return count, (folder / "report.html").read_text()

    assert [looks()[0], looks(write_books(tmp_path / "later.dbn", books, 1))[0], looks("fee_ticks=1")[0]] == [
        0,
        0,
        1,
    ]
    assert "2 earlier runs on this machine were judged" in looks("loader.snapshot_interval=3")[1]


def test_a_run_keeps_its_fitted_fills(tmp_path):
    assert foxrl("fit-fill", "loader.events=2000", "horizon=20", "-o", "fills.json").status == 0
    verdict = train(tmp_path / "run", *TINY, "task=execute", "fill=fitted", "fill.path=fills.json")
    assert verdict["test"] == train(tmp_path / "own", *TINY, "task=execute", "fill=fitted")["test"]
    Path("fills.json").unlink()
    assert evaluate(tmp_path / "run")["test"] == verdict["test"]
    for again, has_row in ((verdict, True), (evaluate(tmp_path / "run", "fill=queue"), False)):
        assert ("pessimistic queue" in [row["case"] for row in again["stress"]]) == has_row


def test_fitted_fills_let_limit_orders_rest_on_bars(run, tmp_path):
    data = [run.parent / "books.dbn", "loader.snapshot_interval=2", "horizon=20"]
    assert foxrl("fit-fill", *data).status == foxrl("features", *data).status == 0
    bars = ["loader=fxcache", "loader.path=features.parquet", "loader.columns=[]"]
    assert "fill=fitted" in foxrl("evaluate", run, *bars).err
    assert "no queues to fit" in foxrl("evaluate", run, *bars, "fill=fitted").err
    on_bars = evaluate(run, *bars, "fill=fitted", "fill.path=fill.json")
    assert on_bars["test"]["follow"]["mean"] > on_bars["test"]["cross"]["mean"]
    wrong_step = foxrl("evaluate", run, "fill=fitted", "fill.path=fill.json", "loader.snapshot_interval=3")
    assert "snapshot_interval=2, not 3" in wrong_step.err


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("encoder=mamba2", "fixed by the training"),
        ("agent.lr=1", "fixed by the training"),
        ("task=trade", "fixed by the training"),
        ("test_share=0.9", "fixed by the training"),
        ("fee_tick=1", "fee_ticks"),
        ("fill.path=fill.json", "goes with fill=fitted"),
        ("fee_ticks=-1", "not possible"),
        ("fee_ticks=1,2", "Give one"),
        ("fill.model=lucky", "not possible"),
        ("loader=fxcache", "loader.path has no value"),
        ("loader.path=absent", "does not exist"),
    ],
)
def test_bad_settings_are_refused_and_leave_nothing(run, tmp_path, override, cause):
    result = foxrl("evaluate", run, override, f"hydra.run.dir={tmp_path / 'out'}")
    assert result.status == 2 and cause in result.err and not (tmp_path / "out").exists()


def test_other_inputs_are_refused(run, books, tmp_path):
    pd.DataFrame({"ts_recv": books["ts_recv"], "mine": books["size"] - 1.0}).to_csv("own.csv", index=False)
    assert "takes the columns []" in foxrl("evaluate", run, "features.path=own.csv").err
    assert "without an alpha" in foxrl("evaluate", run, "alpha.path=own.csv").err


def test_what_is_no_run_is_refused(run, tmp_path):
    assert "does not exist" in foxrl("evaluate", "absent").err
    assert "sweep's jobs" in foxrl("evaluate", run.parent).err
    damaged = shutil.copytree(run, tmp_path / "damaged") / "best.ckpt"
    content = bytearray(damaged.read_bytes())
    weights = next(iter(torch.load(damaged, weights_only=True)["state_dict"].values()))
    content[content.index(weights.numpy().tobytes())] ^= 1
    damaged.write_bytes(content)
    assert "is damaged" in foxrl("evaluate", damaged.parent).err
