"""What a release stored opens, whole, and gives what it gave then."""

import html
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pyarrow.parquet
import pytest
import torch

from foxrl.flowmap import FlowActor
from tests.released import desk
from tests.released.conftest import stored_in_releases
from tests.support.command import foxrl, verdict_in

# These runs take too little for the corrected sizes to matter. Their intervals and verdicts were corrected.
JUDGED = ("test", "policy_minus", "result_split", "limit_orders", "data")


def flat(value, prefix=""):
    if not isinstance(value, dict | list):
        return {prefix: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {path: leaf for key, inner in items for path, leaf in flat(inner, f"{prefix}/{key}").items()}


def assert_holds(today, earlier):
    """Today's may have more keys. Sums of floats differ in their last digits between processors."""
    today = flat(today)
    for key, value in flat(earlier).items():
        if key.endswith(("/low", "/high")):
            continue
        assert today[key] == (pytest.approx(value, 1e-9, 1e-9) if isinstance(value, float) else value), key


@stored_in_releases(
    [*(run for run in desk.RUNS if run not in ("population", "quote")), "population/members/1"]
)
def test_a_run_is_judged_as_it_was(release, expected, run):
    """These also open the stored cache, alpha, bars and fill."""
    earlier = verdict_in(part := "folds/folds/1" if run == "folds" else run)
    named = [f"task.benchmark={earlier['benchmark']}"] * (run != "gym")
    desk.succeed("evaluate", run, *named, "hydra.run.dir=again")
    assert_holds(verdict_in("again"), {key: earlier[key] for key in JUDGED})
    if run != "gym":
        blotter, today = (pd.read_csv(Path(folder, "blotter.csv")) for folder in (part, "again"))
        pd.testing.assert_frame_equal(today[blotter.columns], blotter)
        assert "fill" in set(blotter["event"]) and today["impact_ticks"].any() == (
            "impact_ticks" in blotter and blotter["impact_ticks"].any()
        )
        assert any("were since corrected" in warning for warning in verdict_in("again")["warnings"])


@stored_in_releases(["quote"])
def test_a_run_on_a_clock_no_longer_trades_after_the_last_record(expected, run):
    desk.succeed("evaluate", run, "hydra.run.dir=again")
    earlier, today = (
        pd.read_csv(Path(folder, "blotter.csv"))["time"].str[11:].max() for folder in (run, "again")
    )
    assert today < "15:00:30" < earlier


@stored_in_releases(desk.RUNS)
def test_a_run_is_reported(expected, run):
    desk.succeed("report", run)
    page = html.unescape(Path(run, "report.html").read_text(encoding="utf-8"))
    assert verdict_in(run)["reason"] in page and ("were since corrected" in page) == (run != "gym")


def test_a_sweep_is_ranked_and_resumed(expected):
    def leaderboard():
        return pd.read_csv("sweep/leaderboard.csv").filter(regex="(?<!low)(?<!high)$")

    earlier = leaderboard()
    resumed = foxrl("resume", "sweep")
    assert resumed.out.count("had finished, and is skipped") == 2 and "agent.n_step=0" in resumed.err
    pd.testing.assert_frame_equal(leaderboard(), earlier)


def test_an_old_cache_is_rebuilt_and_evicted_first(expected):
    old = set(Path("cache").glob("*.v*.*"))
    for book in expected["inspect"]["instruments"]:  # they counted each night as a gap
        del book["gaps"], book["longest_breaks"]
    assert_holds(desk.inspection(), expected["inspect"])
    assert len(old) >= 2 and old < set(Path("cache").iterdir())
    desk.succeed("inspect", *desk.BOOK, "loader.cache_gb=1e-6")
    assert not old & set(Path("cache").iterdir())


def test_bars_come_out_the_same(expected):
    desk.succeed(*desk.FILES["bars.parquet"], "--out", "new.parquet")
    earlier, today = map(pyarrow.parquet.read_table, ("bars.parquet", "new.parquet"))
    assert_holds(today.to_pydict(), earlier.to_pydict())


def test_an_export_runs_and_a_new_one_takes_its_place(expected):
    def outputs():
        session = onnxruntime.InferenceSession("execute/policy.onnx")
        about = json.loads(session.get_modelmeta().custom_metadata_map["foxrl"])
        inputs = {"state": np.full(len(about["state"]), 0.3), "side": np.float32([-1])}
        inputs["memory"] = np.zeros(session.get_inputs()[1].shape, np.float32)
        return about, np.concatenate(session.run(["action", "next_memory", "values"], inputs))

    earlier_about, earlier = outputs()
    desk.succeed("export", "execute")
    about, today = outputs()
    np.testing.assert_allclose(today, earlier, atol=1e-5)
    assert_holds(about, {key: value for key, value in earlier_about.items() if key != "foxrl"})


def test_a_saved_actor_acts_as_it_did(expected):
    action = FlowActor.load("actor.pt").one_step(torch.ones(1, 3), torch.ones(1, 2))
    torch.testing.assert_close(action, torch.tensor(expected["actor"]))
