"""Several orders at once, on hand-worked books."""

import numpy as np
import pytest

from foxrl.errors import FoxrlError
from foxrl.sim.commands import command_table
from foxrl.slots import Command
from tests.support.books import book, in_time_order, trade
from tests.support.parts import market_of, replay_orders, sim_config_of

KEEP, BID, OFFER = Command("keep"), Command("limit", 1), Command("limit", -1)


def wide():
    return book({100: 10, 95: 10}, {140: 10, 150: 10})


def play(records, actions, **terms):
    """Gives the working orders as (id, side, price, lots), the account, and the last observation by name."""
    market = market_of(in_time_order(wide(), wide(), *records, wide(), wide()))
    sim_config = sim_config_of(market, len(actions) + 1, actions, lots=5, **terms or {"max_position": 20})
    episodes = replay_orders(sim_config, [0], [sim_config.commands])[0]
    episodes.observe()
    account, seen = episodes.accounts[0], dict(zip(sim_config.inputs, episodes.observations[0], strict=True))
    working = [order for order in account["orders"][["id", "side", "price", "lots"]].tolist() if order[1]]
    return working, account, seen


def test_a_price_is_a_level_a_share_of_the_spread_and_ticks():
    row = (
        BID._replace(spread_percent=26),
        OFFER._replace(spread_percent=26, ticks=1),
        BID._replace(depth=1, ticks=-2),
    )
    assert play([], [row])[0] == [(0, 1, 110, 5), (1, -1, 129, 5), (2, 1, 93, 5)]


def test_at_one_price_the_older_goes_first_and_no_lot_fills_twice():
    working, account, _ = play([wide(), trade(100, 17, "A")], [(KEEP, BID), (BID, KEEP)])
    assert (working, account["position"]) == ([(2, 1, 100, 3)], 7)


def test_the_better_price_gets_a_quote_that_reaches_both():
    working, account, _ = play([book({90: 1}, {95: 7, 150: 9})], [(BID._replace(depth=1), BID)])
    assert (working, account["cash"]) == ([(0, 1, 95, 3)], -5 * 100 - 2 * 95)


def test_the_position_limit_counts_resting_orders_of_the_same_side():
    assert play([], [(BID, BID, OFFER)], max_position=9)[0] == [(0, 1, 100, 5), (2, -1, 140, 5)]
    assert [order[3] for order in play([], [(BID._replace(lots=4),) * 3], task="execute")[0]] == [4, 1]


def test_our_orders_never_meet_and_a_pair_can_move_past_itself():
    inside = BID._replace(ticks=10), OFFER._replace(ticks=25)
    assert play([wide()], [inside, (BID._replace(ticks=15), KEEP)])[0] == [(1, -1, 115, 5)]
    assert [order[2] for order in play([wide()], [inside, (BID._replace(ticks=20), OFFER)])[0]] == [120, 140]


@pytest.mark.parametrize(("ticks", "bought"), [(1, 0), (0, 0), (-5, 10), (-10, 10), (-11, 15)])
def test_a_market_order_never_trades_with_our_own_quote(ticks, bought):
    actions = [(OFFER._replace(ticks=ticks), KEEP), (KEEP, Command("market", 1, 15))]
    working, account, _ = play([wide()], actions)
    assert account["position"] == bought and working == [(0, -1, 140 - ticks, 5)]


def test_each_leg_has_its_own_inputs():
    seen = play([], [(BID, OFFER._replace(ticks=-2))])[2]
    assert [seen[name] for name in ("order_side", "order2_side", "order2_distance")] == pytest.approx(
        [1, -1, np.log(3) / np.log(161)]
    )


@pytest.mark.parametrize(
    ("action", "said"),
    [
        (Command("stop"), "one of these kinds"),
        (BID._replace(depth=10), "depth should be a whole number from 0 to 9"),
        (BID._replace(lots=1.5), "lots should be a whole number"),
        ([BID] * 5, "rows of 1 to 4 commands"),
        ([BID, 2], "no Command"),
    ],
)
def test_a_bad_command_is_refused(action, said):
    with pytest.raises(FoxrlError, match=said):
        command_table([action])
