"""Somebody else's Gymnasium environment, played in batches of whole episodes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.sim.draws import uniforms

MAX_ACTIONS, MAX_INPUTS = 250, 4096
_LARGEST_BOUND = 1e4  # larger ones stand for no bound
_SURVEY_EPISODES = 32
_SUPPORT = 4  # typical returns that the largest should come to


class Played(NamedTuple):
    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]
    cut_short: NDArray[np.bool_]  # by a time limit, and not by a true end

    @property
    def trade_rate(self) -> float:
        return 0.0


class Foreign:
    """`horizon` is the most steps an episode, unless the environment has a limit of its own."""

    def __init__(self, name: str, make: Callable[[], gymnasium.Env[Any, Any]], horizon: int) -> None:
        self.name, self._make = name, make
        self._pool = [make()]
        first = self._pool[0]
        self.own_limit = first.spec.max_episode_steps if first.spec else None
        self.horizon = self.own_limit or horizon
        self.actions = _action_table(name, first.action_space)
        self._space = first.observation_space
        flat = spaces.flatten_space(self._space) if self._space.is_np_flattenable else None
        if not isinstance(flat, spaces.Box) or flat.shape[0] > MAX_INPUTS:
            raise FoxrlError(
                f"{name} observes {self._space}, and task=gym takes up to {MAX_INPUTS:,} numbers. "
                "Wrap it so that it gives fewer."
            )
        self._bounds = np.array([flat.low, flat.high], np.float64)
        self.inputs = tuple(f"observation_{index}" for index in range(flat.shape[0]))
        self.mean, self.gain = np.zeros(len(self.inputs)), np.ones(len(self.inputs))
        self._rewards = np.zeros(1)

    def survey(self, seeds: NDArray[Any], key: int) -> None:
        """Sets the scale of each input by its bounds, or else by what random play sees."""
        seen: list[NDArray[Any]] = []
        episodes = self._play_at_random(seeds[:_SURVEY_EPISODES], key, seen.append)
        sample, (low, high) = np.concatenate(seen), self._bounds.clip(-_LARGEST_BOUND, _LARGEST_BOUND)
        is_bounded = (np.abs(self._bounds) < _LARGEST_BOUND).all(0)
        spread = np.where(is_bounded, (high - low) / np.sqrt(12), sample.std(0))
        self.mean = np.where(is_bounded, (low + high) / 2, sample.mean(0))
        self.gain = 1 / np.where(spread > 1e-9, spread, 1)
        self._rewards = np.abs(episodes.rewards[np.arange(self.horizon) < episodes.lengths[:, None]])

    def typical_return(self, gamma: float) -> float:
        """Random play ends early, so this allows for its rewards going on for the whole horizon."""
        reach = 1 / max(1 - gamma, 1 / self.horizon)
        return float(max(self._rewards.mean() * reach, self._rewards.max()) / _SUPPORT) or 1.0

    def play_at_random(self, seeds: NDArray[Any], key: int) -> Played:
        return self._play_at_random(seeds, key, lambda _: None).played()

    def instances(self, count: int) -> list[gymnasium.Env[Any, Any]]:
        self._pool += [self._make() for _ in range(count - len(self._pool))]
        return self._pool[:count]

    def flatten(self, observation: Any) -> NDArray[Any]:
        return np.asarray(spaces.flatten(self._space, observation))

    def close(self) -> None:
        while self._pool:
            self._pool.pop().close()

    def _play_at_random(
        self, seeds: NDArray[Any], key: int, watch: Callable[[NDArray[Any]], None]
    ) -> "ForeignEpisodes":
        episodes = ForeignEpisodes(self, seeds)
        while episodes.running.any():
            watch(episodes.observations[episodes.running])
            draws = uniforms(key, np.arange(len(seeds)), episodes.step, 1)[:, 0]
            episodes.send((draws * len(self.actions)).astype(np.int64))
        return episodes


class ForeignEpisodes:
    """An episode that has ended keeps its last observation, and takes no more actions."""

    def __init__(self, foreign: Foreign, seeds: NDArray[Any]) -> None:
        self._foreign, self._instances, count = foreign, foreign.instances(len(seeds)), len(seeds)
        self._raw = np.empty((count, len(foreign.inputs)))
        self.rewards = np.zeros((count, foreign.horizon))
        self.lengths, self.step = np.zeros(count, np.int64), 0
        self.running, self._ended = np.ones(count, bool), np.zeros(count, bool)
        for index, (instance, seed) in enumerate(zip(self._instances, seeds.tolist(), strict=True)):
            self._raw[index] = foreign.flatten(instance.reset(seed=seed)[0])
        self._scale()

    def send(self, actions: NDArray[Any]) -> None:
        foreign = self._foreign
        self.lengths += self.running
        for index in np.flatnonzero(self.running).tolist():
            observation, reward, ended, cut, _ = self._instances[index].step(foreign.actions[actions[index]])
            self._raw[index], self.rewards[index, self.step] = foreign.flatten(observation), float(reward)
            self._ended[index], self.running[index] = ended, not (ended or cut)
        if not np.isfinite(self.rewards[:, self.step]).all():
            raise FoxrlError(f"{foreign.name} gave a reward that is NaN or infinite.")
        self.step += 1
        self.running &= self.step < foreign.horizon
        self._scale()

    def played(self) -> Played:
        return Played(self.rewards.sum(1), self.lengths, ~self._ended)

    def _scale(self) -> None:
        if not np.isfinite(self._raw).all():
            raise FoxrlError(f"{self._foreign.name} gave an observation that is NaN or infinite.")
        self.observations = ((self._raw - self._foreign.mean) * self._foreign.gain).astype(np.float32)


def _action_table(name: str, space: spaces.Space[Any]) -> list[Any]:
    if isinstance(space, spaces.Discrete):
        counts, first = np.array(space.n), np.array(space.start)
    elif isinstance(space, spaces.MultiDiscrete):
        counts, first = space.nvec, space.start
    elif isinstance(space, spaces.MultiBinary):
        counts, first = np.full(space.shape, 2), np.array(0)
    else:
        raise FoxrlError(f"{name} takes actions from {space}, and this agent needs discrete ones.")
    if np.prod(counts, dtype=float) > MAX_ACTIONS:
        raise FoxrlError(f"{name} has more than the limit of {MAX_ACTIONS} actions: {space}.")
    table = [
        (first + np.reshape(own, counts.shape)).astype(space.dtype) for own in np.ndindex(*counts.ravel())
    ]
    return [action if counts.ndim else int(action) for action in table]
