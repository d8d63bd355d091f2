"""A made-up market as NautilusTrader's data, and a strategy that keeps what it sees."""

from collections import Counter

import numpy as np
from nautilus_trader.core.uuid import UUID4
from nautilus_trader.execution.messages import CancelOrder
from nautilus_trader.model.data import BookOrder, OrderBookDepth10, TradeTick
from nautilus_trader.model.enums import OrderSide
from nautilus_trader.model.events import OrderCancelRejected
from nautilus_trader.model.identifiers import TradeId
from nautilus_trader.model.objects import Price, Quantity

from benchmarks.in_nautilus import ES
from foxrl.market.records import F_LAST, NANO, blank_records
from foxrl.nautilus import PolicyConfig, PolicyStrategy

START_NS, STEP_NS = 1_704_902_400 * NANO + 1000, NANO // 50  # on 10 January 2024, at 16:00 UTC


def records(count):
    """So many books, 20 ms apart. A trade comes before every fourth."""
    rng, made = np.random.default_rng(0), []
    for number in range(count):
        book, bid = blank_records(1), 19_000 + round(3 * np.sin(number / 25))
        book["ts_recv"] = book["ts_event"] = START_NS + number * STEP_NS
        book["publisher_id"] = book["instrument_id"] = 1
        book["levels"]["price"] = (bid + np.array([[-at, at + 1] for at in range(10)])) * (NANO // 4)
        book["levels"]["size"] = rng.integers(50, 90, (10, 2))
        if number % 4 == 3:
            trade, side = made[-1].copy(), rng.integers(2)
            trade["ts_recv"] = trade["ts_event"] = book["ts_recv"]
            trade["action"], trade["side"], trade["flags"] = b"T", [b"A", b"B"][side], 0
            trade["price"], trade["size"] = trade["levels"]["price"][0, 0, side], rng.integers(1, 9)
            made.append(trade)
        book["flags"] = F_LAST
        made.append(book)
    return np.concatenate(made)


def item_of(record, flags=F_LAST, time_ns=None):
    times = (time_ns or int(record["ts_recv"]),) * 2
    if record["action"] == b"T":
        terms = Price(record["price"] / NANO, 2), Quantity.from_int(int(record["size"]))
        side = 1 if record["side"] == b"B" else 2
        return TradeTick(ES.id, *terms, side, TradeId(str(record["ts_recv"])), *times)
    levels = record["levels"][["price", "size"]]
    bids, asks = (
        [BookOrder(side, Price(price[at] / NANO, 2), Quantity(size[at], 0), 0) for price, size in levels]
        for at, side in enumerate((OrderSide.BUY, OrderSide.SELL))
    )
    return OrderBookDepth10(ES.id, bids, asks, [1] * 10, [1] * 10, flags, 0, *times)


def market(start, stop, flags=F_LAST):
    """From one book's number to another's."""
    made = records(stop)
    return [item_of(record, flags) for record in made[made["ts_recv"] >= START_NS + start * STEP_NS]]


def net_lots(cache):
    return sum(int(order.filled_qty) * (1 if order.is_buy else -1) for order in cache.orders())


class Watched(PolicyStrategy):
    def __init__(self, run, **terms):
        terms = {"order_id_tag": "001", "calendar": "24/7"} | terms
        super().__init__(PolicyConfig(run=str(run), instrument_id=ES.id, **terms))
        self.decisions = []

    def on_decision(self, decision):
        self.decisions.append(decision)


class Alarmed(Watched):
    def __init__(self, run, **terms):
        super().__init__(run, **terms)
        self.errors = []

    def on_policy_stopped(self, error):
        self.errors.append(error)


def spoil_cancels(kernel, fate):
    """`fate` gives "refused", "lost" or None for the count of cancels that an order has had before."""
    bus, execute, counts = kernel.msgbus, kernel.exec_engine.execute, Counter()

    def screen(command):
        if not isinstance(command, CancelOrder):
            return execute(command)
        outcome = fate(counts[command.client_order_id])
        counts[command.client_order_id] += 1
        if outcome == "refused":
            order, times = kernel.cache.order(command.client_order_id), (command.ts_init,) * 2
            ids = order.trader_id, order.strategy_id, ES.id, order.client_order_id, order.venue_order_id
            kernel.exec_engine.process(OrderCancelRejected(*ids, order.account_id, "busy", UUID4(), *times))
        return None if outcome else execute(command)

    bus.deregister("ExecEngine.execute", execute)
    bus.register("ExecEngine.execute", screen)
