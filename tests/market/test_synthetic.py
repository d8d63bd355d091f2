from functools import cache

import numpy as np
import pytest

from foxrl.baselines.play import play_rule
from foxrl.market.events import PRICE, TRADE_LOTS
from foxrl.market.rows import build_market
from foxrl.plugins.task.trade import oracle_rule
from foxrl.sim.commands import Send
from tests.support.parts import events_of, plugin, sim_config_of

STARTS = np.arange(0, 199_000, 600)


@cache
def planted(name):
    return build_market(plugin("loader", "synthetic", market=name, events=200_000).open())


def test_it_has_moves_and_trades_at_the_stated_rates():
    market = planted("clear")
    moves = np.diff(market.touch[:, 0, PRICE])
    assert set(moves) == {-1, 0, 1} and (moves != 0).mean() == pytest.approx(0.3, abs=0.005)
    assert np.count_nonzero(events_of(market).events[:, TRADE_LOTS]) / len(market) == pytest.approx(
        0.44, abs=0.005
    )


@pytest.mark.parametrize(("name", "about"), [("clear", 50), ("noisy", 29), ("nosignal", 0)])
def test_the_optimum_earns_what_it_predicts_and_beats_the_rule(name, about):
    market = planted(name)
    sim_config, optimum = (
        sim_config_of(market, 600, "pruned", fee=0.25),
        market.feed.optimum(market, 600, 0.25),
    )
    returns = play_rule(sim_config, oracle_rule(optimum), STARTS).returns
    assert optimum.expected_ticks == pytest.approx(about, abs=1.5)
    assert returns.mean() == pytest.approx(optimum.expected_ticks, abs=3 * returns.std() / len(STARTS) ** 0.5)
    task = plugin("task", "trade")
    rule = task.rules(sim_config, task.tune(sim_config, STARTS))["rule"]
    assert returns.mean() >= play_rule(sim_config, rule, STARTS).returns.mean() - 0.3


def test_without_signal_resting_orders_lose_too():
    def make_a_market(episodes, rows):
        return np.where(episodes.accounts["position"] == 0, Send.BUY_AT_BEST, Send.FLATTEN_AT_BEST)

    outcome = play_rule(sim_config_of(planted("nosignal"), 600), make_a_market, STARTS)
    assert outcome.accounts["lots_traded"].min() > 10 and outcome.returns.mean() < -10
