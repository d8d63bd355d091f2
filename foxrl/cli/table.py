"""A verdict, as a short table for a person."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

_WHAT_IT_IS = {
    "policy": "the trained network",
    "flat": "never trades",
    "random": "acts at random",
    "long": "buys and holds",
    "rule": "a tuned threshold on the signal",
    "untrained": "the network before training",
    "optimum": "the best possible with market orders",
}
_KILL_CRITERIA = {
    "pass_q_spread": "Q spread",
    "pass_entropy": "action entropy",
    "pass_rvr": "return against random",
    "pass_early": "weight movement",
}


def verdict_table(verdict: Mapping[str, Any], folder: Path) -> str:
    data = verdict["data"]
    lines = [
        "",
        f"{verdict['verdict'].upper()}: {verdict['reason']}",
        "",
        f"Held-out result on {data['name']}, in {verdict['unit']}, net of fees:",
        f"  {'':<10}{'mean':>9}   {'95% interval':^20}",
        *(_row(name, estimate) for name, estimate in verdict["test"].items()),
        "",
        *_notes(verdict),
        f"Run folder: {folder}",
    ]
    return "\n".join(line.rstrip() for line in lines)


def _row(name: str, estimate: Mapping[str, Any]) -> str:
    interval = (
        "too little data"
        if estimate["low"] is None
        else f"{estimate['low']:+8.2f} to {estimate['high']:+8.2f}"
    )
    return f"  {name:<10}{estimate['mean']:+9.2f}   {interval:^20}   {_WHAT_IT_IS.get(name, '')}"


def _notes(verdict: Mapping[str, Any]) -> list[str]:
    data, optimum = verdict["data"], verdict["optimum"]
    beaten = "beats" if verdict["beats_best_rule"] else "is not shown to beat"
    notes = [
        f"The policy trades {verdict['test_lots_per_episode']:.1f} lots an episode, "
        f"and {beaten} the best plain rule ({verdict['best_rule']})."
    ]
    if data["tick_value"]:
        money = verdict["test"]["policy"]["mean"] * data["tick_value"]
        currency = f" {data['currency']}" if data["currency"] else ""
        notes.append(f"At {data['tick_value']:g}{currency} a tick, its mean is {money:+,.2f}{currency}.")
    if verdict["trade_rate_target"] is not None and data["has_alpha"]:
        notes.append(
            f"Its trade rate is {verdict['test_trade_rate']:.4f}, for a target of at most "
            f"{verdict['trade_rate_target']:g}."
        )
    if data["synthetic"]:
        notes.append("This market is synthetic: the result says nothing about real ones.")
    if optimum:
        notes.append(f"Its known optimum is {optimum['expected']:.1f} in the long run.")
        if optimum["share"] is not None:
            notes[-1] += f" On these episodes the policy reaches {optimum['share']:.1%} of it."
    if failed := [name for key, name in _KILL_CRITERIA.items() if verdict[key] is False]:
        notes.append(f"Training health checks that failed: {', '.join(failed)}.")
    notes += [f"Warning: {warning}" for warning in verdict["warnings"]]
    notes.append(
        f"Trained for {verdict['steps']:,} steps in {verdict['train_seconds']:.1f} s "
        f"(engine={verdict['engine']})."
    )
    notes.append(
        f"Tested on {verdict['test_episodes']:,} episodes, in {verdict['test_blocks']} blocks of time."
    )
    return notes
