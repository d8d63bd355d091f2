"""The runs of each agent that earlier releases stored are judged as they were, and stopped ones resume."""

import zipfile
from pathlib import Path

import pytest

from tests.released import desk
from tests.released.conftest import stored_in_releases
from tests.support.command import foxrl, verdict_in


@pytest.mark.parametrize("agent", ["", "flowmap-"], ids=["dqn", "flowmap"])
@pytest.mark.parametrize(
    "release", sorted(Path(__file__).parent.glob("*[0-9].zip")), ids=lambda path: path.stem
)
def test_stored_runs_are_judged_reported_and_resumed(release, agent, tmp_path):
    with zipfile.ZipFile(release) as archive:
        archive.extractall(tmp_path)
    finished, stopped = tmp_path / f"{agent}finished", tmp_path / f"{agent}stopped"
    stored = verdict_in(finished)
    assert foxrl("report", finished).status == 0 and stored["reason"] in (finished / "report.html").read_text(
        encoding="utf-8"
    )
    assert foxrl("evaluate", finished, f"hydra.run.dir={tmp_path / 'again'}").status == 0
    assert "Resuming after" in foxrl("resume", stopped).err
    for folder in (tmp_path / "again", stopped):
        assert verdict_in(folder)["test"]["policy"]["mean"] == pytest.approx(
            stored["test"]["policy"]["mean"], abs=1e-4
        )
        assert "were since corrected" in " ".join(verdict_in(folder)["warnings"])
    assert verdict_in(stopped)["steps"] == stored["steps"] and stored["test_lots_per_episode"] > 0


@stored_in_releases([f"stopped/{name}" for name in desk.STOPPED])
def test_a_stopped_run_ends_as_it_would_have(expected, run):
    resumed, unbroken = foxrl("resume", run), expected["unbroken"][Path(run).name]
    assert resumed.status == 0 and "Resuming after" in resumed.err, resumed.err
    verdict = verdict_in(run)
    if run == "stopped/orders":  # its teacher is the best rule, and there are better ones now
        assert verdict["budget"]["rounds"] == 4 and "last_trade" in verdict["test"]
        return
    assert verdict["steps"] == unbroken["steps"]
    if run != "stopped/quote":  # its episodes went on after the last record
        assert verdict["test"]["policy"]["mean"] == pytest.approx(unbroken["mean"], abs=1e-4)


@stored_in_releases(["stopped/sweep"])
def test_a_stopped_sweep_skips_resumes_and_starts_its_jobs(expected, run):
    resumed = foxrl("resume", run)
    assert resumed.status == 0 and "Resuming after" in resumed.err, resumed.err
    assert resumed.out.count("had finished, and is skipped") == 1
    assert [verdict_in(f"{run}/{job}")["seed"] for job in range(3)] == [0, 1, 2]
