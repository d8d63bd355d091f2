"""Books in each of their forms, trades and halts."""

from itertools import chain

import pytest
import torch
from nautilus_trader.model.data import (
    BookOrder,
    InstrumentStatus,
    OrderBookDelta,
    OrderBookDeltas,
    OrderBookDepth10,
    TradeTick,
)
from nautilus_trader.model.enums import BookAction, MarketStatusAction, OrderSide
from nautilus_trader.model.identifiers import TradeId
from nautilus_trader.model.instruments import CryptoPerpetual
from nautilus_trader.model.objects import Price, Quantity
from nautilus_trader.test_kit.providers import TestInstrumentProvider

import foxrl
from benchmarks.in_nautilus import ES, as_deltas, engine_with
from foxrl.market.records import F_LAST, F_SNAPSHOT, F_TOB
from foxrl.nautilus import PolicyConfig, PolicyStrategy
from foxrl.nautilus.books import Books
from tests.nautilus.desk import START_NS, STEP_NS, Alarmed, Watched, item_of, market, records

ADD, UPDATE, DELETE = BookAction.ADD, BookAction.UPDATE, BookAction.DELETE
BOOKS = 100


def delta(action, order, time_ns=START_NS, flags=F_LAST):
    return OrderBookDelta(ES.id, action, order, flags, 0, time_ns, time_ns)


def bid(price, size, order_id=0):
    return BookOrder(OrderSide.BUY, Price(price, 2), Quantity.from_str(str(size)), order_id)


def with_books(data, change):
    return list(chain.from_iterable([item] if isinstance(item, TradeTick) else change(item) for item in data))


def whole(depth, flags=F_SNAPSHOT, last=F_LAST):
    orders, time_ns = [*depth.bids, *depth.asks], depth.ts_init
    adds = [delta(ADD, order, time_ns, flags | last * (order is orders[-1])) for order in orders]
    return [OrderBookDeltas(ES.id, [OrderBookDelta.clear(ES.id, 0, time_ns, time_ns), *adds])]


def by_order(data):
    """Two orders a level. Their ids go with the place in the book, so they move when the price does."""
    known = set()

    def change(depth):
        deltas = []
        for at, level in enumerate([*depth.bids, *depth.asks]):
            for order_id, size in ((2 * at + 1, int(level.size) - 7), (2 * at + 2, 7)):
                order = BookOrder(level.side, level.price, Quantity.from_int(size), order_id)
                action, flags = UPDATE if order_id in known else ADD, F_LAST * (order_id == 40)
                deltas.append(delta(action, order, depth.ts_init, flags))
                known.add(order_id)
        return [OrderBookDeltas(ES.id, deltas)]

    return with_books(data, change)


def and_deep_changes(batch):
    return [batch, OrderBookDeltas(ES.id, [delta(UPDATE, bid(4000, batch.ts_init % 97 + 1), batch.ts_init)])]


def both(data, order):
    pairs = zip(data, as_deltas(data), strict=True)
    return [item for pair in pairs for item in pair[::order][: 2 - isinstance(pair[0], TradeTick)]]


FORMS = {
    "depth": list,
    "depth without flags": lambda data: market(0, BOOKS, 0),
    "depth as snapshots": lambda data: market(0, BOOKS, F_SNAPSHOT),
    "levels": as_deltas,
    "levels one by one": lambda data: with_books(as_deltas(data), lambda batch: batch.deltas),
    "levels, and some beyond the tenth": lambda data: with_books(as_deltas(data), and_deep_changes),
    "snapshots": lambda data: with_books(data, whole),
    "snapshots without flags": lambda data: with_books(data, lambda depth: whole(depth, 0, 0)),
    "orders": by_order,
    "depth, then its deltas": lambda data: both(data, 1),
    "deltas, then their depth": lambda data: both(data, -1),
    "one depth, then deltas": lambda data: [data[0], *list(as_deltas(data))[1:]],
}


