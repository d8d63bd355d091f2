import csv
import hashlib
import json

import gymnasium
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from foxrl.config.run import RunConfig
from foxrl.launch.compose import compose_config
from foxrl.learn.checkpoint import find_checkpoint, policies_in
from foxrl.learn.plan import Plan
from foxrl.problems.base import open_problem
from foxrl.problems.market_datasets import open_dataset
from tests.support.command import BRIEF_FLOW, TINY, TINY_FLOW, foxrl, train, verdict_in

EXECUTE = ["task=execute", "task.lots=6"]
VARIANTS = ["policy", "cloned", "one_step", "best_of_n", "qgbs"]


def means(verdict):
    return {name: score["mean"] for name, score in verdict["test"].items()}


def refusal(tmp_path, *overrides):
    result = foxrl(*overrides, f"hydra.run.dir={tmp_path / 'refused'}")
    assert result.status == 2 and not (tmp_path / "refused").exists()
    return result.err.splitlines()[-1]


@pytest.fixture(scope="module")
def executed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, train(folder, *TINY_FLOW, *EXECUTE, "stress_episodes=8")


@pytest.fixture(scope="module")
def dqn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dqn")
    return folder, train(
        folder,
        *TINY,
        *EXECUTE,
        "actions=full",
        "encoder.stack=3",
        "stress_episodes=0",
        "head.init_gain=9",
        "agent.lr=1e-6",
    )


def test_a_run_shows_every_selector_beside_the_dqn_s_baselines(executed, dqn):
    (folder, verdict), (_, other) = executed, dqn
    assert list(verdict["test"])[:5] == VARIANTS and verdict.keys() == other.keys()
    assert verdict["test"]["policy"] == verdict["test"]["one_step"] != verdict["test"]["qgbs"]
    for name in other["test"].keys() - {"policy", "untrained"}:
        assert verdict["test"][name] == other["test"][name]
    assert sum(verdict["result_split"].values()) == pytest.approx(verdict["test"]["policy"]["mean"])
    with (folder / "blotter.csv").open() as file:
        fills = [row for row in csv.DictReader(file) if row["event"] == "fill"]
    early = sum(int(row["lots"]) for row in fills if row["how"] != "close")
    assert verdict["test_completion_rate"] == pytest.approx(early / (6 * verdict["test_episodes"]))
    with (folder / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["updates"] for row in rows] == ["3", "5", "8", "11"]
    assert [bool(row["train/predicted_return"]) for row in rows] == [False, False, True, True]


def test_evaluate_repeats_the_test_and_can_change_the_selector(executed, tmp_path):
    folder, verdict = executed

    def again(name, *overrides):
        result = foxrl(
            "evaluate", folder, "--json", "stress_episodes=0", *overrides, f"hydra.run.dir={tmp_path / name}"
        )
        return json.loads(result.out)["test"]

    searched = again("qgbs", "selector=qgbs")
    assert searched == verdict["test"] | {
        "policy": verdict["test"]["qgbs"],
        "untrained": searched["untrained"],
    }
    assert again("one", "selector=best_of_n", "selector.samples=1")["policy"] == verdict["test"]["one_step"]


def test_a_member_of_a_population_equals_a_lone_run(tmp_path):
    common = *BRIEF_FLOW, "task=liquidation", "agent.chunk=2", "encoder=mamba2", "selector=best_of_n"
    train(tmp_path / "all", *common, "seeds=2", "agent.eta=[0.3,0.6]")
    lone = train(tmp_path / "lone", *common, "seed=1", "agent.eta=0.6")
    assert verdict_in(tmp_path / "all/members/3") == lone != verdict_in(tmp_path / "all/members/1")


def test_without_online_rounds_the_policy_is_the_clone(tmp_path):
    verdict = train(tmp_path, *TINY_FLOW, "agent.online_rounds=0", "encoder=mlp", "agent.loss=lsd")
    assert verdict["test"]["policy"] == verdict["test"]["cloned"] and verdict["steps"] == 0


def test_the_toy_tasks_have_their_known_returns(tmp_path):
    goal = means(train(tmp_path / "goal", *BRIEF_FLOW, "experiment=flowmap_goal"))
    assert [goal[name] for name in ("still", "expert", "optimum")] == pytest.approx(
        [-70.711, -9.064, -4.031], abs=1e-3
    )


@pytest.mark.slow
@pytest.mark.long
def test_fmq_liquidates_nearly_at_the_optimum(tmp_path):
    shorter = "agent.offline_updates=700", "agent.online_rounds=6", "test_episodes=256"
    verdict = train(tmp_path, "experiment=flowmap_liquidation", *shorter)
    cost = {name: -mean for name, mean in means(verdict).items()}
    assert (cost["optimum"], cost["twap"]) == pytest.approx((0.27134, 0.385), abs=1e-5)
    assert 0.2713 < cost["one_step"] < 0.30 and 0.2713 < cost["best_of_n"] < 0.285 and cost["cloned"] > 0.36
    assert verdict["verdict"] == "pass" and verdict["test"]["policy"]["mean"] != verdict["validation_mean"]


