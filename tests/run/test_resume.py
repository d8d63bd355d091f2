import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from foxrl.learn.dqn.rounds.eager import _Member
from foxrl.learn.stored import read_tensors
from foxrl.store.folder import RunFolder
from tests.support.books import dbn_bytes, rough_books
from tests.support.command import (
    BRIEF,
    TINY,
    TINY_FLOW,
    assert_same_run,
    foxrl,
    install_plugin,
    killed,
    train,
)

# Twenty rounds, in a replay that wraps in the third. A check of the kill criteria straddles the tenth.
TWENTY = ["agent.rounds=20", "agent.replay_episodes=20", "agent.target_every=4", "agent.check_every=24"]
TWENTY += ["stress_episodes=0", "checkpoint_every_s=0"]
CONTROLLED = [
    "controller=threshold_kelly",
    "task.lots=9",
    "controller.attenuation_gain=0.05",
    "controller.sharpe_episodes=30",
]
FLOW = [
    *TINY_FLOW,
    "agent.online_rounds=6",
    "agent.replay_steps=100",
    "checkpoint_every_s=0",
    "test_episodes=8",
]
GYM = [
    "task=gym",
    "agent.episodes_per_round=2",
    "agent.updates_per_round=3",
    "validation_episodes=2",
    "test_episodes=2",
]
FROM_FILE = [*BRIEF, *TWENTY, "loader=mbp10", "loader.path=data", "loader.snapshot_interval=1"]


@pytest.mark.parametrize(
    ("settings", "writes"),
    [
        ([*TINY, *TWENTY, *CONTROLLED, "head=c51", "encoder=mamba2"], 5),
        ([*TINY, *TWENTY, "head=quantile", "selector=noisy", "task=execute", "seeds=2"], 5),
        ([*GYM, *TWENTY, "agent.rounds=8", "agent.replay_episodes=3"], 2),
        ([*FLOW, "encoder=mlp", "agent.chunk=2"], 1),
        (FLOW, 5),
    ],
    ids=["compiled", "torch", "gym", "cloning", "fmq"],
)
def test_ten_and_ten_rounds_equal_twenty(settings, writes):
    states = {"whole": [], "broken": []}
    with killed(after_writes=None, seen=states["whole"]):
        train("whole", *settings)
    with killed(after_writes=writes):
        foxrl(*settings, "hydra.run.dir=broken")
    assert read_tensors(Path("broken/last.ckpt"), 1, "checkpoint", "agent")["periods"] == writes
    with killed(after_writes=None, seen=states["broken"]):
        resumed = foxrl("resume", "broken")
    assert resumed.status == 0 and "Resuming after round" in resumed.err
    assert_same_run("broken", "whole")
    # The last write before the end has weights, targets, moments, replay and the controller.
    for key in ("agent", "members"):
        torch.testing.assert_close(
            *(saved[-2][key] for saved in states.values()), atol=0, rtol=0, equal_nan=True
        )


def test_plugins_with_state_and_chance_of_their_own_resume_alike(site):
    controller = """
class Plugin:
    threshold, attenuation = 0.5, 1.0
    def update(self, trade_rate, returns):
        self.attenuation = max(0.1, self.attenuation - 0.04)
"""
    encoder = """
import torch
class Plugin(torch.nn.Sequential):
    width, context = 8, 1
    def __init__(self, inputs):
        super().__init__(torch.nn.Linear(inputs, 8), torch.nn.Dropout(0.5))
"""
    install_plugin(site, "their_fader", "controller", "fader", controller)
    install_plugin(site, "their_dropout", "encoder", "dropout", encoder)
    settings = [*TINY, *TWENTY, "controller=fader", "encoder=dropout", "task.lots=9"]
    train("whole", *settings)
    with killed(after_writes=3):
        foxrl(*settings, "hydra.run.dir=broken")
    assert foxrl("resume", "broken").status == 0
    assert_same_run("broken", "whole")


@pytest.fixture
def whole():
    Path("data").mkdir()
    Path("data/day.dbn").write_bytes(dbn_bytes(rough_books(0, 500)))
    train("whole", *FROM_FILE)


