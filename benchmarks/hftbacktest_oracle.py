"""The half of benchmarks/against_hftbacktest.py that runs in hftbacktest's own environment."""

import sys
from typing import Any

import hftbacktest as hft
import numpy as np
from numba import njit

FILLED = hft.FILLED


@njit
def play(exchange: Any, actions: Any, fills: Any) -> None:
    """An action is a time, an order's number, and its side and price, or no side to end it."""
    exchange.elapse(1)
    for time, number, side, price in actions:
        exchange.elapse(time - exchange.current_timestamp)
        if side > 0:
            exchange.submit_buy_order(0, number, price, 1, hft.GTC, hft.LIMIT, False)
        elif side < 0:
            exchange.submit_sell_order(0, number, price, 1, hft.GTC, hft.LIMIT, False)
        else:
            order = exchange.orders(0).get(number)
            if order.status == FILLED:
                fills[number, 0], fills[number, 1] = order.exch_timestamp, order.exec_price_tick
            else:
                exchange.cancel(0, number, False)


def exchange_for(events: Any, model: str) -> tuple[Any, Any]:
    """With its feed, which the caller must keep alive."""
    time, is_trade, side, price, lots = events.T
    feed = np.zeros(len(time), hft.event_dtype)
    kind = np.where(is_trade, hft.TRADE_EVENT, hft.DEPTH_EVENT) | np.where(
        side > 0, hft.BUY_EVENT, hft.SELL_EVENT
    )
    feed["ev"] = kind | hft.EXCH_EVENT | hft.LOCAL_EVENT
    feed["exch_ts"], feed["local_ts"], feed["px"], feed["qty"] = time, time, price, lots
    asset = hft.BacktestAsset().data([feed]).linear_asset(1.0).tick_size(1.0).lot_size(1.0)
    asset = asset.constant_order_latency(0, 0).no_partial_fill_exchange().trading_value_fee_model(0.0, 0.0)
    asset = asset.risk_adverse_queue_model() if model == "pessimistic" else asset.power_prob_queue_model(3.0)
    return hft.HashMapMarketDepthBacktest([asset]), feed


if __name__ == "__main__":
    given = np.load(sys.argv[1])
    exchange, _feed = exchange_for(given["feed"], sys.argv[2])
    fills = np.full((given["actions"][:, 1].max() + 1, 2), -1)
    play(exchange, given["actions"], fills)
    np.save(sys.argv[3], fills)
