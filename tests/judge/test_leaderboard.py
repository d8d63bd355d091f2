import csv
import io
import json

import numpy as np
import pytest
from scipy import stats

from foxrl.judge.evidence import Evidence
from foxrl.judge.intervals import Blocks
from foxrl.judge.leaderboard import Trial, rank
from foxrl.judge.sharpe import adjusted_p_value, chance_above, expected_best_sharpe, sharpe
from foxrl.judge.verdict import judge
from foxrl.report.pages import Failure, sweep_table


def evidence_of(results, unit="ticks"):
    """Each result is a block."""
    places = np.arange(len(results))
    blocks = Blocks(places, 1, places)
    tallies = {
        "policy": blocks.add_up(np.array(results, float)[:, None]),
        "flat": blocks.add_up(0.0 * places[:, None]),
    }
    return Evidence(blocks, tallies, "flat", ["flat"], unit)


def trial(name, validation, results, seed=0, unit="ticks", **settings):
    config = {"plugins": {"head": "c51"}, "seed": seed, "agent": {"lr": name}} | settings
    return Trial(f"{name}/{seed}", config, validation, evidence_of(results, unit))


def noise(seed, count=50):
    return np.random.default_rng(seed).standard_normal(count)


def test_the_hurdle_is_the_expected_best_of_worthless_trials():
    best = np.random.default_rng(0).standard_normal((20_000, 48)).max(1).mean()
    assert expected_best_sharpe([-(0.5**0.5), 0.5**0.5], 48) == pytest.approx(best, rel=0.02)
    assert expected_best_sharpe([3.0], 1) == 0


def test_the_deflated_ratio_of_a_small_case():
    """Of 0, 0, 0, 4: mean 1, deviation 2, skew 2 / sqrt(3) and kurtosis 7 / 3."""
    results = np.array([0.0, 0, 0, 4])
    variance = 1 - 0.5 * 2 / 3**0.5 + (7 / 3 - 1) / 4 * 0.5**2
    assert sharpe(results) == 0.5
    assert chance_above(results, 0.2) == pytest.approx(stats.norm.cdf(0.3 * (3 / variance) ** 0.5))
    assert adjusted_p_value(results, 2) == pytest.approx(2 * stats.t.sf(1, 3))


@pytest.mark.parametrize("results", [[0.0] * 20, [0.1] * 20, [5.0]])
def test_results_without_variance_show_nothing(results):
    assert sharpe(np.array(results)) == chance_above(np.array(results), 0) == 0
    assert not rank([trial("a", 1, results)]).has_winner


def test_the_rank_follows_validation_with_seeds_pooled_and_every_trial_counts():
    lucky_seed = [trial("a", 9, noise(0) + 5), trial("a", -7, noise(1) + 5, seed=1)]
    constant_demonstrator = [
        trial("b", 2, noise(2)),
        trial("b", 3, noise(3), seed=1),
        trial("b", 2, noise(2)),
    ]
    board = rank(lucky_seed + constant_demonstrator, others=2)
    assert [(entry.settings, entry.folders, entry.validation_mean) for entry in board.entries] == [
        ({"agent.lr": "b"}, ["b/1", "b/0"], 2.5),
        ({"agent.lr": "a"}, ["a/0", "a/1"], 1),
    ]
    assert board.trials == 7 and board.entries[1].verdict.verdict == "pass" and not board.has_winner


def test_a_narrow_pass_wins_alone_and_not_among_many():
    narrow = trial("narrow", 1, stats.zscore(noise(0)) + 0.35)
    crowd = rank([narrow, *(trial(str(seed), 0, noise(seed)) for seed in range(1, 48))])
    assert rank([narrow]).has_winner and not crowd.has_winner and "best of 48 trials" in crowd.reason


def test_bad_settings_do_not_sink_an_overwhelming_result():
    board = rank([trial(str(seed), seed % 2, noise(seed) + 3 * (seed % 2)) for seed in range(48)])
    assert board.entries[0].deflated_sharpe < 0.95 and board.has_winner and "Bonferroni" in board.reason


def test_worthless_trials_give_no_winner_even_if_the_leader_has_the_best_test():
    """In a walk forward, later folds validate on what earlier ones tested."""
    winners = 0
    for results in np.random.default_rng(0).standard_normal((60, 12, 30)):
        winners += rank(
            [trial(str(index), returns.mean(), returns) for index, returns in enumerate(results)]
        ).has_winner
    assert winners <= 2


def test_unlike_terms_are_named_and_unlike_units_have_no_winner():
    cheap, dear = trial("a", 2, noise(0) + 2, fee_ticks=0), trial("a", 1, noise(1) + 2, fee_ticks=1)
    assert rank([cheap, dear]).unlike_terms == ["fee_ticks"] and rank([cheap, dear]).has_winner
    assert not rank([cheap, trial("b", 1, noise(1), unit="ticks a lot", fee_ticks=0)]).has_winner


def test_seeds_on_files_that_changed_between_them_are_not_pooled():
    board = rank([trial("a", 1, noise(seed), seed)._replace(data_sha256=64 * str(seed)) for seed in range(2)])
    assert [entry.settings for entry in board.entries] == [{"data": "00000000"}, {"data": "11111111"}]
    assert board.unlike_terms == ["data"]


def test_text_in_the_csv_stays_text():
    board = rank([trial("=1+1", -1, noise(0)), trial('a,"b"\nc', -2, noise(1))])
    rows = list(csv.DictReader(io.StringIO(sweep_table(board, [Failure("@job", ["+x=1"], " -bad")]))))
    assert [row["agent.lr"] for row in rows] == ["'=1+1", 'a,"b"\nc', ""] and rows[0][
        "validation_mean"
    ] == "-1.0"
    assert [rows[2][key] for key in ("folder", "overrides", "cause")] == ["'@job", "'+x=1", "' -bad"]


def test_joined_spans_are_judged_as_one_span_would_be():
    """Most of the spread lies between them, where no span alone shows it."""
    spans = [0.1 * noise(seed, 4) + level for seed, level in enumerate([3, -2, 1])]
    stored = [Evidence.of(json.loads(json.dumps(evidence_of(span).plain()))) for span in spans]
    joined, whole = judge(Evidence.joined(stored)), judge(evidence_of(np.concatenate(spans)))
    assert joined.test["policy"] == pytest.approx(whole.test["policy"]) and joined.verdict == "fail"
