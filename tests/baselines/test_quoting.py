"""The market of a maker, its optimum, and the rules that quote."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.backtest.replaying import journal_of
from foxrl.baselines.play import play_rule
from foxrl.baselines.quoting import best_quotes, calibrate
from foxrl.contracts.quoter import Calibration
from foxrl.market.quoting_market import CUT, SIGNALS, QuotingMarket, Terms
from foxrl.sim.config import RolloutParams
from foxrl.sim.journal import Kind
from tests.support.books import book, in_time_order, rough_books, trade
from tests.support.command import BRIEF_FLOW, TINY, foxrl, train
from tests.support.parts import market_of, plugin, replay_orders, sim_config_of

LAW, TASK = QuotingMarket(), plugin("task", "quote")
CHARGED, IN_MONEY = Terms(100, 3, holding=0.005), Terms(100, 3)
CHOICES, HELD = np.arange(CUT + 1), np.arange(-3, 4)[:, None, None]
ONLY_QUOTES = CHOICES != CUT


def only(bids, asks):
    return bids + 2 * asks == CHOICES


ALWAYS, IN_A_BAND = only(1, 1), only(HELD < 1, HELD > -1)
UNTHREATENED = only(SIGNALS[:, None] >= 0, SIGNALS[:, None] <= 0)


def quoting(records, horizon, interval=1, **terms):
    return sim_config_of(market_of(records, interval), horizon, "quotes", task="quote", **terms)


@pytest.mark.parametrize(
    ("law", "terms", "allowed", "value"),
    [  # from a separate solution of the same market
        (LAW, CHARGED, ONLY_QUOTES, 10.918),
        (LAW, CHARGED, UNTHREATENED, 9.371),
        (LAW, CHARGED, IN_A_BAND, 0.191),
        (LAW, CHARGED, ALWAYS, -5.485),
        (LAW, IN_MONEY, ONLY_QUOTES, 12.232),
        (replace(LAW, tilt=0), CHARGED, ONLY_QUOTES, 2.837),
    ],
)
def test_the_dynamic_programme(law, terms, allowed, value):
    assert law.solve(terms, allowed)[0] == pytest.approx(value, abs=1e-3)


def test_on_its_tape_the_rules_and_the_optimum_earn_what_the_programme_says():
    sim_config = quoting(np.concatenate(list(LAW.chunks(200_000, 0))), 100, latency_us=500)
    settings = {"band": {"band": 0.25}, "drop_threatened": {"least_share": 0.4}}
    rules = TASK.rules(sim_config, {"settings": settings, "calibration": None})
    expected = {"join_both": ALWAYS, "band": IN_A_BAND, "drop_threatened": UNTHREATENED}
    cases = [(rules[name], LAW.solve(IN_MONEY, allowed)[0]) for name, allowed in expected.items()]
    for rule, value in (*cases, best_quotes(sim_config, LAW)):
        results = play_rule(sim_config, rule, np.arange(0, 199_800, 100)).results
        assert results.mean() == pytest.approx(value, abs=3 * results.std() / np.sqrt(len(results)))


def test_the_closed_forms():
    """Avellaneda and Stoikov's spread is 0.1 x 2² x 1 + 2 ln(1 + 0.1 / 1.5) / 0.1, and a lot shifts 0.4."""
    calibration = Calibration(2, 140, 1.5)
    depths = plugin("baseline", "glft").depth(calibration, 0.1, np.array([0, 1, 3]), 1)
    assert depths == pytest.approx([0.6712, 0.7230, 0.8264], abs=1e-4)
    bid, ask = plugin("baseline", "avellaneda_stoikov").depth(calibration, 0.1, np.array([1, -1]), 1)
    assert (bid + ask, (bid - ask) / 2) == pytest.approx((1.6908, 0.4), abs=1e-4)


def test_calibration_finds_a_planted_decay():
    """Each step has one trade, on either side, whose depth beyond the touch of 5 has a mean of 10 ticks."""
    random, level = np.random.default_rng(0), book({995: 9}, {1005: 9})
    sides, depths = random.choice([1, -1], 3000), 5 + random.exponential(10, 3000).astype(int)
    trades = (
        trade(1000 + side * depth, 1, "BA"[side < 0])
        for side, depth in zip(sides.tolist(), depths, strict=True)
    )
    records = in_time_order(level, *(record for one in trades for record in (one, level)))
    fitted = calibrate(quoting(records, 100), np.arange(0, 2800, 100))
    assert fitted == pytest.approx((0, 0.5 * np.exp(0.5), 0.1), rel=0.1)


@given(st.integers(0, 999), st.sampled_from([0, 20_000]))
def test_no_quote_passes_the_mid_that_it_saw_or_the_limit(seed, latency_us):
    sim_config = quoting(rough_books(seed, 150), 30, 2, lots=2, max_position=5, latency_us=latency_us)
    starts = np.arange(20)
    outcome = replay_orders(
        sim_config, starts, np.random.default_rng(seed).choice(sim_config.commands, (20, 30))
    )[0].outcome()
    (journal,) = journal_of(sim_config, starts, outcome, RolloutParams())
    quotes = journal[journal["kind"] == Kind.LIMIT_ORDER]
    seen = sim_config.market.mid_ticks[quotes["episode"] + quotes["order"] // 2]
    assert len(quotes) and (quotes["side"] * (quotes["price"] - seen) < 0).all()
    assert np.abs(journal["position"]).max() <= 5 and not outcome.accounts["position"].any()


@pytest.mark.parametrize(("fee", "starts_flat"), [(0, False), (2, True)])
def test_a_policy_starts_from_not_quoting_unless_a_rule_earns(fee, starts_flat):
    sim_config, starts = (
        quoting(np.concatenate(list(LAW.chunks(6000, 0))), 50, fee=fee),
        np.arange(0, 5900, 50),
    )
    teacher = TASK.teacher(sim_config, TASK.tune(sim_config, starts), starts)
    assert (teacher is not None) == starts_flat
    assert not teacher or not teacher.play(sim_config, starts).accounts["orders_acted"].any()


def test_a_run_is_judged_beside_every_rule_and_the_optimum():
    verdict = train("run", *TINY, "task=quote", "loader.market=quoting")
    assert {"flat", *TASK.baselines, "optimum"} < verdict["test"].keys()
    for player, making in verdict["maker_analysis"].items():
        assert sum(making["split"].values()) == pytest.approx(verdict["test"][player]["mean"], abs=1e-4)
    assert "Break-even rebate" in Path("run/report.html").read_text()


@pytest.mark.long
def test_a_flow_map_quotes_where_no_rule_earns():
    verdict = train("run", *BRIEF_FLOW, "task=quote", "loader.market=quoting", "fee_ticks=2", "seeds=2")
    assert verdict["benchmark"] == "flat" and verdict["maker_analysis"]["join_both"]["maker_lots"] > 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("task=quote loader=fxcache loader.path=bars.parquet", "Bars have no queue"),
        ("task=quote task.baselines=[twap]", "twap is not for this task"),
        ("task=execute task.baselines=[glft]", "glft is not for this task"),
        ("task=quote actions=full", "actions=quotes"),
    ],
)
def test_what_cannot_work_is_refused(settings, cause):
    said = foxrl(*TINY[:-1], *settings.split())
    assert (said.status, cause in said.err) == (2, True), said.err
