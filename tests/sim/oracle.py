"""The rules of docs/fills.md again, slowly, on a market whose every order is known.

It shares no code with the simulator, and takes none of its short cuts. Our orders stand in line among the
market's, time runs in nanoseconds, taken size is checked at every book, and impact is summed fill by fill.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from tests.sim.order_flow import levels


@dataclass
class Ours:
    id: int
    joined: float
    side: int
    price: int
    lots: int
    lost: float = 0


class Fill(NamedTuple):
    ns: int
    id: int
    side: int
    price: int
    lots: int
    is_maker: bool
    is_from_book: bool  # and not from a trade


class Oracle:
    """`mandate` and `costs` are the simulator's, as plain data."""

    def __init__(self, events, mandate, costs, parent_side, parent_lots):
        self.events, self.mandate, self.costs = events, mandate, costs
        self.position = self.opening = -parent_side * parent_lots
        self.working, self.gone, self.fills = {}, {}, []
        self.retreat, self.retreat_ticks = {1: 0, -1: 0}, 0.0
        self.impact_ticks, self.number, self.ns = 0.0, 0, 0

    def play(self, decision_ns, actions, earlier_ns=()):
        """There is a time for each action, and one for the close. Gives the result, in the task's unit."""
        self.all_decision_ns = [*earlier_ns, *decision_ns]
        legs, first_book = len(actions[0]), self.book_at(decision_ns[0])
        self.mid = (max(levels(first_book, 1)) + min(levels(first_book, -1))) / 2
        for step, (sent_ns, action) in enumerate(zip(decision_ns, actions, strict=False)):
            self.run_until(self.due_ns(sent_ns))
            self.arrive(step * legs, action, self.book_at(sent_ns))
        self.run_until(self.due_ns(decision_ns[-1]))
        self.close(len(actions) * legs)
        worth = self.opening * self.mid
        fee = {True: self.costs.maker_fee_ticks, False: self.costs.taker_fee_ticks}
        bps = {True: self.costs.maker_fee_bps, False: self.costs.taker_fee_bps}
        paid = sum(fill.lots * (fill.side * fill.price + fee[fill.is_maker]) for fill in self.fills)
        paid += sum(abs(fill.lots * fill.price) * bps[fill.is_maker] / 10_000 for fill in self.fills)
        return (-paid - max(self.impact_ticks, 0) - self.retreat_ticks - worth) / self.mandate.lots_a_result

    def due_ns(self, sent_ns):
        """No sooner than an order from any earlier decision would arrive."""
        jitters = list(enumerate(self.costs.jitter_ns))
        return self.costs.latency_ns + max(
            ns + sum(samples[draw(ns, stream) % len(samples)] for stream, samples in jitters)
            for ns in self.all_decision_ns
            if ns <= sent_ns
        )

    def book_at(self, ns):
        return [event for event in self.events if event.ns <= ns][-1].orders

    def shown(self, side):
        return levels(self.events[self.number].orders, side)

    def run_until(self, ns):
        while self.number + 1 < len(self.events) and self.events[self.number + 1].ns <= ns:
            self.ns = self.events[self.number + 1].ns
            for side, price, lots in self.events[self.number + 1].prints:
                self.trade(side, price, lots)
            self.number += 1
            self.gone = {
                (side, price): min(lots, self.shown(side).get(price, 0))
                for (side, price), lots in self.gone.items()
            }
            for order in sorted(self.working.values(), key=priority):
                offered = sum(self.take(order.side, order.price, order.lots).values())
                self.fill_resting(order, offered, is_from_book=True)
        self.ns = ns

    def trade(self, side, price, lots):
        theirs = [order for order in self.events[self.number].orders if order.price == price]
        ours = [order for order in self.working.values() if side * order.price >= side * price]
        for order in sorted((order for order in theirs + ours if order.side == side), key=priority):
            taken = min(order.lots, lots)
            lots -= taken
            if isinstance(order, Ours) and not self.goes_elsewhere(order, price):
                self.fill_resting(order, taken, is_from_book=False)

    def goes_elsewhere(self, order, price):
        is_at_touch = price == next(iter(self.shown(order.side)))
        return is_at_touch and draw(self.ns >> 30, order.side < 0) % 1000 < round(1000 * order.lost)

    def provoke(self, order):
        reaction, side = self.costs.reaction, order.side
        own, far = next(iter(self.shown(side))), next(iter(self.shown(-side)))
        ahead, spread = side * (order.price - own), abs(far - own)
        place = 0 if ahead <= 0 else 1 if ahead == 1 else 2 if ahead <= spread / 4 else 3
        shown = sum(other.lots for other in self.working.values() if other.side == side)
        size = max(size for size, least in enumerate(reaction.from_lots) if shown >= least)
        order.lost = reaction.lost[place][size]
        if ahead >= 0:
            self.retreat[side] = max(self.retreat[side], reaction.retreat_spreads[place][size] * spread)

    def take(self, side, limit, lots):
        """Price to lots."""
        got = {}
        for price, size in self.shown(-side).items():
            if limit is None or side * price <= side * limit:
                got[price] = min(lots, size - self.gone.get((-side, price), 0))
                self.gone[-side, price] = self.gone.get((-side, price), 0) + got[price]
                lots -= got[price]
        return got

    def terms(self, command):
        if command.kind == "cancel":
            return 0, 0
        own = self.mandate.order_lots
        if self.opening:
            own = max(own * abs(self.opening) // self.mandate.opening_lots, 1)
        lots = command.lots or (math.ceil(command.times * own) if command.side else abs(self.position))
        side = command.side
        if not side or self.mandate.reduces_only:
            side, lots = (1 if self.position < 0 else -1), min(lots, abs(self.position))
        while 0 < lots < self.mandate.min_order and self.position + side * lots:
            lots += 1
        return side, lots

    def worst(self, side):
        return self.mid + side * self.mandate.limit_ticks

    def price_of(self, command, side, seen):
        if command.kind != "limit":
            return None
        own, far, step = list(levels(seen, side)), next(iter(levels(seen, -side))), self.mandate.price_step
        level = own[command.depth] if command.depth < len(own) else own[0] - side * command.depth
        price = level + side * (abs(far - own[0]) * command.spread_percent // 100 + command.ticks * step)
        while command.short_of_mid and side * (2 * price - own[0] - far) >= 0:
            price -= side
        while price % step or side * price > side * self.worst(side):
            price -= side
        return price

    def room(self, side):
        return (0 if self.mandate.reduces_only else self.mandate.max_position) - side * self.position

    def arrive(self, first_id, action, seen):
        new = []
        for leg, command in enumerate(action):
            if command.kind == "keep":
                continue
            (side, lots), old = self.terms(command), self.working.get(leg)
            if lots and old and (old.side, old.price) == (side, self.price_of(command, side, seen)):
                old.lots = min(old.lots, lots)
            elif not lots or lots <= self.room(side):
                self.working.pop(leg, None)
                new += [(leg, command)] * (lots > 0)
        for leg, command in new:
            side, lots = self.terms(command)
            self.place(
                leg, Ours(first_id + leg, self.number + 0.5, side, self.price_of(command, side, seen), lots)
            )

    def place(self, leg, order):
        side, others = order.side, self.working.values()
        room = self.room(side) - sum(other.lots for other in others if other.side == side)
        if self.mandate.reduces_only and room >= self.mandate.min_order:
            order.lots = min(order.lots, room)
        ours = min((side * other.price for other in others if other.side == -side), default=math.inf)
        reached = next(iter(self.shown(-side))) if order.price is None else order.price
        if 0 < order.lots <= room and side * reached < ours:
            worst = side * min(side * self.worst(side), ours - 1)
            got = self.take(side, worst if order.price is None else order.price, order.lots)
            self.fill(order.id, side, got, is_maker=False)
            order.lots -= sum(got.values())
            if order.lots and order.price is not None:
                self.working[leg] = order
                if self.costs.reaction:
                    self.provoke(order)

    def close(self, order_id):
        if self.position:
            side, lots = (1 if self.position < 0 else -1), abs(self.position)
            got = self.take(side, None, lots)
            beyond = list(got)[-1] + side * self.mandate.close_penalty_ticks
            self.fill(order_id, side, got | {beyond: lots - sum(got.values())}, is_maker=False)

    def fill_resting(self, order, lots, is_from_book):
        self.fill(order.id, order.side, {order.price: lots}, True, is_from_book)
        order.lots -= lots
        self.working = {leg: other for leg, other in self.working.items() if other.lots}

    def fill(self, order_id, side, got, is_maker, is_from_book=True):
        per_lot, half_life_ns = self.costs.impact
        shift = sum(
            per_lot * fill.side * fill.lots * 0.5 ** ((self.ns - fill.ns) / half_life_ns)
            for fill in self.fills
        )
        lots, touch = sum(got.values()), next(iter(self.shown(-side)))
        walk = 0 if is_maker else sum(size * side * (price - touch) for price, size in got.items())
        self.impact_ticks += side * shift * lots + max(per_lot * lots**2 / 2 - walk, 0)
        self.retreat_ticks += 0 if is_maker else self.retreat[side] * lots
        self.position += side * lots
        self.fills += [
            Fill(self.ns, order_id, side, price, size, is_maker, is_from_book)
            for price, size in got.items()
            if size
        ]


def priority(order):
    return -order.side * order.price, order.joined, getattr(order, "id", 0)


def draw(key, stream):
    """SplitMix64."""
    bits = (key + (stream << 32) * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> shift) * factor % 2**64
    return bits ^ bits >> 31
