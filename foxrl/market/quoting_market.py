"""A market for a maker, and the best quotes on it.

A signal of -1, 0 or +1 shows in the top sizes, and is now and then drawn afresh. In each step at most one
trade clears a side of the touch. Some trades move the mid, and the signal tilts which side those hit.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.market.events import SIZE
from foxrl.market.records import ASK, BID, Records
from foxrl.market.rows import Market
from foxrl.market.synthetic import CHUNK_BOOKS, FIRST_BID_TICKS, LOTS_A_DEVIATION, books_at

SIGNALS = np.array([-1, 0, 1])
# Each choice's bid and ask. One more choice, CUT, withdraws both and closes the position at market.
QUOTED, CUT = np.array([(0, 0), (1, 0), (0, 1), (1, 1)]), 4
# Each event's side of the book, as +1 for the bid, and its move of the mid.
_HIT, _MOVE = np.array([(1, 0), (-1, 0), (-1, 1), (1, -1), (0, 0)]).T
_HALF_SPREAD, _LOTS_BEYOND_QUEUE = 0.5, 10


class Terms(NamedTuple):
    """Of quotes for one lot, in ticks."""

    steps: int
    max_position: int
    maker_fee: float = 0.0
    taker_fee: float = 0.0
    holding: float = 0.0  # a step, for the square of the position


@dataclass(frozen=True)
class QuotingMarket:
    clarity: float = 4.0  # the signal shifts the top sizes by ten times this
    tilt: float = 0.9  # a share (1 + tilt x signal) / 2 of the moves is upward
    flip_rate: float = 0.15  # the chance that the signal is drawn afresh, after each event
    calm_chance: float = 0.3  # of a trade that moves nothing
    move_chance: float = 0.2

    @property
    def chances(self) -> NDArray[np.float64]:
        """[signal, event]"""
        calm, upward = np.full(3, self.calm_chance / 2), self.move_chance * (1 + self.tilt * SIGNALS) / 2
        return np.column_stack(
            [calm, calm, upward, self.move_chance - upward, 1 - self.move_chance - 2 * calm]
        )

    def chunks(self, count: int, seed: int) -> Iterator[Records]:
        """`count` finished books, and the trades between them."""
        random = np.random.default_rng(seed)
        state = random.integers(3, size=count)[
            np.cumsum(np.append(0, random.random(count - 1) < self.flip_rate))
        ]
        events = (random.random((count, 1)) > self.chances.cumsum(1)[state, :-1]).sum(1)  # after each book
        bid = FIRST_BID_TICKS + np.append(0, _MOVE[events[:-1]].cumsum())
        lean = np.round(LOTS_A_DEVIATION * self.clarity) * SIGNALS[state]
        for start in range(0, count, CHUNK_BOOKS):
            # The book before the chunk is made again, since the first trade shows it.
            index = np.arange(max(start - 1, 0), min(start + CHUNK_BOOKS, count))
            records = _with_trades(books_at(index, bid[index], lean[index]), _HIT[events[index[:-1]]])
            yield records[1:] if start else records

    def states(self, market: Market) -> NDArray[Any]:
        """Each row's place in SIGNALS."""
        lean = market.touch[:, BID, SIZE] - market.touch[:, ASK, SIZE]
        states: NDArray[Any] = np.sign(lean * self.clarity).astype(int) + 1
        return states

    def solve(self, terms: Terms, allowed: NDArray[np.bool_] | None = None) -> tuple[float, NDArray[Any]]:
        """By backward induction: the best mean from flat, and the choices [step, position + limit, signal].

        `allowed` broadcasts to [position, signal, choice]. With one choice each, this values a plain rule.
        """
        limit, chances = terms.max_position, self.chances
        held = np.arange(-limit, limit + 1)
        closing = -(_HALF_SPREAD + terms.taker_fee) * np.abs(held)[:, None]
        bought = QUOTED[:, :1] * (_HIT > 0) - QUOTED[:, 1:] * (_HIT < 0)  # [choice, event]
        after = (held[:, None, None] + bought).clip(-limit, limit)
        fills = np.abs(after - held[:, None, None])
        rewards = fills * (_HALF_SPREAD - terms.maker_fee) + after * _MOVE - terms.holding * after**2
        value = closing * np.ones(len(SIGNALS))
        choices = np.empty((terms.steps, *value.shape), np.int8)
        for step in reversed(range(terms.steps)):
            later = (1 - self.flip_rate) * value + self.flip_rate * value.mean(1, keepdims=True)
            quoting = np.einsum("qces,se->qsc", rewards[..., None] + later[after + limit], chances)
            worth = np.dstack([quoting, closing + later[limit]])
            worth = worth if allowed is None else np.where(allowed, worth, -np.inf)
            value, choices[step] = worth.max(2), worth.argmax(2)
        return float(value[limit].mean()), choices


def _with_trades(books: Records, hit: NDArray[Any]) -> Records:
    """Each is larger than the queue, so that all queue models agree."""
    trades, side = books[:-1].copy(), np.where(hit > 0, BID, ASK)
    touch, places = trades["levels"][:, 0], np.arange(len(hit))
    trades["action"], trades["side"], trades["flags"] = b"T", np.where(hit > 0, b"A", b"B"), 0
    trades["price"] = touch["price"][places, side]
    trades["size"] = touch["size"][places, side] + _LOTS_BEYOND_QUEUE
    trades["ts_recv"] = trades["ts_event"] = books["ts_recv"][1:]
    return np.insert(books, np.flatnonzero(hit) + 1, trades[hit != 0])
