"""One verdict for the members of a population, and one for the folds of a walk forward."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from foxrl.judge.evidence import Evidence
from foxrl.judge.result import Verdict
from foxrl.judge.verdict import judge

_CHECKS = ("pass_q_spread", "pass_entropy", "pass_rvr", "pass_early", "all_pass")
_TOTALS = ("steps", "n_episodes", "updates")
_TIMES = ("load_seconds", "compile_seconds", "train_seconds")
_LISTED = ("seed", "validation_mean", "verdict", "steps", "train_seconds")


class JudgedRun(NamedTuple):
    folder: str
    varied: Mapping[str, Any]
    verdict: Verdict
    evidence: Evidence


def best_member(members: Sequence[JudgedRun]) -> JudgedRun:
    """On validation: the best seed of the best settings."""
    chosen = max(_by_settings(members).values(), key=_validation_mean)
    return max(chosen, key=lambda member: member.verdict.validation_mean)


def pool(members: Sequence[JudgedRun]) -> tuple[Verdict, Evidence]:
    """The seeds of the settings that did best on validation, judged together."""
    groups, best = _by_settings(members), best_member(members)
    chosen = groups[repr(best.varied)]
    population = {
        "seeds": len(chosen),
        "seeds_passed": sum(member.verdict.verdict == "pass" for member in chosen),
        "chosen": dict(chosen[0].varied),
        "best_member": best.folder,
        "settings": [
            {"values": dict(group[0].varied), "validation_mean": _validation_mean(group)}
            for group in groups.values()
        ],
        "members": [
            {
                "folder": member.folder,
                "values": dict(member.varied),
                "test_mean": member.verdict.test["policy"]["mean"],
            }
            | {key: getattr(member.verdict, key) for key in _LISTED}
            for member in members
        ],
    }
    evidence = Evidence.pooled([member.evidence for member in chosen]).with_sample_of(best.evidence)
    return _together(
        chosen,
        members,
        evidence,
        train_seconds=max(member.verdict.train_seconds for member in members),
        population=population,
        explanation=best.verdict.explanation,
        fallback=best.verdict.fallback,
    ), evidence


def join(folds: Sequence[JudgedRun]) -> tuple[Verdict, Evidence]:
    """All test spans as one."""
    evidence = Evidence.joined([fold.evidence for fold in folds]).with_sample_of(folds[-1].evidence)
    first, last = folds[0].verdict, folds[-1].verdict
    tested = {"rows": sum(fold.verdict.data["test"]["rows"] for fold in folds)}
    listed = [
        {
            "folder": fold.folder,
            **{span: fold.verdict.data[span] for span in ("train", "validation", "test")},
            "sizes": fold.verdict.sizes,
            "benchmark": fold.evidence.benchmark,
            "minus_benchmark": fold.verdict.lead,
            "validation_mean": fold.verdict.validation_mean,
            "verdict": fold.verdict.verdict,
        }
        for fold in folds
    ]
    return _together(
        folds,
        folds,
        evidence,
        **{key: sum(getattr(fold.verdict, key) or 0 for fold in folds) for key in _TIMES},
        data=last.data | {"test": last.data["test"] | tested | {"from": first.data["test"]["from"]}},
        warnings=list(dict.fromkeys(warning for fold in folds for warning in fold.verdict.warnings)),
        impact=last.impact,
        reaction=last.reaction,
        twins=last.twins,
        sizes=last.sizes,
        explanation=last.explanation,
        fallback=last.fallback,
        engine=last.engine,
        strategy=last.strategy,
        population=None,
        folds=listed,
    ), evidence


def _together(
    judged: Sequence[JudgedRun], trained: Sequence[JudgedRun], evidence: Evidence, **own: Any
) -> Verdict:
    """Of keys that are not pooled, it keeps those on which the judged agree."""
    verdicts = [dict(run.verdict) for run in judged]
    first = verdicts[0]
    agreed = {
        key: value if all(other.get(key) == value for other in verdicts) else None
        for key, value in first.items()
    }
    return Verdict.model_validate(
        agreed
        | dict(judge(evidence))
        | {key: all(verdict[key] for verdict in verdicts) for key in _CHECKS if first[key] is not None}
        | {
            key: sum(getattr(run.verdict, key) for run in trained)
            for key in _TOTALS
            if first[key] is not None
        }
        | {"validation_mean": _validation_mean(judged), "seed": trained[0].verdict.seed}
        | own
    )


def _by_settings(members: Sequence[JudgedRun]) -> dict[str, list[JudgedRun]]:
    groups: dict[str, list[JudgedRun]] = {}
    for member in members:
        groups.setdefault(repr(member.varied), []).append(member)
    return groups


def _validation_mean(members: Sequence[JudgedRun]) -> float:
    return fmean(member.verdict.validation_mean for member in members)
