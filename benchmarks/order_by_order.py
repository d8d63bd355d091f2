"""The true fills of imagined limit orders, from a plain replay of every order. It shares no code with foxrl.

An imagined order fills when an order behind it is executed, or when the far quote reaches it.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import databento
import pandas as pd

_SIDE = {b"B": 1, b"A": -1, b"N": 0}


class Message(NamedTuple):
    """With Databento's actions. Prices are in units of 1e-9."""

    ns: int
    action: str
    side: int
    price: int
    lots: int
    order_id: int
    is_last: bool


@dataclass
class Probe:
    """It is priced at the touch of `sent_ns`, and is cancelled at `until_ns`."""

    sent_ns: int
    arrives_ns: int
    until_ns: int
    side: int
    lots: int
    price: int = 0
    place: int = 0
    taken: dict[int, int] = field(default_factory=dict)  # from the far side, by price
    fills: Counter[int] = field(default_factory=Counter)  # lots, by time

    def fill(self, ns: int, lots: int) -> int:
        if (lots := min(lots, self.lots)) > 0 and ns < self.until_ns:
            self.fills[ns] += lots
            self.lots -= lots
        return lots


def read_messages(path: Path) -> Iterator[Message]:
    """Of a DBN file of one book, or of a LOBSTER message file with every level."""
    if "_message" not in path.name:
        names = ["ts_recv", "action", "side", "price", "size", "order_id", "flags"]
        for ns, action, side, *rest, flags in databento.DBNStore.from_file(path).to_ndarray()[names].tolist():
            yield Message(ns, action.decode(), _SIDE[side], *rest, bool(flags & 128) and action not in b"TF")
        return
    table = pd.read_csv(path, header=None, dtype={0: str})
    midnight = pd.Timestamp(path.name.split("_")[1], tz="America/New_York").value
    times = [
        midnight + int(whole + part.ljust(9, "0")) for whole, _, part in table[0].str.partition(".").values
    ]
    for at, (_, kind, order_id, lots, price, side, *_) in enumerate(table.itertuples(index=False)):
        actions = {1: "A", 2: "C", 3: "C", 4: "TFC"}.get(kind, "N")
        for action in actions:
            is_last = action == actions[-1] and times[at + 1 : at + 2] != [times[at]]
            yield Message(
                times[at], action, -side if action == "T" else side, price * 10**5, lots, order_id, is_last
            )


@dataclass
class _Order:
    side: int
    price: int
    shown: int
    unfilled: int
    place: int


class _Book:
    def __init__(self) -> None:
        self.orders: dict[int, _Order] = {}
        self.lots = {1: Counter[int](), -1: Counter[int]()}
        self.ranks: dict[int, list[int]] = {
            1: [],
            -1: [],
        }  # prices times minus the side, so the best is first

    def touch(self, side: int) -> int:
        return -side * self.ranks[side][0]

    def is_tradable(self) -> bool:
        return all(self.ranks.values()) and self.touch(1) < self.touch(-1)

    def apply(self, message: Message, place: int) -> None:
        """An order that grows, moves or refills goes to the back."""
        side, price, lots = message.side, message.price, message.lots
        if old := self.orders.pop(message.order_id, None):
            self._change(old.side, old.price, -old.shown)
        if message.action == "C":
            side, price, lots = (old.side, old.price, old.shown - lots) if old else (0, 0, 0)
        if lots > 0:
            stays = old and old.price == price and lots <= old.unfilled
            self.orders[message.order_id] = _Order(side, price, lots, lots, old.place if stays else place)
            self._change(side, price, lots)

    def _change(self, side: int, price: int, lots: int) -> None:
        if not self.lots[side][price]:
            insort(self.ranks[side], -side * price)
        self.lots[side][price] += lots
        if not self.lots[side][price]:
            del self.lots[side][price], self.ranks[side][bisect_left(self.ranks[side], -side * price)]


def replay(messages: list[Message], probes: list[Probe]) -> None:
    """Sets each probe's `fills`. They must be in order of time, with one latency."""
    book, resting, sent, arrived, was_tradable = _Book(), list[Probe](), 0, 0, False
    for place, message in enumerate(messages):
        while sent < len(probes) and probes[sent].sent_ns < message.ns:
            probes[sent].price, sent = book.touch(probes[sent].side), sent + 1
        while arrived < sent and probes[arrived].arrives_ns < message.ns:
            probe, arrived = probes[arrived], arrived + 1
            if was_tradable:
                probe.place = place
                _meet_far_side(book, probe, probe.arrives_ns)
                resting = [*(each for each in resting if each.lots and each.until_ns > message.ns), probe]
        if message.action == "R":
            book = _Book()
        elif message.action in "ACM" and message.side:
            book.apply(message, place)
        elif message.action == "T" and message.side and was_tradable:
            _trade(book, messages, place, resting)
        if message.is_last and (was_tradable := book.is_tradable()):
            for probe in resting:
                if probe.taken or probe.side * book.touch(-probe.side) <= probe.side * probe.price:
                    _meet_far_side(book, probe, message.ns)


def _trade(book: _Book, messages: list[Message], at: int, resting: list[Probe]) -> None:
    """Its fills say whose lots it took. Any beyond those, such as an iceberg's, stood behind everyone."""
    trade, executed = messages[at], []
    while at + 1 < len(messages) and (fill := messages[at := at + 1]).action == "F":
        order = book.orders.get(fill.order_id)
        if fill.side == -trade.side:
            executed.append((order.place, min(fill.lots, order.unfilled)) if order else (-1, fill.lots))
        if order:
            order.unfilled -= fill.lots
    for probe in resting:
        if probe.side == -trade.side and probe.side * trade.price <= probe.side * probe.price:
            ahead = sum(
                lots for place, lots in executed if place < probe.place and trade.price == probe.price
            )
            probe.fill(trade.ns, trade.lots - ahead)


def _meet_far_side(book: _Book, probe: Probe, ns: int) -> None:
    offered = book.lots[-probe.side]
    probe.taken = {price: min(lots, offered[price]) for price, lots in probe.taken.items() if offered[price]}
    for rank in book.ranks[-probe.side]:
        if rank > probe.side * probe.price:
            break
        gone = probe.taken.get(price := probe.side * rank, 0)
        probe.taken[price] = gone + probe.fill(ns, offered[price] - gone)
