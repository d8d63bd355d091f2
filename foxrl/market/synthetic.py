"""Markets with a planted signal, and the best policy on them.

A hidden regime of +1 or -1 flips now and then. It tilts the mid's one-tick moves, and the top sizes
show it through noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.data import Optimum
from foxrl.market.events import PRICE, SIZE
from foxrl.market.records import ASK, BID, DEPTH, F_LAST, NANO, Records, blank_records
from foxrl.market.rows import Market, logistic

TICK_NANO = NANO // 4
MOVE_CHANCE = 0.3
_SMALL_TRADE_CHANCE = 0.2
FIRST_BID_TICKS = 20_000
_FIRST_NS = 1_704_067_200 * NANO
_EVENT_NS = NANO // 10
CHUNK_BOOKS = 16_384
_MEAN_LOTS = 100
LOTS_A_DEVIATION = 10
_BELIEFS = np.linspace(0, 1, 201)  # that the regime is +1


@dataclass(frozen=True)
class SyntheticMarket:
    clarity: float  # how far the regime shifts the sizes, in deviations of their noise
    tilt: float  # a share (1 + tilt x regime) / 2 of the moves is upward
    flip_rate: float = 0.02  # the chance that the regime flips, at each event

    def chunks(self, count: int, seed: int) -> Iterator[Records]:
        """`count` finished books, and the trades between them."""
        random = np.random.default_rng(seed)
        flips = np.cumsum(random.random(count) < self.flip_rate) + random.integers(2)
        regime = 1 - 2 * (flips % 2)
        upward = random.random(count) < (1 + self.tilt * regime) / 2
        move = (random.random(count) < MOVE_CHANCE) * np.where(upward, 1, -1)
        bid = FIRST_BID_TICKS + np.cumsum(move)
        lean = np.round(LOTS_A_DEVIATION * (self.clarity * regime + random.standard_normal(count)))
        lean = lean.clip(1 - _MEAN_LOTS, _MEAN_LOTS - 1)
        for start in range(0, count, CHUNK_BOOKS):
            # The book before the chunk is made again, since the first trade shows it.
            index = np.arange(max(start - 1, 0), min(start + CHUNK_BOOKS, count))
            records = _with_trades(books_at(index, bid[index], lean[index]), move[index], random)
            yield records[1:] if start else records

    def optimum(self, market: Market, horizon: int, fee_ticks: float) -> Optimum:
        """Dynamic programming over the Bayesian belief, for one lot traded at market."""
        cost_ticks = 0.5 + fee_ticks  # the spread is one tick
        transition = self._belief_transition()
        drift = MOVE_CHANCE * self.tilt * (2 * self._after_flips(_BELIEFS) - 1)
        positions = np.array([-1, 0, 1])
        distance = np.abs(positions[:, None] - positions)
        # No single action reverses a position. On a tie, the tiny extra cost keeps it.
        cost = np.choose(distance, [0, cost_ticks + 1e-12, np.inf])
        value = -cost_ticks * np.abs(positions)[:, None] * np.ones_like(_BELIEFS)
        target = np.empty((horizon, len(positions), len(_BELIEFS)), np.int8)
        for step in reversed(range(horizon)):
            choices = positions[:, None] * drift + value @ transition.T - cost[:, :, None]
            value, target[step] = choices.max(1), positions[choices.argmax(1)]
        usual_belief = np.linalg.matrix_power(transition, 1 << 20)[len(_BELIEFS) // 2]
        expected = round(float(usual_belief @ value[1]), 6)  # the last digits follow BLAS's threads
        return Optimum(expected, _nearest_belief(self._beliefs(market)), target)

    def _evidence(self, move: NDArray[Any], signal: NDArray[Any]) -> NDArray[Any]:
        """The log-likelihood ratio of regime +1 to regime -1."""
        return move * np.log((1 + self.tilt) / (1 - self.tilt)) + 2 * self.clarity * signal

    def _beliefs(self, market: Market) -> NDArray[Any]:
        bid, ask = market.touch[:, BID], market.touch[:, ASK]
        move = np.diff(bid[:, PRICE], prepend=bid[0, PRICE])
        signal = (bid[:, SIZE] - ask[:, SIZE]) / (2 * LOTS_A_DEVIATION)
        belief, beliefs = 0.5, []
        for likelihood in logistic(self._evidence(move, signal)).tolist():
            belief = self._posterior(belief, likelihood)
            beliefs.append(belief)
        return np.array(beliefs)

    def _belief_transition(self) -> NDArray[Any]:
        noise = np.linspace(-5, 5, 401)
        density = np.exp(-(noise**2) / 2)
        prior = self._after_flips(_BELIEFS)[:, None]
        transition = np.zeros((len(_BELIEFS), len(_BELIEFS)))
        for regime, regime_chance in ((1, prior), (-1, 1 - prior)):
            for move in (-1, 0, 1):
                move_chance = MOVE_CHANCE * (1 + self.tilt * regime * move) / 2 if move else 1 - MOVE_CHANCE
                likelihood = logistic(self._evidence(np.array(move), self.clarity * regime + noise))
                reached = self._posterior(_BELIEFS[:, None], likelihood) * (len(_BELIEFS) - 1)
                chance = regime_chance * move_chance * density / density.sum()
                # Both neighbours get a share, since rounding would lose a slow regime's pull to the middle.
                below = reached.astype(int).clip(max=len(_BELIEFS) - 2)
                for belief, share in ((below, below + 1 - reached), (below + 1, reached - below)):
                    np.add.at(transition, (np.arange(len(_BELIEFS))[:, None], belief), chance * share)
        return transition

    def _after_flips(self, belief: Any) -> Any:
        return self.flip_rate + (1 - 2 * self.flip_rate) * belief

    def _posterior(self, belief: Any, likelihood: Any) -> Any:
        prior = self._after_flips(belief)
        return prior * likelihood / (prior * likelihood + (1 - prior) * (1 - likelihood))


SYNTHETIC_MARKETS = {
    "clear": SyntheticMarket(clarity=4.0, tilt=0.4),
    "noisy": SyntheticMarket(clarity=0.35, tilt=0.4),
    "nosignal": SyntheticMarket(clarity=4.0, tilt=0.0),
}


def _nearest_belief(belief: NDArray[Any]) -> NDArray[Any]:
    return np.round(belief * (len(_BELIEFS) - 1)).astype(np.int64)


def books_at(index: NDArray[Any], bid: NDArray[Any], lean: NDArray[Any]) -> Records:
    books = blank_records(len(index))
    books["publisher_id"] = books["instrument_id"] = 1
    books["ts_recv"] = books["ts_event"] = _FIRST_NS + index * _EVENT_NS
    books["flags"] = F_LAST
    levels, depth = books["levels"], np.arange(DEPTH)
    levels["price"][..., BID] = (bid[:, None] - depth) * TICK_NANO
    levels["price"][..., ASK] = (bid[:, None] + 1 + depth) * TICK_NANO
    levels["size"] = _MEAN_LOTS
    levels["size"][:, 0] = _MEAN_LOTS + lean[:, None] * [1, -1]
    levels["count"] = 1
    return books


def _with_trades(books: Records, move: NDArray[Any], random: np.random.Generator) -> Records:
    """A move is a trade that empties the touch. Other trades are small, and know nothing of the regime."""
    raw = books.view(f"V{books.itemsize}")  # since NumPy copies records field by field
    # As in real data, a trade shows the book before it.
    trades, move = raw[:-1].copy().view(books.dtype), move[1:]
    count = len(trades)
    buyer = np.where(move != 0, move > 0, random.random(count) < 0.5)
    touch, hit = trades["levels"][:, 0], (np.arange(count), np.where(buyer, ASK, BID))
    small = np.minimum(random.integers(1, 6, count), touch["size"][hit])
    trades["action"], trades["side"], trades["flags"] = b"T", np.where(buyer, b"B", b"A"), 0
    trades["price"] = touch["price"][hit]
    trades["size"] = np.where(move != 0, touch["size"][hit], small)
    trades["ts_recv"] = trades["ts_event"] = books["ts_recv"][1:]
    happens = (move != 0) | (random.random(count) < _SMALL_TRADE_CHANCE)
    return np.insert(raw, np.flatnonzero(happens) + 1, trades.view(raw.dtype)[happens]).view(books.dtype)
