"""A verdict's results in basis points and in money, and its sizes, in words."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from foxrl.config.sizes import size_text
from foxrl.judge.finding import digits_for, unit_in_words
from foxrl.judge.result import Verdict
from foxrl.judge.worth import IN_BPS

_MOST_DIGITS = 12


class Unit(NamedTuple):
    """In which results are shown. The `factor` is from the verdict's own."""

    name: str
    factor: float
    digits: int

    def __call__(self, result: float) -> str:
        return f"{self.factor * result:+z,.{self.digits}f}"

    def interval(self, estimate: Mapping[str, Any]) -> str:
        low, high = estimate["low"], estimate["high"]
        return "too little data" if low is None else f"{self(low)} to {self(high)}"


def units(verdict: Verdict) -> list[Unit]:
    """The main one first. The price level of a synthetic market means nothing, unless a fee follows it."""
    is_real, currency = not verdict.data.get("synthetic"), verdict.data.get("currency") or "money"
    has_price = is_real or verdict.maker_fee_bps or verdict.taker_fee_bps
    factors = {unit_in_words(verdict.unit): 1.0}
    if verdict.in_bps and has_price and not verdict.by_symbol:
        in_bps = {IN_BPS: verdict.in_bps["factor"]}
        factors = in_bps | factors if is_real else factors | in_bps
    if verdict.in_money:
        factors[f"{currency} per {episode_word(verdict)}"] = verdict.in_money["factor"]
    # By the policy's mean, or another's if the policy never trades.
    typical = next((each["mean"] for each in verdict.test.values() if each["mean"]), 0)
    return [Unit(name, factor, digits_of(factor * typical)) for name, factor in factors.items()]


def leads(verdict: Verdict) -> list[tuple[Unit, Mapping[str, Any]]]:
    """Over the benchmark. Several instruments have one in money only if they share a currency."""
    found: list[tuple[Unit, Mapping[str, Any]]] = [(unit, verdict.lead) for unit in units(verdict)]
    if (money := verdict.lead_in_money) and (currency := verdict.data["currency"]):
        found.append((Unit(f"{currency} per {episode_word(verdict)}", 1, digits_of(money["mean"])), money))
    return found


def has_parents(verdict: Verdict) -> bool:
    return verdict.test_completion_rate is not None


def episode_word(verdict: Verdict) -> str:
    return "parent order" if has_parents(verdict) else "episode"


def digits_of(value: float) -> int:
    """The money of a small lot is far less than a cent."""
    if 0 < abs(value) < 0.1:
        return min(2 - math.floor(math.log10(abs(value))), _MOST_DIGITS)
    return digits_for(value)


def lots_word(verdict: Verdict) -> str:
    """For a size. It is in the data's own unit, which need not be a lot."""
    return "lots" if verdict.data.get("lot_size", 1) == 1 else "units"


def amount(value: float, sign: str = "") -> str:
    """With at least three digits that count."""
    return f"{value:{sign}z,.{digits_of(value)}f}"


def of_worth(verdict: Verdict) -> Iterator[str]:
    has_parent = has_parents(verdict)
    if any(unit.name == IN_BPS for unit in units(verdict)):
        stake = "the parent orders' value" if has_parent else "the largest position's value, per episode"
        yield f"Basis points are of {stake}."
    if (lot_size := verdict.data.get("lot_size", 1)) != 1 and not verdict.by_symbol:
        counted = "" if has_parent else ", and a result in ticks is summed over those lots"
        yield f"Sizes are in the data's own units. One lot is {size_text(lot_size)} of them{counted}."


def of_twins(twins: Mapping[str, Any], has_reaction: bool) -> str:
    orders, large = twins["all"], twins["large"]
    of_large = f", and the largest third {with_interval(negated(large['extra_cost']), 2)}" * bool(
        large["orders"]
    )
    return (
        f"The simulator, with{'out' * (not has_reaction)} a reaction, against {orders['orders']:,} real "
        f"orders of the validation span: they fill {orders['real_fill_rate']:.0%} of their lots in 30 s, and "
        f"their simulated twins {orders['twin_fill_rate']:.0%}. Against their twins, they get "
        f"{with_interval(negated(orders['extra_cost']), 2)} ticks per lot{of_large}. Below zero, "
        "the simulator flatters."
    )


def negated(cost: Mapping[str, Any]) -> dict[str, Any]:
    """On a page, a cost is below zero."""
    mean, low, high = (cost[key] for key in ("mean", "high", "low"))
    return {"mean": -mean, "low": low and -low, "high": high and -high}


def with_interval(estimate: Mapping[str, Any], digits: int) -> str:
    mean, low, high = (estimate[key] for key in ("mean", "low", "high"))
    form = f"+z,.{max(digits, digits_for(mean, low, high))}f"
    if low is None or low == high:
        return f"{mean:{form}}"
    return f"{mean:{form}} (95% interval {low:{form}} to {high:{form}})"
