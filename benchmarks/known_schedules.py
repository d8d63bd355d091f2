"""`task=execute` on markets whose answer is known.

    python -m benchmarks.known_schedules [overrides]

On a book that never moves, only our own impact counts, and Obizhaeva and Wang's schedule is the best.
On a synthetic market the signal is planted, and the policy should beat every rule that ignores it.
"""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import databento_dbn
import numpy as np

from benchmarks.runs import verdict_of
from foxrl.market.records import F_LAST, NANO, blank_records

TERMS = ["task=execute", "actions=desk", "stress_episodes=0", "explain=false"]
# Decisions, and the half-life of impact in decisions. The close is one more trade.
CASES = ((9, 3), (20, 6), (60, 12))
BLIND = ("cross", "twap", "almgren_chriss", "obizhaeva_wang", "join", "follow", "follow_all")  # to the signal
LOTS, TICKS_PER_LOT = 1000, 0.01
_ROWS, _FIRST_NS = 20_000, 1_704_067_200 * NANO


def write_still_book(path: Path) -> None:
    """A row a second, a tick wide, and too deep to sweep. Nobody trades, so no resting order fills."""
    books = blank_records(_ROWS)
    books["publisher_id"], books["instrument_id"], books["flags"] = 1, 1, F_LAST
    books["ts_recv"] = books["ts_event"] = _FIRST_NS + NANO * np.arange(_ROWS)
    books["levels"]["price"][:, 0], books["levels"]["size"][:, 0] = [100 * NANO, 101 * NANO], 10**6
    header = databento_dbn.Metadata(
        "STILL", _FIRST_NS, None, databento_dbn.SType.INSTRUMENT_ID, databento_dbn.Schema.MBP_10
    )
    path.write_bytes(header.encode() + books.tobytes())


def costs_of_schedules(steps: int, half_life: int) -> tuple[float, float]:
    """Of equal slices and of the best sizes, in ticks a lot. Sizes x cost x'Mx / 2, and half the spread."""
    times = np.arange(steps + 1)
    kept = TICKS_PER_LOT * 0.5 ** (np.abs(np.subtract.outer(times, times)) / half_life)
    shapes = np.ones(len(times)), np.linalg.solve(kept, np.ones(len(times)))
    equal, best = (LOTS * (shape @ kept @ shape) / shape.sum() ** 2 / 2 + 0.5 for shape in shapes)
    return equal, best


def gap_closed(steps: int, half_life: int, overrides: Sequence[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        write_still_book(path := Path(folder, "still.dbn"))
        market = ["loader=mbp10", f"loader.path={path}", "loader.snapshot_interval=1", "loader.tick=1"]
        impact = [f"impact.ticks_per_lot={TICKS_PER_LOT}", f"impact.half_life={half_life}s"]
        terms = [f"horizon={steps}", f"task.lots={LOTS}", "fee_ticks=0", "latency_us=0", "test_episodes=64"]
        cost = -verdict_of([*TERMS, *market, *impact, *terms, *overrides])["test"]["policy"]["mean"]
    equal, best = costs_of_schedules(steps, half_life)
    return (equal - cost) / (equal - best)


def on_planted_signal(market: str, overrides: Sequence[str]) -> str:
    """Against the closest rule that ignores it, and the closest of all."""
    verdict = verdict_of([*TERMS, f"loader.market={market}", "horizon=60", "task.lots=20", *overrides])
    rules = {name: verdict["policy_minus"][name] for name in verdict["cost_analysis"] if name != "policy"}
    closest = (min(names, key=lambda name: rules[name]["low"]) for names in (BLIND, rules))
    return ", and ".join(
        "saves {mean:.3f} ({low:+.3f} to {high:+.3f}) against ".format(**rules[name]) + name
        for name in closest
    )


if __name__ == "__main__":
    for case in CASES:
        print(
            f"{case[0]} steps, half-life {case[1]}: {gap_closed(*case, sys.argv[1:]):.1%} of the gap",
            flush=True,
        )
    for planted in ("clear", "noisy"):
        print(f"{planted}: {on_planted_signal(planted, sys.argv[1:])}", flush=True)
