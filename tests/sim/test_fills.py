"""Hand-worked books. Each finished book after the first is a decision row."""

import numpy as np
import pytest

from foxrl.sim.commands import Send
from foxrl.sim.config import RolloutParams
from tests.support.books import book, in_time_order, mirrored, trade
from tests.support.parts import market_of, replay_orders, sim_config_of

WAIT, BUY, BID, BID2, SELL, OFFER, OFFER2, FLATTEN, WORK_OUT, _ = Send


def usual(at=None, bid_size=10):
    return book({100: bid_size, 99: 10}, {101: 10, 102: 10}, at)


@pytest.fixture(params=[1, -1], ids=["buying", "selling"])
def play(request):
    """Gives the position after each order, and the last account, as a buyer would see them."""
    side = request.param
    swap = {BUY: SELL, BID: OFFER, BID2: OFFER2, SELL: BUY, OFFER: BID, OFFER2: BID2} if side < 0 else {}

    def play(records, orders, close=False, rollout_params=None, alpha=None, **terms):
        records = in_time_order(usual(at=-100), *records, *([] if close else [usual()]))
        market = market_of(records if side > 0 else mirrored(records), alpha=alpha)
        sim_config = sim_config_of(market, len(orders) + (not close), **terms)
        orders = [swap.get(order, order) for order in orders]
        steps = [
            replay_orders(sim_config, [0], [orders[: n + 1]], rollout_params)[0] for n in range(len(orders))
        ]
        return [side * int(step.accounts["position"][0]) for step in steps], steps[-1].accounts[0]

    play.side = side
    return play


def paid(account):
    return -account["cash"]


def test_a_market_order_walks_the_book_and_stops_at_its_end(play):
    positions, account = play([usual(0), usual()], [BUY], lots=25)
    assert positions == [20] and paid(account) == 10 * 101 + 10 * 102


def test_ten_orders_through_ten_levels_that_nobody_refills_cost_what_one_sweep_does(play):
    books = [book({100: 10 + at}, dict.fromkeys(range(101, 111), 10), at) for at in range(11)]
    assert paid(play(books, [BUY] * 10, lots=10, max_position=100)[1]) / 100 - 100.5 == 5


@pytest.mark.parametrize(
    ("between", "at_the_touch"),
    [
        ([{101: 10, 102: 30}, {101: 10, 102: 20}], 0),
        ([{101: 14, 102: 20}], 4),
        ([{101: 3, 102: 20}, {101: 10, 102: 20}], 7),
        ([{102: 20}, {101: 10, 102: 20}], 10),
    ],
    ids=["another level changes", "it grows", "it shrinks and grows", "it goes and comes back"],
)
def test_taken_size_comes_back_only_as_new_size(play, between, at_the_touch):
    records = [usual(0), *(book({100: 10}, asks) for asks in between), usual()]
    account = play(records, [BUY, *[WAIT] * (len(between) - 1), BUY], lots=10, max_position=20)[1]
    assert paid(account) == 10 * 101 + at_the_touch * 101 + (10 - at_the_touch) * 102


@pytest.mark.parametrize(("seconds", "price"), [(59, 102), (60, 101)])
def test_a_level_that_we_leave_alone_for_a_minute_is_whole_again(play, seconds, price):
    records = [usual(0), usual(1000 * seconds), usual(1000 * seconds + 1)]
    assert paid(play(records, [BUY, BUY], lots=10, max_position=20)[1]) == 10 * 101 + 10 * price


def test_a_limit_order_that_crosses_takes_the_book_up_to_its_price_and_rests(play):
    records = [usual(0), book({98: 5}, {99: 2, 100: 1, 101: 50}, at=0.1), book({98: 5}, {101: 50}, at=5)]
    positions, account = play(records, [BID, WAIT], lots=20, latency_us=500)
    assert (positions, paid(account), account["orders"][0]["lots"]) == ([0, 3], 2 * 99 + 100, 17)


def test_a_quote_that_reaches_us_fills_its_size_once_however_long_it_stands(play):
    asks = [
        book({99: 10}, {100: lots, 101: 9}, at=50_000 * at) for at, lots in enumerate([5, 5, 5, 7, 2, 3], 1)
    ]
    assert play([usual(0), *asks], [BID] + [WAIT] * 5, lots=10_000)[0] == [5, 5, 5, 7, 7, 8]


