"""The same policies in NautilusTrader's BacktestEngine and in foxrl's backtest, on the same episodes.

    python -m benchmarks.in_nautilus FILE

FILE is a DBN file of ES in MBP-10. Neither side has latency, fees or impact. One thing is switched
at a time. Under each row, the episodes are counted by the cause of the first lot that fills differently.
"""

import argparse
import ctypes
import logging
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from nautilus_trader.backtest.engine import BacktestEngine
from nautilus_trader.config import BacktestEngineConfig, LoggingConfig, RiskEngineConfig
from nautilus_trader.model.currencies import USD
from nautilus_trader.model.data import BookOrder, OrderBookDelta, OrderBookDeltas, TradeTick
from nautilus_trader.model.enums import AccountType, AssetClass, BookAction, BookType, OmsType
from nautilus_trader.model.identifiers import InstrumentId, Symbol
from nautilus_trader.model.instruments import FuturesContract
from nautilus_trader.model.objects import Money, Price, Quantity

import foxrl
from foxrl.config.run import RunConfig
from foxrl.learn.checkpoint import find_checkpoint, policies_in
from foxrl.learn.plan import Plan
from foxrl.market.records import F_LAST
from foxrl.nautilus import PolicyConfig, PolicyStrategy, load_mbp10
from foxrl.problems.base import open_problem
from foxrl.sim.journal import Kind
from foxrl.sim.market_data import PARENT
from foxrl.sim.simulator import VectorSimulator

ES = FuturesContract(
    *(InstrumentId.from_str("ESH4.GLBX"), Symbol("ESH4"), AssetClass.INDEX, USD, 2, Price.from_str("0.25")),
    *(Quantity.from_int(50), Quantity.from_int(1), "ES", 0, 2**62, 0, 0),
)
TERMS = ["engine=cpu", "loader=mbp10", "loader.snapshot_interval=10", "horizon=60", "latency_us=0"]
TERMS += ["fee_ticks=0", "impact=none", "test_episodes=64", "stress_episodes=0", "explain=false"]
LIVELY = [
    "agent.rounds=2",
    "head.init_gain=3",
    "agent.lr=1e-5",
    "agent.imitation=0",
]  # so that it sends many orders
PARENTS = ["task=execute", "task.lots=20"]
# A barely trained network's orders depend on its inputs, so these are fixed.
GRADUAL = [*PARENTS, "features.use=[basic,depth,microprice,order_flow,signed_volume,volatility,averages]"]
GRADUAL += ["features.without=[parent]", "task.learn_from=follow"]
CASES = {
    "parents, market orders": [*GRADUAL, "actions=pruned"],
    "the same on a clock": [*GRADUAL, "actions=pruned", "loader.snapshot_interval=1s"],
    "trading, market orders": ["actions=pruned"],
    "parents, resting orders": [*PARENTS, "actions=desk"],
    "parents, resting orders that never cross": [*GRADUAL, "actions=full"],
    "quotes": ["task=quote", "task.baselines=[join_both]"],
}
_DELTAS = {"trade_execution": True, "deltas": True}
SWITCHES: dict[
    str, dict[str, bool]
] = {  # `deltas` and `uncapped` are this benchmark's; the rest, the venue's
    "trades fill nothing": {"trade_execution": False},
    "trades fill nothing, size is used up": {"trade_execution": False, "liquidity_consumption": True},
    "trades fill": {"trade_execution": True},
    "trades fill, queues": {"trade_execution": True, "queue_position": True},
    "trades fill, deltas": _DELTAS,
    "trades fill, deltas, queues": _DELTAS | {"queue_position": True},
    "the same, foxrl's queue uncapped": _DELTAS | {"queue_position": True, "uncapped": True},
}


class UncappedQueue:
    """For foxrl's simulator. The queue ahead may be longer than its level, until the level is gone."""

    queue_setting = 0
    on_depth = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, *[ctypes.c_int] * 3)(
        lambda ahead, before, after, setting: ahead if after else 0
    )


class Lot(NamedTuple):
    time_ns: int
    is_taker: bool
    side: int
    ticks: int


class Episode:
    def __init__(self, time_ns: int, side: int) -> None:
        self.time_ns, self.side = time_ns, side
        self.actions: list[Any] = []
        self.lots: list[Lot] = []
        self.data_seen: list[int] = []  # by the strategy, at each lot
        self.is_closed = False
        self.position = 0  # at its last decision


