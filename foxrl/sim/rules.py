"""Plain policies, to compare a network with. They play on the CPU, whose fills equal the GPU's."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.environment import Environment, Episodes, Outcome, Steering
from foxrl.sim.orders import Order
from foxrl.sim.tapes import Window
from foxrl.slots import Optimum

# Accounts [episodes], the row that each is at and a uniform draw for each, to the orders that they send.
Rule = Callable[[NDArray[Any], NDArray[Any], NDArray[np.float32]], NDArray[Any]]

_THRESHOLD_QUANTILES = (0.0, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99)


def play_rule(environment: Environment, rule: Rule, starts: NDArray[Any], key: int = 0) -> Outcome:
    return play_rules(environment, [rule], starts, key)[0]


def play_rules(
    environment: Environment, rules: Sequence[Rule], starts: NDArray[Any], key: int = 0
) -> list[Outcome]:
    """Together, so that each window is unpacked once."""

    def play(window: Window) -> list[Outcome]:
        own_starts, outcomes = starts[window.first_episode :][: len(window.accounts)], []
        for rule in rules:
            episodes = Episodes(environment, window, Steering(key))
            for step in range(environment.horizon):
                episodes.observe()
                episodes.send(rule(episodes.accounts, own_starts + step, episodes.draws[:, 0]))
            outcomes.append(episodes.outcome())
        return outcomes

    return list(map(Outcome.joined, zip(*map(play, environment.tapes.windows(starts)), strict=True)))


def stay_flat(accounts: NDArray[Any], rows: NDArray[Any], draws: NDArray[np.float32]) -> NDArray[Any]:
    return np.full(len(accounts), Order.WAIT)


def stay_long(accounts: NDArray[Any], rows: NDArray[Any], draws: NDArray[np.float32]) -> NDArray[Any]:
    return np.where(accounts["position"] == 0, Order.BUY, Order.WAIT)


def random_orders(orders: tuple[int, ...]) -> Rule:
    table = np.array(orders)
    return lambda accounts, rows, draws: table[(draws * len(table)).astype(np.int64)]


def follow_signal(signal: NDArray[Any], threshold: float) -> Rule:
    """Buys above the threshold and sells below its negative, as far as the position limit allows."""
    return lambda accounts, rows, draws: np.where(
        signal[rows] > threshold, Order.BUY, np.where(signal[rows] < -threshold, Order.SELL, Order.WAIT)
    )


def tuned_signal_rule(environment: Environment, signal: NDArray[Any], train_starts: NDArray[Any]) -> Rule:
    """The threshold that earns most on the training episodes. Never trading is a candidate too."""
    seen = signal[train_starts.min() : train_starts.max() + environment.horizon]
    thresholds = [np.inf, *np.quantile(np.abs(seen), _THRESHOLD_QUANTILES)]
    rules = [follow_signal(signal, threshold) for threshold in thresholds]
    return rules[
        np.argmax([outcome.returns.mean() for outcome in play_rules(environment, rules, train_starts)])
    ]


def follow_optimum(optimum: Optimum) -> Rule:
    def orders(accounts: NDArray[Any], rows: NDArray[Any], draws: NDArray[np.float32]) -> NDArray[Any]:
        position, state = np.sign(accounts["position"]), optimum.row_state[rows]
        target = optimum.target_position[accounts["step"], position + 1, state]
        return np.select([target > position, target < position], [Order.BUY, Order.SELL], Order.WAIT)

    return orders
