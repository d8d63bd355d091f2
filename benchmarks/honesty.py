"""Whether foxrl flatters, on markets that have no signal.

    python -m benchmarks.honesty intervals [--markets 400]
    python -m benchmarks.honesty sweep [overrides]

The first counts how often a fixed policy's interval covers its true mean, which is zero without costs.
The second runs 48 jobs, and should name no winner.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from foxrl.cli.main import main
from foxrl.judge.intervals import Blocks
from foxrl.market.rows import Market, build_market
from foxrl.market.splits import span_of
from foxrl.plugins.loader.synthetic import Synthetic

HORIZON, EPISODES = 600, 2048
SPANS = {"10 horizons": 6000, "20 horizons": 12_000, "the default span": 80_000}
SWEEP = [
    "head=scalar,c51,quantile",
    "encoder=mlp,mamba2",
    "actions=full,pruned",
    "agent.gamma=0.9,0.97",
    "seed=0,1",
]


def positions(market: Market) -> dict[str, np.ndarray]:
    """From each row to the next."""
    lean, drift = market.feature("l1_imbalance") - 0.5, market.feature("mid_drift_5")
    return {"imbalance": np.sign(lean), "long": np.ones(len(market)), "momentum": np.sign(drift)}


def intervals(markets: int) -> None:
    covered: dict[tuple[str, str], int] = {}
    for seed in range(markets):
        market = build_market(Synthetic("nosignal", max(SPANS.values()) + 2, 1, seed).open())
        moves = np.diff(market.mid_ticks)
        for span, rows in SPANS.items():
            starts = span_of(market, range(rows + 1), HORIZON).spread_starts(EPISODES)
            blocks, steps = Blocks(starts, HORIZON, market.row_ns), starts[:, None] + np.arange(HORIZON)
            for policy, held in positions(market).items():
                _, low, high = blocks.estimate(blocks.add_up((held[:-1] * moves)[steps]))
                covered[span, policy] = covered.get((span, policy), 0) + (low <= 0 <= high)
    for (span, policy), count in covered.items():
        print(f"{span:<18}{policy:<11}{count / markets:.2%}")


def sweep(overrides: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        where = [f"hydra.sweep.dir={Path(folder, 'sweep')}", "hydra/launcher=joblib"]
        main(["-m", "loader.market=nosignal", "stress_episodes=0", *SWEEP, *where, *overrides])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["intervals", "sweep"])
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--markets", type=int, default=400)
    given = parser.parse_intermixed_args()
    intervals(given.markets) if given.part == "intervals" else sweep(given.overrides)
