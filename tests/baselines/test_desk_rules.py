"""The tuned rules of a desk, and a plugin's. Even episodes buy and odd ones sell."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.baselines.play import best_settings, decisions, mean_results, play_rule, play_rules
from foxrl.baselines.volume_curve import VolumeCurve, fit_rates
from foxrl.market.calendars import Calendar
from foxrl.market.features.computing import with_features
from foxrl.sim.commands import Send, sized
from foxrl.sim.config import RolloutParams
from foxrl.sim.simulator import VectorSimulator
from tests.sim.order_flow import order_flow
from tests.support.books import HOUR_MS, MS, book, days_of_trading, in_time_order, rough_books, trade
from tests.support.command import TINY, foxrl, install_plugin, train
from tests.support.orders import mbo_of
from tests.support.parts import market_of, plugin, schedule_of, sim_config_of

TASK = plugin("task", "execute")
WIDE = book({100: 50}, {140: 1000})
PLUGIN = """
from foxrl.contracts.baseline import Orders

class Plugin:
    def choices(self, parent):
        return {{"step": (0, 5)}}

    def orders(self, parent, now, step):
        return Orders(cross={lots} * (now.step == step))
"""


def played(records, name, horizon, lots=100, **settings):
    sim_config = sim_config_of(market_of(in_time_order(*records)), horizon, task="execute", lots=lots)
    rule = TASK.rules(sim_config, {"settings": {name: settings}})[name]
    return play_rule(sim_config, rule, np.array([0]))


def done_by_step(outcome, lots=100):
    return (lots + outcome.ledger["position"][0]).tolist()


def test_obizhaeva_wang_has_the_sizes_of_a_linear_solve():
    """The cost is x'Mx / 2, with M(i, j) = a^|i - j|, so the best x solves Mx = 1, up to scale."""
    best = np.linalg.solve(0.5 ** np.abs(np.subtract.outer(range(5), range(5))), np.ones(5))
    schedule = partial(schedule_of, "obizhaeva_wang", 7000, times_the_decay=1)
    assert schedule(5, 0.5, share_of_steps=1) == np.rint(7000 * best / best.sum()).tolist()
    assert schedule(9, 0.5**0.5, share_of_steps=0.55) == [2000, 0, 1000, 0, 1000, 0, 1000, 0, 2000]
    assert schedule(1, 0.5, share_of_steps=1) == [7000]


@pytest.mark.parametrize(
    ("settings", "price"),
    [({}, 100), ({"ticks": 1}, 101), ({"spread_share": 0.25}, 110), ({"ticks": 2, "spread_share": 1}, 139)],
)
def test_a_peg_rests_at_its_price_and_never_crosses(settings, price):
    outcome = played([WIDE, WIDE, trade(99, 500, "A"), WIDE, WIDE, WIDE], "peg", 3, **settings)
    assert (-outcome.accounts["cash"][0], outcome.ledger["maker_lots"].sum()) == (100 * price, 100)


@pytest.mark.parametrize(("retreats", "price"), [(False, 101), (True, 91)])
def test_a_peg_may_follow_the_touch_back(retreats, price):
    lower = book({90: 50}, {140: 1000})
    outcome = played(
        [WIDE, WIDE, lower, lower, trade(80, 500, "A"), lower, lower], "peg", 3, ticks=1, retreats=retreats
    )
    assert -outcome.accounts["cash"][0] == 100 * price


@pytest.mark.parametrize(
    ("settings", "price"),
    [
        ({"depth": 1}, 91),
        ({"yields_below": 0.3}, 91),
        ({"yields_below": 0.2}, 101),
        ({"takes_spread": 50}, 140),
        ({"takes_spread": 20}, 101),
        ({"takes_above": 0.2}, 140),
    ],
)
def test_a_peg_may_go_deeper_or_take_the_far_touch(settings, price):
    """The bid has a quarter of the lots at the touch."""
    level = book({100: 50, 90: 50}, {140: 150})
    outcome = played([level, level, trade(80, 500, "A"), level, level, level], "peg", 3, ticks=1, **settings)
    assert -outcome.accounts["cash"][0] == 100 * price


def test_a_passive_twap_that_gets_no_fill_crosses_to_stay_within_its_band():
    assert done_by_step(played([WIDE] * 8, "passive_twap", 5, band=0.25)) == [0, 15, 35, 55, 100]


def test_a_passive_twap_runs_no_further_ahead_than_its_lead():
    selling = [WIDE, *[trade(99, 500, "A"), WIDE] * 6]
    assert done_by_step(played(selling, "passive_twap", 4, lead=0.25)) == [50, 75, 100, 100]


def test_pov_keeps_its_share_of_all_volume():
    """Others trade 80 lots a step, so 20 of ours are a fifth."""
    buying = [WIDE, *[trade(140, 80, "B"), WIDE] * 6]
    assert done_by_step(played(buying, "pov", 5, rate=0.2, band=0, lead=0)) == [0, 20, 40, 60, 100]


