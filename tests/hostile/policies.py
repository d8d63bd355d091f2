"""Policies of each task for the hostile exchange. On a hostile day they act at random, to try every order."""

import random
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import numpy as np

import foxrl
from foxrl.deploy.actor import Actor
from foxrl.market.records import MBP10
from tests.hostile.desk import STALE_AFTER, Day, faults_of
from tests.hostile.exchange import CLOSE_NS, HOURS, OPEN_NS, Exchange, packed
from tests.support.books import dbn_bytes
from tests.support.command import BRIEF

_USUAL = [*BRIEF, "loader=mbp10", "stress_episodes=0", "explain=false", "impact=none", "engine=cpu"]
_USUAL += ["head.init_gain=3", "agent.lr=1e-5", "agent.imitation=0", "test_episodes=8", "horizon=12"]
_CLOCK, _BOOKS = "loader.snapshot_interval=250ms", "loader.snapshot_interval=3"
_PARENT = ["task=execute", "actions=desk", "task.lots=30", "task.min_lots=5", "task.baselines=[twap]"]
_PARENT += ["task.learn_from=null"]
_QUOTE = ["task=quote", "task.lots=2", "task.baselines=[join_both]"]


class Kind(NamedTuple):
    settings: list
    bounds: tuple = (0, 0)  # of the position, without a parent
    cap: float = 1

    @property
    def has_parent(self):
        return self.bounds == (0, 0)


KINDS = {
    "trade": Kind([_BOOKS, "task.max_position=4", "task.lots=2", "task.baselines=[long]"], (-4, 4)),
    "quote": Kind([_CLOCK, *_QUOTE, "task.max_position=4"], (-4, 4)),
    "parent": Kind([_BOOKS, *_PARENT]),
    "capped": Kind([_CLOCK, *_PARENT, "task.max_participation=0.3"], cap=0.3),
}


def _calm_day(day):
    """Records of the exchange without us. One day follows another at once."""
    records = []

    def on_news(news):
        time_ns = exchange.clock.now_ns + day * (CLOSE_NS - OPEN_NS)
        if not isinstance(news, bool) and exchange.clock.now_ns >= OPEN_NS:
            records.append(packed(news, time_ns, len(records), False))

    exchange = Exchange(day, set(), SimpleNamespace(on_news=on_news), False)
    exchange.clock.run_until(CLOSE_NS - 1)
    return np.frombuffer(b"".join(records), MBP10)


class Policies:
    """Each is trained in `folder` when it is first needed."""

    def __init__(self, folder):
        self._folder, self._loaded = Path(folder), {}

    def run(self, name):
        if not (folder := self._folder / name).exists():
            (book := self._folder / "book.dbn").write_bytes(
                dbn_bytes(np.concatenate(list(map(_calm_day, range(4)))), {"ESH4": [1, 1]})
            )
            data = [f"loader.path={book}", f"loader.cache={self._folder}"]
            foxrl.train([*_USUAL, *data, *KINDS[name].settings], folder, quiet=True)
        return folder

    def fresh(self, name, **terms):
        if (key := (name, *terms.items())) not in self._loaded:
            policy = foxrl.load_policy(
                self.run(name), paper=False, stale_after=STALE_AFTER, hours=HOURS, **terms
            )
            self._loaded[key] = policy, policy.save()
        policy, state = self._loaded[key]
        policy.restore(state)
        return policy

    def hostile_day(self, seed, faults=None):
        name, draws, last = list(KINDS)[seed % len(KINDS)], random.Random(f"actions {seed}"), [0]
        policy, patience = self.fresh(name), draws.choice([0, 0.5, 0.9])
        actions, act = policy._decider._sim_config.actions, Actor.act

        def at_random(actor, *terms):
            act(actor, *terms)
            if draws.random() >= patience:
                last[0] = draws.randrange(actions)
            return last[0]

        with mock.patch.object(Actor, "act", at_random):
            return Day(KINDS[name], policy, seed, faults_of(seed) if faults is None else faults).play()
