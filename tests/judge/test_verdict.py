import json
import re

import numpy as np
import pytest
import scipy.stats

from foxrl.doubts import of_matching
from foxrl.judge.evidence import Days, Evidence, Stressed, Trading
from foxrl.judge.intervals import Blocks, BlockSample, BlockSums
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
def test_the_interval_covers_the_truth_at_least_95_times_in_100(horizons):
    blocks, episodes = overlapping(horizons * HORIZON)
    random = np.random.default_rng(horizons)
    markets = random.standard_t(5, (1500, horizons * HORIZON))
    estimates = [blocks.estimate(blocks.add_up(episodes(rows))) for rows in markets]
    assert 0.95 <= np.mean([low <= 0 <= high for _, low, high in estimates]) <= 0.99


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
    assert 0.93 <= np.mean(covered) <= 0.99


def test_a_few_lucky_trades_do_not_pass():
    rewards = np.zeros(50 * HORIZON)
    rewards[[110, 310, 510, 710]] = 5
    assert verdict_on(rewards).verdict == "fail"


@pytest.mark.parametrize(
    ("horizons", "edge", "expected"),
    [(10, 1, "pass"), (10, 0, "fail"), (10, -1, "fail"), (9, 1, "inconclusive"), (1, 1, "inconclusive")],
)
def test_the_verdict(horizons, edge, expected):
    rewards = edge + np.random.default_rng(0).standard_normal(horizons * HORIZON)
    verdict = verdict_on(rewards)
    assert (verdict.verdict, verdict.test_blocks) == (expected, horizons)
    assert verdict.beats_best_rule == (expected == "pass")
    assert verdict.test["policy"]["mean"] == pytest.approx(
        np.convolve(rewards, np.ones(HORIZON), "valid").mean()
    )


def test_differences_are_paired():
    """Each alone is lost in the noise that they share."""
    noise = 50 * np.random.default_rng(0).standard_normal(30 * HORIZON)
    verdict = verdict_on(noise + 0.01, noise)
    assert verdict.test["policy"]["low"] < verdict.test["rule"]["mean"]
    assert verdict.policy_minus["rule"]["low"] == pytest.approx(0.2)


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


MILD = {"slower": ("latency", 0.5)}


def over_days(policy, rule=0.0, min_days=5, benchmark="flat", matching=None, stress=MILD, **counts):
    """`policy` and `rule` are rewards [days, rows], on real data."""
    row_ns = (np.arange(len(policy))[:, None] * DAY_NS + np.arange(policy.shape[1]) * 10**9).ravel()
    starts = np.flatnonzero(np.arange(policy.size) % policy.shape[1] <= policy.shape[1] - HORIZON)
    blocks, steps = Blocks(starts, HORIZON, row_ns, enough_days=5), starts[:, None] + np.arange(HORIZON)
    rewards = {"policy": policy, "flat": 0 * policy, "rule": 0 * policy + rule}
    tallies = {name: blocks.add_up(values.ravel()[steps]) for name, values in rewards.items()}
    counts = {"lots_traded": 25, "visible_volume": 100, "orders_acted": 1, "decisions": 1} | counts
    days = Days(blocks.days, min_days, blocks.covered_ns)
    usual = Stressed(blocks, tallies["policy"], tallies[benchmark])
    cases = {"as tested": usual} | {
        case: usual._replace(policy=usual.policy.times(share), kind=kind)
        for case, (kind, share) in stress.items()
    }
    counts = {"parent_lots": 0, "resting_lots": 0} | counts
    trading = Trading(counts, 1, 0, None, cases if stress else {}, {}, days)
    doubts = [of_matching("It", matching)] if matching else []
    return Evidence(blocks, tallies, benchmark, ["flat", "rule"], "ticks", trading, doubts)


def noisy(days, edge):
    return edge + np.random.default_rng(days).standard_normal((days, 15 * HORIZON))


