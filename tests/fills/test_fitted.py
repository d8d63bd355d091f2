import json
from dataclasses import replace

import numpy as np
import pytest

from foxrl.baselines.play import play_rule
from foxrl.errors import FoxrlError
from foxrl.fills.hazard import TERMS, Coefficients, chance
from foxrl.fills.hazard_fit import Fitter, _fit, probe_orders
from foxrl.fills.queues import QueueModel
from foxrl.market.rows import Market
from foxrl.market.splits import split_market
from tests.support.books import rough_books
from tests.support.parts import fitted_to, load, market_of, plugin, sim_config_of


def fit(market):
    splits = split_market(market, 21, (0.2, 0.2), 0)
    return Fitter(market, QueueModel(), 1, 21).fit(splits.train, splits.validation), splits


@pytest.fixture(scope="module")
def market():
    return market_of(rough_books(0, 6000))


def test_the_fit_recovers_known_weights():
    random = np.random.default_rng(0)
    terms = np.column_stack([np.ones(200_000), 1 + random.normal(size=(200_000, len(TERMS) - 1))])
    weights = np.array([-3, 0.5, -0.5, 0, 0.2, -0.2, 0.3, -0.3, 0.4, -0.4, 0.1])
    assert _fit(terms, random.random(len(terms)) < chance(terms @ weights)) == pytest.approx(
        weights, abs=0.06
    )


def test_the_simulator_fills_as_often_as_the_report_says(market, monkeypatch):
    (fitted, splits), fill = fit(market), fitted_to(market)
    monkeypatch.setattr(Market, "has_queues", False)  # as on bars
    filled = [
        probe_orders(market, fill, splits.validation.starts, side, 0, 20).filled_at < 20 for side in (1, -1)
    ]
    reported = fitted.held_out["at_the_touch"]
    assert np.mean(filled) == pytest.approx(reported["fitted"]["fill_rate"], abs=0.02)
    assert np.mean(filled) == pytest.approx(reported["queue"]["fill_rate"], abs=0.04)


@pytest.mark.parametrize("latency_us", [0, 2000])
@pytest.mark.parametrize("lots", [1, 4])
def test_on_books_no_drawn_fill_comes_before_the_queue_s(market, latency_us, lots):
    fill, starts = fitted_to(market, latency_us=latency_us, lots=lots), np.arange(0, 5000, 5)
    drawn, queued = (
        probe_orders(market, model, starts, 1, 0, 20, lots, 1000 * latency_us).filled_at
        for model in (fill, QueueModel())
    )
    assert (drawn >= queued).all() and (drawn > queued).any()


def test_a_resting_lot_on_es_is_no_cheaper_than_by_the_queue(real_data):
    market = load(real_data / "es", snapshot_interval=10)
    terms, starts = (
        {"task": "execute", "latency_us": 500},
        split_market(market, 60, (0.2, 0.2), 0).test.starts,
    )
    fill = fitted_to(market, 60, **terms)
    drawn, queued = (
        play_rule(
            sim_config, plugin("task", "execute").rules(sim_config, {})["follow"], starts.repeat(2)
        ).returns.mean()
        for sim_config in (sim_config_of(market, 60, fill=model, **terms) for model in (fill, "pessimistic"))
    )
    assert drawn <= queued and fill._coefficients.latency_us == 500


def test_draws_follow_the_chance_and_belong_to_their_row(market):
    weights = [
        np.log(-np.log(0.9)),
        *[0] * (len(TERMS) - 2),
        1.0,
    ]  # a tenth when new; twice the hazard a step on
    fitted = fit(market)[0].model_copy(update={"buy": [weights] * 2, "sell": [weights] * 2})
    ages = fitted.fill_ages(market, np.arange(len(market)), key=1)
    assert [(ages <= age).mean() for age in (0, 1)] == pytest.approx([0.1, 0.19], abs=0.012)
    np.testing.assert_array_equal(fitted.fill_ages(market, np.array([70, 9]), key=1), ages[[70, 9]])


def test_the_fit_sees_only_the_training_span(market):
    rows = market.rows.copy()
    rows["l1_imbalance"][int(0.6 * len(rows)) :] = 0.99
    rows["touch"][int(0.6 * len(rows)) :] += 50
    (one, _), (other, _) = fit(market), fit(replace(market, rows=rows))
    assert one.buy == other.buy and one.highest == other.highest and one.held_out != other.held_out


@pytest.mark.parametrize("folder", ["es", "soun"])
def test_on_real_books_the_correction_takes_out_most_of_the_flattery(real_data, folder):
    outcomes = fit(load(real_data / folder, snapshot_interval=10))[0].held_out["at_the_touch"]
    queue, fitted, blind = (outcomes[name]["markout_ticks"] for name in ("queue", "fitted", "blind"))
    assert 4 * abs(fitted - queue) < blind - queue


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "format 2"),
        ({"buy": [[0]]}, "buy"),
        ({"lowest": [float("nan")] * 5}, "lowest"),
        ({"terms": TERMS[::-1]}, "terms should be"),
        ({"sell": [[-1] * len(TERMS)] * 2}, "log_age"),
    ],
)
def test_bad_coefficients_are_refused(tmp_path, market, change, cause):
    (tmp_path / "f.json").write_text(json.dumps(fit(market)[0].model_dump() | change))
    with pytest.raises(FoxrlError, match=cause):
        Coefficients.read(tmp_path / "f.json")
