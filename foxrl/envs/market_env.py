"""The simulator as Gymnasium environments."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from foxrl.market.scaler import CLIP
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.simulator import VectorSimulator

_Info = dict[str, Any]


class _EnvPool:
    """Episodes on the same market data, each of which can start afresh by itself."""

    def __init__(self, sim_config: SimConfig, starts: NDArray[Any]) -> None:
        self._sim_config, self._starts = sim_config, starts
        self.observation_space = spaces.Box(-CLIP, CLIP, (len(sim_config.inputs),), np.float32)
        self.action_space: spaces.Space[Any] = (
            spaces.Box(-1, 1, (sim_config.actions,), np.float32)
            if sim_config.continuous
            else spaces.Discrete(sim_config.actions)
        )

    def open(self, count: int, random: np.random.Generator, options: _Info | None) -> None:
        self.rows, sides = self._draw(count, random, options or {})
        (window,) = self._sim_config.data_loader.windows(self.rows, sides)
        self._episodes = VectorSimulator(self._sim_config, window, RolloutParams())

    def step(
        self, actions: NDArray[Any], restart: NDArray[np.bool_], random: np.random.Generator
    ) -> NDArray[Any]:
        """Returns the rewards. Those that `restart` take no step."""
        low, high = (-1, 1) if self._sim_config.continuous else (0, self._sim_config.actions - 1)
        shape = (len(restart), *(self.action_space.shape or ()))
        if actions.shape != shape or not ((actions >= low) & (actions <= high)).all():
            raise ValueError(f"Each action should be in {self.action_space}, and these are {actions}")
        accounts = self._episodes.accounts
        if restart.any():
            self.rows[restart], sides = self._draw(int(restart.sum()), random, {})
            accounts[restart] = fresh = self._sim_config.data_loader.accounts_on_whole(
                self.rows[restart], sides
            )
        self._episodes.act(actions)
        rewards = self._episodes.ledger["money"][np.arange(len(accounts)), accounts["step"] - 1]
        if restart.any():
            accounts[restart] = fresh
        return np.where(restart, 0, rewards).astype(np.float64)

    def observations(self) -> NDArray[np.float32]:
        self._episodes.observe()
        return self._episodes.observations.copy()

    def ended(self) -> NDArray[np.bool_]:
        accounts, sim_config = self._episodes.accounts, self._sim_config
        ended: NDArray[np.bool_] = accounts["step"] == sim_config.horizon
        return ended | (sim_config.mandate.ends_when_flat & (accounts["position"] == 0))

    def info(self) -> dict[str, NDArray[Any]]:
        accounts, sim_config = self._episodes.accounts, self._sim_config
        row, parent = self.rows + accounts["step"], accounts["side"] * sim_config.mandate.opening_lots
        return {
            "row": row,
            "time_ns": sim_config.market.row_ns[row],
            "side": accounts["side"].copy(),
            "position": accounts["position"] + parent,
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
    def __init__(self, sim_config: SimConfig, starts: NDArray[Any]) -> None:
        self._pool, self._is_over = _EnvPool(sim_config, starts), True
        self.starts, self.inputs = starts, sim_config.inputs
        self.observation_space, self.action_space = self._pool.observation_space, self._pool.action_space

    def reset(
        self, *, seed: int | None = None, options: _Info | None = None
    ) -> tuple[NDArray[np.float32], _Info]:
        super().reset(seed=seed)
        self._pool.open(1, self.np_random, options)
        self._is_over = False
        return self._pool.observations()[0], self._info()

    def step(self, action: Any) -> tuple[NDArray[np.float32], float, bool, bool, _Info]:
        if self._is_over:
            raise gymnasium.error.ResetNeeded("The episode is over, or has not begun: call reset")
        actions = np.reshape(action, (1, -1) if self.action_space.shape else -1)
        (reward,) = self._pool.step(actions, np.zeros(1, bool), self.np_random)
        self._is_over = bool(self._pool.ended()[0])
        return self._pool.observations()[0], float(reward), self._is_over, False, self._info()

    def _info(self) -> _Info:
        return {name: int(values[0]) for name, values in self._pool.info().items()}


class MarketVectorEnv(VectorEnv[Any, Any, Any]):
    """One compiled call steps them all. It needs a market whose data fits in one window."""

    metadata: ClassVar[_Info] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(self, sim_config: SimConfig, starts: NDArray[Any], num_envs: int) -> None:
        self._pool, self.num_envs = _EnvPool(sim_config, starts), num_envs
        self._ended: NDArray[np.bool_] | None = None
        self.single_observation_space = self._pool.observation_space
        self.single_action_space = self._pool.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: _Info | None = None
    ) -> tuple[NDArray[np.float32], _Info]:
        super().reset(seed=seed)
        self._pool.open(self.num_envs, self.np_random, options)
        self._ended = np.zeros(self.num_envs, bool)
        return self._pool.observations(), self._info()

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, _Info]:
        if self._ended is None:
            raise gymnasium.error.ResetNeeded("Call reset first")
        rewards = self._pool.step(np.asarray(actions), self._ended, self.np_random)
        self._ended = self._pool.ended()
        never = np.zeros(self.num_envs, bool)
        return self._pool.observations(), rewards, self._ended.copy(), never, self._info()

    def _info(self) -> _Info:
        info = self._pool.info()
        return info | {f"_{name}": np.ones(self.num_envs, bool) for name in info}