def decisions_on(runs, data):
    """The data goes past the venue, so no order is answered and only the strategy reads it."""
    strategy = Watched(runs / "trader")
    engine = engine_with(market(0, 1), strategy)
    engine.run(streaming=True)
    strategy.stop(), strategy.reset(), strategy.start()
    for item in data:
        engine.kernel.data_engine.process(item)
    return strategy


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_book_gives_the_decisions_of_mbp10(runs, form):
    strategy = decisions_on(runs, FORMS[form](market(0, BOOKS)))
    policy = foxrl.load_policy(runs / "trader", paper=False, feed_shows_ours=False, calendar="24/7")
    expected = list(filter(None, map(policy.feed, records(BOOKS))))
    assert len(expected) > 40 and any(each.state["ofi_sum_5"] for each in expected)
    assert strategy.decisions == expected


def best_bids(books, *deltas):
    made = books.of_deltas(OrderBookDeltas(ES.id, list(deltas)))
    raw = Quantity.from_int(1).raw
    return [[(price // raw, size // raw) for price, size in book.bids] for book in made]


def test_orders_add_up_and_leave_by_their_id():
    books = Books(of_levels=False)
    assert best_bids(books, delta(ADD, bid(9, 2, 1), flags=0), delta(ADD, bid(9, 3, 2))) == [[(9, 5)]]
    assert best_bids(books, delta(DELETE, bid(1, 0, 1)), delta(DELETE, bid(9, 3, 2))) == [[(9, 3)], []]
    assert best_bids(books, delta(DELETE, bid(9, 3, 2))) == []


def test_ids_mean_nothing_in_a_feed_of_levels():
    deltas = delta(ADD, bid(9, 2, 1), flags=0), delta(UPDATE, bid(9, 3, 2))
    assert best_bids(Books(of_levels=True), *deltas) == [[(9, 3)]]
    tops = delta(ADD, bid(9, 2, 1), flags=F_TOB), delta(ADD, bid(8, 3, 2), flags=F_TOB | F_LAST)
    assert best_bids(Books(of_levels=False), *tops) == [[(8, 3)]]


def test_the_eleventh_level_comes_into_view():
    books = Books(of_levels=True)
    made = best_bids(books, *[delta(ADD, bid(price, 1)) for price in range(20, 9, -1)])
    assert len(made) == 10
    assert best_bids(books, delta(DELETE, bid(20, 0))) == [[(price, 1) for price in range(19, 9, -1)]]


def test_deltas_that_never_finish_a_book_are_reported(said):
    books = Books(of_levels=True)
    assert not any(best_bids(books, delta(UPDATE, bid(9, 1), flags=0)) for _ in range(1000))
    assert "has F_LAST" in said()


def test_a_second_subscriber_begins_with_the_cache_s_book(runs):
    strategy, data = Watched(runs / "trader"), list(as_deltas(market(0, 2)))
    engine = engine_with(data[:1], strategy)
    strategy.on_start = lambda: strategy.subscribe_order_book_deltas(ES.id)
    engine.run(streaming=True)
    Watched.on_start(strategy)
    for _ in range(3):
        engine.kernel.data_engine.process(delta(UPDATE, bid(4750, 5), START_NS))
    assert strategy.decisions


def test_only_the_same_trade_is_a_repeat(runs):
    first, _, _, trade, last = market(0, 4)
    terms, times = (trade.price, trade.size, trade.aggressor_side), (trade.ts_init,) * 2
    alike = TradeTick(ES.id, *terms, TradeId("other"), *times)
    assert not decisions_on(runs, [first, trade, last, last, alike, last]).policy.warnings
    assert decisions_on(runs, [first, trade, last, trade]).policy.warnings == {"repeated_record": 1}


def status(action, number, **terms):
    time_ns = START_NS + number * STEP_NS - 1
    return InstrumentStatus(ES.id, MarketStatusAction[action], time_ns, time_ns, **terms)


@pytest.mark.parametrize(
    "halt", [status("HALT", 50), status("PRE_OPEN", 50), status("NONE", 50, is_trading=False)]
)
def test_a_halt_is_followed(runs, halt):
    strategy, goes_on = Watched(runs / "quoter"), status("TRADING", 100)
    engine = engine_with(market(0, 150), strategy)
    engine.add_data([halt, status("SHORT_SELL_RESTRICTION_CHANGE", 70), goes_on])
    engine.run()
    orders = engine.cache.orders()
    before = [order for order in orders if order.ts_init < goes_on.ts_init]
    assert max(order.ts_last for order in before) <= halt.ts_init and len(orders) > len(before)
    assert strategy.policy.warnings["halt"] == 1


def test_an_instrument_with_another_lot_size_is_refused(runs):
    coin = TestInstrumentProvider.btcusdt_binance()
    strategy = PolicyStrategy(PolicyConfig(run=str(runs / "trader"), instrument_id=coin.id))
    strategy.policy.tick_size = float(coin.price_increment)
    engine_with(market(0, 1), strategy).cache.add_instrument(coin)
    with pytest.raises(foxrl.FoxrlError, match="sizes in steps of 0"):
        strategy.start()


@pytest.mark.parametrize("kind", ["book", "trade"])
def test_a_fractional_size_stops_the_policy_and_cancels(runs, kind):
    strategy, trade = Alarmed(runs / "quoter"), item_of(records(4)[3], time_ns=START_NS + 60 * STEP_NS)
    engine = engine_with(list(as_deltas(market(0, 60))), strategy)
    engine.run(streaming=True)
    terms = trade.price, Quantity(2.5, 1), 1, trade.trade_id, trade.ts_init, trade.ts_init
    bad = TradeTick(ES.id, *terms) if kind == "trade" else delta(UPDATE, bid(4750, 2.5), trade.ts_init)
    assert engine.cache.orders_open()
    engine.kernel.data_engine.process(bad), engine.kernel.data_engine.process(bad)
    assert ["a size of 2.5" in str(error) for error in strategy.errors] == [True]
    assert strategy.policy.stage == "idle"
    assert all(order.is_pending_cancel for order in engine.cache.orders_open())


def test_fractional_sizes_give_the_orders_of_whole_ones(runs):
    stored = torch.load(runs / "parent/best.ckpt")
    stored["config"]["task"]["lots"] /= 1000
    stored["config"]["task"]["child_lots"] = stored["config"]["task"]["child_lots"] and 0.001
    torch.save(stored | {"lot_size": 0.001, "sizes": {}}, "small.ckpt")
    coin = CryptoPerpetual.from_dict(
        CryptoPerpetual.to_dict(TestInstrumentProvider.btcusdt_perp_binance())
        | {"id": str(ES.id), "price_precision": 2, "price_increment": "0.25", "min_notional": None}
        | {"min_price": None, "max_price": None, "quote_currency": "USD", "settlement_currency": "USD"}
    )

    def small(item):
        times = item.ts_event, item.ts_init
        if isinstance(item, TradeTick):
            size = Quantity(int(item.size) / 1000, 3)
            return TradeTick(ES.id, item.price, size, item.aggressor_side, item.trade_id, *times)
        sides = (
            [BookOrder(one.side, one.price, Quantity(int(one.size) / 1000, 3), 0) for one in side]
            for side in (item.bids, item.asks)
        )
        return OrderBookDepth10(ES.id, *sides, [1] * 10, [1] * 10, item.flags, 0, *times)

    whole, fractional = Watched(runs / "parent", side=1, lots=40), Watched("small.ckpt", side=1, lots=0.04)
    engine_with(market(0, 200), whole).run()
    engine_with(list(map(small, market(0, 200))), fractional, instrument=coin).run()
    assert fractional.policy.position == 0.04
    assert [(one.action, one.lots) for one in fractional.decisions] == [
        (one.action, one.lots / 1000) for one in whole.decisions
    ]


def test_an_unknown_book_feed_is_refused(runs):
    with pytest.raises(foxrl.FoxrlError, match="book_feed='MBO' is not possible"):
        Watched(runs / "trader", book_feed="MBO")
