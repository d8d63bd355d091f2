"""A verdict's results in basis points and in money, and its sizes, in words."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from foxrl.config.sizes import size_text
from foxrl.judge.finding import digits_for
from foxrl.judge.result import Converted, Verdict


class Column(NamedTuple):
    """The results in another unit."""

    name: str
    results: Converted
    digits: int

    def mean_of(self, player: str) -> str:
        return f"{self.results['test'][player]['mean']:+z,.{self.digits}f}"


def columns(verdict: Verdict) -> list[Column]:
    """The price level of a synthetic market means nothing, unless a fee follows it."""
    has_price = not verdict.data.get("synthetic") or verdict.maker_fee_bps or verdict.taker_fee_bps
    named = {
        "bps": verdict.in_bps if has_price else None,
        verdict.data.get("currency") or "money": verdict.in_money,
    }
    return [
        Column(
            name,
            results,
            digits_for(*(results["test"][each]["mean"] for each in ("policy", verdict.best_rule))),
        )
        for name, results in named.items()
        if results
    ]


def lots_word(verdict: Verdict) -> str:
    """For a size. It is in the data's own unit, which need not be a lot."""
    return "lots" if verdict.data.get("lot_size", 1) == 1 else "units"


def amount(value: float, sign: str = "") -> str:
    """With at least two digits that count."""
    return f"{value:{sign}z,.{digits_for(value)}f}"


def of_worth(verdict: Verdict) -> Iterator[str]:
    has_parent = verdict.test_completion_rate is not None
    stake = "the parent orders' value" if has_parent else "the largest position's value, per episode"
    for name, results, _ in columns(verdict):
        unit = (
            f"basis points of {stake}"
            if name == "bps"
            else f"{name} per {'parent order' if has_parent else 'episode'}"
        )
        mean, lead = results["test"]["policy"]["mean"], results["policy_minus"][verdict.benchmark]
        yield (
            f"In {unit}, the policy's mean is {amount(mean, '+')}, and its lead over the {verdict.benchmark} "
            f"benchmark is {_with_interval(lead)}."
        )
    if (lot_size := verdict.data.get("lot_size", 1)) != 1:
        counted = "" if has_parent else ", and a result in ticks is summed over those lots"
        yield f"Sizes are in the data's own units. One lot is {size_text(lot_size)} of them{counted}."


def _with_interval(estimate: Mapping[str, Any]) -> str:
    mean, low, high = (estimate[key] for key in ("mean", "low", "high"))
    if low is None or low == high:
        return amount(mean, "+")
    form = f"+z,.{digits_for(mean, low, high)}f"
    return f"{mean:{form}} (95% interval {low:{form}} to {high:{form}})"
