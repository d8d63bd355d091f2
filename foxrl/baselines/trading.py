"""The baselines of `task=trade`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.play import Rule
from foxrl.contracts.data import Optimum
from foxrl.sim.commands import Send


def stay_flat(accounts: NDArray[Any], rows: NDArray[Any], *_: Any) -> NDArray[Any]:
    return np.full(len(accounts), Send.WAIT)


def stay_long(accounts: NDArray[Any], rows: NDArray[Any], *_: Any) -> NDArray[Any]:
    return np.where(accounts["position"] == 0, Send.BUY, Send.WAIT)


def signal_rule(signal: NDArray[Any], threshold: float) -> Rule:
    """Buys above the threshold and sells below its negative, as far as the position limit allows."""
    return lambda accounts, rows, *_: np.where(
        signal[rows] > threshold,
        Send.BUY,
        np.where(signal[rows] < -threshold, Send.SELL, Send.WAIT),
    )


def oracle_rule(optimum: Optimum) -> Rule:
    def orders(accounts: NDArray[Any], rows: NDArray[Any], *_: Any) -> NDArray[Any]:
        position, state = np.sign(accounts["position"]), optimum.row_state[rows]
        target = optimum.target_position[accounts["step"], position + 1, state]
        return np.select([target > position, target < position], [Send.BUY, Send.SELL], Send.WAIT)

    return orders
