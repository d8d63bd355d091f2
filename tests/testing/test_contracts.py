"""foxrl.testing passes the built-ins, and catches what it should."""

import numpy as np
import pytest
import torch

from foxrl import registry
from foxrl.market.synthetic import SYNTHETIC_MARKETS, TICK_NANO
from foxrl.plugins.encoder.mlp import Mlp
from foxrl.plugins.head.scalar import Scalar
from foxrl.plugins.selector.greedy import Greedy
from foxrl.slots import Feed, FileLoader, MarketTask, Orders
from foxrl.testing import check_plugin
from tests.support.books import dbn_bytes, rough_books

SLOTS = (
    "actions",
    "encoder",
    "head",
    "selector",
    "controller",
    "baseline",
    "reward",
    "impact",
    "fill",
    "task",
    "agent",
)


@pytest.mark.parametrize(
    ("slot", "name"),
    [(slot, entry.name) for slot in SLOTS for entry in registry.installed(slot) if entry.is_built_in],
)
def test_a_built_in_passes(slot, name, monkeypatch):
    monkeypatch.setattr("foxrl.testing.check_header", lambda *_: None)  # tests/kernels has those
    check_plugin(slot, name)


def test_the_built_in_loaders_pass(tmp_path):
    (tmp_path / "book.dbn").write_bytes(dbn_bytes(rough_books(0)))
    check_plugin("loader", "synthetic", events=500)
    check_plugin("loader", "mbp10", path=str(tmp_path / "book.dbn"))


@pytest.mark.parametrize(("field", "rule"), [("side", "the aggressor's"), ("ts_recv", "nanoseconds")])
def test_a_reader_s_fault_is_named(tmp_path, field, rule):
    records = next(SYNTHETIC_MARKETS["clear"].chunks(300, 0))
    np.save(tmp_path / "day.npy", records)
    reader = plugin(FileLoader, suffixes=(".npy",), records=lambda self, path: [np.load(path)])
    check_plugin("reader", reader, path=str(tmp_path / "day.npy"), snapshot_interval=1)
    records[field] = (
        np.where(records["side"] == b"B", b"A", b"B") if field == "side" else records[field] // 10**6
    )
    np.save(tmp_path / "day.npy", records)
    with pytest.raises(AssertionError, match=rule):
        check_plugin("reader", reader, path=str(tmp_path / "day.npy"), snapshot_interval=1)


def encoder(change, context=1):
    class Faulty(torch.nn.Linear):
        def __init__(self, inputs):
            super().__init__(inputs, 4)
            self.width, self.context = 4, context

        def forward(self, observations):
            return change(super().forward(observations))

    return Faulty


class OtherStep(Mlp):
    def __init__(self, inputs):
        super().__init__(inputs, 4, 1, 2)

    def step(self, observation, memory):
        return super().step(observation, memory)[0], memory


def head(change):
    class Faulty(Scalar):
        def __init__(self, inputs, actions):
            super().__init__(inputs, actions, 0, 0.03, -1, "target", 0.1)

        def loss(self, lesson):
            return change(super().loss, lesson)

    return Faulty


class OwnDice(Greedy):
    def select(self, head, outputs, draws, exploration):
        return torch.randint(4, (len(outputs),))


class Forgetful:
    threshold = attenuation = 1.0

    def __init__(self):
        self.random = np.random.default_rng(0)

    def update(self, trade_rate, returns):
        self.threshold = self.random.random()


class Clairvoyant:
    def open(self):
        return Feed(
            "mine",
            SYNTHETIC_MARKETS["clear"].chunks(99, 0),
            TICK_NANO,
            1,
            alpha=lambda ns: (ns - ns.mean()) / 1e9,
        )


class Silent:
    orders = (0, 2)


def plugin(base=object, **members):
    return type("Faulty", (base,), members)


def baseline(orders):
    return plugin(choices=lambda self, parent: {}, orders=lambda self, parent, now: orders(now))


def agent(loss):
    def learn(self, network, optimizer, episodes):
        values = network.head.values(network(episodes.observations)).gather(2, episodes.actions[..., None])
        optimizer.zero_grad()
        loss(values[..., 0], episodes).mean().backward()
        optimizer.step()
        return {}

    return plugin(
        rounds=9,
        episodes_per_round=9,
        learn=learn,
        optimizer=lambda self, network: torch.optim.Adam(network.parameters()),
    )


@pytest.mark.parametrize(
    ("slot", "kind", "rule"),
    [
        ("baseline", baseline(lambda now: Orders(cross=now.lots_left / 7)), "whole numbers"),
        ("baseline", baseline(lambda now: Orders(cross=now.lots_left.argsort())), "present alone"),
        ("baseline", baseline(lambda now: Orders(cross=-1)), "negative"),
        ("reward", plugin(rewards=lambda self, ledger, _: ledger["money"].cumsum(1)), "that line alone"),
        ("fill", plugin(lots_ahead=lambda self, *sizes: 0), "only cancelled lots"),
        ("impact", plugin(terms=lambda self, market, rows: (market.mid_ticks.std(), 9)), "only on the rows"),
        ("impact", plugin(terms=lambda self, market, rows: (-1, 9)), "from 0 up"),
        (
            "baseline",
            plugin(choices=lambda self, terms: {}, trade=lambda self, terms, now: 12),
            "order's number",
        ),
        ("task", plugin(MarketTask, terms={"baselines": ["twap"]}), "twap is not for this task"),
        ("task", plugin(MarketTask, terms={"size": 3}), "task.size"),
        ("agent", agent(lambda values, episodes: (values - episodes.rewards) ** 2), "not played"),
        (
            "agent",
            agent(lambda values, episodes: (values + episodes.rewards) ** 2 * episodes.is_played),
            "which of three",
        ),
        ("encoder", encoder(lambda x: x.roll(-1, 1), 2), "causal"),
        ("encoder", encoder(lambda x: x.cumsum(1), 3), "at most `context` rows"),
        ("encoder", encoder(lambda x: x - x.mean(0)), "another's"),
        ("encoder", encoder(lambda x: x[..., :3]), "shape"),
        ("encoder", encoder(lambda x: x.detach()), "Gradients"),
        ("encoder", OtherStep, "`step` should give"),
        ("head", head(lambda loss, lesson: (loss(lesson)[0].mean(), {})), "each transition"),
        (
            "head",
            head(lambda loss, lesson: loss(lesson._replace(discount=lesson.discount + 1))),
            "discount of zero",
        ),
        ("head", head(lambda loss, lesson: loss(lesson._replace(reward=-lesson.reward))), "pays most"),
        ("selector", OwnDice, "chance"),
        ("controller", Forgetful, "resumed run"),
        ("loader", Clairvoyant, "later times"),
        ("actions", Silent, "limit orders"),
    ],
)
def test_a_fault_is_named(slot, kind, rule):
    with pytest.raises(AssertionError, match=rule):
        check_plugin(slot, kind)
