"""A random market, order by order, and the level-2 records that a vendor would make of it."""

from functools import cache
from typing import NamedTuple

import numpy as np

from tests.support.books import MS, START_NS, book, in_time_order, trade


class Resting(NamedTuple):
    joined: int  # the number of the event, so the lower is first in line
    side: int
    price: int
    lots: int


class Event(NamedTuple):
    ns: int
    prints: list  # (the side that was hit, price, lots)
    orders: list  # that rest afterwards


def levels(orders, side):
    """Price to lots, the best first."""
    shown = {}
    for order in sorted(orders, key=lambda order: -side * order.price):
        if order.side == side:
            shown[order.price] = shown.get(order.price, 0) + order.lots
    return shown


@cache
def order_flow(seed, cancels_from, count=400):
    """`cancels_from` is the "back" of a queue, its "front", or "anywhere"."""
    random, ns = np.random.default_rng(seed), START_NS
    orders = [Resting(0, side, 100 - side * depth, 6) for side in (1, -1) for depth in (1, 2, 3)]
    events = [Event(ns, [], orders)]
    for number in range(1, count):
        side, lots, chance = int(random.choice([1, -1])), int(random.integers(1, 9)), random.random()
        own, far, prints = levels(orders, side), next(iter(levels(orders, -side))), []
        if chance < 0.5 or sum(own.values()) < 20:
            price = far - side * int(random.choice([1, 1, 1, 2, 2, 3, 4]))
            if price in own or len(own) < 10:
                orders = [*orders, Resting(number, side, price, lots)]
        elif chance < 0.75:
            price = list(own)[-1] if len(own) > 7 else int(random.choice(list(own)))
            queue = [order for order in orders if (order.side, order.price) == (side, price)]
            place = {"front": 0, "back": -1, "anywhere": random.integers(len(queue))}[cancels_from]
            orders = _less(orders, queue[place], lots)
        else:
            orders, prints = _hit(orders, side, lots * int(random.choice([1, 1, 2])))
        ns += int(random.choice([1, 1, 2, 9])) * MS // 4
        events.append(Event(ns, prints, orders))
    return events


def records_of(events):
    records = []
    for ns, prints, orders in events:
        at = (ns - START_NS) / MS
        records += [trade(price, lots, "A" if side > 0 else "B", at) for side, price, lots in prints]
        records.append(book(levels(orders, 1), levels(orders, -1), at))
    return in_time_order(*records)


def _less(orders, chosen, lots):
    smaller = (order._replace(lots=order.lots - lots) if order is chosen else order for order in orders)
    return [order for order in smaller if order.lots > 0]


def _hit(orders, side, lots):
    traded = {}
    for order in sorted(orders, key=lambda order: (-side * order.price, order.joined)):
        if order.side == side and (taken := min(order.lots, lots)):
            orders, lots = _less(orders, order, taken), lots - taken
            traded[order.price] = traded.get(order.price, 0) + taken
    return orders, [(side, price, size) for price, size in traded.items()]