@pytest.mark.parametrize("writes", [0, 10], ids=["before any checkpoint", "while judging"])
def test_a_kill_at_either_end_and_a_resume_from_elsewhere(whole, writes, monkeypatch):
    with killed(after_writes=writes):
        foxrl(*FROM_FILE, "hydra.run.dir=broken")
    Path("broken/.last.ckpt.0123.partial").write_text("half")
    assert "To finish this one: foxrl resume" in foxrl(*FROM_FILE, "hydra.run.dir=broken").err
    monkeypatch.chdir("data")
    resumed = foxrl("resume", "../broken")
    assert resumed.status == 0 and ("Training" in resumed.err) == (writes == 0)
    assert_same_run("../broken", "../whole")
    assert "had already finished" in foxrl("resume", "../broken").err


def test_changed_data_is_refused_and_moved_data_is_found(whole):
    with killed(after_writes=4):
        foxrl(*FROM_FILE, "hydra.run.dir=broken")
    progress, records = Path("broken/last.ckpt").read_bytes(), rough_books(0, 500)
    Path("data").rename("moved")
    assert "does not exist" in foxrl("resume", "broken").err
    Path("data").mkdir()
    records["levels"]["size"][-5:, 9] += 1  # deep in the book, where no feature looks
    Path("data/day.dbn").write_bytes(dbn_bytes(records))
    refused = foxrl("resume", "broken")
    assert refused.status == 2 and "data has changed" in refused.err and "day.dbn" in refused.err
    assert "keeps its settings" in foxrl("resume", "broken", "agent.lr=1").err
    assert Path("broken/last.ckpt").read_bytes() == progress

    with RunFolder(Path("broken"), {}, resumes=True) as other_process:
        other_process.claim()
        assert "still going" in foxrl("resume", "broken", "loader.path=moved").err
    Path("broken/last.ckpt").write_bytes(progress[:-100])
    assert "delete" in foxrl("resume", "broken", "loader.path=moved").err
    Path("broken/last.ckpt").write_bytes(progress)
    assert foxrl("resume", "broken", "loader.path=moved").status == 0
    assert Path("broken/blotter.csv").read_bytes() == Path("whole/blotter.csv").read_bytes()


def test_a_full_disk_loses_nothing(whole):
    """The first checkpoint fits, and the second does not."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    sizes = []
    with killed(after_writes=None, seen=sizes, look=lambda path: path.stat().st_size):
        train("measured", *FROM_FILE)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((sizes[0] + sizes[1]) // 2, limits[1]))
    try:
        result = foxrl(*FROM_FILE, "hydra.run.dir=broken")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.status == 2 and "free space" in result.err and "foxrl resume" in result.err
    assert "Resuming after round 2" in foxrl("resume", "broken").err
    assert_same_run("broken", "whole")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_stops(whole, number, monkeypatch):

    def in_the_middle(member, today, learn=_Member._learn):
        if today["round"] == 6:
            os.kill(os.getpid(), number)
        return learn(member, today)

    with monkeypatch.context() as patch:
        patch.setattr(_Member, "_learn", in_the_middle)
        before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        result = foxrl(*FROM_FILE, "checkpoint_every_s=1000", "hydra.run.dir=broken")
        assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert (
        result.status == 128 + number
        and "foxrl resume" in result.err
        and not Path("broken/verdict.json").exists()
    )
    assert "Resuming after round 8" in foxrl("resume", "broken").err
    assert_same_run("broken", "whole")


@pytest.mark.slow
def test_a_run_survives_kill_9():
    settings = [*TINY, "agent.rounds=100", "agent.updates_per_round=10", "checkpoint_every_s=0.05"]
    with subprocess.Popen([sys.executable, "-m", "foxrl", *settings, "hydra.run.dir=broken"]) as process:
        while not Path("broken/last.ckpt").exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    assert process.returncode == -signal.SIGKILL and foxrl("resume", "broken").status == 0
    train("whole", *settings)
    assert_same_run("broken", "whole")


def test_what_cannot_be_resumed_says_why():
    Path("empty").mkdir()
    assert "does not exist" in foxrl("resume", "nowhere").err and "no run" in foxrl("resume", "empty").err
    with killed(after_writes=1):
        foxrl(*GYM, *TWENTY, "seeds=2", "task.env=gymnasium:CartPole-v1", "hydra.run.dir=run")
    assert "Resume them all" in foxrl("resume", "run/members/1").err
    assert "names a module to import" in foxrl("resume", "run").err
