"""What does not train loads neither torch nor Lightning, and what does is never silent for long."""

import logging
import re
import time
from pathlib import Path

from foxrl import messages
from tests.support.books import days_of_trading, dbn_bytes
from tests.support.command import TINY, foxrl, python, train

WITHOUT_TORCH = """
import sys
from foxrl.cli.main import main

def expect(status, line):
    assert main(line.split()) == status, line
    assert not {"torch", "lightning", "pycuda"} & set(sys.modules), line

for status, line in ((0, "plugins"), (0, "--help"), (2, "head=c5"), (2, "horizon=0"), (2, "agent.gamma=1.5")):
    expect(status, line)

for line in ("report run", "report .", "inspect book.dbn", "features book.dbn"):
    expect(0, line + " loader.cache=cache" * ("book" in line))
expect(0, "fit-fill loader.events=900 horizon=9")
for line in (
    "head=c51 head.vmin=9", "encoder=mamba2 encoder.heads=5", "selector=thompson", "selector.start=2",
    "agent=flowmap agent.warmup=9999", "agent=flowmap task=execute task.learn_from=rule", "task.lots=0",
    "agent.replay_episodes=3", "loader=mbp10 loader.path=x loader.hours=3", "agent.gamma=[0.9,2]",
):
    expect(2, line)

import gymnasium, foxrl
for agent in ("dqn", "flowmap"):
    env = gymnasium.make("foxrl.gym:foxrl/Market-v1", overrides=f"loader.events=900 horizon=9 agent={agent}")
    env.reset(seed=0)
    env.step(env.action_space.sample())
foxrl.Run("run")
expect(0, "--version")
"""


def test_what_does_not_train_loads_no_torch():
    train("run", *TINY, "stress_episodes=0")
    Path("book.dbn").write_bytes(dbn_bytes(days_of_trading(1, 500)))
    result = python("-c", WITHOUT_TORCH)
    assert result.status == 0 and "loader=mbp10" in result.out, result.err


def test_training_speaks_before_it_checks_anything():
    assert foxrl("horizon=0").err.startswith("Checking the settings\n")
    assert foxrl("--cfg", "job").err == ""


def wait_for(capsys, text):
    heard, deadline = "", time.monotonic() + 30
    while text not in heard and time.monotonic() < deadline:
        time.sleep(0.01)
        heard += capsys.readouterr().err
    return heard


def test_a_silence_is_broken_by_what_is_going_on_or_by_the_bar(monkeypatch, capsys):
    monkeypatch.setattr(messages, "LONGEST_SILENCE_S", 0.05)
    with messages.logging_to_stderr(), messages.heartbeat():
        messages.now_doing("compiling")
        assert "Still compiling (" in wait_for(capsys, "compiling")
        with messages.ProgressBar("Training", 5, "round"):
            capsys.readouterr()
            assert "Training" in wait_for(capsys, "Training")
        assert "Still compiling (" in wait_for(capsys, "compiling")
    with messages.logging_to_stderr(logging.WARNING), messages.heartbeat():
        capsys.readouterr()
        time.sleep(0.2)
    assert capsys.readouterr().err == ""


def test_long_work_shows_one_bar_with_the_time_left_and_short_work_none(capsys, monkeypatch):
    with messages.logging_to_stderr():
        assert list(messages.in_turn("ab", "reading")) == ["a", "b"] and not capsys.readouterr().err
        monkeypatch.setattr(messages, "LONGEST_SILENCE_S", 0.01)
        for _ in messages.in_turn("abc", "reading"):
            for _ in messages.in_turn("de", "tuning"):
                time.sleep(0.02)
    shown = capsys.readouterr().err
    assert re.search(r"Reading: .* 1/3 \[00:\d\d<00:\d\d", shown) and "Tuning" not in shown
