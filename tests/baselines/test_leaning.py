"""The rules that see prices and the policy's inputs, in every task."""

import numpy as np
import pytest

from foxrl.baselines.play import play_rule
from foxrl.errors import FoxrlError
from foxrl.slots import MarketTask
from tests.support.books import book, in_time_order, rough_books, trade
from tests.support.command import BRIEF_PPO, TINY, install_plugin, train
from tests.support.parts import market_of, plugin, sim_config_of

WATCHER = """
seen = []

class Plugin:
    def choices(self, known):
        return {}

    def action(self, known, now):
        seen.append((dict(now.inputs), now.prices.bid, now.prices.ask, now.prices.last_trades(1)))
        return 0
"""


def means(task, market, horizon, *names, **terms):
    """Of these rules, tuned on the first half of the rows and played on the second."""
    built = plugin("task", task, baselines=list(names), **terms)
    sim_config = sim_config_of(market, horizon, "quotes" if task == "quote" else "full", task=task, **terms)
    early, late = np.array_split(np.arange(0, len(market) - horizon, 7), 2)
    rules = built.rules(sim_config, built.tune(sim_config, early))
    return [play_rule(sim_config, rules[name], late).returns.mean() for name in names]


@pytest.fixture(scope="module")
def following():
    """The price goes to each trade's, a row later. Sizes show nothing."""
    records, bid = [], 1000
    for side in np.random.default_rng(0).choice([-1, 1], 400).tolist():
        before, after = (book({price: 9}, {price + 1: 9}) for price in (bid, bid + 4 * side))
        records += [trade(bid + 4 * side, 1, "AB"[side > 0]), before, after, after]
        bid += 4 * side
    return market_of(in_time_order(*records))


@pytest.mark.parametrize("task", ["trade", "execute"])
def test_the_last_trade_is_worth_more_than_any_constant_action(following, task):
    leaning, constant = means(task, following, 12, "last_trade", "constant")
    assert leaning > constant + 0.5


@pytest.mark.parametrize("task", ["trade", "execute"])
def test_the_forecast_finds_the_user_s_alpha(task):
    signs = np.random.default_rng(0).choice([-1, 1], 1200)
    bids = 1000 + 4 * (signs.cumsum() - signs)
    records = in_time_order(*(book({bid: 9}, {bid + 1: 9}) for bid in bids.tolist()))
    market = market_of(records, alpha=lambda ns: signs[np.searchsorted(records["ts_recv"], ns)])
    forecast, constant = means(task, market, 12, "forecast", "constant")
    assert forecast > constant + 1


@pytest.mark.parametrize("task", ["trade", "execute", "quote"])
def test_a_baseline_sees_each_of_the_policy_s_inputs_and_a_sale_as_a_purchase(site, task):
    install_plugin(site, f"watcher_{task}", "baseline", "watcher", WATCHER)
    market = market_of(rough_books(0, 300), alpha=lambda ns: np.sin(ns % 1013.0))
    sim_config = sim_config_of(market, 5, "quotes" if task == "quote" else "full", task=task)
    rule = plugin("task", task, baselines=["watcher"]).rules(sim_config, {"calibration": None})["watcher"]
    play_rule(sim_config, rule, np.array([50, 50]))
    (inputs, bids, asks, last_trades), *_ = __import__(f"watcher_{task}").seen
    (bid, ask), sides = market.touch[50, :, 0], np.array([1, -1 if task == "execute" else 1])
    assert tuple(inputs) == sim_config.inputs
    assert inputs["alpha_logit"].tolist() == (sides * market.feature("alpha_logit")[50]).tolist()
    assert (bids.tolist(), (asks - bids).tolist()) == ([bid, bid if sides[1] > 0 else -ask], [ask - bid] * 2)
    assert last_trades[1] == sides[1] * last_trades[0] != 0


def test_a_maker_has_them_too():
    verdict = train("run", *TINY, "task=quote", "loader.market=quoting", "stress_episodes=0")
    assert {"last_trade", "forecast", "constant"} <= set(verdict["test"])


def test_a_task_s_own_baselines_are_refused_and_not_passed_over():
    with pytest.raises(FoxrlError, match="Register each as a baseline plugin"):
        type("Old", (MarketTask,), {"baselines": lambda task: {}})


@pytest.mark.long
def test_on_yhoo_the_best_rule_is_well_under_the_peg(real_data):
    data = ["loader=lobster", f"loader.path={real_data}/itch2003/yhoo", "loader.snapshot_interval=5s"]
    data += ["validation_from=2003-02-07", "test_from=2003-02-14", "loader.last_day=2003-03-03"]
    terms = ["task=execute", "actions=desk", "horizon=5min", "task.min_lots=300", "task.lots=1500"]
    verdict = train(
        "run", *BRIEF_PPO, *data, *terms, "latency_us=1000", "test_episodes=2048", "stress_episodes=0"
    )
    assert verdict["test"][verdict["best_rule"]]["mean"] >= verdict["test"]["peg"]["mean"] + 0.9
