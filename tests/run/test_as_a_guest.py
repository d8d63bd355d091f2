"""A run inside somebody else's program, beside their threads."""

import logging
import threading
from pathlib import Path

import numpy as np
import pytest
import torch

import foxrl
from foxrl import cores
from tests.support.books import days_of_trading, dbn_bytes
from tests.support.command import TINY, TINY_PPO, python, verdict_in

# It has no __main__ guard, and ignores its children's ends, as a server may.
SCRIPT = """
import signal, sys, threading
import numpy as np

def watch(event, arguments):
    is_aside = threading.current_thread() is not threading.main_thread()
    if event in ("os.fork", "os.forkpty") or (event == "import" and is_aside):
        print("forbidden:", event, *arguments[:1])

def multiply():
    while True:
        np.ones((200, 200)) @ np.ones((200, 200))

signal.signal(signal.SIGCHLD, signal.SIG_IGN)
threading.Thread(target=multiply, daemon=True).start()
sys.addaudithook(watch)
import foxrl
print(len(foxrl.train(sys.argv[1:], "run", quiet=True).verdict["population"]["members"]))
"""


def test_a_population_neither_forks_nor_imports_on_a_thread(tmp_path):
    Path("data").mkdir()
    for number, day in enumerate(np.array_split(days_of_trading(4, 200), 4)):
        Path(f"data/{number}.dbn").write_bytes(dbn_bytes(day))
    Path("script.py").write_text(SCRIPT)
    data = ["loader=mbp10", "loader.path=data", "loader.snapshot_interval=1", "stress_episodes=0"]
    result = python("script.py", *TINY[:-1], *data, "seeds=4", "threads=2", XDG_CACHE_HOME=str(tmp_path))
    assert result.out.split() == ["4"], result.out + result.err


def test_the_caller_keeps_its_random_state_threads_and_logging():
    def state():
        loggers = map(logging.getLogger, ("foxrl", "lightning.pytorch", "torch.onnx"))
        logs = [(each.level, each.propagate, list(each.handlers)) for each in loggers]
        return torch.get_rng_state().tolist(), torch.get_num_threads(), threading.active_count(), logs

    foxrl.train(TINY_PPO, "first", quiet=True)  # libraries set their logs up as they are imported
    torch.set_num_threads(2)
    try:
        before = state()
        foxrl.evaluate(foxrl.train([*TINY_PPO, "seed=1"], "second", quiet=True), quiet=True)
        assert state() == before
    finally:
        torch.set_num_threads(1)


def test_two_runs_at_once_keep_their_own_results_and_warnings():
    settings = {"plain": TINY_PPO, "odd": [*TINY_PPO, "precision=float32"]}
    threads = [threading.Thread(target=foxrl.train, args=(own, name, True)) for name, own in settings.items()]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert verdict_in("plain") == verdict_in(foxrl.train(TINY_PPO, "alone", quiet=True))
    assert (
        not verdict_in("plain")["warnings"] and "precision has no effect" in verdict_in("odd")["warnings"][0]
    )


@pytest.mark.parametrize(("quota", "usable"), [("max 100000", 64), ("250000 100000", 3)])
def test_a_container_s_quota_limits_the_cores(monkeypatch, quota, usable):
    Path("cpu.max").write_text(quota)
    monkeypatch.setattr(cores, "_QUOTA", Path("cpu.max"))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert cores.usable_cores() == usable
