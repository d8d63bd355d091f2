"""The half of benchmarks/rule_race.py that runs in hftbacktest's own environment."""

import sys
import time
from pathlib import Path
from typing import Any

import hftbacktest as hft
import numpy as np
from numba import njit

sys.path.append(str(Path(__file__).parents[1]))
from hftbacktest_oracle import exchange_for

FILLED = hft.FILLED


@njit
def follow(exchange: Any, episodes: Any, paid: Any) -> None:
    """Each episode is the times of its decisions, and then that of its deadline."""
    exchange.elapse(1)
    number = 0
    for episode, times in enumerate(episodes):
        price = -1
        for step, now in enumerate(times):
            exchange.elapse(now - exchange.current_timestamp)
            if price >= 0 and exchange.orders(0).get(number).status == FILLED:
                break
            depth, is_over = exchange.depth(0), step == len(times) - 1
            if price >= 0 and (is_over or depth.best_bid_tick > price):
                exchange.cancel(0, number, False)
            if is_over:
                price = depth.best_ask_tick
            elif depth.best_bid_tick > price:
                number, price = number + 1, depth.best_bid_tick
                exchange.submit_buy_order(0, number, price, 1, hft.GTC, hft.LIMIT, False)
        paid[episode] = price
        exchange.clear_inactive_orders(0)


if __name__ == "__main__":
    given = dict(np.load(sys.argv[1]))
    paid, seconds = np.zeros(given["times"].shape[:2]), []
    for turn in [0, *range(len(paid))]:  # the first compiles
        exchange, _feed = exchange_for(given["feed"], "pessimistic")
        began = time.perf_counter()
        follow(exchange, given["times"][turn], paid[turn])
        seconds.append(time.perf_counter() - began)
        exchange.close()
    np.savez(sys.argv[2], paid=paid, seconds=sum(seconds[1:]))
