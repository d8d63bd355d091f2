"""What a verdict rests on, block by block, so that seeds, folds and jobs can be judged together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from foxrl.config.schema import BEST
from foxrl.doubts import Doubt
from foxrl.judge.costs import CostSheet
from foxrl.judge.intervals import BlockSample, BlockSums, Estimate
from foxrl.judge.making import MakerSheet
from foxrl.judge.signal import SignalSheet
from foxrl.judge.worth import Worth

FORMAT = 2
AS_TESTED, TIMES_THE_SIZE = "as tested", 5
StressKind = Literal["sample", "fees", "size", "signals", "latency", "impact", "queue", "tick", "reaction"]


class Stressed(NamedTuple):
    blocks: BlockSample
    policy: BlockSums
    benchmark: BlockSums
    kind: StressKind = "sample"  # one of the episodes alone, on the usual terms

    @property
    def lead(self) -> float:
        return float((self.policy - self.benchmark).sums.mean(0).sum() / self.blocks.episodes)

    def estimate(self) -> Estimate:
        return self.blocks.estimate(self.policy - self.benchmark)

    def times(self, factor: float) -> "Stressed":
        return self._replace(policy=self.policy.times(factor), benchmark=self.benchmark.times(factor))

    def equals(self, other: "Stressed") -> bool:
        pairs = (self.policy, other.policy), (self.benchmark, other.benchmark)
        return all(np.array_equal(ours.sums, theirs.sums) for ours, theirs in pairs)


class Days(NamedTuple):
    """Of real data. A synthetic market needs none."""

    held: int
    needed: int
    covered_ns: int


class Trading(NamedTuple):
    """What only a task on a market has."""

    # The blotter's, with "decisions", "orders_acted", "lots_traded", "parent_lots", "resting_lots"
    # (the benchmark's too) and, where the data has trades, "visible_volume".
    counts: Mapping[str, int | float]
    lots_a_result: int | float
    fee_ticks: float  # a taker's, without any in basis points
    optimum: float | None  # in the long run
    stress: Mapping[str, Stressed]
    sample: Mapping[str, Any]  # one episode, for the report
    days: Days | None = None
    costs: Mapping[str, CostSheet] | None = None  # of parent orders: for the policy and for each rule
    making: Mapping[str, MakerSheet] | None = None  # likewise, of quotes
    within_participation: Stressed | None = None  # with the parents over the limit counted as zero
    lot_size: int | float = 1  # all counts here are of whole lots
    worth: Worth | None = None
    signal: SignalSheet | None = None
    in_money: Stressed | None = None  # of several instruments, each in its own currency


class SymbolResult(NamedTuple):
    """Of one among several instruments, in basis points."""

    blocks: BlockSample
    tallies: Mapping[str, BlockSums]  # its benchmark's are also under BEST
    benchmark: str


class Evidence(NamedTuple):
    blocks: BlockSample
    tallies: Mapping[str, BlockSums]  # "policy", and everything that played the same episodes
    benchmark: str
    plain_rules: Sequence[str]
    unit: str
    trading: Trading | None = None
    doubts: Sequence[Doubt] = ()  # of the data, and of the terms
    by_symbol: Mapping[str, SymbolResult] | None = None

    @property
    def edge(self) -> BlockSums:
        return self.tallies["policy"] - self.tallies[self.benchmark]

    @classmethod
    def pooled(cls, seeds: Sequence["Evidence"]) -> "Evidence":
        """They played the same blocks."""
        return combined(seeds, lambda blocks: blocks[0], lambda _, tallies: BlockSums.pooled(tallies))

    @classmethod
    def joined(cls, spans: Sequence["Evidence"]) -> "Evidence":
        """Each played its own stretch of time, and may have chosen its own benchmark."""
        if len({span.benchmark for span in spans}) > 1:
            spans = [
                span._replace(tallies={**span.tallies, BEST: span.tallies[span.benchmark]}, benchmark=BEST)
                for span in spans
            ]
        sizes = [span.trading.lots_a_result for span in spans if span.trading]
        if len(set(sizes)) > 1:  # a share of the volume gives each fold its own parents
            mean = float(np.average(sizes, weights=[span.blocks.episodes for span in spans]))
            spans = [span._per_lot_of(mean) for span in spans]
        whole = combined(spans, BlockSample.joined, BlockSums.joined)
        days = [span.trading.days for span in spans if span.trading and span.trading.days]
        if not (whole.trading and days):
            return whole
        held, needed, covered_ns = zip(*days, strict=True)
        return whole._replace(
            trading=whole.trading._replace(days=Days(sum(held), max(needed), sum(covered_ns)))
        )

    def _per_lot_of(self, lots: float) -> "Evidence":
        """With results for each lot of a parent of this size, so that a larger one counts for more."""
        trading = self.trading
        assert trading
        return self.times(trading.lots_a_result / lots, lots_a_result=lots)

    def times(self, factor: float, **of_trading: Any) -> "Evidence":
        """With its results in another unit, and what else changes with that."""
        trading = self.trading
        assert trading
        within = trading.within_participation
        return self._replace(
            tallies={name: sums.times(factor) for name, sums in self.tallies.items()},
            trading=trading._replace(
                **of_trading,
                stress={case: stressed.times(factor) for case, stressed in trading.stress.items()},
                within_participation=within and within.times(factor),
            ),
        )

    def with_sample_of(self, other: "Evidence") -> "Evidence":
        if not (self.trading and other.trading):
            return self
        return self._replace(trading=self.trading._replace(sample=other.trading.sample))

    def plain(self) -> dict[str, Any]:
        return {"format": FORMAT, **plain_values(self)}

    @classmethod
    def of(cls, plain: Mapping[str, Any]) -> "Evidence":
        return _EVIDENCE.validate_python({key: plain[key] for key in cls._fields if key in plain})


_EVIDENCE = TypeAdapter(Evidence)


def combined(
    parts: Sequence[Evidence],
    blocks_of: Callable[[Sequence[BlockSample]], BlockSample],
    sums_of: Callable[[Sequence[BlockSample], Sequence[BlockSums]], BlockSums],
) -> Evidence:
    def stressed(cases: Sequence[Stressed]) -> Stressed:
        blocks, policies, benchmarks, kinds = zip(*cases, strict=True)
        return Stressed(blocks_of(blocks), sums_of(blocks, policies), sums_of(blocks, benchmarks), kinds[0])

    def if_all(cases: Sequence[Stressed | None]) -> Stressed | None:
        known = [case for case in cases if case]
        return stressed(known) if len(known) == len(cases) else None

    def results(some: Sequence[Evidence | SymbolResult]) -> SymbolResult:
        blocks, benchmarks = [part.blocks for part in some], {part.benchmark for part in some}
        players = [name for name in some[0].tallies if all(name in part.tallies for part in some)]
        sums = {name: sums_of(blocks, [part.tallies[name] for part in some]) for name in players}
        return SymbolResult(blocks_of(blocks), sums, BEST if len(benchmarks) > 1 else some[0].benchmark)

    first, whole, named = parts[0], results(parts), [part.by_symbol or {} for part in parts]
    symbols = dict.fromkeys(symbol for each in named for symbol in each)
    trading, tradings = first.trading, [part.trading for part in parts if part.trading]
    if trading:
        keys = dict.fromkeys(key for part in tradings for key in part.counts)
        cases = [case for case in trading.stress if all(case in part.stress for part in tradings)]
        trading = trading._replace(
            within_participation=if_all([part.within_participation for part in tradings]),
            in_money=if_all([part.in_money for part in tradings]),
            signal=SignalSheet.added([part.signal for part in tradings]),
            costs=_added(CostSheet, [part.costs or {} for part in tradings]),
            making=_added(MakerSheet, [part.making or {} for part in tradings]),
            worth=Worth.added([part.worth for part in tradings]),
            counts={key: sum(part.counts.get(key, 0) for part in tradings) for key in keys},
            stress={case: stressed([part.stress[case] for part in tradings]) for case in cases},
        )
    return first._replace(
        **whole._asdict(),
        by_symbol={name: results([each[name] for each in named if name in each]) for name in symbols} or None,
        plain_rules=[name for name in first.plain_rules if name in whole.tallies],
        trading=trading,
        doubts=list(dict.fromkeys(doubt for part in parts for doubt in part.doubts)),
    )


def _added(kind: type[CostSheet | MakerSheet], sheets: Sequence[Mapping[str, Any]]) -> dict[str, Any] | None:
    """Of the players that all parts have."""
    players = [name for name in sheets[0] if all(name in named for named in sheets)]
    return {name: kind.added([named[name] for named in sheets]) for name in players} or None


def plain_values(value: Any) -> Any:
    """With the names of a tuple's fields, which pydantic would leave out."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, list) and value and isinstance(value[0], Doubt):
        return list(map(plain_values, value))
    if isinstance(value, Mapping):
        return {key: plain_values(item) for key, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
