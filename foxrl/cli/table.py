"""A verdict, as short tables for a person."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from foxrl.judge.verdict import digits_for

_WHAT_IT_IS = {
    "policy": "the trained network",
    "cloned": "the actor before FMQ, in one step",
    "one_step": "the trained actor, in one step",
    "best_of_n": "the critics' pick of several samples",
    "qgbs": "a beam search up their slope",
    "still": "never moves",
    "expert": "unit strides to the goal",
    "flat": "never trades",
    "random": "acts at random",
    "long": "buys and holds",
    "cross": "all at once",
    "twap": "at market, evenly in time",
    "almgren_chriss": "at market, sooner",
    "join": "rests at the touch",
    "follow": "rests, and follows the touch",
    "follow_all": "the same, with the whole parent",
    "rule": "a tuned threshold on the signal",
    "untrained": "the network before training",
    "optimum": "the best possible",
}
_KILL_CRITERIA = {
    "pass_q_spread": "Q spread",
    "pass_entropy": "action entropy",
    "pass_rvr": "return against random",
    "pass_early": "weight movement",
}
_NAME_WIDTH = 20

_Verdict = Mapping[str, Any]


def verdict_table(verdict: _Verdict, folder: Path) -> str:
    digits, on_market = digits_for(verdict["test"]["policy"]["mean"]), verdict["result_split"] is not None
    lines = [
        "",
        f"{verdict['verdict'].upper()}: {verdict['reason']}",
        "",
        f"Result on {verdict['data']['name']}, in {verdict['unit']}{', net of fees' * on_market}:",
        f"  {'':<{_NAME_WIDTH}}{'mean':>9}   {'95% interval':^20}",
        *(
            f"  {name:<{_NAME_WIDTH}}{_estimate(estimate, digits)}   {_WHAT_IT_IS.get(name, '')}"
            + " with market orders" * (on_market and name == "optimum")
            for name, estimate in verdict["test"].items()
        ),
        *_stress(verdict, digits),
        *_population(verdict, digits),
        "",
        *(_market_notes(verdict, digits) if on_market else ()),
        *_run_notes(verdict),
        f"Run folder: {folder}",
    ]
    return "\n".join(line.rstrip() for line in lines)


def _estimate(estimate: Mapping[str, Any], digits: int) -> str:
    mean, low, high = (estimate[key] for key in ("mean", "low", "high"))
    interval = "too little data" if low is None else f"{low:+8.{digits}f} to {high:+8.{digits}f}"
    return f"{mean:+9.{digits}f}   {interval:^20}"


def _stress(verdict: _Verdict, digits: int) -> Iterator[str]:
    if verdict["stress"]:
        yield from ("", f"Under stress, the policy minus {verdict['benchmark']}:")
        for row in verdict["stress"]:
            yield f"  {row['case']:<{_NAME_WIDTH}}{_estimate(row['minus_benchmark'], digits)}"


def _population(verdict: _Verdict, digits: int) -> Iterator[str]:
    population = verdict["population"]
    if not population:
        return
    yield ""
    if len(population["settings"]) > 1:
        yield "The settings, by their mean on validation. The results above are those of the first."
        for own in sorted(population["settings"], key=lambda own: -own["validation_mean"]):
            values = " ".join(
                f"{key}={'null' if value is None else value}" for key, value in own["values"].items()
            )
            yield f"  {own['validation_mean']:+9.{digits}f}   {values}"
    if population["seeds"] > 1:
        means = [own["test_mean"] for own in population["members"] if own["values"] == population["chosen"]]
        yield (
            f"Judged alone, {population['seeds_passed']} of {population['seeds']} seeds pass, "
            f"with means from {min(means):+.{digits}f} to {max(means):+.{digits}f}."
        )
    yield f"The run's checkpoint is that of {population['best_member']}, the best of these on validation."


def _market_notes(verdict: _Verdict, digits: int) -> Iterator[str]:
    data, optimum, limits = verdict["data"], verdict["optimum"], verdict["limit_orders"]
    beaten = "beats" if verdict["beats_best_rule"] else "is not shown to beat"
    yield (
        f"The policy trades {verdict['test_lots_per_episode']:.1f} lots an episode, "
        f"and {beaten} the best plain rule ({verdict['best_rule']})."
    )
    if verdict["break_even_fee_ticks"] is not None:
        parts = (
            f"{part.replace('_', ' ')} {ticks:+.{digits}f}" for part, ticks in verdict["result_split"].items()
        )
        yield f"Its result is {', '.join(parts)}."
        yield f"It breaks even at a fee of {verdict['break_even_fee_ticks']:.3f} ticks a lot."
    if verdict["test_completion_rate"] is not None:
        yield f"It completes {verdict['test_completion_rate']:.1%} of the lots before the deadline."
    if limits["orders"]:
        marks = [
            f"{ticks:+.2f} after {rows}"
            for rows, ticks in limits["markout_ticks"].items()
            if ticks is not None
        ]
        after = f", and then stand at {', '.join(marks)} rows, in ticks" * bool(marks)
        yield f"Of the lots that it rests, {limits['fill_rate']:.0%} fill{after}."
    if data["tick_value"]:
        money = verdict["test"]["policy"]["mean"] * data["tick_value"]
        currency = f" {data['currency']}" if data["currency"] else ""
        yield f"At {data['tick_value']:g}{currency} a tick, its mean is {money:+,.2f}{currency}."
    if verdict.get("trade_rate_target") is not None and data["has_alpha"]:
        yield (
            f"Its trade rate is {verdict['test_trade_rate']:.4f}, for a target of at most "
            f"{verdict['trade_rate_target']:g}."
        )
    if data["synthetic"]:
        yield "This market is synthetic: the result says nothing about real ones."
    if optimum:
        share = optimum["share"]
        reached = "" if share is None else f" On these episodes the policy reaches {share:.1%} of it."
        yield f"Its known optimum is {optimum['expected']:.1f} in the long run.{reached}"


def _run_notes(verdict: _Verdict) -> Iterator[str]:
    if failed := [name for key, name in _KILL_CRITERIA.items() if verdict.get(key) is False]:
        yield f"Training health checks that failed: {', '.join(failed)}."
    if "cloned" in verdict["test"]:
        yield "Only the policy is judged. Pick a selector by validation_mean: this table would flatter it."
    if (verdict.get("flowmap") or {}).get("chosen_round") == 0:
        yield "The checkpoint is the cloned actor: no online round did better on validation."
    yield from (f"Warning: {warning}" for warning in verdict["warnings"])
    if "evaluation_of" in verdict:
        yield f"The policy is that of {verdict['evaluation_of']}."
    else:
        yield (
            f"Trained for {verdict['steps']:,} steps in {verdict['train_seconds']:.1f} s "
            f"(engine={verdict['engine']})."
        )
    yield f"Tested on {verdict['test_episodes']:,} episodes, in {verdict['test_blocks']} blocks."
