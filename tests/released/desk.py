"""A user's folder with one of everything that foxrl stores, and the commands that make it."""

import json
from pathlib import Path

import databento
import numpy as np

import foxrl as package
from tests.support.command import BRIEF, BRIEF_FLOW, BRIEF_PPO, foxrl

BOOK = ["loader=mbp10", "loader.path=book.dbn.zst", "loader.snapshot_interval=2", "loader.cache=cache"]
_FEW = ["horizon=10", "test_episodes=6", "stress_episodes=2", "engine=cpu"]
_DQN = [*BRIEF, *_FEW, "encoder=identity", "head.init_gain=3", "agent.lr=1e-4"]
_FLOW = [*BRIEF_FLOW, *_FEW, "agent.width=4"]
_PPO = [*BRIEF_PPO, *_FEW, "encoder=identity", "agent.lr=0.1"]
_ORDERS = ["loader=mbo", "loader.path=orders.dbn.zst", "loader.snapshot_interval=2", "loader.cache=cache"]
_CLOCK = [*BOOK, "loader.snapshot_interval=200ms"]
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
    "orders": [*_PPO, *_ORDERS, "task=execute", "task.min_lots=5", "task.lots=20"],
    "quote": [*_DQN, *_CLOCK, "task=quote"],
    "columns": [*_DQN, *BOOK, "actions=pruned", "features.path=signals.csv"],
}
_LONGER = ["agent.rounds=4", "checkpoint_every_s=0"]
STOPPED = {
    name: [*RUNS[name], *_LONGER] for name in ("trade", "execute", "orders", "quote", "population", "folds")
}
STOPPED["flowmap"] = [*RUNS["flowmap"], "checkpoint_every_s=0"]
STOPPED_SWEEP = ["-m", *STOPPED["execute"], "seed=0,1,2"]
SWEEP = ["-m", *_DQN, *_SYNTHETIC, "agent.n_step=1,0,2"]  # the second job is refused
LIVE = ("trade", "execute", "flowmap")
SAVED = (*LIVE, "orders", "quote")
SAVED_AFTER, FED = 133, 300  # records


def succeed(*arguments):
    result = foxrl(*arguments)
    assert result.status == 0, result.err
    return result.out


def inspection():
    return json.loads(succeed("inspect", *BOOK, "horizon=10", "--json"))


def records_of(run):
    name = "orders.dbn.zst" if Path(run).name == "orders" else "book.dbn.zst"
    return databento.DBNStore.from_file(name).to_ndarray()[:FED]


def decisions_of(policy, run, records, closes_ns=None):
    """The network's own output is left out, since it is rounded. Real market orders fill at once.

    The next parent starts after a close, or after the row at each of `closes_ns`.
    """
    decisions, has_parent = [], Path(run).name not in ("trade", "quote")
    for record in records:
        alpha = (int(record["ts_recv"]) % 1013 - 506) / 256 if Path(run).name == "trade" else None
        if decision := policy.feed(record, alpha_logit=alpha):
            first, *others = orders = list(map(list, decision.orders))
            fields = [decision.time_ns, decision.step, *([orders] if others else first), decision.position]
            decisions.append([*fields, np.float32([*decision.state.values()]).tolist()])
            _answer(policy, decision.requests)
            side = -decision.side or 1
        is_due = closes_ns is None or (decisions and policy._decider._row.time_ns in closes_ns)
        if has_parent and is_due and not policy.is_active:
            policy.start(side)
    return decisions


def _answer(policy, requests):
    for request in requests:
        if request.kind == "cancel":
            _answer(policy, policy.cancelled(request.order_id))
        elif request.kind == "market":
            _answer(policy, policy.filled(request.order_id, request.lots))


def started(run, paper=True):
    policy = package.load_policy(run, paper=paper)
    policy.start()
    return policy


def live_decisions(run):
    return decisions_of(started(run), run, records_of(run))