def test_the_volume_curve_follows_the_exchange_s_clock_in_summer_and_in_winter():
    rates = np.ones(288)
    rates[12 * 9 + 6] = 3  # 09:30 to 09:35
    curve, minute = VolumeCurve(Calendar.of("00:00 America/New_York"), rates), 60_000 * MS
    opens = np.array(["2024-01-10T14:30", "2024-07-10T13:30", "2024-07-10T14:30"], "M8[ns]").astype(np.int64)
    assert curve.share(opens, 5 * minute, 10 * minute) == pytest.approx([0.75, 0.75, 0.5])


@pytest.mark.parametrize("days", [1, 2])
def test_the_curve_needs_several_days(days):
    records = days_of_trading(days, 6000)  # ten minutes each
    is_early = records["ts_recv"] % (HOUR_MS * MS) < 300_000 * MS
    records["size"][is_early & (records["action"] == b"T")] *= 9
    market = market_of(records, 10)
    rates = fit_rates(
        sim_config_of(market, 20, task="execute"), np.r_[0:570:10, len(market) - 590 : len(market) - 30 : 10]
    )
    assert rates == [1] if days == 1 else max(rates) > 4 * min(rates)


@given(st.integers(0, 999), st.integers(5, 25))
def test_no_rule_sees_the_future(seed, step):
    records = rough_books(seed, 150)
    market = market_of(records, 2)
    is_later = records["ts_recv"] > market.row_ns[step]
    changed = records.copy()
    changed["size"][is_later] *= 3
    changed["levels"]["size"][is_later, 0, 0] *= 2
    sent = []
    for books in (market, market_of(changed, 2)):
        sim_config = sim_config_of(books, 30, task="execute", lots=40)
        outcomes = play_rules(sim_config, list(TASK.rules(sim_config, {}).values()), np.array([0, 0]))
        sent.append([outcome.sent[:, : step + 1] for outcome in outcomes])
    np.testing.assert_array_equal(*sent)


def test_tuning_combines_settings():
    """The ask is lowest at step 3, and a + b must be that."""
    books = [book({100: 9}, {ask: 9}) for ask in (109, 109, 108, 105, 101, 107, 109, 109, 109)]
    sim_config = sim_config_of(market_of(in_time_order(*books)), 6, task="execute")

    def cross_at(settings, episodes, _):
        return sized(Send.BUY, episodes.accounts["step"] == settings["a"] + settings["b"])

    def earned(settings, key, values):
        rules = (partial(cross_at, settings | {key: value}) for value in values)
        return [mean_results(sim_config, rule, np.array([0]))[0] for rule in rules]

    assert best_settings(earned, {"a": (0, 1, 5), "b": (0, 2, 4)}) == {"a": 1, "b": 2}


def test_a_plugin_s_rule_plays_and_can_be_the_benchmark(site):
    install_plugin(site, "late", "baseline", "late", PLUGIN.format(lots="now.lots_left"))
    verdict = train("run", *TINY, "task=execute", "task.baselines=[late,twap]", "task.benchmark=late")
    assert list(verdict["test"]) == ["policy", "late", "twap", "random", "untrained"]
    assert verdict["benchmark"] == "late" and verdict["cost_analysis"]["late"]["maker_share"] == 0


def test_a_faulty_or_unknown_rule_is_refused_by_name(site):
    install_plugin(site, "halves", "baseline", "halves", PLUGIN.format(lots="0.5"))
    for listed, cause in (("halves", "The baseline halves should give"), ("pog", "no baseline named 'pog'")):
        refused = foxrl(*TINY, "task=execute", f"task.baselines=[{listed}]")
        assert refused.status == 2 and cause in refused.err


@pytest.mark.parametrize(
    ("task", "terms"),
    [
        ("execute", {"actions": "desk", "lots": 60, "min_lots": 20}),
        ("quote", {"actions": "quotes"}),
        ("trade", {}),
    ],
)
def test_a_batch_of_settings_earns_what_each_does_alone_to_the_end(task, terms):
    market = with_features(market_of(mbo_of(order_flow(3, "anywhere", 1500)), 3), ["basic"])
    sim_config, built = sim_config_of(market, 12, task=task, latency_us=3000, **terms), plugin("task", task)
    starts, compared = np.arange(0, len(market) - 12, 25), 0
    studied = built.tune(sim_config, starts)
    for rule in built._playing(sim_config, studied, built._known(sim_config, studied)):
        settings = {key: values[-1] for key, values in rule.choices.items()} | studied["settings"][rule.name]
        for key, values in rule.choices.items():
            alone = []
            for value in values:
                whole = VectorSimulator(
                    sim_config, next(sim_config.data_loader.windows(starts)), RolloutParams()
                )
                for _, commands in decisions(whole, rule.at(settings | {key: value}), starts):
                    whole.send(commands)
                alone.append(whole.outcome().results.mean())
            assert rule._earned(starts, settings, key, values) == pytest.approx(alone), (rule.name, key)
            compared += len(set(alone)) > 1
    assert compared > 2
