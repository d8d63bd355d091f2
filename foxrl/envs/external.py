"""Somebody else's Gymnasium environment, played in batches of whole episodes.

An action space's `sent` turns a batch of the network's actions into the environment's.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.sim.rng import draws_of

MAX_INPUTS = 4096
_LARGEST_BOUND = 1e4  # larger ones stand for no bound
_SURVEY_EPISODES = 32
_AT_ONCE = 128  # each episode needs an instance of the environment
_SUPPORT = 4  # typical returns that the largest should come to

# Unscaled observations [episodes, inputs] and uniform draws [episodes, action size] to actions.
ExternalRule = Callable[[NDArray[Any], NDArray[np.float32]], NDArray[Any]]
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


class ExternalOutcome(NamedTuple):
    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]
    cut_short: NDArray[np.bool_]  # by a time limit, and not by a true end

    @property
    def trade_rate(self) -> float:
        return 0.0


def in_batches(episodes: NDArray[Any]) -> list[NDArray[Any]]:
    return np.split(episodes, range(_AT_ONCE, len(episodes), _AT_ONCE))


class ExternalEnv:
    """`horizon` is the most steps an episode, unless the environment has a limit of its own."""

    def __init__(
        self, name: str, make: Callable[[], gymnasium.Env[Any, Any]], horizon: int, continuous: bool = False
    ) -> None:
        self.name, self._make, self.continuous = name, make, continuous
        self._pool = [make()]
        first = self._pool[0]
        self.max_episode_steps = first.spec.max_episode_steps if first.spec else None
        self.horizon = self.max_episode_steps or horizon
        self.space = (ActionBox if continuous else ActionTable)(name, first.action_space)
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
        episodes = self._play(self.space.at_random, seeds[:_SURVEY_EPISODES], key, seen.append)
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

    def play(self, rule: ExternalRule, seeds: NDArray[Any], key: int) -> ExternalOutcome:
        return self._play(rule, seeds, key, lambda _: None).played()

    def scaled(self, observations: NDArray[Any]) -> NDArray[np.float32]:
        return ((observations - self.mean) * self.gain).astype(np.float32)

    def instances(self, count: int) -> list[gymnasium.Env[Any, Any]]:
        self._pool += [self._make() for _ in range(count - len(self._pool))]
        return self._pool[:count]

    def flatten(self, observation: Any) -> NDArray[Any]:
        return np.asarray(spaces.flatten(self._space, observation))

    def close(self) -> None:
        while self._pool:
            self._pool.pop().close()

    def _play(
        self, rule: ExternalRule, seeds: NDArray[Any], key: int, watch: Callable[[NDArray[Any]], None]
    ) -> "ExternalEpisodes":
        episodes = ExternalEpisodes(self, seeds)
        while episodes.running.any():
            watch(episodes.observations[episodes.running])
            draws = draws_of(key, np.arange(len(seeds)), episodes.step, self.space.size, normals=False)
            episodes.send(rule(episodes.raw, draws))
        return episodes


class ExternalEpisodes:
    """An episode that has ended keeps its last observation, and takes no more actions."""

    def __init__(self, external: ExternalEnv, seeds: NDArray[Any]) -> None:
        self._external, self._instances, count = external, external.instances(len(seeds)), len(seeds)
        self.raw = np.empty((count, len(external.inputs)))
        self.rewards = np.zeros((count, external.horizon))
        self.lengths, self.step = np.zeros(count, np.int64), 0
        self.running, self._ended = np.ones(count, bool), np.zeros(count, bool)
        for index, (instance, seed) in enumerate(zip(self._instances, seeds.tolist(), strict=True)):
            self.raw[index] = external.flatten(instance.reset(seed=seed)[0])
        self._scale()

    def send(self, actions: NDArray[Any]) -> None:
        external, sent = self._external, self._external.space.to_env(actions)
        self.lengths += self.running
        for index in np.flatnonzero(self.running).tolist():
            observation, reward, ended, cut, _ = self._instances[index].step(sent[index])
            self.raw[index], self.rewards[index, self.step] = external.flatten(observation), float(reward)
            self._ended[index], self.running[index] = ended, not (ended or cut)
        if not np.isfinite(self.rewards[:, self.step]).all():
            raise FoxrlError(f"{external.name} gave a reward that is NaN or infinite.")
        self.step += 1
        self.running &= self.step < external.horizon
        self._scale()

    def played(self) -> ExternalOutcome:
        return ExternalOutcome(self.rewards.sum(1), self.lengths, ~self._ended)

    def _scale(self) -> None:
        if not np.isfinite(self.raw).all():
            raise FoxrlError(f"{self._external.name} gave an observation that is NaN or infinite.")
        self.observations = self._external.scaled(self.raw)
