"""The builder of books from level updates, against a plain one."""

import gzip
import json
from decimal import Decimal
from itertools import groupby, pairwise

import numpy as np
import pytest

from foxrl.market.level_book import LevelBook
from foxrl.market.records import DEPTH, F_LAST, RTYPE, UNDEFINED_PRICE

BUY, SELL = 1, -1


class PlainBook:
    """Rows are (time, side, price, lots, is_snapshot), and a book is (time, bids, asks)."""

    def __init__(self, rows, has_snapshots):
        self.skipped = [row[4] for row in rows].index(True) if has_snapshots else 0
        self.sides, self.most_levels, self.repairs, self.books = {BUY: {}, SELL: {}}, DEPTH, 0, []
        shown = [], []
        for time, of_one_time in groupby(rows[self.skipped :], lambda row: row[0]):
            for is_snapshot, message in groupby(of_one_time, lambda row: row[4]):
                self.apply(message, is_snapshot)
            self.uncross()
            if (top := (self.top(BUY), self.top(SELL))) != shown:
                self.books.append((time, *(shown := top)))

    def apply(self, message, is_snapshot):
        if is_snapshot:
            self.sides = {BUY: {}, SELL: {}}
        for time, side, price, lots, _ in message:
            self.sides[side][price] = lots, time
            if not lots:
                del self.sides[side][price]
        if is_snapshot:
            self.most_levels = min(max(map(len, self.sides.values())) or DEPTH, DEPTH)

    def uncross(self):
        bids, asks = self.sides.values()
        while bids and asks and max(bids) >= min(asks) and bids[max(bids)][1] != asks[min(asks)][1]:
            self.repairs += 1
            if bids[max(bids)][1] < asks[min(asks)][1]:
                del bids[max(bids)]
            else:
                del asks[min(asks)]

    def top(self, side):
        prices = sorted(self.sides[side], reverse=side == BUY)[: self.most_levels]
        return [(price, self.sides[side][price][0]) for price in prices]


def built(rows, has_snapshots=True, cuts=()):
    builder, columns = LevelBook(has_snapshots), np.array(rows).T
    chunks = [builder.update(*columns[:, first:stop]) for first, stop in pairwise([0, *cuts, len(rows)])]
    records = np.concatenate([*chunks, builder.finish()])
    assert (records["flags"] == F_LAST).all() and (records["rtype"] == RTYPE).all()
    assert (records["ts_event"] == records["ts_recv"]).all()
    levels = records["levels"]
    assert ((levels["price"] == UNDEFINED_PRICE) == (levels["size"] == 0)).all()
    prices, sizes = (levels[name].transpose(0, 2, 1).tolist() for name in ("price", "size"))
    return builder, [
        (
            time,
            *([level for level in zip(*side, strict=True) if level[1]] for side in zip(*book, strict=True)),
        )
        for time, *book in zip(records["ts_recv"].tolist(), prices, sizes, strict=True)
    ]


def random_rows(rng):
    """The price wanders and deletes get lost, so books cross. Some snapshots follow one another."""
    rows, time, mid = [], 1, 0
    for message in range(600):
        time, mid = time + int(rng.random() < 0.8), mid + int(rng.integers(-1, 2))
        is_snapshot = message in (20, 21) or rng.random() < 0.01
        for _ in range(rng.choice([1, 6, 90]) if is_snapshot else rng.integers(1, 8)):
            side = int(rng.choice([BUY, SELL]))
            lots = int(rng.integers(is_snapshot, 4))
            rows.append((time, side, mid - side * int(rng.integers(0, 30)), lots, is_snapshot))
    return rows


@pytest.mark.parametrize("seed", range(8))
def test_any_chunks_give_the_plain_books(seed):
    rng = np.random.default_rng(seed)
    rows, has_snapshots = random_rows(rng), seed % 4 > 0
    plain = PlainBook(rows, has_snapshots)
    builder, books = built(rows, has_snapshots, np.sort(rng.integers(0, len(rows), 3**seed - 1)))
    assert books == plain.books
    assert (builder.skipped, builder.repairs) == (plain.skipped, plain.repairs)
    assert plain.repairs


def test_a_snapshot_replaces_the_one_just_before_it():
    rows = [(1, BUY, 99, 7, False), (2, BUY, 98, 1, True), (2, SELL, 101, 2, True), (3, BUY, 97, 3, True)]
    builder, books = built(rows)
    assert books == [(2, [(98, 1)], [(101, 2)]), (3, [(97, 3)], [])]
    assert builder.skipped == 1


def test_a_book_is_read_only_when_the_time_changes():
    """Between the rows of time 2 the book is crossed, and nothing is lost."""
    rows = [(1, BUY, 99, 1, True), (1, SELL, 100, 1, True)]
    rows += [(2, BUY, 100, 5, False), (2, SELL, 100, 0, False), (2, SELL, 101, 6, False)]
    builder, books = built(rows)
    assert books[1:] == [(2, [(100, 5)], [(101, 6)])]
    assert builder.repairs == 0


def test_levels_beyond_a_snapshot_are_not_taken_as_known():
    rows = [(1, side, 100 - side * away, 1, True) for side in (BUY, SELL) for away in (1, 2, 3)]
    builder, books = built([*rows, (2, BUY, 90, 4, False)])
    assert (len(books), builder.depth, builder.beyond_snapshot) == (1, 3, 0)

    builder, books = built([*rows, (2, BUY, 90, 4, False), (3, BUY, 99, 0, False)])
    assert (books[-1][1], builder.beyond_snapshot) == ([(98, 1), (97, 1), (90, 4)], 1)

    builder, _ = built([*rows, (2, SELL, 101, 0, False)])
    assert builder.depth == 2  # or the simulator would take the asks to end at 103


def whole(text):
    return int(Decimal(text) * 10**9)


@pytest.mark.parametrize("name", ["btcusdt_20230404.dat.gz", "ethusdt_20240718.gz"])
def test_binances_updates_give_the_touch_of_its_book_ticker(real_data, name):
    """Both streams count the same update ids, which serve as the time."""
    with gzip.open(real_data / "binance" / name, "rt") as lines:
        messages = [json.loads(line.partition(" ")[2]) for line in lines]
    (snapshot,) = (message for message in messages if "lastUpdateId" in message)
    events = [message["data"] for message in messages if "data" in message]
    depth = [{"u": snapshot["lastUpdateId"], "b": snapshot["bids"], "a": snapshot["asks"]}]
    depth += [each for each in events if each["e"] == "depthUpdate" and each["u"] > depth[0]["u"]]
    rows = [
        (message["u"], side, whole(price), whole(size) // 10**6, message is depth[0])
        for message in depth
        for side, levels in ((BUY, message["b"]), (SELL, message["a"]))
        for price, size in levels
    ]
    builder, books = built(rows, cuts=range(1000, len(rows), 1000))
    tickers = sorted((each for each in events if each["e"] == "bookTicker"), key=lambda each: each["u"])
    ids = [message["u"] for message in depth if message["u"] <= tickers[-1]["u"]]
    ours = np.searchsorted([book[0] for book in books], ids, "right") - 1
    theirs = np.searchsorted([each["u"] for each in tickers], ids, "right") - 1
    touches = [
        [(whole(tickers[at][side]), whole(tickers[at][side.upper()]) // 10**6) for side in "ba"]
        for at in theirs
    ]
    assert [[books[at][1][0], books[at][2][0]] for at in ours] == touches
    assert len(ids) > 300 and not builder.repairs
