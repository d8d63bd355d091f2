import numpy as np
import pytest

from foxrl.judge.evidence import Evidence
from foxrl.judge.intervals import Blocks, BlockSums
from foxrl.judge.verdict import judge
from foxrl.market.records import DAY_NS

HORIZON = 20


def overlapping(rows, row_ns=None):
    starts = np.arange(rows - HORIZON + 1)
    blocks = Blocks(starts, HORIZON, np.arange(rows) if row_ns is None else row_ns)
    return blocks, lambda row_rewards: np.asarray(row_rewards, float)[starts[:, None] + np.arange(HORIZON)]


def verdict_on(row_rewards, rule_rewards=0.0):
    blocks, episodes = overlapping(len(row_rewards))
    rewards = {"policy": row_rewards, "flat": 0 * row_rewards, "rule": 0 * row_rewards + rule_rewards}
    tallies = {name: blocks.add_up(episodes(values)) for name, values in rewards.items()}
    return judge(Evidence(blocks, tallies, "flat", ["flat", "rule"], "ticks"))


@pytest.mark.parametrize("horizons", [10, 40])
def test_the_interval_covers_the_truth_95_times_in_100(horizons):
    blocks, episodes = overlapping(horizons * HORIZON)
    random = np.random.default_rng(horizons)
    markets = random.standard_t(5, (1500, horizons * HORIZON))
    estimates = [blocks.estimate(blocks.add_up(episodes(rows))) for rows in markets]
    assert 0.93 <= np.mean([low <= 0 <= high for _, low, high in estimates]) <= 0.97


@pytest.mark.parametrize(("seeds", "market_luck", "seed_luck"), [(16, 1, 0), (3, 0.1, 1), (16, 1, 0.2)])
def test_a_pooled_interval_covers_the_luck_of_the_market_and_of_the_seeds(seeds, market_luck, seed_luck):
    """Seeds meet the same market, so more of them do not shrink its part."""
    blocks, episodes = overlapping(20 * HORIZON)
    random, covered = np.random.default_rng(seeds), []
    for _ in range(500):
        market = market_luck * random.standard_normal(20 * HORIZON)
        edges = seed_luck * random.standard_normal(seeds)
        _, low, high = blocks.estimate(
            BlockSums.pooled([blocks.add_up(episodes(market + edge)) for edge in edges])
        )
        covered.append(low <= 0 <= high)
    assert 0.92 <= np.mean(covered) <= 0.98


def test_a_few_lucky_trades_do_not_pass():
    rewards = np.zeros(50 * HORIZON)
    rewards[[110, 310, 510, 710]] = 5
    assert verdict_on(rewards)["verdict"] == "fail"


@pytest.mark.parametrize(
    ("horizons", "edge", "expected"),
    [(10, 1, "pass"), (10, 0, "fail"), (10, -1, "fail"), (9, 1, "inconclusive"), (1, 1, "inconclusive")],
)
def test_the_verdict(horizons, edge, expected):
    rewards = edge + np.random.default_rng(0).standard_normal(horizons * HORIZON)
    verdict = verdict_on(rewards)
    assert (verdict["verdict"], verdict["test_blocks"]) == (expected, horizons)
    assert verdict["beats_best_rule"] == (expected == "pass")
    assert verdict["test"]["policy"]["mean"] == pytest.approx(
        np.convolve(rewards, np.ones(HORIZON), "valid").mean()
    )


def test_differences_are_paired():
    """Each alone is lost in the noise that they share."""
    noise = 50 * np.random.default_rng(0).standard_normal(30 * HORIZON)
    verdict = verdict_on(noise + 0.01, noise)
    assert verdict["test"]["policy"]["low"] < verdict["test"]["rule"]["mean"]
    assert verdict["policy_minus"]["rule"]["low"] == pytest.approx(0.2)


def test_a_cost_that_every_episode_pays_at_its_start_has_no_spread():
    blocks, episodes = overlapping(12 * HORIZON)
    rewards = episodes(np.zeros(12 * HORIZON))
    rewards[:, 0] = -0.5
    assert blocks.estimate(blocks.add_up(rewards)) == (-0.5, -0.5, -0.5)


def test_blocks_are_whole_days_where_there_are_enough():
    def blocks_for(rows_a_day):
        row_ns = np.repeat(np.arange(len(rows_a_day)) * DAY_NS, rows_a_day)
        blocks = overlapping(len(row_ns), row_ns)[0]
        return blocks.are_days, blocks.count

    assert blocks_for([3, *[100] * 5, 7, *[100] * 6]) == (True, 11)
    assert blocks_for([100] * 9) == (False, 45)
