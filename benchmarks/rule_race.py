"""One rule over the same episodes in foxrl and in hftbacktest, each on one core.

    python -m venv oracle && oracle/bin/pip install hftbacktest==2.4.4     # it needs an older numpy
    python -m benchmarks.rule_race oracle/bin/python FILE_OR_FOLDER

The rule is `follow` with one lot: it rests at the touch, moves up with it, and ends at its fill. The peer's
is compiled by Numba. An episode has 60 decisions, ten book updates apart. The peer cannot go back in time, so
it plays episodes that follow each other in one pass over the data, and makes more passes for the others. One
starts at each row of the training span. Neither side's loading or compiling is counted, and nor is the peer's
setting up for a pass.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.against_hftbacktest import CLOCK, oracle_feed
from benchmarks.runs import problem_of
from foxrl.baselines.play import play_rule

STEPS = 60
TERMS = f"task=execute task.side=buy task.baselines=[follow] horizon={STEPS} loader.snapshot_interval=10"
FREE = "impact=none fee_ticks=0 latency_us=0 fill.model=pessimistic"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("python", help="of an environment that has hftbacktest")
    parser.add_argument("path")
    given = parser.parse_args()
    problem = problem_of([*TERMS.split(), *FREE.split(), "loader=mbp10", f"loader.path={given.path}"])
    market, possible = problem.sim_config.market, problem.spans["train"].starts
    starts = np.stack(
        [possible[first :: STEPS + 1][: len(possible) // (STEPS + 1)] for first in range(STEPS + 1)]
    )
    seconds = []
    for _ in range(5):
        began = time.perf_counter()
        outcome = play_rule(problem.sim_config, problem.rules["follow"], starts.ravel())
        seconds.append(time.perf_counter() - began)

    events = market.books.unpack([range(market.row_event[0], market.row_event[-1] + 1)])
    row_time = CLOCK * (market.row_event - market.row_event[0] + 1) + 3
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            f"{folder}/given.npz",
            feed=oracle_feed(events),
            times=row_time[starts[..., None] + np.arange(STEPS + 1)],
        )
        peer = Path(__file__).with_name("peers") / "hftbacktest_rule.py"
        subprocess.run([given.python, "-P", peer, f"{folder}/given.npz", f"{folder}/found.npz"], check=True)
        found = dict(np.load(f"{folder}/found.npz"))
    ours, theirs = np.median(seconds), float(found["seconds"])
    same = np.mean(found["paid"].ravel() == market.mid_ticks[starts.ravel()] - outcome.results)
    print(f"{starts.size:,} episodes, of which {same:.1%} end at the same price")
    print(f"foxrl {1e3 * ours:.1f} ms, hftbacktest {1e3 * theirs:.1f} ms: {theirs / ours:.1f} times as long")
