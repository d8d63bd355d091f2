"""The simulator against a matcher that knows every order.

The pessimistic queue is exact where orders cancel from the back, and the optimistic one where they cancel
from the front. The simulator may count more size as taken than the oracle does, and never less.
"""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from foxrl.backtest.replaying import journal_of
from foxrl.sim.commands import row_of
from foxrl.sim.config import RolloutParams
from foxrl.sim.journal import Kind
from foxrl.slots import Command
from tests.sim.oracle import Oracle
from tests.sim.order_flow import order_flow, records_of
from tests.support.books import LADDER, QUOTES
from tests.support.orders import mbo_of
from tests.support.parts import JITTER_NS, REACTION, market_of, replay_orders, sim_config_of

EPISODES, HORIZON = 24, 24
TABLES = {"nine": range(9), "quotes": QUOTES, "ladder": LADDER, "desk": "desk", "maker": "quotes"}


def play_both(events, sim_config, chosen):
    """For each episode: the simulator's fills and result, and the oracle's."""
    starts, row_ns = 3 * np.arange(len(chosen)), sim_config.market.row_ns.tolist()
    outcome = replay_orders(sim_config, starts, sim_config.commands[chosen])[0].outcome()
    (journal,) = journal_of(sim_config, starts, outcome, RolloutParams())
    rows = [(*row_of(order), *[Command("keep")] * 3)[: sim_config.shape.legs] for order in sim_config.orders]
    for episode, start in enumerate(starts):
        lots, steps = (
            int(outcome.accounts["parent"]["lots"][episode]),
            sim_config.steps_of(outcome.accounts)[episode],
        )
        oracle = Oracle(events, sim_config.mandate, sim_config.costs, 1 - 2 * (episode % 2), lots)
        expected = oracle.play(
            row_ns[start:][: steps + 1], [rows[action] for action in chosen[episode, :steps]], row_ns[:start]
        )
        fills = Counter()
        for entry in journal[(journal["episode"] == episode) & (journal["kind"] >= Kind.ACTIVE_FILL)]:
            is_maker = entry["kind"] == Kind.PASSIVE_FILL
            fills[(*entry[["ns", "order", "side", "price"]].tolist(), is_maker)] += int(entry["lots"])
        yield fills, outcome.returns[episode], oracle.fills, expected


def is_same(fills, true_fills):
    """Otherwise, the first difference must be that the book gave the simulator less."""
    expected = Counter()
    for fill in true_fills:
        expected[(*fill[:4], fill.is_maker)] += fill.lots
    if fills == expected:
        return True
    first_ns = min(key[0] for key in fills | expected if fills[key] != expected[key])
    key = next(key for key in expected if key[0] == first_ns and fills[key] != expected[key])
    assert fills[key] < expected[key] and any(
        fill[:4] == key[:4] and fill.is_from_book for fill in true_fills
    )
    return False


@pytest.mark.parametrize(
    ("model", "cancels_from"), [("pessimistic", "back"), ("optimistic", "front"), ("exact", "anywhere")]
)
@pytest.mark.parametrize(
    ("task", "table"),
    [*product(["trade", "execute"], ["nine", "quotes", "ladder"]), ("execute", "desk"), ("quote", "maker")],
)
def test_every_fill_and_the_result(model, cancels_from, task, table):
    same, lots = [], Counter()
    for seed, (interval, latency_us) in enumerate([(1, 0), (3, 600), ("2ms", 0), ("1ms", 2500)]):
        events, random = order_flow(seed + len(table), cancels_from), np.random.default_rng(seed)
        sizes = {"lots": 2 + 3 * seed, "max_position": 25} if task != "execute" else {"lots": 30 + 40 * seed}
        if table == "desk":
            sizes |= {"min_lots": 9, "min_horizon": 8, "limit_ticks": 2, "price_step": 1 + seed % 2}
        sizes |= {"min_order": 7, "bps": (-2.0, 5.0)} if seed == 2 else {}
        sizes |= {"jitter_ns": JITTER_NS, "reaction": REACTION} if seed % 2 else {}
        market = market_of((mbo_of if model == "exact" else records_of)(events), interval)
        sim_config = sim_config_of(
            market, HORIZON, TABLES[table], (-0.1, 0.3), latency_us, task, model, impact=0.07, **sizes
        )
        shape = (EPISODES, HORIZON)
        chosen = random.integers(sim_config.actions, size=shape) * (random.random(shape) < 0.4)
        for fills, result, true_fills, expected in play_both(events, sim_config, chosen):
            same.append(is_same(fills, true_fills))
            assert not same[-1] or result == pytest.approx(expected, abs=1e-3)
            lots.update((fill.is_maker, fill.is_from_book) for fill in true_fills)
    assert np.mean(same) >= 0.85 and len(lots) == 3 and min(lots.values()) >= 5


@pytest.mark.parametrize("lots", [1, 5, 50])
@pytest.mark.parametrize("latency_us", [0, 1500])
def test_with_any_cancels_the_truth_lies_between_the_queue_models(lots, latency_us):
    events = order_flow(lots, "anywhere")
    market, chosen = market_of(records_of(events), 2), np.zeros((48, HORIZON), int)
    chosen[:, 0] = np.resize([2, 3, 5, 6], len(chosen))
    for model, sign in (("pessimistic", -1), ("optimistic", 1)):
        sim_config = sim_config_of(market, HORIZON, latency_us=latency_us, fill=model, lots=lots)
        leads = [
            sum(size for key, size in fills.items() if key[0] <= ns and key[1] == 0)
            - sum(fill.lots for fill in true_fills if fill.ns <= ns and fill.id == 0)
            for fills, _, true_fills, _ in play_both(events, sim_config, chosen)
            for ns in {key[0] for key in fills} | {fill.ns for fill in true_fills}
        ]
        assert min(sign * lead for lead in leads) == 0 and any(leads)
