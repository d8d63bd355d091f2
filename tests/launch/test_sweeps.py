import csv
import importlib.util
import json
import multiprocessing
import os
from importlib.util import find_spec
from pathlib import Path

import pytest

from foxrl.launch import workers
from foxrl.launch.resuming import where_it_started
from tests.support.command import TINY, foxrl, install_plugin, killed, python, train, verdict_in

QUICK = [*TINY, "stress_episodes=0"]
SWEEP = ["-m", *QUICK, "hydra.sweep.dir=sweep"]


def leaderboard():
    with Path("sweep/leaderboard.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def stamps():
    return {path: path.stat().st_mtime_ns for path in Path("sweep").glob("[0-9]/**/*")}


def test_jobs_equal_a_lone_run_and_a_rerun_skips_them():
    mamba = ["head=c51", "encoder=mamba2"]
    lone = train("lone", *QUICK, *mamba)
    assert foxrl("seed=1", *mamba, *SWEEP, "seed=0,1,0").status == 0
    assert verdict_in("sweep/0") == verdict_in("sweep/2") == lone != verdict_in("sweep/1")

    before = stamps()
    again = foxrl("seed=1", *mamba, *SWEEP, "seed=0,1,0,2")
    assert again.status == 0 and again.out.count("is skipped") == 3 and stamps().items() > before.items()
    assert [row["seeds"] for row in leaderboard()] == ["3"]


def test_a_setting_may_refer_to_another():
    assert foxrl(*SWEEP, "seed=7", "loader.seed=${seed}", "hydra.sweep.subdir=seed ${seed}").status == 0
    assert verdict_in("sweep/seed 7") == train("run", *QUICK, "seed=7", "loader.seed=7")


def test_failed_jobs_lose_no_other_and_are_tried_again(site):
    source = """
import os, torch
class Plugin(torch.nn.Identity):
    context = 1
    def __init__(self, inputs):
        super().__init__()
        self.width = inputs // os.path.exists("mended")
"""
    install_plugin(site, "their_flaky", "encoder", "flaky", source)
    result = foxrl(*SWEEP, "selector=thompson", "encoder=mlp,flaky", "head=scalar,c51")
    assert result.status == 2 and result.err.count("error:") == 3 and result.err.count("Traceback") == 1
    rows = leaderboard()
    assert [(row["folder"], row["status"]) for row in rows] == [
        ("1", "finished"),
        *((n, "failed") for n in "023"),
    ]
    assert "needs a distribution" in rows[1]["cause"] and "ZeroDivisionError" in rows[3]["cause"]
    Path("mended").touch()
    foxrl("resume", "sweep")
    assert verdict_in("sweep/3")["c51"] and not Path("sweep/3/failure.json").exists()


def test_a_killed_sweep_is_reported_as_such_and_resumes(monkeypatch):
    settings = [*QUICK, "agent.rounds=6", "checkpoint_every_s=0"]
    with killed(after_writes=4):
        foxrl("-m", *settings, "seed=0,1,2")
    (sweep,) = Path("outputs").absolute().glob("*/*-sweep")
    lone = train("lone", *settings, "seed=1")
    monkeypatch.chdir(sweep)
    reported = foxrl("report", ".").out
    assert "1: This job was stopped" in reported and "not started: 1" in reported
    assert "keeps its settings" in foxrl("resume", ".", "seed=4").err
    resumed = foxrl("resume", ".")
    assert resumed.status == 0 and "Resuming after round 2" in resumed.err and verdict_in("1") == lone


@pytest.mark.parametrize(
    "planted",
    [
        *("+hydra.callbacks.x._target_=os.getcwd", "task.env=os:x", "task.env=${alpha.column}"),
        *("--config-dir=.", "experiment=../../notes", "experiment=smoke,/tmp/notes", "head@hydra=c51"),
        *("+for_task=../../notes", "hydra/launcher=../../notes", "hydra.launcher.qos='a\nb'"),
        *("hydra.sweep.subdir=../elsewhere", "+defaults=[notes]", "~hydra.sweep"),
    ],
)
def test_a_sweep_s_record_runs_no_code(planted):
    Path("sweep").mkdir()
    Path("sweep/sweep.json").write_text(json.dumps({"format": 1, "arguments": ["--multirun", planted]}))
    result = foxrl("resume", "sweep")
    assert result.status == 2 and "can run code" in result.err


def test_nothing_is_imported_from_the_folder_that_a_record_names(monkeypatch):
    Path("theirs").mkdir()
    Path("theirs/planted.py").touch()
    monkeypatch.syspath_prepend("")
    with where_it_started({"started_in": "theirs"}):
        assert Path("planted.py").exists() and importlib.util.find_spec("planted") is None
        assert "No module named" in python("-m", "planted").err


def test_a_job_gives_a_sweeper_its_validation_score(monkeypatch):
    from hydra._internal.core_plugins.basic_sweeper import BasicSweeper

    returned, sweep = [], BasicSweeper.sweep
    monkeypatch.setattr(
        BasicSweeper, "sweep", lambda *args, **named: returned.extend(sweep(*args, **named)[0])
    )
    for _ in range(2):
        foxrl(*SWEEP, "head=c51")
    assert [job.return_value for job in returned] == [verdict_in("sweep/0")["validation_mean"]] * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("launcher", "plugin"),
    [
        ("joblib", "joblib"),
        pytest.param("submitit_local", "submitit", marks=pytest.mark.long),
        ("ray", "ray"),
    ],
)
def test_a_launcher_runs_an_outside_plugin_and_survives_a_failure(site, launcher, plugin, monkeypatch):
    if not find_spec(f"hydra_plugins.hydra_{plugin}_launcher"):
        pytest.skip(f"needs Hydra's {plugin} launcher")
    install_plugin(
        site,
        "their_mlp",
        "encoder",
        "theirs",
        "from foxrl.plugins.encoder.mlp import Mlp as Plugin",
        "{width: 4, layers: 1, stack: 2}",
    )
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")])))
    assert foxrl(*SWEEP, "encoder=theirs", "fee_ticks=${nothing},0", f"hydra/launcher={launcher}").status == 2
    assert verdict_in("sweep/1") == train("lone", *QUICK, "encoder=theirs", "fee_ticks=0")
    assert "cannot be resolved" in leaderboard()[1]["cause"]


@pytest.mark.parametrize(
    ("launcher", "setting"),
    [("joblib", "n_jobs: ${foxrl_workers:}"), ("submitit_slurm", "max_num_timeout: 20")],
)
def test_a_launcher_comes_with_its_settings(launcher, setting):
    assert setting in foxrl("--cfg", "hydra", f"hydra/launcher={launcher}").out
    assert "add -m" in foxrl(f"hydra/launcher={launcher}").err
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/far.yaml").write_text(
        f"# @package _global_\ndefaults:\n  - override /hydra/launcher: {launcher}\n"
    )
    assert setting in foxrl("--cfg", "hydra", "--config-dir", "conf", "experiment=far").out


def _sit_down(folder, seated, answers):
    for _ in range(2):  # a worker keeps its GPU from job to job
        workers.take_a_gpu(folder)
    answers.put(os.environ["CUDA_VISIBLE_DEVICES"])
    seated.wait(60)


def test_workers_go_round_the_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    context = multiprocessing.get_context("fork")
    seated, answers = context.Barrier(5), context.SimpleQueue()
    processes = [context.Process(target=_sit_down, args=(tmp_path, seated, answers)) for _ in range(5)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [child.exitcode for child in processes] == [0] * 5
    assert sorted(answers.get() for _ in processes) == ["4", "4", "6", "6", "7"]
