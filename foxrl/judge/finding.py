"""What the test span shows, as a pass or not, and in words."""

from typing import NamedTuple

from foxrl.config.schema import BEST
from foxrl.judge.evidence import Days, Evidence
from foxrl.judge.intervals import ENOUGH_DAYS, Estimate
from foxrl.judge.worth import IN_BPS
from foxrl.market.records import NANO

WITHHELD = "This test cannot give a pass or a fail."
_FLAT = "flat"  # the baseline that never trades, which a parent order lacks
_KEPT_SHARE = 0.9  # of what the best plain rule gains over the benchmark
_UNITS_IN_WORDS = {
    "ticks an episode": "ticks per episode",
    "ticks a lot": "ticks per lot",
    "reward an episode": "reward per episode",
    "reward (minus the cost)": "reward per episode",
}


class Finding(NamedTuple):
    passes: bool
    text: str


def digits_for(*values: float | None) -> int:
    """After the point. Costs a lot are fractions of a tick, and millions of lots make millions of ticks."""
    largest = max(abs(value or 0) for value in values)
    return 3 if largest < 2 else 2 if largest < 10_000 else 0


def unit_in_words(unit: str) -> str:
    """A verdict's `unit` is stored and compared between runs, so only its display changes."""
    return _UNITS_IN_WORDS.get(unit, unit)


def find(evidence: Evidence, best_rule: str) -> Finding:
    evidence = _in_bps_if_real(evidence)
    blocks, tallies, benchmark, _, unit, trading, *_ = evidence
    policy, edge, unit = tallies["policy"], blocks.estimate(evidence.edge), unit_in_words(unit)
    who = "the policy" if len(policy.sums) == 1 else f"the mean of {len(policy.sums)} seeds"
    comparison = _comparison(
        edge, "its benchmark" if benchmark == BEST else f"the {benchmark} benchmark", unit
    )
    text, passes = f"On held-out data {who} {comparison}.", edge.above_zero
    if not trading:
        return Finding(passes, text)
    if passes and _FLAT in tallies and not (profit := blocks.estimate(policy - tallies[_FLAT])).above_zero:
        passes = False
        text += f" But {who} {_comparison(profit, 'doing nothing', unit)}."
    rule_gain = tallies[best_rule] - tallies[benchmark]
    if passes and blocks.estimate(evidence.edge - rule_gain.times(_KEPT_SHARE)).below_zero:
        behind = _comparison(blocks.estimate(policy - tallies[best_rule]), f"the {best_rule} baseline", unit)
        passes = False
        text += (
            f" But {who} {behind}. It earns less than {_KEPT_SHARE:.0%} of that baseline's gain over the "
            "benchmark, which is too little to pass."
        )
    mean = float(policy.sums.mean(0).sum() / blocks.episodes)
    if mean < 0 and not trading.counts["parent_lots"]:  # a parent order always costs something
        text += f" The policy loses money: {mean:.{digits_for(mean, *edge)}f} {unit}."
    return Finding(passes, text)


def _in_bps_if_real(evidence: Evidence) -> Evidence:
    """The price level of a synthetic market means nothing."""
    trading, episodes = evidence.trading, evidence.blocks.episodes * len(evidence.tallies["policy"].sums)
    if not (trading and trading.days and trading.worth and trading.worth.at_stake):
        return evidence
    return evidence.times(trading.worth.bps_a_result(episodes, trading.lots_a_result))._replace(unit=IN_BPS)


def short_span(days: Days | None) -> str:
    """For a pass that rests on blocks of time."""
    if not days or days.held >= ENOUGH_DAYS:
        return ""
    minutes = days.covered_ns / (60 * NANO)
    length = f"{minutes / 60:.1f} hours" if minutes >= 120 else f"{minutes:.{int(minutes < 10)}f} minutes"
    held = f"{days.held} day{'s' * (days.held > 1)}"
    return f" This pass rests on only {length} of test data from {held}, and other days may differ."


def _comparison(edge: Estimate, other: str, unit: str) -> str:
    def amount(mean: float, low: float | None, high: float | None) -> str:
        form = f"+.{digits_for(*edge)}f"
        return f"{mean:{form}} {unit}" + (
            "" if low is None else f" (95% confidence interval {low:{form}} to {high:{form}})"
        )

    if edge.above_zero:
        return f"beats {other} by {amount(*edge)}"
    if edge.below_zero:
        return f"is worse than {other}: the difference is {amount(*edge)}"
    if edge.mean == 0 and not edge.high:
        return f"has exactly the same result as {other}"
    return f"is not shown to beat {other}: the difference is {amount(*edge)}"
