"""Importing this registers the simulator with Gymnasium, as "foxrl/Market-v1". See docs/python.md."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import gymnasium
from gymnasium.vector import SyncVectorEnv, VectorEnv
from gymnasium.wrappers import TimeLimit
from numpy.typing import NDArray

from foxrl.config.run import RunConfig
from foxrl.envs.market import MarketPlugins, set_up_task
from foxrl.envs.market_env import MarketEnv, MarketVectorEnv
from foxrl.errors import FoxrlError
from foxrl.launch.given import Settings, split_settings, with_frames
from foxrl.launch.overrides import config_of
from foxrl.market.opening import load_market, split_by_settings
from foxrl.sim.config import SimConfig
from foxrl.store.frames import frames_saved

__all__: list[str] = []

_SpanName = Literal["train", "validation", "test"]


def _single(
    overrides: Settings = (),
    span: _SpanName = "train",
    render_mode: None = None,
) -> MarketEnv:
    return MarketEnv(*_open(overrides, span))


def _vector(
    num_envs: int,
    overrides: Settings = (),
    span: _SpanName = "train",
    render_mode: None = None,
    max_episode_steps: int | None = None,
) -> VectorEnv[Any, Any, Any]:
    sim_config, starts = _open(overrides, span)
    if sim_config.data_loader.is_small:
        return MarketVectorEnv(sim_config, starts, num_envs, max_episode_steps)

    def single() -> gymnasium.Env[Any, Any]:
        env = MarketEnv(sim_config, starts)
        return TimeLimit(env, max_episode_steps) if max_episode_steps else env

    return SyncVectorEnv([single] * num_envs)


def _open(overrides: Settings, span: _SpanName) -> tuple[SimConfig, NDArray[Any]]:
    if span not in ("train", "validation", "test"):
        raise FoxrlError(f"span={span!r} is not possible. It should be train, validation or test.")
    lines, frames = split_settings(overrides)
    with tempfile.TemporaryDirectory() as folder, frames_saved(frames, Path(folder)):
        return _set_up(RunConfig.of(config_of(with_frames(lines, frames, Path(folder)))), span)


def _set_up(config: RunConfig, span: _SpanName) -> tuple[SimConfig, NDArray[Any]]:
    if config.is_external:
        raise FoxrlError("That task has no market. Choose task=trade, task=execute or task=quote.")
    settings, plugins, market = config.settings, MarketPlugins.of(config), load_market(config)
    # A later fold trains on the test days of earlier ones, on which the agent is yet to be judged.
    of_fold = (
        replace(settings.splits, fold=settings.splits.fold or 0) if settings.splits.folds else settings.splits
    )
    splits = split_by_settings(market, of_fold, settings.episode).splits
    return set_up_task(plugins, settings, market, splits).sim_config, getattr(splits, span).starts


gymnasium.register("foxrl/Market-v1", f"{__name__}:_single", vector_entry_point=f"{__name__}:_vector")
