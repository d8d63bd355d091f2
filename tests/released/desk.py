"""A user's folder with one of everything that foxrl stores, and the commands that make it."""

import json
from pathlib import Path

import databento
import numpy as np

import foxrl as package
from tests.support.command import BRIEF, BRIEF_FLOW, foxrl

BOOK = ["loader=mbp10", "loader.path=book.dbn.zst", "loader.snapshot_interval=2", "loader.cache=cache"]
_FEW = ["horizon=10", "test_episodes=6", "stress_episodes=2", "engine=cpu"]
_DQN = [*BRIEF, *_FEW, "encoder=identity", "head.init_gain=3", "agent.lr=1e-4"]
_FLOW = [*BRIEF_FLOW, *_FEW, "agent.width=4"]
_SYNTHETIC = ["loader.events=1500", "actions=pruned"]

FILES = {
    "bars.parquet": ["features", *BOOK],
    "alpha.bin": ["stack", *BOOK, "--blocks=3", "--json"],
    "fill.json": ["fit-fill", *BOOK, "horizon=10", "--json"],
}
RUNS = {
    "trade": [*_DQN, *BOOK, "alpha.path=alpha.bin", "task.max_position=3"],
    "execute": [*_DQN, *BOOK, "task=execute", "task.lots=20", "fill.model=probabilistic"],
    "flowmap": [*_FLOW, *BOOK, "task=execute", "task.lots=20", "latency_us=150000"],
    "bars": [*_DQN, "loader=fxcache", "loader.path=bars.parquet", "fill=fitted", "fill.path=fill.json"],
    "folds": [*_DQN, *BOOK, "folds=2"],
    "population": [*_DQN, *_SYNTHETIC, "agent.gamma=[0.9,0.97]"],
    "gym": [*_DQN, "task=gym"],
}
SWEEP = ["-m", *_DQN, *_SYNTHETIC, "agent.n_step=1,0,2"]  # the second job is refused
LIVE = ("trade", "execute", "flowmap")


def succeed(*arguments):
    result = foxrl(*arguments)
    assert result.status == 0, result.err
    return result.out


def inspection():
    return json.loads(succeed("inspect", *BOOK, "horizon=10", "--json"))


def live_decisions(run):
    """On paper, over the first records. The network's own output is left out, since it is rounded."""
    policy, decisions = package.load_policy(run), []
    policy.start()
    for record in databento.DBNStore.from_file("book.dbn.zst").to_ndarray()[:300]:
        alpha = (int(record["ts_recv"]) % 1013 - 506) / 256 if Path(run).name == "trade" else None
        if decision := policy.feed(record, alpha_logit=alpha):
            decisions.append([*decision[:7], np.float32([*decision.state.values()]).tolist()])
            if decision.order == "close" and alpha is None:
                policy.start(-decision.side or 1)
    return decisions