def test_a_maker_and_a_taker_pay_their_own_fees():
    records = [usual(0), trade(100, 13, "A"), usual(), usual()]
    market = market_of(in_time_order(usual(-1), *records))
    episodes = replay_orders(sim_config_of(market, 2, fee=(-0.2, 0.3), lots=5), [0], [[BID, WAIT]])[0]
    money, positions, maker_lots, taker_lots, messages = zip(*episodes.ledger[0].tolist(), strict=True)
    assert (positions, maker_lots, taker_lots, messages) == ((3, 0), (3, 0), (0, 3), (1, 0))
    assert money == pytest.approx([3 * (0.5 + 0.2), -3 * (0.5 + 0.3)])


def test_the_position_limit_stops_an_order(play):
    assert play([usual() for _ in range(6)], [BUY, BUY, SELL, SELL, FLATTEN])[0] == [1, 1, 0, -1, 0]


def test_we_pay_the_price_that_the_order_meets(play):
    records = [usual(0), book({104: 5}, {105: 5}, at=0.5), usual(0.6), usual(5)]
    assert paid(play(records, [BUY, WAIT, WAIT], latency_us=499)[1]) == 101
    positions, account = play(records, [BUY, WAIT, WAIT], latency_us=500)
    assert paid(account) == 105
    assert positions == [0, 1, 1]  # the decision at 0.5 ms cannot yet know of the fill


def test_without_latency_an_order_meets_the_book_it_saw(play):
    assert paid(play([usual(0), book({104: 5}, {105: 5}, at=0)], [BUY])[1]) == 101


@pytest.mark.parametrize("bad", [({100: 5}, {}), ({101: 5}, {101: 5}), ({103: 5}, {99: 5})], ids=str)
def test_nothing_fills_on_a_one_sided_locked_or_crossed_book(play, bad):
    records = [usual(0), book(*bad, at=0.2), trade(90, 99, "A", at=0.7), usual(5)]
    assert play(records, [BUY], latency_us=500)[0] == [0]
    assert play(records, [BID])[0] == [0]


def test_partial_fills_add_up(play):
    records = [usual(0), trade(100, 12, "A"), usual(), trade(100, 4, "A"), usual()]
    positions, account = play(records, [BID, WAIT], lots=5)
    assert positions == [2, 5] and paid(account) == 500


def test_reaching_the_front_is_no_fill(play):
    assert play([usual(0), trade(100, 10, "A"), usual(), trade(100, 1, "A"), usual()], [BID, WAIT])[0] == [
        0,
        1,
    ]


def test_only_a_level_smaller_than_the_queue_moves_us_up(play):
    records = [usual(0), usual(bid_size=30), usual(bid_size=12), usual(bid_size=4), usual(bid_size=50)]
    assert [play(records, [BID] + [WAIT] * n)[1]["orders"][0]["queue_ahead"] for n in range(4)] == [
        10,
        10,
        4,
        4,
    ]


@pytest.mark.parametrize(
    ("model", "ahead"), [("pessimistic", 10), ("probabilistic", 10 - 9 / 9), ("optimistic", 1)]
)
def test_whose_orders_a_level_lost(play, model, ahead):
    """With 10 ahead and 20 behind, 9 cancel. By cubes, 1000 / (1000 + 8000) of them were ahead."""
    records = [usual(0), usual(bid_size=30), usual(bid_size=21)]
    assert play(records, [BID, WAIT], fill=model)[1]["orders"][0]["queue_ahead"] == pytest.approx(ahead)


@pytest.mark.parametrize("model", ["probabilistic", "optimistic"])
def test_what_traded_is_not_also_taken_for_a_cancellation(play, model):
    records = [usual(0), usual(bid_size=30), trade(100, 4, "A"), usual(bid_size=26)]
    assert play(records, [BID, WAIT], fill=model)[1]["orders"][0]["queue_ahead"] == 6


def test_no_more_can_cancel_behind_us_than_stands_there(play):
    records = [usual(0), usual(bid_size=21), usual(bid_size=3), usual(bid_size=40)]
    assert play(records, [BID, WAIT, WAIT], fill="probabilistic")[1]["orders"][0][
        "queue_ahead"
    ] == pytest.approx(10 - 18 * 1000 / 2331)
    records[2] = usual(bid_size=1)
    assert play(records, [BID, WAIT, WAIT], fill="probabilistic")[1]["orders"][0]["queue_ahead"] == 1


@pytest.mark.parametrize(("model", "lot"), [("pessimistic", 11), ("probabilistic", 7), ("optimistic", 3)])
def test_the_traded_lot_on_which_each_model_fills(play, model, lot):
    """Of 10 ahead and 10 behind, 8 cancel: none, half or all of them ahead."""
    trades = [record for sold in range(1, 12) for record in (trade(100, 1, "A"), usual(bid_size=12 - sold))]
    positions = play(
        [usual(0), usual(bid_size=20), usual(bid_size=12), *trades], [BID] + [WAIT] * 12, fill=model
    )[0]
    assert positions.index(1) - 1 == lot


