"""One verdict for a population: the seeds of the settings that did best on validation, judged together."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from foxrl.judge.verdict import Evidence, judge

_CHECKS = ("pass_q_spread", "pass_entropy", "pass_rvr", "pass_early", "all_pass")
_TOTALS = ("steps", "n_episodes", "updates")
_LISTED = ("seed", "validation_mean", "verdict", "steps", "train_seconds")


class Judged(NamedTuple):
    folder: str
    varied: Mapping[str, Any]
    verdict: Mapping[str, Any]
    evidence: Evidence


def pool(members: Sequence[Judged]) -> dict[str, Any]:
    """Of keys that are not pooled, it keeps those on which the chosen members agree."""
    groups: dict[str, list[Judged]] = {}
    for member in members:
        groups.setdefault(repr(member.varied), []).append(member)
    chosen = max(groups.values(), key=_validation_mean)
    verdicts = [member.verdict for member in chosen]
    common = {
        key: own if all(other[key] == own for other in verdicts) else None for key, own in verdicts[0].items()
    }
    population = {
        "seeds": len(chosen),
        "seeds_passed": sum(verdict["verdict"] == "pass" for verdict in verdicts),
        "chosen": dict(chosen[0].varied),
        "best_member": max(chosen, key=lambda member: member.verdict["validation_mean"]).folder,
        "settings": [
            {"values": dict(group[0].varied), "validation_mean": _validation_mean(group)}
            for group in groups.values()
        ],
        "members": [
            {
                "folder": member.folder,
                "values": dict(member.varied),
                "test_mean": member.verdict["test"]["policy"]["mean"],
            }
            | {key: member.verdict[key] for key in _LISTED}
            for member in members
        ],
    }
    return (
        common
        | judge(Evidence.pooled([member.evidence for member in chosen]))
        | {key: all(verdict[key] for verdict in verdicts) for key in _CHECKS if verdicts[0][key] is not None}
        | {key: sum(member.verdict[key] for member in members) for key in _TOTALS if verdicts[0].get(key)}
        | {
            "validation_mean": _validation_mean(chosen),
            "train_seconds": max(member.verdict["train_seconds"] for member in members),
            "seed": members[0].verdict["seed"],
            "population": population,
        }
    )


def _validation_mean(members: Sequence[Judged]) -> float:
    return fmean(member.verdict["validation_mean"] for member in members)
