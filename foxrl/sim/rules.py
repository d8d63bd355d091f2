"""Plain policies, to compare a network with. They play on the CPU, whose fills equal the GPU's."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.environment import Environment, Episodes, Outcome, Steering
from foxrl.sim.orders import Order
from foxrl.slots import Optimum

# Accounts [episodes] and one uniform draw for each, to the orders that they send.
Rule = Callable[[NDArray[Any], NDArray[np.float32]], NDArray[Any]]

_THRESHOLD_QUANTILES = (0.0, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99)


def play_rule(environment: Environment, rule: Rule, starts: NDArray[Any], key: int = 0) -> Outcome:
    episodes = Episodes(environment, starts, Steering(key))
    for _ in range(environment.horizon):
        episodes.observe()
        episodes.send(rule(episodes.accounts, episodes.draws[:, 0]))
    return episodes.outcome()


def stay_flat(accounts: NDArray[Any], draws: NDArray[np.float32]) -> NDArray[Any]:
    return np.full(len(accounts), Order.WAIT)


def stay_long(accounts: NDArray[Any], draws: NDArray[np.float32]) -> NDArray[Any]:
    return np.where(accounts["position"] == 0, Order.BUY, Order.WAIT)


def random_orders(orders: tuple[int, ...]) -> Rule:
    table = np.array(orders)
    return lambda accounts, draws: table[(draws * len(table)).astype(np.int64)]


def follow_signal(signal: NDArray[Any], threshold: float) -> Rule:
    """Buys above the threshold and sells below its negative, as far as the position limit allows."""
    order_at_row = np.select([signal > threshold, signal < -threshold], [Order.BUY, Order.SELL], Order.WAIT)
    return lambda accounts, draws: order_at_row[accounts["start"] + accounts["step"]]


def tuned_signal_rule(environment: Environment, signal: NDArray[Any], train_starts: NDArray[Any]) -> Rule:
    """The threshold that earns most on the training episodes. Never trading is a candidate too."""
    seen = signal[train_starts.min() : train_starts.max() + environment.horizon]
    thresholds = [np.inf, *np.quantile(np.abs(seen), _THRESHOLD_QUANTILES)]
    rules = (follow_signal(signal, threshold) for threshold in thresholds)
    return max(rules, key=lambda rule: play_rule(environment, rule, train_starts).returns.mean())


def follow_optimum(optimum: Optimum) -> Rule:
    def orders(accounts: NDArray[Any], draws: NDArray[np.float32]) -> NDArray[Any]:
        position, state = (
            np.sign(accounts["position"]),
            optimum.row_state[accounts["start"] + accounts["step"]],
        )
        target = optimum.target_position[accounts["step"], position + 1, state]
        return np.select([target > position, target < position], [Order.BUY, Order.SELL], Order.WAIT)

    return orders
