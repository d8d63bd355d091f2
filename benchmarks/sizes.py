"""What each plain rule costs as a parent order grows, beside the square-root law.

    python -m benchmarks.sizes FILE_OR_FOLDER [overrides]

Costs are in ticks a lot, on the test span, each with half the width of its 95% interval.
"""

import sys

import numpy as np

from benchmarks.runs import problem_of
from foxrl.backtest.cost_sheet import traded_by_others
from foxrl.baselines.play import play_rules
from foxrl.judge.intervals import Blocks
from foxrl.market.events import TRADE_LOTS
from foxrl.market.records import NANO

TERMS = ["task=execute", "loader=mbp10", "loader.snapshot_interval=10", "horizon=60", "fee_ticks=0"]
SIZES = (1, 5, 20, 50, 100, 200, 500)


def square_root_cost(market, lots: int) -> float:
    """Two thirds of Y sigma sqrt(lots / volume) at Y = 1, with sigma from the mid's moves in a minute."""
    events = market.books.unpack([range(market.row_event[0], market.row_event[-1] + 1)]).events
    minutes = np.unique(market.row_ns // (60 * NANO), return_index=True)[1]
    variance = (np.diff(market.mid_ticks[minutes]) ** 2).sum()
    return float(2 / 3 * np.sqrt(variance * lots / np.abs(events[:, TRADE_LOTS]).sum()))


def costs_of(overrides: list[str], lots: int) -> tuple[dict[str, tuple[float, float]], float, float]:
    """Each rule's cost and its margin, the participation, and the law's cost."""
    problem = problem_of([*TERMS, *overrides, f"task.lots={lots}"])
    sim_config, rules = problem.sim_config, problem.rules
    starts = sim_config.episodes_from(problem.spans["test"].starts)
    blocks, costs = Blocks(starts, sim_config.horizon, sim_config.market.row_ns), {}
    for name, outcome in zip(rules, play_rules(sim_config, list(rules.values()), starts), strict=True):
        mean, low, high = blocks.estimate(blocks.add_up(outcome.money))
        costs[name] = -mean, (high - low) / 2
    share = lots * len(starts) / traded_by_others(sim_config, starts).lots.sum()
    return costs, share, square_root_cost(sim_config.market, lots)


def main(path: str, *overrides: str) -> None:
    found = {lots: costs_of([f"loader.path={path}", *overrides], lots) for lots in SIZES}
    names = list(found[SIZES[-1]][0])
    print(f"{'lots':>5}{''.join(f'{name:>16}' for name in names)}   of the volume   square-root law")
    for lots, (costs, share, law) in found.items():
        cells = ("{:.3f} ± {:.2f}".format(*costs[name]) if name in costs else "" for name in names)
        print(f"{lots:5}{''.join(f'{cell:>16}' for cell in cells)}{share:16.0%}{law:18.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
