"""The same policies in NautilusTrader's BacktestEngine and in foxrl's backtest, on the same episodes.

    python -m benchmarks.in_nautilus FILE

FILE is a DBN file of ES in MBP-10. Neither side has latency, fees or impact.
"""

import argparse
import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from nautilus_trader.backtest.engine import BacktestEngine
from nautilus_trader.config import BacktestEngineConfig, LoggingConfig, RiskEngineConfig
from nautilus_trader.model.currencies import USD
from nautilus_trader.model.enums import AccountType, AssetClass, BookType, OmsType
from nautilus_trader.model.identifiers import InstrumentId, Symbol
from nautilus_trader.model.instruments import FuturesContract
from nautilus_trader.model.objects import Money, Price, Quantity

import foxrl
from foxrl.config.run import RunConfig
from foxrl.learn.checkpoint import find_checkpoint, policies_in
from foxrl.learn.plan import Plan
from foxrl.nautilus import PolicyConfig, PolicyStrategy, load_mbp10
from foxrl.problems.base import open_problem
from foxrl.sim.market_data import PARENT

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
CASES = {
    "parents, market orders": [*PARENTS, "actions=pruned"],
    "the same on a clock": [*PARENTS, "actions=pruned", "loader.snapshot_interval=1s"],
    "trading, market orders": ["actions=pruned"],
    "parents, resting orders": [*PARENTS, "actions=desk"],
    "quotes": ["task=quote", "task.baselines=[join_both]"],
}


class Episode:
    def __init__(self, time_ns: int, side: int) -> None:
        self.time_ns, self.side, self.ticks, self.lots, self.maker_lots = time_ns, side, 0.0, 0, 0
        self.actions: list[Any] = []
        self.is_closed = False


class Recording(PolicyStrategy):
    """Works one parent after another, buying and selling by turns."""

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__(config)
        self.episodes: list[Episode] = []

    def signals(self) -> dict[str, Any]:
        self._start_the_next()
        return {}

    def _on_timer(self, event: Any) -> None:
        self._start_the_next()
        super()._on_timer(event)

    def _start_the_next(self) -> None:
        if not (self.policy.is_active or self.policy.open_orders):
            self.policy.start(self._side())

    def _side(self) -> int:
        return 1 - 2 * (len(self.episodes) % 2)

    def on_decision(self, decision: Any) -> None:
        if not self.episodes or self.episodes[-1].is_closed:
            self.episodes.append(Episode(decision.time_ns, self._side()))
        self.episodes[-1].is_closed = getattr(decision, "orders", [decision])[0].order == "close"
        self.episodes[-1].actions += [decision.action] * (decision.action is not None)

    def on_order_filled(self, event: Any) -> None:
        episode, lots = self.episodes[-1], int(event.last_qty)
        episode.ticks += (-lots if event.is_buy else lots) * float(event.last_px) / float(ES.price_increment)
        episode.lots += lots
        episode.maker_lots += lots * (event.liquidity_side.name == "MAKER")
        super().on_order_filled(event)


class Comparison(NamedTuple):
    episodes: int
    same_actions: float  # as a share
    ticks_a_lot: tuple[float, float]  # earned in foxrl, and in NautilusTrader
    maker_lots: tuple[int, int]
    warnings: dict[str, int]


def engine_with(data: list[Any], strategy: PolicyStrategy, **venue: Any) -> BacktestEngine:
    quiet, unlimited = LoggingConfig(bypass_logging=True), RiskEngineConfig(bypass=True)
    engine = BacktestEngine(BacktestEngineConfig(logging=quiet, risk_engine=unlimited, run_analysis=False))
    accounts = OmsType.NETTING, AccountType.MARGIN, [Money(10**9, USD)]
    engine.add_venue(ES.id.venue, *accounts, book_type=BookType.L2_MBP, **venue)
    engine.add_instrument(ES)
    engine.add_data(data)
    engine.add_strategy(strategy)
    return engine


def trained(path: Path, folder: Path, case: str) -> foxrl.Run:
    return foxrl.train([*TERMS, *LIVELY, f"loader.path={path}", *CASES[case]], folder, quiet=True)


def compare(run: foxrl.Run, data: list[Any], **venue: Any) -> Comparison:
    strategy = Recording(PolicyConfig(run=str(run.folder), instrument_id=ES.id))
    engine_with(data, strategy, **venue).run()

    stored = find_checkpoint(run.folder)
    plan = Plan(RunConfig.of(stored["config"], engine="cpu"))
    problem, policy = open_problem(plan, stored), policies_in(stored, plan)[0]
    sim_config, market, horizon = problem.sim_config, problem.sim_config.market, problem.sim_config.horizon
    episodes, starts, row = [], [], 0
    for episode in strategy.episodes:
        if market.row_ns[min(row, len(market) - 1)] != episode.time_ns:  # rows can share a time
            row = int(np.searchsorted(market.row_ns, episode.time_ns))
        if episode.is_closed and len(episode.actions) == horizon and row + horizon < len(market):
            episodes.append(episode)
            starts.append(row)
        row += len(episode.actions) + 1
    parents, opening_lots = np.zeros(len(starts), PARENT), sim_config.mandate.opening_lots
    parents["side"] = [episode.side for episode in episodes]
    (window,) = sim_config.data_loader.windows(np.array(starts), parents)
    played, seen = problem.engine(policy.network).play_window(
        policy.network, window, policy.rollout_params, True
    )

    is_decided = np.arange(horizon) < played.lengths[:, None]
    same = (seen.actions.numpy() == [episode.actions for episode in episodes])[is_decided].mean()
    ours = played.results.sum() * sim_config.mandate.lots_a_result / played.accounts["lots_traded"].sum()
    theirs = sum(
        one.ticks + one.side * opening_lots * market.mid_ticks[at]
        for one, at in zip(episodes, starts, strict=True)
    )
    maker_lots = int(played.ledger["maker_lots"].sum()), sum(episode.maker_lots for episode in episodes)
    earned = float(ours), float(theirs / sum(episode.lots for episode in episodes))
    return Comparison(len(episodes), float(same), earned, maker_lots, strategy.policy.warnings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    path = parser.parse_args().file
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    data = load_mbp10(path, ES)
    venues: dict[str, dict[str, bool]] = {
        "": {"trade_execution": False},
        ", trades fill": {"trade_execution": True},
    }
    if "queue_position" in (BacktestEngine.add_venue.__doc__ or ""):
        venues[", with queues"] = {
            "trade_execution": True,
            "queue_position": True,
            "liquidity_consumption": True,
        }
    print(f"{'':40}{'episodes':>9}{'same actions':>13}{'ticks a lot: ours, theirs':>27}{'maker lots':>14}")
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            run = trained(path, Path(folder), case)
            for name, venue in list(venues.items())[: 1 if "actions=pruned" in CASES[case] else None]:
                count, same, (ours, theirs), lots, _ = compare(run, data, **venue)
                print(
                    f"{case + name:40}{count:9}{same:13.1%}{ours:+19.3f}{theirs:+8.3f}{lots[0]:7}{lots[1]:7}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
