"""The simulator as Gymnasium environments."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from foxrl.market.scaler import CLIP
from foxrl.sim.config import Environment, Steering
from foxrl.sim.simulator import Episodes

_Info = dict[str, Any]


class _Seats:
    """Episodes on one tape, each of which can start afresh by itself."""

    def __init__(self, environment: Environment, starts: NDArray[Any]) -> None:
        self._environment, self._starts = environment, starts
        self.observation_space = spaces.Box(-CLIP, CLIP, (len(environment.inputs),), np.float32)
        self.action_space: spaces.Space[Any] = (
            spaces.Box(-1, 1, (environment.actions,), np.float32)
            if environment.continuous
            else spaces.Discrete(environment.actions)
        )

    def open(self, count: int, random: np.random.Generator, options: _Info | None) -> None:
        self.rows, sides = self._draw(count, random, options or {})
        (window,) = self._environment.tapes.windows(self.rows, sides)
        self._episodes = Episodes(self._environment, window, Steering())

    def step(
        self, actions: NDArray[Any], restart: NDArray[np.bool_], random: np.random.Generator
    ) -> NDArray[Any]:
        """Returns the rewards. Those that `restart` take no step."""
        low, high = (-1, 1) if self._environment.continuous else (0, self._environment.actions - 1)
        shape = (len(restart), *(self.action_space.shape or ()))
        if actions.shape != shape or not ((actions >= low) & (actions <= high)).all():
            raise ValueError(f"Each action should be in {self.action_space}, and these are {actions}")
        accounts = self._episodes.accounts
        if restart.any():
            self.rows[restart], sides = self._draw(int(restart.sum()), random, {})
            accounts[restart] = fresh = self._environment.tapes.accounts_on_whole(self.rows[restart], sides)
        self._episodes.act(actions)
        rewards = self._episodes.rewards[np.arange(len(accounts)), accounts["step"] - 1]
        if restart.any():
            accounts[restart] = fresh
        return np.where(restart, 0, rewards).astype(np.float64)

    def observations(self) -> NDArray[np.float32]:
        self._episodes.observe()
        return self._episodes.observations.copy()

    def ended(self) -> NDArray[np.bool_]:
        accounts, environment = self._episodes.accounts, self._environment
        ended: NDArray[np.bool_] = accounts["step"] == environment.horizon
        return ended | (environment.executes & (accounts["position"] == 0))

    def info(self) -> dict[str, NDArray[Any]]:
        accounts, environment = self._episodes.accounts, self._environment
        row, parent = self.rows + accounts["step"], accounts["side"] * environment.max_position
        return {
            "row": row,
            "time_ns": environment.market.row_ns[row],
            "side": accounts["side"].copy(),
            "position": accounts["position"] + environment.executes * parent,
            "lots_traded": accounts["lots_traded"].copy(),
        }

    def _draw(
        self, count: int, random: np.random.Generator, options: _Info
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        rows, sides = (
            self._starts[random.integers(len(self._starts), size=count)],
            random.choice([1, -1], count),
        )
        if "row" in options:
            rows[:] = options["row"]
            if not np.isin(rows, self._starts).all():
                raise ValueError(
                    f"No episode of this span starts at row {options['row']}. Its starts are in `starts`, "
                    f"from {self._starts[0]} to {self._starts[-1]}."
                )
        sides[:] = options.get("side", sides)
        if (np.abs(sides) != 1).any():
            raise ValueError("The side should be 1 to buy or -1 to sell")
        return rows, sides


class MarketEnv(gymnasium.Env[NDArray[np.float32], Any]):
    def __init__(self, environment: Environment, starts: NDArray[Any]) -> None:
        self._seats, self._is_over = _Seats(environment, starts), True
        self.starts, self.inputs = starts, environment.inputs
        self.observation_space, self.action_space = self._seats.observation_space, self._seats.action_space

    def reset(
        self, *, seed: int | None = None, options: _Info | None = None
    ) -> tuple[NDArray[np.float32], _Info]:
        super().reset(seed=seed)
        self._seats.open(1, self.np_random, options)
        self._is_over = False
        return self._seats.observations()[0], self._info()

    def step(self, action: Any) -> tuple[NDArray[np.float32], float, bool, bool, _Info]:
        if self._is_over:
            raise gymnasium.error.ResetNeeded("The episode is over, or has not begun: call reset")
        actions = np.reshape(action, (1, -1) if self.action_space.shape else -1)
        (reward,) = self._seats.step(actions, np.zeros(1, bool), self.np_random)
        self._is_over = bool(self._seats.ended()[0])
        return self._seats.observations()[0], float(reward), self._is_over, False, self._info()

    def _info(self) -> _Info:
        return {name: int(values[0]) for name, values in self._seats.info().items()}


class MarketVectorEnv(VectorEnv[Any, Any, Any]):
    """One compiled call steps them all. It needs a market that fits on one tape."""

    metadata: ClassVar[_Info] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(self, environment: Environment, starts: NDArray[Any], num_envs: int) -> None:
        self._seats, self.num_envs = _Seats(environment, starts), num_envs
        self._ended: NDArray[np.bool_] | None = None
        self.single_observation_space = self._seats.observation_space
        self.single_action_space = self._seats.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: _Info | None = None
    ) -> tuple[NDArray[np.float32], _Info]:
        super().reset(seed=seed)
        self._seats.open(self.num_envs, self.np_random, options)
        self._ended = np.zeros(self.num_envs, bool)
        return self._seats.observations(), self._info()

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, _Info]:
        if self._ended is None:
            raise gymnasium.error.ResetNeeded("Call reset first")
        rewards = self._seats.step(np.asarray(actions), self._ended, self.np_random)
        self._ended = self._seats.ended()
        never = np.zeros(self.num_envs, bool)
        return self._seats.observations(), rewards, self._ended.copy(), never, self._info()

    def _info(self) -> _Info:
        info = self._seats.info()
        return info | {f"_{name}": np.ones(self.num_envs, bool) for name in info}
