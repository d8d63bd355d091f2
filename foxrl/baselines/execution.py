"""The baselines of `task=execute`. The names of orders are those of a buyer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.play import Rule
from foxrl.market.events import PRICE
from foxrl.market.records import ASK, BID
from foxrl.market.rows import Market
from foxrl.sim.commands import Send, sized


def cross(accounts: NDArray[Any], rows: NDArray[Any], draws: NDArray[np.float32]) -> NDArray[Any]:
    """All at once. What the visible book cannot fill goes again."""
    return np.where(
        (accounts["position"] != 0) & (accounts["orders_in_flight"] == 0), Send.FLATTEN, Send.WAIT
    )


def twap_steps(lots: int, horizon: int) -> NDArray[Any]:
    return horizon * np.arange(lots) // lots


def almgren_chriss_steps(lots: int, horizon: int, urgency: float) -> NDArray[Any]:
    """Almgren and Chriss (2000): the share left at time t of 1 is sinh(urgency (1 - t)) / sinh(urgency)."""
    times = 1 - np.arcsinh((1 - np.arange(lots) / lots) * np.sinh(urgency)) / urgency
    return (horizon * times).astype(np.int64)


def on_schedule(steps: NDArray[Any], horizon: int) -> Rule:
    """Sends each lot at market, at its own one of these steps."""
    lots = np.bincount(steps, minlength=horizon)
    return lambda accounts, rows, draws: sized(Send.BUY, lots[accounts["step"]])


def join(accounts: NDArray[Any], rows: NDArray[Any], draws: NDArray[np.float32]) -> NDArray[Any]:
    """Rests each child at the touch, and leaves it there."""
    is_idle = (accounts["orders"]["side"][:, 0] == 0) & (accounts["orders_in_flight"] == 0)
    return np.where(is_idle, Send.BUY_AT_BEST, Send.WAIT)


def follow(market: Market, imbalance_limit: float = np.inf) -> Rule:
    """Joins again whenever the touch moves away. Above the limit on its own side's share, it crosses."""

    def orders(accounts: NDArray[Any], rows: NDArray[Any], draws: NDArray[np.float32]) -> NDArray[Any]:
        side, working = accounts["side"], accounts["orders"][:, 0]
        touch = market.touch[rows, np.where(side > 0, BID, ASK), PRICE]
        is_left_behind = working["side"] * (touch - working["price"]) > 0
        passive = np.where(is_left_behind, Send.BUY_AT_BEST, join(accounts, rows, draws))
        side_share = 0.5 + side * (market.feature("l1_imbalance", rows) - 0.5)
        return np.where(side_share > imbalance_limit, Send.BUY, passive)

    return orders


def with_all_that_is_left(rule: Rule) -> Rule:
    def orders(accounts: NDArray[Any], rows: NDArray[Any], draws: NDArray[np.float32]) -> NDArray[Any]:
        commands = rule(accounts, rows, draws)
        return sized(commands, np.abs(accounts["position"]) * (commands != Send.WAIT))

    return orders
