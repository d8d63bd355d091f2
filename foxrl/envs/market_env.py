"""The simulator as Gymnasium environments."""

from collections.abc import Sequence
from copy import copy, deepcopy
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from foxrl.config.sizes import lots_in, size_of, size_text
from foxrl.errors import FoxrlError
from foxrl.market.scaler import CLIP
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.market_data import PARENT
from foxrl.sim.simulator import VectorSimulator

_Info = dict[str, Any]
_Randoms = Sequence[np.random.Generator]  # one for all episodes, or one for each


class _EnvPool:
    """Episodes on the same market data, each of which can start afresh by itself."""

    def __init__(self, sim_config: SimConfig, starts: NDArray[Any]) -> None:
        self._sim_config, self._starts = sim_config, starts
        self._ranges, self._lot_size = sim_config.parent_ranges, sim_config.market.feed.lot_size
        self.observation_space = spaces.Box(-CLIP, CLIP, (len(sim_config.inputs),), np.float32)
        self.action_space: spaces.Space[Any] = (
            spaces.Box(-1, 1, (sim_config.actions,), np.float32)
            if sim_config.continuous
            else spaces.Discrete(sim_config.actions)
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> "_EnvPool":
        """It shares the market, which never changes."""
        market_data = self._episodes.market_data if hasattr(self, "_episodes") else None
        memo.update({id(shared): shared for shared in (self._sim_config, self._starts, market_data)})
        twin = copy(self)
        vars(twin).update(deepcopy(vars(self), memo))
        return twin

    def open(self, count: int, randoms: _Randoms, options: _Info | None) -> None:
        self.rows, parents = self._draw(np.ones(count, bool), randoms, options or {})
        (window,) = self._sim_config.data_loader.windows(self.rows, parents)
        self._episodes = VectorSimulator(self._sim_config, window, RolloutParams())

    def restart(self, which: NDArray[np.bool_], randoms: _Randoms, options: _Info) -> None:
        if which.any():
            self.rows[which], parents = self._draw(which, randoms, options)
            self._episodes.accounts[which] = self._sim_config.data_loader.accounts_on_whole(
                self.rows[which], parents
            )

    def step(self, actions: NDArray[Any], restart: NDArray[np.bool_], randoms: _Randoms) -> NDArray[Any]:
        """Returns the rewards. Those that `restart` take no step."""
        low, high = (-1, 1) if self._sim_config.continuous else (0, self._sim_config.actions - 1)
        shape = (len(restart), *(self.action_space.shape or ()))
        if actions.shape != shape or not ((actions >= low) & (actions <= high)).all():
            raise ValueError(f"Each action should be in {self.action_space}, and these are {actions}")
        accounts = self._episodes.accounts
        self.restart(restart, randoms, {})
        fresh = accounts[restart] if restart.any() else None
        self._episodes.act(actions)
        rewards = self._sim_config.rewards(
            self._episodes.ledger[np.arange(len(accounts)), accounts["step"] - 1]
        )
        if fresh is not None:
            accounts[restart] = fresh
        return np.where(restart, 0, rewards).astype(np.float64)

    def observations(self) -> NDArray[np.float32]:
        self._episodes.observe()
        return self._episodes.observations.copy()

    def ended(self) -> NDArray[np.bool_]:
        accounts, sim_config = self._episodes.accounts, self._sim_config
        ended: NDArray[np.bool_] = accounts["step"] == sim_config.horizon
        return ended | (sim_config.mandate.ends_when_flat & (accounts["position"] == 0))

    def steps(self) -> NDArray[Any]:
        steps: NDArray[Any] = self._episodes.accounts["step"]
        return steps

    def info(self) -> dict[str, NDArray[Any]]:
        accounts, sim_config = self._episodes.accounts, self._sim_config
        row, parent = self.rows + accounts["step"], accounts["side"] * accounts["parent"]["lots"]
        return {
            "row": row,
            "time_ns": sim_config.market.row_ns[row],
            "side": accounts["side"].copy(),
            "position": size_of(accounts["position"] + parent, self._lot_size),
            "lots_traded": size_of(accounts["lots_traded"].copy(), self._lot_size),
        }

    def _draw(
        self, which: NDArray[np.bool_], randoms: _Randoms, options: _Info
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        shares = (
            [(randoms[at], 1) for at in np.flatnonzero(which).tolist()]
            if randoms[1:]
            else [(randoms[0], which.sum())]
        )
        rows, parents = map(
            np.concatenate, zip(*(self._random_episodes(*share) for share in shares), strict=True)
        )
        if unknown := options.keys() - (known := {"row", "side", "reset_mask", *self._ranges}):
            raise ValueError(f"reset has no option {min(unknown)} here. It takes {', '.join(sorted(known))}.")
        if "row" in options:
            rows[:] = np.broadcast_to(options["row"], len(which))[which]
            if not np.isin(rows, self._starts).all():
                raise ValueError(
                    f"No episode of this span starts at row {options['row']}. Its starts are in `starts`, "
                    f"from {self._starts[0]} to {self._starts[-1]}."
                )
        for key in options.keys() & {"side", *self._ranges}:
            given = np.broadcast_to(options[key], len(which))[which]
            parents[key] = self._whole_lots(given) if key == "lots" else given
        if (np.abs(parents["side"]) != 1).any():
            raise ValueError("The side should be 1 to buy or -1 to sell")
        for key, (fewest, most) in self._ranges.items():
            if not ((parents[key] >= fewest) & (parents[key] <= most)).all():
                ends = (size_of(end, self._lot_size if key == "lots" else 1) for end in (fewest, most))
                raise ValueError(f"A parent's {key} should be from {' to '.join(map(size_text, ends))}")
        return rows, parents

    def _whole_lots(self, sizes: NDArray[Any]) -> NDArray[Any]:
        """Those that are out of range stay so."""
        beyond = self._ranges["lots"][1] + 1
        try:
            return np.array(
                [
                    min(lots_in(size, self._lot_size, "lots"), beyond) if 0 < size < np.inf else 0
                    for size in sizes.tolist()
                ]
            )
        except FoxrlError as error:
            raise ValueError(str(error)) from None

    def _random_episodes(self, random: np.random.Generator, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
        rows, parents = self._starts[random.integers(len(self._starts), size=count)], np.zeros(count, PARENT)
        parents["side"] = self._sim_config.mandate.side or random.choice([1, -1], count)
        for key, (fewest, most) in self._ranges.items():
            parents[key] = random.integers(fewest, most + 1, count) if fewest < most else most
        return rows, parents


class MarketEnv(gymnasium.Env[NDArray[np.float32], Any]):
    def __init__(self, sim_config: SimConfig, starts: NDArray[Any]) -> None:
        self._pool, self._is_over = _EnvPool(sim_config, starts), True
        self.starts, self.inputs = starts, sim_config.inputs
        self.observation_space, self.action_space = self._pool.observation_space, self._pool.action_space

    def reset(
        self, *, seed: int | None = None, options: _Info | None = None
    ) -> tuple[NDArray[np.float32], _Info]:
        super().reset(seed=seed)
        self._pool.open(1, [self.np_random], options)
        self._is_over = False
        return self._pool.observations()[0], self._info()

    def step(self, action: Any) -> tuple[NDArray[np.float32], float, bool, bool, _Info]:
        if self._is_over:
            raise gymnasium.error.ResetNeeded("The episode is over, or has not begun: call reset")
        actions = np.reshape(action, (1, -1) if self.action_space.shape else -1)
        (reward,) = self._pool.step(actions, np.zeros(1, bool), [self.np_random])
        self._is_over = bool(self._pool.ended()[0])
        return self._pool.observations()[0], float(reward), self._is_over, False, self._info()

    def _info(self) -> _Info:
        return {name: values[0].item() for name, values in self._pool.info().items()}


class MarketVectorEnv(VectorEnv[Any, Any, Any]):
    """One compiled call steps them all. It needs a market whose data fits in one window."""

    metadata: ClassVar[_Info] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(
        self, sim_config: SimConfig, starts: NDArray[Any], num_envs: int, max_episode_steps: int | None
    ) -> None:
        self._most_steps, self._randoms = max_episode_steps or np.inf, list[np.random.Generator]()
        self._pool, self.num_envs = _EnvPool(sim_config, starts), num_envs
        self._ended: NDArray[np.bool_] | None = None
        self.single_observation_space = self._pool.observation_space
        self.single_action_space = self._pool.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: _Info | None = None
    ) -> tuple[NDArray[np.float32], _Info]:
        """With a list of seeds, each episode draws as a single environment of its seed does."""
        options = options or {}
        which = np.asarray(options.get("reset_mask", np.ones(self.num_envs, bool)))
        if which.dtype != bool or which.shape != (self.num_envs,):
            raise ValueError(f"reset_mask should be {self.num_envs} booleans, and is {which}")
        if seed is None or isinstance(seed, int):
            super().reset(seed=seed)
            self._randoms = self._randoms if seed is None and self._randoms else [self.np_random]
        elif len(seed) != self.num_envs:
            raise ValueError(
                f"There should be a seed for each of {self.num_envs} environments, not {len(seed)}"
            )
        else:
            earlier = self._randoms if self._randoms[1:] else self.np_random.spawn(self.num_envs)
            self._randoms = [
                seeding.np_random(int(own))[0] if is_reset and own is not None else random
                for own, is_reset, random in zip(seed, which, earlier, strict=True)
            ]
        if which.all():
            self._pool.open(self.num_envs, self._randoms, options)
            self._ended = np.zeros(self.num_envs, bool)
        elif self._ended is None:
            raise gymnasium.error.ResetNeeded("Reset all environments first")
        else:
            self._pool.restart(which, self._randoms, options)
            self._ended &= ~which
        return self._pool.observations(), self._info(which)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, _Info]:
        if self._ended is None:
            raise gymnasium.error.ResetNeeded("Call reset first")
        rewards = self._pool.step(np.asarray(actions), self._ended, self._randoms)
        terminated, truncated = self._pool.ended(), self._pool.steps() >= self._most_steps
        self._ended = terminated | truncated
        return (
            self._pool.observations(),
            rewards,
            terminated,
            truncated,
            self._info(np.ones(self.num_envs, bool)),
        )

    def _info(self, is_new: NDArray[np.bool_]) -> _Info:
        info = self._pool.info()
        return info | {f"_{name}": is_new.copy() for name in info}
