from pathlib import Path

import pytest

import foxrl
from tests.support.command import TINY, python, train, verdict_in


def test_training_from_python_is_the_command(capsys):
    settings = dict(setting.split("=") for setting in TINY) | {
        "head": "c51",
        "agent.gamma": [0.9],
        "stop_at": None,
    }
    run = foxrl.train(settings, quiet=True)
    assert capsys.readouterr() == ("", "") and run.folder.is_relative_to(Path("outputs").absolute())
    assert (
        verdict_in(run) == train("run", *TINY, "head=c51", "agent.gamma=0.9")
        and foxrl.Run(run.folder).verdict == run.verdict
    )
    assert run.verdict["reason"] in repr(run) and "&lt;h1&gt;" in run._repr_html_()
    with pytest.raises(foxrl.FoxrlError, match="Did you mean horizon"):
        foxrl.train("horizn=5")
    with pytest.raises(foxrl.FoxrlError, match="already holds a run"):
        foxrl.train(TINY, "run")
    assert python("-c", "import sys, foxrl; assert 'torch' not in sys.modules").status == 0


def test_evaluating_and_reading_a_run_in_a_notebook():
    run = foxrl.train([*TINY, "task=execute", "task.lots=20", "task.baselines=[twap]", "seeds=2"], quiet=True)
    dearer = foxrl.evaluate(run, {"fee_ticks": 1.25}, "dearer", quiet=True)
    results, blotter = dearer.results(), dearer.blotter()
    assert results.loc["twap", "mean"] == pytest.approx(run.results().loc["twap", "mean"] - 1)
    assert results.loc["twap", "lead_mean"] == pytest.approx(
        results["mean"]["policy"] - results["mean"]["twap"]
    )
    assert blotter["result_ticks"].sum() / dearer.verdict["test_episodes"] == pytest.approx(
        results["mean"]["policy"]
    )
    assert str(blotter["time"].dt.tz) == "UTC" and set(run.blotter()["folder"]) == {"members/0", "members/1"}
    assert dearer.costs().loc["twap", "shortfall"] == pytest.approx(-results.loc["twap", "mean"])
    assert list(run.costs("side").loc["policy"].index) == ["buy", "sell"] and len(run.metrics()) == 4
    assert run.stress().loc["as tested", "lead_low"] <= run.stress().loc["as tested", "lead_mean"]
    for refused, cause in (
        (lambda: run.costs("colour"), "side"),
        (dearer.metrics, "has no metrics.csv"),
        (lambda: foxrl.evaluate(run, "head=c51"), "fixed by the training"),
    ):
        with pytest.raises(foxrl.FoxrlError, match=cause):
            refused()
