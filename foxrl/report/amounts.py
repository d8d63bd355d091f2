"""A verdict's results in basis points and in money, and its sizes, in words."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from foxrl.config.sizes import size_text
from foxrl.judge.finding import digits_for
from foxrl.judge.result import Converted, Verdict

_MOST_DIGITS = 12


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
        "bps": verdict.in_bps if has_price and not verdict.by_symbol else None,
        verdict.data.get("currency") or "money": verdict.in_money,
    }
    return [Column(name, results, _digits_of(results)) for name, results in named.items() if results]


def _digits_of(results: Converted) -> int:
    """By the policy's mean, or another's if the policy never trades."""
    return _digits(next((each["mean"] for each in results["test"].values() if each["mean"]), 0))


def _digits(value: float) -> int:
    """The money of a small lot is far less than a cent."""
    if 0 < abs(value) < 0.1:
        return min(2 - math.floor(math.log10(abs(value))), _MOST_DIGITS)
    return digits_for(value)


def lots_word(verdict: Verdict) -> str:
    """For a size. It is in the data's own unit, which need not be a lot."""
    return "lots" if verdict.data.get("lot_size", 1) == 1 else "units"


def amount(value: float, sign: str = "") -> str:
    """With at least three digits that count."""
    return f"{value:{sign}z,.{_digits(value)}f}"


def of_worth(verdict: Verdict) -> Iterator[str]:
    has_parent = verdict.test_completion_rate is not None
    stake = "the parent orders' value" if has_parent else "the largest position's value, per episode"
    for name, results, digits in columns(verdict):
        unit = (
            f"basis points of {stake}"
            if name == "bps"
            else f"{name} per {'parent order' if has_parent else 'episode'}"
        )
        mean, lead = results["test"]["policy"]["mean"], results["policy_minus"][verdict.benchmark]
        yield (
            f"In {unit}, the policy's mean is {amount(mean, '+')}, and its lead over the {verdict.benchmark} "
            f"benchmark is {with_interval(lead, digits)}."
        )
    if (lot_size := verdict.data.get("lot_size", 1)) != 1 and not verdict.by_symbol:
        counted = "" if has_parent else ", and a result in ticks is summed over those lots"
        yield f"Sizes are in the data's own units. One lot is {size_text(lot_size)} of them{counted}."


def of_twins(twins: Mapping[str, Any], has_reaction: bool) -> str:
    orders, large = twins["all"], twins["large"]
    of_large = f", and the largest third {with_interval(large['extra_cost'], 2)}" * bool(large["orders"])
    return (
        f"The simulator, with{'out' * (not has_reaction)} a reaction, against {orders['orders']:,} real "
        f"orders of the validation span: they fill {orders['real_fill_rate']:.0%} of their lots in 30 s, and "
        f"their simulated twins {orders['twin_fill_rate']:.0%}. Beyond their twins, they cost "
        f"{with_interval(orders['extra_cost'], 2)} ticks per lot{of_large}. A cost above zero means that "
        "the simulator flatters."
    )


def with_interval(estimate: Mapping[str, Any], digits: int) -> str:
    mean, low, high = (estimate[key] for key in ("mean", "low", "high"))
    form = f"+z,.{max(digits, digits_for(mean, low, high))}f"
    if low is None or low == high:
        return f"{mean:{form}}"
    return f"{mean:{form}} (95% interval {low:{form}} to {high:{form}})"
