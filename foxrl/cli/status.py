"""Exit statuses. A signal gives 128 plus its number."""

from foxrl.judge.result import Verdict

CRASHED = 1
BAD_INPUT = 2
NOT_PASSED = 3


def status_of(verdict: Verdict) -> int:
    return NOT_PASSED if verdict.strict and verdict.verdict != "pass" else 0