class Recording(PolicyStrategy):
    """Works one parent after another, buying and selling by turns."""

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__(config)
        self.episodes: list[Episode] = []
        self._data_seen = 0

    def signals(self) -> dict[str, Any]:
        self._data_seen += 1
        self._start_the_next()
        return {}

    def _on_timer(self, now_ns: int) -> None:
        self._start_the_next()
        super()._on_timer(now_ns)

    def _start_the_next(self) -> None:
        if not (self.policy.is_active or self.policy.open_orders):
            self.policy.start(self._side())

    def _side(self) -> int:
        return 1 - 2 * (len(self.episodes) % 2)

    def on_decision(self, decision: Any) -> None:
        if decision.action is None and decision.order != "close":  # it only carries requests
            return
        if not self.episodes or self.episodes[-1].is_closed:
            self.episodes.append(Episode(decision.time_ns, self._side()))
        self.episodes[-1].is_closed = decision.order == "close"
        self.episodes[-1].position = decision.position
        self.episodes[-1].actions += [decision.action] * (decision.action is not None)

    def on_order_filled(self, event: Any) -> None:
        episode, lots, is_taker = self.episodes[-1], int(event.last_qty), event.liquidity_side.name == "TAKER"
        interval_ns = self.policy.interval_ns  # its timer fires a nanosecond after each row
        time_ns = event.ts_event - bool(interval_ns and event.ts_event % interval_ns == 1)
        episode.lots += [Lot(time_ns, is_taker, 1 if event.is_buy else -1, _ticks(event.last_px))] * lots
        episode.data_seen += [self._data_seen] * lots


class Comparison(NamedTuple):
    episodes: int
    same_actions: float  # as a share
    ticks_a_lot: tuple[float, float]  # earned in foxrl, and in NautilusTrader
    maker_lots: tuple[int, int]
    causes: Counter[str]  # of each episode's first difference


def _ticks(price: Any) -> int:
    return round(float(price) / float(ES.price_increment))


def as_deltas(data: Iterable[Any]) -> Iterator[Any]:
    """Each book becomes its changes from the one before."""
    before: dict[Any, Any] = {}
    for item in data:
        if isinstance(item, TradeTick):
            yield item
            continue
        levels = {(one.side, one.price): one.size for one in (*item.bids, *item.asks) if one.size}
        changes = [(BookAction.DELETE, key, size) for key, size in before.items() if key not in levels]
        changes += [
            (BookAction.UPDATE if key in before else BookAction.ADD, key, size)
            for key, size in levels.items()
            if key not in before or before[key] != size
        ]
        # A batch may not be empty, so an unchanged book repeats its deepest level.
        changes, before = changes or [(BookAction.UPDATE, *list(levels.items())[-1])], levels
        times = item.ts_event, item.ts_init
        yield OrderBookDeltas(
            ES.id,
            [
                OrderBookDelta(ES.id, how, BookOrder(*key, size, 0), F_LAST * (at == len(changes)), 0, *times)
                for at, (how, key, size) in enumerate(changes, 1)
            ],
        )


def first_difference(ours: list[Lot], episode: Episode, parted_ns: float, data: list[Any]) -> str:
    """The cause of the first lot that only one side fills. `parted_ns` is when the actions first differ."""
    for at, pair in enumerate(zip_longest(ours, episode.lots)):
        if pair[0] == pair[1]:
            continue
        lot = min(filter(None, pair))
        if parted_ns < lot.time_ns:
            break
        if pair[1] and pair[1][:3] == lot[:3]:
            return _cause_in_nautilus(episode, at, data)
        trades = (item for item in data if item.ts_init == lot.time_ns and isinstance(item, TradeTick))
        prices = {lot.side * (_ticks(trade.price) - lot.ticks) for trade in trades}
        if lot.is_taker or min(prices, default=1) > 0:
            return "foxrl: other"
        return "foxrl: a trade at our price" if min(prices) == 0 else "foxrl: a trade through our price"
    return "none" if parted_ns == np.inf else "the actions part first"


def _cause_in_nautilus(episode: Episode, at: int, data: list[Any]) -> str:
    lot, seen = episode.lots[at], episode.data_seen[at]
    # The venue meets each item before the strategy does, but a taker comes after the item that it saw.
    met = seen - (lot.is_taker or data[seen].ts_init != lot.time_ns)
    book = next(data[place] for place in range(met, -1, -1) if not isinstance(data[place], TradeTick))
    if lot.side * (_ticks((book.asks if lot.side > 0 else book.bids)[0].price) - lot.ticks) <= 0:
        was_taken = any(earlier[2:] == lot[2:] for earlier in episode.lots[:at])
        return "Nautilus: size that we had taken" if was_taken else "Nautilus: other"
    if not isinstance(data[met], TradeTick):
        return "Nautilus: other"
    return f"Nautilus: a trade {'at' if _ticks(data[met].price) == lot.ticks else 'through'} our price"


def engine_with(
    data: list[Any], strategy: PolicyStrategy, instrument: Any = ES, **venue: Any
) -> BacktestEngine:
    quiet, unlimited = LoggingConfig(bypass_logging=True), RiskEngineConfig(bypass=True)
    engine = BacktestEngine(BacktestEngineConfig(logging=quiet, risk_engine=unlimited, run_analysis=False))
    accounts = OmsType.NETTING, AccountType.MARGIN, [Money(10**9, USD)]
    engine.add_venue(ES.id.venue, *accounts, book_type=BookType.L2_MBP, **venue)
    engine.add_instrument(instrument)
    engine.add_data(data)
    engine.add_strategy(strategy)
    return engine