@pytest.mark.slow
def test_on_a_driftless_market_without_costs_nothing_beats_twap(tmp_path):
    """The spread is a hundredth of a move."""
    prices = 1e6 + np.random.default_rng(0).choice([-100, 100], 8000).cumsum()
    times = np.datetime64("2024-01-02", "ns") + np.arange(8000) * np.timedelta64(1, "s")
    pyarrow.parquet.write_table(pa.table({"time": times, "close": prices}), tmp_path / "bars.parquet")
    verdict = train(
        tmp_path / "run",
        *(
            *BRIEF_FLOW,
            *EXECUTE,
            "fee_ticks=0",
            "horizon=10",
            "test_episodes=400",
            "agent.demonstrations=256",
        ),
        *(
            "agent.offline_updates=100",
            "agent.updates_per_round=100",
            "agent.loss=psd",
            "actions=continuous_market",
        ),
        *(
            "loader=fxcache",
            f"loader.path={tmp_path / 'bars.parquet'}",
            "loader.tick=1",
            "loader.level_lots=100",
            "min_test_days=1",
        ),
    )
    assert not verdict["policy_minus"][verdict["benchmark"]]["low"] > 0
    edge, mean = verdict["policy_minus"]["twap"], means(verdict)
    assert max(mean[name] for name in VARIANTS) - mean["twap"] < edge["high"] - edge["mean"]


def test_it_clones_a_dqn_exactly_where_there_is_no_noise(dqn):
    trained = find_checkpoint(dqn[0])
    dqn_plan = Plan(RunConfig.of(trained["config"], engine="cpu"))
    plan = Plan(RunConfig.of(compose_config([*TINY_FLOW, *EXECUTE, "validation_share=0.5"])))
    (policy, _), problem, starts = policies_in(trained, dqn_plan), open_problem(plan), np.arange(0, 900, 9)
    expected = policy.play(open_problem(dqn_plan, trained).engine(policy.network), starts)
    shown = open_dataset("execute", problem.sim_config, problem.spans, [], dqn[0])(starts, 0, 0.0)
    assert problem.sim_config.scaler.gain != trained["scaler"]["gain"] and len(np.unique(expected.sent)) > 1
    np.testing.assert_allclose(shown.returns(), expected.returns, atol=1e-6)


def test_a_run_is_cloned_only_if_it_fits_and_has_not_seen_the_test_span(dqn, executed, tmp_path):
    dataset = f"agent.dataset={dqn[0]}"
    verdict = train(tmp_path / "run", *TINY_FLOW, *EXECUTE, dataset, "agent.demonstrators=twap")
    assert verdict["flowmap"]["demonstration_steps"] > 0
    assert "test span" in refusal(tmp_path, *TINY_FLOW, *EXECUTE, dataset, "test_share=0.3")
    assert "task=trade" in refusal(tmp_path, *TINY_FLOW, dataset)
    assert "agent=dqn" in refusal(tmp_path, *TINY_FLOW, *EXECUTE, f"agent.dataset={executed[0]}")
    assert "only on a market" in refusal(tmp_path, "experiment=flowmap_goal", dataset)


def test_a_file_on_a_market_must_end_before_the_held_out_spans(tmp_path):
    env = gymnasium.make("foxrl.gym:foxrl/Market-v1", overrides=[*TINY_FLOW, *EXECUTE], span="validation")
    (observation, info), action = env.reset(seed=0), np.array([0.5, 1], np.float32)
    following, reward, ended, *_ = env.step(action)
    row = {
        "observations": observation,
        "actions": action,
        "rewards": reward,
        "next_observations": following,
        "terminated": ended,
    }
    path, overrides = tmp_path / "log.npz", (*TINY_FLOW, *EXECUTE, f"agent.dataset={tmp_path / 'log.npz'}")

    def save(**changes):
        np.savez(path, **{name: [value] for name, value in (row | changes).items()})

    save(time_ns=info["time_ns"])
    assert "held-out spans begin" in refusal(tmp_path, *overrides)
    save(observations=observation + 4000)
    assert "scaled state" in refusal(tmp_path, *overrides)
    save()
    assert "no time_ns" in train(tmp_path / "run", *overrides)["doubts"][0]["text"]
    files = json.loads((tmp_path / "run/provenance.json").read_text())["files"]
    assert files == {str(path): hashlib.sha256(path.read_bytes()).hexdigest()}


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ("agent=flowmap head=c51", "has no head"),
        ("agent=flowmap head.tau=1", "head"),
        ("agent=flowmap selector=epsilon", "selector=one_step"),
        ("agent=flowmap selector=thompson", "selector=one_step"),
        ("agent=flowmap actions=pruned", "actions=continuous"),
        ("agent=flowmap controller=threshold_kelly", "controller=none"),
        ("agent=flowmap agent.n_step=3", "agent=dqn"),
        ("agent=flowmap loader=fxcache loader.path=bars.csv", "actions=continuous_market"),
        (
            "agent=flowmap task=execute task.learn_from=rule loader.events=5000 horizon=20",
            "agent.demonstrators",
        ),
        ("agent=flowmap task=gym", "needs a Box"),
        ("agent=flowmap agent.loss=diagonal", "'mf', 'lsd' or 'psd'"),
        ("agent=flowmap agent.warmup=5000", "outlasts"),
        ("agent=flowmap agent.warmup=50 agent.anneal_end=10", "comes before"),
        ("agent=flowmap agent.demonstrators=[]", "nothing to clone"),
        ("experiment=flowmap_goal agent.demonstrators=[exprt]", "Did you mean expert"),
        ("experiment=flowmap_goal agent.dataset=nowhere.npz", "does not exist"),
        ("selector=qgbs", "Add agent=flowmap"),
        ("task=liquidation", "Add agent=flowmap"),
        ("actions=continuous", "Add agent=flowmap"),
        ("agent.eta=1", "agent=flowmap"),
        ("task=gym task.env=Pendulum-v1", "Choose agent=flowmap"),
    ],
)
def test_what_does_not_fit_is_refused_before_training(tmp_path, overrides, words):
    assert words in refusal(tmp_path, *overrides.split())
