import numpy as np
import pytest

from foxrl.baselines.play import play_rule, random_orders
from foxrl.offline.demonstrations import record_on_market, rule_demonstrator
from foxrl.sim.config import RolloutParams
from foxrl.sim.simulator import VectorSimulator
from tests.support.books import book, in_time_order, rough_books, trade
from tests.support.parts import market_of, sim_config_of

WIDE = book({1000: 5}, {1020: 5})
TAPE = market_of(in_time_order(WIDE, WIDE, trade(1000, 9, "A"), WIDE, WIDE, WIDE))


def after(*points):
    sim_config = sim_config_of(TAPE, 3, "continuous_quotes", task="quote")
    episodes = VectorSimulator(
        sim_config, next(sim_config.data_loader.windows(np.array([0]))), RolloutParams()
    )
    for point in points:
        episodes.act(np.array([point]))
    return episodes.accounts["position"][0], *episodes.accounts["orders"]["price"][0, :2]


OFF_OR_BEHIND = [(-1, 0), (-0.61, 0), (-0.595, 1060), (-0.4, 1041), (-0.201, 1021)]
AT_OR_INSIDE = [(-0.19, 1020), (0.19, 1020), (0.21, 1019), (0.4, 1015), (0.59, 1011), (1, 1011)]


@pytest.mark.parametrize(("number", "ask"), OFF_OR_BEHIND + AT_OR_INSIDE)
def test_an_ask_runs_from_off_through_two_spreads_behind_to_just_short_of_the_mid(number, ask):
    assert after((-1, number)) == (0, 0, ask)


def test_only_the_side_that_lowers_the_position_closes_it():
    assert after((0, -1), (-1, 0.7)) == (0, 0, 0)
    assert after((0, -1), (0.7, -1)) == (1, 1009, 0)


def test_the_points_of_any_quotes_send_those_quotes():
    sim_config = sim_config_of(market_of(rough_books(0, 600), 2), 20, "continuous_quotes", task="quote")
    starts, rule = np.arange(0, 200, 5), random_orders(sim_config.commands[[0, 2, 3, 8, 10, 11, 14, 15, 16]])
    recorded = record_on_market(sim_config, rule_demonstrator(rule), starts, 0, 0)
    played = play_rule(sim_config, rule, starts)
    np.testing.assert_allclose(recorded.returns(), played.returns, atol=1e-4)
    assert played.ledger["maker_lots"].any() and played.ledger["taker_lots"].any()