def trained(path: Path, folder: Path, case: str) -> foxrl.Run:
    return foxrl.train([*TERMS, *LIVELY, f"loader.path={path}", *CASES[case]], folder, quiet=True)


def episodes_in_nautilus(folder: Path, data: list[Any], deltas: bool, **venue: Any) -> list[Episode]:
    strategy = Recording(PolicyConfig(run=str(folder), instrument_id=ES.id))
    engine_with(list(as_deltas(data)) if deltas else data, strategy, **venue).run()
    return strategy.episodes


def compare(
    run: foxrl.Run, data: list[Any], deltas: bool = False, uncapped: bool = False, **venue: Any
) -> Comparison:
    recorded = episodes_in_nautilus(run.folder, data, deltas, **venue)
    stored = find_checkpoint(run.folder)
    plan = Plan(RunConfig.of(stored["config"], engine="cpu"))
    problem, policy = open_problem(plan, stored), policies_in(stored, plan)[0]
    sim_config, market, horizon = problem.sim_config, problem.sim_config.market, problem.sim_config.horizon
    episodes, starts, row, opening_lots = [], [], 0, sim_config.mandate.opening_lots
    for episode in recorded:
        if market.row_ns[min(row, len(market) - 1)] != episode.time_ns:  # rows can share a time
            row = int(np.searchsorted(market.row_ns, episode.time_ns))
        is_whole = len(episode.actions) == horizon or 0 < opening_lots == abs(episode.position)
        if episode.is_closed and is_whole and row + horizon < len(market):
            episodes.append(episode)
            starts.append(row)
        row += len(episode.actions) + 1
    parents = np.zeros(len(starts), PARENT)
    parents["side"] = [episode.side for episode in episodes]
    (window,) = sim_config.data_loader.windows(np.array(starts), parents)
    engine = problem.engine(policy.network)
    if uncapped:
        sim_config = engine.sim_config = replace(sim_config, fill=cast(Any, UncappedQueue()))
    played, seen = engine.play_window(policy.network, window, policy.rollout_params, True)
    replay = VectorSimulator(sim_config, window, policy.rollout_params, journal_entries=20 * played.sent.size)
    replay.send_all(played.sent)
    fills = replay.journal.written
    fills = fills[np.isin(fills["kind"], [Kind.ACTIVE_FILL, Kind.PASSIVE_FILL, Kind.CLOSING_FILL])]

    is_decided = np.arange(horizon) < played.lengths[:, None]
    actions = [episode.actions + [-1] * (horizon - len(episode.actions)) for episode in episodes]
    differs = (seen.actions.numpy() != actions) & is_decided
    causes: Counter[str] = Counter()
    for number, (episode, start) in enumerate(zip(episodes, starts, strict=True)):
        own = fills[fills["episode"] == number][["ns", "kind", "side", "price", "lots"]].tolist()
        lots = [Lot(ns, kind != Kind.PASSIVE_FILL, *terms) for ns, kind, *terms, n in own for _ in range(n)]
        parted_ns = min(market.row_ns[start + np.flatnonzero(differs[number])].tolist(), default=np.inf)
        causes[first_difference(lots, episode, parted_ns, data)] += 1

    ours = played.results.sum() * sim_config.mandate.lots_a_result / played.accounts["lots_traded"].sum()
    their_lots = [lot for episode in episodes for lot in episode.lots]
    theirs = opening_lots * (parents["side"] @ market.mid_ticks[starts])
    theirs -= sum(lot.side * lot.ticks for lot in their_lots)
    maker_lots = int(played.ledger["maker_lots"].sum()), sum(not lot.is_taker for lot in their_lots)
    earned = float(ours), float(theirs / len(their_lots))
    return Comparison(len(episodes), float(1 - differs.sum() / is_decided.sum()), earned, maker_lots, causes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    path = parser.parse_args().file
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    data = load_mbp10(path, ES)
    known = f"deltas uncapped {BacktestEngine.add_venue.__doc__}"  # older versions lack some options
    venues = {name: options for name, options in SWITCHES.items() if all(key in known for key in options)}
    print(f"{'':48}{'episodes':>9}{'same actions':>13}{'ticks a lot: ours, theirs':>27}{'maker lots':>14}")
    for case, settings in CASES.items():
        print(case)
        with tempfile.TemporaryDirectory() as folder:
            run = trained(path, Path(folder), case)
            for name, venue in venues.items():
                if "actions=pruned" in settings and venue["trade_execution"]:  # no order rests
                    continue
                count, same, (ours, theirs), lots, causes = compare(run, data, **venue)
                print(f"  {name:46}{count:9}{same:13.1%}{ours:+19.3f}{theirs:+8.3f}{lots[0]:7}{lots[1]:7}")
                for cause, episodes in causes.most_common():
                    print(f"      {cause:42}{episodes:9}", flush=True)


if __name__ == "__main__":
    main()
