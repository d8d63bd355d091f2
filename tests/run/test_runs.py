import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from foxrl.errors import FoxrlError
from foxrl.judge.result import Verdict
from foxrl.learn.checkpoint import read_checkpoint
from foxrl.market.synthetic import SYNTHETIC_MARKETS
from tests.support.books import dbn_bytes, rough_books
from tests.support.command import BRIEF, TIMINGS, TINY, foxrl, python, train, verdict_in

MAMBA = ["head=c51", "encoder=mamba2", "actions=pruned"]


def metrics_in(folder):
    with Path(folder, "metrics.csv").open() as file:
        return list(csv.DictReader(file))


def weights_learnt(folder, *overrides):
    train(folder, *TINY, "stress_episodes=0", *overrides)
    return torch.load(Path(folder, "best.ckpt"))["state_dict"]["head.linear.weight"]


@pytest.fixture(scope="module")
def usual_weights(tmp_path_factory):
    return weights_learnt(tmp_path_factory.mktemp("usual"))


def test_a_run_shows_a_table_and_fills_its_folder():
    result = foxrl(*TINY, *MAMBA)
    (folder,) = Path("outputs").glob("*/*")
    verdict = verdict_in(folder)
    assert (
        result.status == 0
        and "Training: 100%" in result.err
        and f"Engine: {verdict['engine']}, because" in result.err
    )
    for said in (verdict["reason"], "synthetic", f"{verdict['test']['policy']['mean']:+.2f}", folder.name):
        assert said in result.out

    assert list(verdict["test"]) == [
        *("policy", "flat", "long", "rule", "last_trade", "forecast", "constant"),
        *("random", "untrained", "optimum"),
    ]
    assert all(e["low"] <= e["mean"] <= e["high"] for e in verdict["test"].values())
    assert Verdict.model_fields.keys() - verdict.keys() == {
        "evaluation_of",
        "strategy",
        "earlier_looks",
        *TIMINGS,
    }
    assert (verdict["steps"], verdict["n_episodes"], verdict["updates"]) == (2 * 8 * 20, 16, 6)
    assert (verdict["c51_n_atoms"], verdict["n_allowed_actions"], verdict["tau"]) == (51, 4, None)
    assert verdict["kc_log"][-1]["episode"] == 16  # a check runs at the end

    assert [row["steps"] for row in metrics_in(folder)] == ["160", "320"]
    assert any((folder / "tensorboard").glob("events.*")) and not any(folder.glob(".*partial"))
    assert yaml.safe_load((folder / "config.yaml").read_text())["plugins"]["head"] == "c51"
    assert json.loads((folder / "provenance.json").read_text())["plugins"]["head"]["origin"].startswith(
        "foxrl "
    )


@pytest.mark.parametrize(
    "option",
    [
        "agent.n_step=2",
        "agent.double_q=true",
        "agent.terminal_reward=true",
        "agent.batch_size=null",
        "agent.optimizer=sgd",
        "agent.target_every=1",
        "agent.grad_clip=1e-9",
        "agent.averaging=1",
        "head.bonus_from=online",
        "encoder.stack=3",
        "task.max_position=3",
        "fee_ticks=0",
        "latency_us=150000",
    ],
)
def test_an_option_changes_what_is_learnt(option, usual_weights):
    assert not torch.equal(weights_learnt("changed", option), usual_weights)


def test_two_runs_in_one_second_get_two_folders(monkeypatch):
    from hydra.core import utils

    second = utils.datetime.now()
    monkeypatch.setattr(utils, "datetime", type("Frozen", (), {"now": staticmethod(lambda: second)}))
    assert foxrl(*TINY).status == foxrl(*TINY).status == 0
    first, other = (path.parent.name for path in Path("outputs").rglob("verdict.json"))
    assert first[:8] == other[:8]


@pytest.mark.parametrize(
    "where", [["hydra.run.dir=out"], ["-m", "hydra.sweep.dir=out"]], ids=["run", "sweep"]
)
def test_a_finished_folder_is_never_touched(where):
    def contents():
        return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}

    assert foxrl(*TINY, *where).status == 0
    before = contents()
    again = foxrl(*TINY, "seed=5", *where)
    assert again.status == 2 and "already holds a run" in again.err
    assert contents() == before and any(".hydra" in path.parts for path in before)


