"""A Gymnasium action space as a network sees it. `sent` turns a batch of actions into the environment's."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from foxrl.errors import FoxrlError

MAX_ACTIONS = 250


class ActionTable:
    def __init__(self, name: str, space: spaces.Space[Any]) -> None:
        if isinstance(space, spaces.Discrete):
            counts, first = np.array(space.n), np.array(space.start)
        elif isinstance(space, spaces.MultiDiscrete):
            counts, first = space.nvec, space.start
        elif isinstance(space, spaces.MultiBinary):
            counts, first = np.full(space.shape, 2), np.array(0)
        else:
            way_out = " Choose agent=flowmap." * isinstance(space, spaces.Box)
            raise FoxrlError(
                f"{name} takes actions from {space}, and this agent needs discrete ones.{way_out}"
            )
        if np.prod(counts, dtype=float) > MAX_ACTIONS:
            raise FoxrlError(f"{name} has more than the limit of {MAX_ACTIONS} actions: {space}.")
        table = [
            (first + np.reshape(index, counts.shape)).astype(space.dtype)
            for index in np.ndindex(*counts.ravel())
        ]
        self._table = [action if counts.ndim else int(action) for action in table]
        self.size = len(table)

    def to_env(self, actions: NDArray[Any]) -> Any:
        return [self._table[action] for action in actions.tolist()]

    def at_random(self, observations: NDArray[Any], draws: NDArray[np.float32]) -> NDArray[Any]:
        return (draws[:, 0] * self.size).astype(np.int64)


class ActionBox:
    """A network's box is [-1, 1] in each of `size` numbers."""

    def __init__(self, name: str, space: spaces.Space[Any]) -> None:
        if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.floating):
            raise FoxrlError(
                f"{name} takes actions from {space}, and agent=flowmap needs a Box of real numbers. "
                "Choose another task.env, or agent=dqn for discrete actions."
            )
        if not space.is_bounded():
            raise FoxrlError(f"{name} takes actions from {space}. Give them bounds, with a wrapper.")
        self._space = space
        self.low, self.high = (bound.astype(np.float64).ravel() for bound in (space.low, space.high))
        self.size = len(self.low)
        if self.size > MAX_ACTIONS:
            raise FoxrlError(
                f"An action of {name} has more than the limit of {MAX_ACTIONS} numbers: {space}."
            )

    def to_env(self, actions: NDArray[Any]) -> Any:
        scaled = self.low + (actions.astype(np.float64) + 1) / 2 * (self.high - self.low)
        return scaled.clip(self.low, self.high).reshape(-1, *self._space.shape).astype(self._space.dtype)

    def at_random(self, observations: NDArray[Any], draws: NDArray[np.float32]) -> NDArray[Any]:
        return 2 * draws - 1
