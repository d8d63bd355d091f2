"""All of a backtest that does not depend on the policy. It needs no torch."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from numpy.typing import NDArray

from foxrl.backtest.cost_sheet import Traded, cost_sheet, traded_by_others
from foxrl.backtest.episodes import HeldOut
from foxrl.backtest.maker_sheet import maker_sheet
from foxrl.backtest.replaying import journal_of
from foxrl.backtest.signal_sheet import signal_sheet
from foxrl.baselines.play import play_rule, play_rules
from foxrl.cores import in_threads
from foxrl.envs.task import SimulatedTask
from foxrl.judge.costs import CostSheet
from foxrl.judge.doubts import MOST_PARTICIPATION
from foxrl.judge.intervals import BlockSums
from foxrl.judge.making import MakerSheet
from foxrl.judge.signal import SignalSheet
from foxrl.messages import in_turn
from foxrl.seeds import BASELINES_KEY
from foxrl.sim.config import RolloutParams
from foxrl.sim.simulator import Outcome


class Sheets(NamedTuple):
    """Of one player: for parent orders, and for quotes."""

    costs: CostSheet | None
    making: MakerSheet | None

    @classmethod
    def of(
        cls, held_out: HeldOut, traded: Traded, outcome: Outcome, rollout_params: RolloutParams
    ) -> "Sheets":
        sim_config, starts, *_ = held_out.trial
        journal = journal_of(sim_config, starts, outcome, rollout_params)
        has_parents = sim_config.mandate.opening_lots
        return cls(
            cost_sheet(sim_config, starts, outcome, journal, traded) if has_parents else None,
            maker_sheet(sim_config, starts, outcome, rollout_params) if sim_config.makes_a_market else None,
        )


class Baselines(NamedTuple):
    rules: dict[str, BlockSums]
    sheets: dict[str, Sheets]
    benchmark: str
    rested_lots: int  # the benchmark's
    stress: dict[str, BlockSums]  # likewise
    within_participation: BlockSums | None  # likewise
    traded: Traded
    optimum: BlockSums | None
    expected_optimum: float | None  # in the long run
    signal: SignalSheet | None


def play_baselines(
    held_out: HeldOut, task: SimulatedTask, tuned: Mapping[str, Any], benchmark: str | None, training: range
) -> Baselines:
    """Without a `benchmark`, it is whichever plain rule does best on this very span."""
    (sim_config, starts, *_), blocks = held_out.trial, held_out.blocks
    rules, traded = task.rules(sim_config, tuned), traded_by_others(sim_config, starts)
    known = getattr(task, "optimum", None) if not sim_config.shape.has_impact else None
    oracle, expected = (known and known(sim_config)) or (None, None)
    played = play_rules(sim_config, [*rules.values(), *filter(None, [oracle])], starts, BASELINES_KEY)
    outcomes = dict(zip(rules, played, strict=False))
    sums = {name: blocks.add_up(outcome.money) for name, outcome in outcomes.items()}
    benchmark = benchmark or max(sums, key=lambda name: sums[name].sums.sum())
    with sim_config.data_loader.workers_for(starts):
        sheet_of = partial(Sheets.of, held_out, traded, rollout_params=RolloutParams(BASELINES_KEY))
        sheets = in_threads(sheet_of, list(outcomes.values()))
    return Baselines(
        rules=sums,
        sheets=dict(zip(outcomes, sheets, strict=True)),
        benchmark=benchmark,
        rested_lots=int(outcomes[benchmark].ledger["maker_lots"].sum()),
        stress=dict(_stressed(held_out, task, tuned, benchmark)),
        within_participation=sums_within_participation(held_out, traded, outcomes[benchmark]),
        traded=traded,
        optimum=blocks.add_up(played[-1].money) if oracle else None,
        expected_optimum=expected,
        signal=signal_sheet(held_out, training),
    )


def sums_within_participation(held_out: HeldOut, traded: Traded, outcome: Outcome) -> BlockSums | None:
    """Of parent orders, where the data shows volume. Those over the limit count as zero."""
    if not (held_out.sim_config.mandate.opening_lots and held_out.sim_config.market.has_queues):
        return None
    return held_out.blocks.add_up(outcome.money * ~are_over_participation(traded, outcome)[:, None])


def are_over_participation(traded: Traded, outcome: Outcome) -> NDArray[Any]:
    return outcome.accounts["parent"]["lots"] > MOST_PARTICIPATION * traded.lots


def _stressed(
    held_out: HeldOut, task: SimulatedTask, tuned: Mapping[str, Any], benchmark: str
) -> Iterator[tuple[str, BlockSums]]:
    for trial in in_turn(held_out.stress_trials(), "playing the benchmark under stress", "case"):
        rule = task.rules(trial.sim_config, tuned)[benchmark]
        yield from trial.add_up(play_rule(trial.sim_config, rule, trial.starts, BASELINES_KEY).money).items()
