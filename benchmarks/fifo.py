"""How true each queue model's fills are, on order-by-order data.

    python -m benchmarks.fifo FILE ... [--rest 600]

Orders join each touch at every tenth finished book, and rest for so many books. First `exact` is compared
with an independent replay, which needs a DBN file or LOBSTER's messages of every level. Then the level-2
models are compared with `exact`.
"""

import argparse
import logging
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.loading import load
from benchmarks.order_by_order import Probe, read_messages, replay
from foxrl.config.schema import Costs
from foxrl.fills.queues import EXACT, queue_models
from foxrl.market.formats.lobster import other_half
from foxrl.market.recognising import loader_for
from foxrl.market.rows import Market
from foxrl.market.scaler import Scaler
from foxrl.market.splits import span_of
from foxrl.sim.commands import packed
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.fill import SimulatedFill
from foxrl.sim.inputs import AccountInputs
from foxrl.sim.journal import Kind
from foxrl.sim.mandate import Mandate
from foxrl.sim.simulator import VectorSimulator
from foxrl.slots import Command

EVERY, SIZES, LATENCIES_US = 10, (1, 5, 50), (0, 1000)
Fills = list[Counter[int]]  # for each order, lots by time


def starts_in(market: Market, rest: int, every: int = EVERY) -> Any:
    """Each is the last book of its time, so that a time says where the order joins."""
    starts = span_of(market, range(len(market)), rest).starts[::every]
    return starts[market.row_ns[starts] < market.row_ns[starts + 1]]


def simulated(
    market: Market, fill: SimulatedFill, starts: Any, rest: int, lots: int, latency_us: int, ticks: int = 0
) -> Fills:
    """A buy and then a sell from each start, so many `ticks` ahead of the touch."""
    orders, costs = (
        tuple(Command("limit", side, ticks=ticks) for side in (1, -1)),
        Costs(latency_ns=1000 * latency_us),
    )
    terms = Scaler([], [], []), AccountInputs(), orders, fill, costs, rest, Mandate(lots, lots)
    sim_config, starts = SimConfig(market, *terms), starts.repeat(2)
    fills: Fills = [Counter() for _ in starts]
    for window in sim_config.data_loader.windows(starts):
        episodes = window.accounts["episode"]
        simulator = VectorSimulator(sim_config, window, RolloutParams(), (2 * lots + 5) * len(episodes))
        sent = np.zeros((len(episodes), rest, 1), np.int64)
        sent[:, 0, 0] = np.array(list(map(packed, orders)))[episodes % 2]
        simulator.send_all(sent)
        journal = simulator.journal.written
        is_fill = np.isin(journal["kind"], [Kind.ACTIVE_FILL, Kind.PASSIVE_FILL])
        for episode, ns, filled in journal[is_fill][["episode", "ns", "lots"]].tolist():
            if ns < market.row_ns[starts[episode] + rest]:
                fills[episode][ns] += filled
    return fills


def replayed(
    messages: list[Any], market: Market, starts: Any, rest: int, lots: int, latency_us: int
) -> Fills:
    spans = zip(market.row_ns[starts].tolist(), market.row_ns[starts + rest].tolist(), strict=True)
    probes = [Probe(ns, ns + 1000 * latency_us, until, side, lots) for ns, until in spans for side in (1, -1)]
    replay(messages, probes)
    return [probe.fills for probe in probes]


def lead(fills: Counter[int], truth: Counter[int]) -> int:
    """The most lots by which it was ever ahead of the truth."""
    return max(np.cumsum([0, *(fills[ns] - truth[ns] for ns in sorted(fills | truth))]))


def against_replay(path: Path, market: Market, rest: int) -> None:
    messages, starts = list(read_messages(path)), starts_in(market, rest)
    for latency_us in LATENCIES_US:
        for lots in SIZES:
            terms = starts, rest, lots, latency_us
            pairs = list(
                zip(simulated(market, EXACT, *terms), replayed(messages, market, *terms), strict=True)
            )
            same, early = sum(ours == truth for ours, truth in pairs), sum(lead(*pair) > 0 for pair in pairs)
            print(
                f"  exact, {lots:2} lots, {latency_us:4} us: {same / len(pairs):8.3%} of {len(pairs):,} "
                f"orders have the replay's fills; {early} are ever ahead of it"
            )


def against_exact(market: Market, rest: int) -> None:
    terms = starts_in(market, rest), rest, 1, 0
    truth = np.array([min(fills, default=0) for fills in simulated(market, EXACT, *terms)])
    print(f"  {len(truth):,} orders of one lot, of which {np.mean(truth > 0):.1%} fill")
    print(f"  {'':14}{'agrees, %':>12}{'bias, points':>14}{'at the event, %':>17}{'early, %':>10}")
    for name, fill in queue_models().items():
        model = np.array([min(fills, default=0) for fills in simulated(market, fill, *terms)])
        agrees, bias = np.mean((model > 0) == (truth > 0)), np.mean(model > 0) - np.mean(truth > 0)
        on_time, early = (
            np.mean((model == truth)[truth > 0]),
            np.mean((model > 0) & ((model < truth) | (truth == 0))),
        )
        print(f"  {name:14}{100 * agrees:12.1f}{100 * bias:+14.1f}{100 * on_time:17.1f}{100 * early:10.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--rest", type=int, default=600)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    for file in given.files:
        print(file.name)
        books = load(file, None, loader=loader_for(file), snapshot_interval=1)
        if not other_half(file):
            against_replay(file, books, given.rest)
        against_exact(books, given.rest)