@pytest.mark.parametrize(
    ("days", "edge", "terms", "expected", "said"),
    [
        (5, 1, {}, "pass", "beats the flat benchmark by"),
        (4, 1, {}, "inconclusive", "beats the flat benchmark by.*4 of the 5 days"),
        (
            1,
            -1,
            {},
            "inconclusive",
            r"is worse than the flat benchmark: .* -\d.*loses money.*1 of the 5 days",
        ),
        (1, 1, {"min_days": 1}, "pass", r"rests on only 5\.0 minutes of test data from 1 day"),
        (6, 1, {"min_days": 7}, "inconclusive", "6 of the 7 days"),
        (9, 1, {"lots_traded": 26}, "inconclusive", "26% of the market's visible volume"),
        (9, 1, {"visible_volume": 0}, "inconclusive", "no visible volume"),
        (9, 1, {"matching": "pro rata"}, "pass", "beats"),
        (9, 1, {"matching": "pro rata", "resting_lots": 1}, "inconclusive", "matched pro rata"),
        (9, 1, {"rule": 1.05}, "pass", "beats"),
        (9, 1, {"rule": 1.4}, "fail", "beats the flat.*is worse than the rule baseline: .*less than 90%"),
        (9, -1, {"rule": -2, "benchmark": "rule"}, "fail", "beats the rule benchmark.*loses money"),
        (9, 0, {"rule": -2, "benchmark": "rule"}, "fail", "beats the rule.*not shown to beat doing nothing"),
        (9, 1, {"stress": {}}, "inconclusive", "must survive the stress cases"),
        (9, 1, {"stress": {"slower": ("latency", 0)}}, "inconclusive", "gone under the stress of slower"),
        (9, 1, {"stress": {"more": ("impact", -1)}}, "inconclusive", "gone under the stress of more"),
        (9, 1, {"stress": {"longer": ("queue", -1)}}, "inconclusive", "gone under the stress of longer"),
        (9, 1, {"stress": {"dearer": ("fees", -1), "later": ("signals", -1)}}, "pass", "beats"),
    ],
)
def test_the_verdict_on_real_days(days, edge, terms, expected, said):
    evidence = over_days(noisy(days, edge), **terms)
    verdict = judge(evidence)
    assert verdict.verdict == expected and re.search(said, verdict.reason), verdict.reason
    assert bool(verdict.doubts) == (expected == "inconclusive")
    assert (verdict.test_days, verdict.test_blocks_are_days) == (days, days >= 5)
    assert judge(Evidence.of(json.loads(json.dumps(evidence.plain())))) == verdict


@pytest.mark.parametrize(("share", "expected"), [(0.1, "pass"), (0, "inconclusive"), (-0.1, "inconclusive")])
def test_a_pass_needs_a_lead_from_the_parents_within_the_limit_on_participation(share, expected):
    evidence = over_days(noisy(9, 1), parents_over_participation=1)
    within = Stressed(evidence.blocks, evidence.tallies["policy"].times(share), evidence.tallies["flat"])
    verdict = judge(evidence._replace(trading=evidence.trading._replace(within_participation=within)))
    assert verdict.verdict == expected and all(doubt.kind == "participation" for doubt in verdict.doubts)


def test_a_stress_row_says_if_it_changes_nothing_or_is_beyond_a_replay():
    stress = {"slower": ("latency", 0.5), "longer": ("queue", 1), "larger": ("size", 5)}
    for lots, of_size in ((5, None), (6, "beyond a replay")):
        rows = judge(over_days(noisy(9, 1), stress=stress, lots_traded=lots)).stress
        assert [row.note for row in rows] == [None, None, "changes nothing", of_size]
        assert [row.is_binding for row in rows] == [False, True, True, False]


def test_folds_add_up_their_days_and_keep_their_own_benchmarks():
    folds = [over_days(noisy(3, 1), 0.5, benchmark="rule"), over_days(noisy(2, 1), -0.5)]
    verdict = judge(Evidence.joined(folds))
    assert (verdict.test_days, verdict.benchmark) == (5, "best")
    assert verdict.test["best"]["mean"] == pytest.approx(0.5 * HORIZON * 3 / 5)


def test_a_policy_that_waits_for_its_losses_to_come_back_seldom_passes():
    """It holds until it is ahead."""
    (blocks, episodes), random, passes = overlapping(12 * HORIZON), np.random.default_rng(0), []
    for _ in range(300):
        moves = episodes(random.choice([-1, 1], 12 * HORIZON))
        was_ahead = np.maximum.accumulate(moves.cumsum(1) - moves, axis=1) > 0
        passes.append(blocks.estimate(blocks.add_up(moves * ~was_ahead)).above_zero)
    assert np.mean(passes) <= 0.04


def test_many_small_wins_and_a_rare_loss_seldom_pass():
    """By Student's t alone, a tenth of these would."""
    blocks, random = Blocks(np.arange(12), 1, np.arange(12)), np.random.default_rng(0)
    results = 1 - random.exponential(size=(1000, 12, 1))
    assert np.mean([blocks.estimate(blocks.add_up(result)).above_zero for result in results]) < 0.05


@pytest.mark.parametrize(("days", "most"), [(5, 1.75), (20, 1.25)])
def test_one_wild_day_does_not_blow_an_interval_up(days, most):
    blocks = BlockSample(np.ones(days), days, True)
    for results in np.random.default_rng(days).standard_t(2, (300, 1, days)):
        _, low, high = blocks.estimate(BlockSums(results, results - results.mean(), np.empty((1, 0))))
        plain = 2 * scipy.stats.t.ppf(0.975, days - 1) * scipy.stats.sem(results[0])
        assert 0.999 <= (high - low) / plain <= most
