"""Instruments that move together are no more evidence than one."""

import numpy as np

from foxrl.judge.intervals import Blocks, Grid, shared_blocks, shared_sums
from foxrl.market.records import DAY_NS

DAYS, ROWS, HORIZON = 12, 60, 10


def test_twenty_that_move_together_pass_by_luck_no_more_often_than_one():
    random, days_ns = np.random.default_rng(0), DAY_NS * np.arange(DAYS)
    row_ns = (days_ns[:, None] + DAY_NS // 2 + np.arange(ROWS)).ravel()
    grid, day = Grid.of(row_ns, days_ns, 0), np.arange(DAYS * ROWS) // ROWS
    fitting = np.flatnonzero(np.arange(DAYS * ROWS) % ROWS < ROWS - HORIZON)
    all_starts = [fitting[day[fitting] != missing % DAYS][missing % 5 :: 5] for missing in range(20)]
    blocks = [Blocks(starts, HORIZON, row_ns, grid=grid) for starts in all_starts]
    whole, passes, as_if_apart = shared_blocks(blocks), [], []
    for _ in range(400):
        moves = random.normal(size=len(row_ns)) + 0.5 * random.normal(size=(20, len(row_ns)))
        rewards = (
            own[starts[:, None] + np.arange(HORIZON)] for own, starts in zip(moves, all_starts, strict=True)
        )
        sums = [own.add_up(each) for own, each in zip(blocks, rewards, strict=True)]
        passes.append(whole.estimate(shared_sums(blocks, sums)).above_zero)
        as_if_apart.append(Blocks.joined(blocks).estimate(type(sums[0]).joined(blocks, sums)).above_zero)
    assert whole.count == DAYS and np.mean(passes) <= 0.04 and np.mean(as_if_apart) > 0.2