@pytest.mark.parametrize("name", ["my data", "é", "a=b", "2024", "x,y (1) [it's]", "~/~d"])
def test_awkward_paths_work(name, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    folder = Path(name).expanduser()
    folder.mkdir()
    (folder / "f.dbn").write_bytes(dbn_bytes(rough_books(0, 400)))
    data = ["loader=mbp10", f"loader.path={name}", "loader.snapshot_interval=1"]
    assert foxrl(*BRIEF, *data, f"hydra.run.dir={name}/run").status == 0
    assert foxrl(*BRIEF, *data, "-m", f"hydra.sweep.dir={name}/sweep").status == 0
    assert verdict_in(folder / "run") == verdict_in(folder / "sweep/0")


@pytest.mark.parametrize("horizon", [1, 2])
def test_a_horizon_shorter_than_the_context(horizon):
    assert train("run", *TINY, *MAMBA, f"horizon={horizon}", "agent.n_step=2")["steps"] == 16 * horizon


def test_strict_exits_3_unless_it_passed():
    assert foxrl(*TINY, "loader.market=nosignal", "strict=true", "hydra.run.dir=run").status == 3
    assert verdict_in("run")["verdict"] == "fail"


def test_a_short_test_span_is_inconclusive():
    result = foxrl(*TINY, "horizon=190", "hydra.run.dir=run")
    assert result.status == 0 and "INCONCLUSIVE" in result.out


@pytest.mark.parametrize(
    "stop",
    [
        ["stop_at=-1000", "agent.validate_every=1"],
        ["agent.stop_on_kill=true", "agent.check_every=1", "agent.lr=1e-9"],
    ],
)
def test_it_stops_early_and_saves(stop):
    assert train("run", *TINY, "agent.rounds=9", *stop)["steps"] == 8 * 20
    assert Path("run/best.ckpt").exists()


def test_the_test_span_changes_nothing_that_is_fitted():
    records = np.concatenate(list(SYNTHETIC_MARKETS["clear"].chunks(2000, 0)))
    altered = records.copy()
    altered["levels"]["size"][-len(records) // 6 :, 0, 0] *= 7
    verdicts = []
    for name, version in (("plain", records), ("altered", altered)):
        Path(f"{name}.dbn").write_bytes(dbn_bytes(version))
        verdicts.append(
            train(name, *BRIEF, "loader=mbp10", f"loader.path={name}.dbn", "loader.snapshot_interval=1")
        )
    plain, changed = (torch.load(f"{name}/best.ckpt") for name in ("plain", "altered"))
    torch.testing.assert_close(plain["state_dict"], changed["state_dict"], atol=0, rtol=0)
    assert plain["scaler"] == changed["scaler"] and metrics_in("plain") == metrics_in("altered")
    assert verdicts[0]["test"] != verdicts[1]["test"]


@pytest.mark.parametrize("head", ["scalar", "c51"])
def test_smoke_keeps_the_original_settings(head):
    verdict = train(
        "run", "experiment=smoke", f"head={head}", "horizon=20", "loader.events=2000", "agent.rounds=60"
    )
    expected = {
        "phase": "smoke",
        "lr": 1e-4,
        "gamma": 0.99,
        "reward_scale": 1000,
        "n_episodes": 60,
        "updates": 60,
    }
    expected |= {
        "trade_rate_target": 0.08,
        "target_update_every": 10,
        "n_allowed_actions": 9,
        "seed": 0xCAFEBABE,
    }
    expected |= (
        {"c51_vmin": -10, "eps_end": None}
        if head == "c51"
        else {"alpha_m": 0.9, "eps_end": 0.05, "c51_vmin": 0}
    )
    assert {key: verdict[key] for key in expected} == expected
    assert [check["episode"] for check in verdict["kc_log"]] == [50, 60]


@pytest.mark.parametrize(
    ("overrides", "warning"),
    [
        (["actions=pruned", "fill.model=pessimistic"], "no effect without limit orders"),
        (["controller=threshold_kelly"], "no effect without an alpha"),
        (["task.lots=60"], "large against"),
        (["fill.model=pessimistic", "controller=threshold_kelly", "task.lots=2"], None),
    ],
)
def test_warnings_reach_the_verdict(overrides, warning):
    warnings = train("run", *TINY, *overrides)["warnings"]
    assert len(warnings) == (warning is not None) and all(warning in said for said in warnings)


def test_a_checkpoint_holds_no_code_and_loads_in_a_new_process():
    train("run", *TINY, *MAMBA)
    loaded = python("-c", "import torch; print(torch.load('run/best.ckpt', weights_only=True)['orders'])")
    assert loaded.out.strip() == "[0, 1, 4, 7]"

    class Planted:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    torch.save({"format": 1, "config": Planted()}, "bad.ckpt")
    with pytest.raises(FoxrlError, match="not a foxrl checkpoint"):
        read_checkpoint(Path("bad.ckpt"))
    assert not Path("ran").exists()


def test_the_real_es_hour(real_data):
    data = ["loader=mbp10", f"loader.path={real_data / 'es'}", "loader.snapshot_interval=10", "horizon=60"]
    result = foxrl(*MAMBA, *data, "loader.tick_value=12.5", "hydra.run.dir=run")
    verdict = verdict_in("run")
    assert (verdict["data"]["name"], verdict["data"]["tick"], verdict["optimum"]) == ("ESH4", 0.25, None)
    assert verdict["policy_minus"]["random"]["low"] > 0 and verdict["verdict"] == "inconclusive"
    assert "1 of the 5 days" in verdict["reason"] and 0.02 < verdict["impact"]["ticks_per_lot"] < 0.035
    assert "synthetic" not in result.out and "basis points" in result.out
    assert verdict["in_money"]["factor"] == 12.5
