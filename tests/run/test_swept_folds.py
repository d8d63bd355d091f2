"""Folds as the jobs of a sweep."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import foxrl as api
from tests.support.command import BRIEF, foxrl, train, verdict_in
from tests.support.stocks import TABLE, stock, written


@pytest.fixture
def settings():
    data = [*TABLE, *written("one", stock("A", range(12))), "horizon=10", "test_episodes=48", "explain=false"]
    return [
        *BRIEF,
        *data,
        "task=execute",
        "task.lots=5%",
        "task.baselines=[twap,follow]",
        "stress_episodes=8",
        "folds=2",
    ]


def timeless(verdict):
    return {key: value for key, value in verdict.items() if "seconds" not in key and key != "earlier_looks"}


def test_they_pool_into_the_run_of_one_process_and_count_as_one_trial(settings):
    result = foxrl("-m", *settings, "fold=1,0", "hydra.sweep.dir=sweep")
    assert result.status == 0 and "2 folds, pooled in" in result.out
    assert timeless(verdict_in("sweep/pooled/1")) == timeless(train("whole", *settings))
    assert api.Run("sweep/pooled/1").blotter().equals(api.Run("whole").blotter())
    assert api.load_policy("sweep/pooled/1").position == 0
    assert foxrl("report", "sweep").status == 0
    assert pd.read_csv("sweep/leaderboard.csv")["folder"].tolist() == ["pooled/1"]

    Path("sweep/pooled/1/folds/0/evidence.json").write_text("{}")
    assert "never overwrites" in foxrl("report", "sweep").err
    shutil.rmtree("sweep/pooled")
    Path("sweep/0/verdict.json").unlink()
    assert "pooled" not in foxrl("report", "sweep").out


def test_folds_of_other_settings_are_not_pooled(settings):
    train("runs/first", *settings, "fold=0")
    train("runs/second", *settings, "fold=1", "fee_ticks=0")
    assert foxrl("report", "runs").status == 0 and not Path("runs/pooled").exists()