def test_a_level_that_comes_back_into_view_has_lost_nobody_known(play):
    above = book(dict.fromkeys(range(120, 110, -1), 1), {121: 1})
    records = [usual(0), usual(bid_size=50), above, usual(bid_size=20)]
    assert play(records, [BID, WAIT, WAIT], fill="optimistic")[1]["orders"][0]["queue_ahead"] == 10


@pytest.mark.parametrize(
    ("event", "position"),
    [
        (trade(99, 1, "A"), 1),
        (trade(99.5, 9, "A"), 5),
        (book({98: 5}, {99: 1, 100: 2, 101: 9}), 3),
        (trade(100.5, 99, "A"), 0),
        (trade(100, 99, "B"), 0),
        (trade(99, 99, "N"), 0),
    ],
    ids=["through", "through off the grid", "far quote", "short of us", "our own side", "no side"],
)
def test_what_fills_at_our_price(play, event, position):
    positions, account = play([usual(0), event, usual()], [BID], lots=5)
    assert positions == [position] and paid(account) == 100 * position


def test_a_price_below_the_tenth_level_keeps_its_queue_and_a_missing_one_has_none(play):
    above = book(dict.fromkeys(range(120, 110, -1), 1), {121: 1})
    assert play([usual(0), above], [BID])[1]["orders"][0]["queue_ahead"] == 10
    assert play([usual(0), book({101: 1, 99: 1}, {102: 1})], [BID])[1]["orders"][0]["queue_ahead"] == 0


@pytest.mark.parametrize(
    ("second", "price", "ahead"),
    [(WAIT, 100, 3), (BID, 100, 3), (BID2, 99, 10), (SELL, 0, 0), (FLATTEN, 0, 0), (WORK_OUT, 0, 0)],
)
def test_what_keeps_a_place_in_the_queue(play, second, price, ahead):
    account = play([usual(0), trade(100, 7, "A"), usual(), usual()], [BID, second])[1]
    assert (play.side * account["orders"][0]["price"], account["orders"][0]["queue_ahead"]) == (price, ahead)


def test_an_order_can_fill_while_its_cancel_travels(play):
    records = [usual(0), usual(10), trade(99, 1, "A", at=10.2), usual(20)]
    assert play(records, [BID, BID2])[1]["lots_traded"] == 0
    assert paid(play(records, [BID, BID2], latency_us=500)[1]) == 100


def test_a_trade_before_our_arrival_does_not_fill_us(play):
    assert play([usual(0), trade(99, 1, "A", at=0.2), usual(20)], [BID], latency_us=500)[0] == [0]


def test_flattening_by_limit_earns_the_spread_back(play):
    positions, account = play([usual(0), usual(), trade(101, 11, "B"), usual()], [BUY, WORK_OUT])
    assert positions == [1, 0] and account["cash"] == 0


def test_the_close_pays_a_penalty_beyond_the_book(play):
    account = play([usual(0), book({100: 2, 98: 1}, {101: 5})], [BUY], close=True, lots=5)[1]
    assert account["cash"] == -5 * 101 + 2 * 100 + 98 + 2 * (98 - 2) and account["lots_traded"] == 10


def test_a_close_that_meets_a_crossed_book_pays_the_penalty(play):
    records = [usual(0), usual(10), book({200: 5}, {101: 5}, at=10.1), usual(20)]
    assert play(records, [BUY], close=True, latency_us=500)[1]["cash"] == -101 + (100 - 2)


def test_the_gate_blocks_only_orders_that_add_risk(play):
    records, orders, closed = (
        [usual() for _ in range(5)],
        [BUY, BUY, SELL, SELL],
        RolloutParams(threshold=0.8),
    )

    def sure_at_first(row_ns):
        return np.where(row_ns == row_ns[0], -3.0, 0.1)

    assert play(records, orders, rollout_params=closed, alpha=sure_at_first, max_position=2)[0] == [
        1,
        1,
        0,
        0,
    ]
    assert play(records, orders, rollout_params=closed, max_position=2)[0] == [
        1,
        2,
        1,
        0,
    ]  # off without an alpha


@pytest.mark.parametrize(("attenuation", "lots"), [(1.0, 4), (0.7, 3), (0.1, 1)])
def test_attenuation_sizes_orders(play, attenuation, lots):
    assert play([usual(), usual()], [BUY], rollout_params=RolloutParams(attenuation=attenuation), lots=4)[
        0
    ] == [lots]
