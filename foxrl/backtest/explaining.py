"""Which inputs a policy relies on, and what it does across the two main ones, on validation rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.judge.intervals import Blocks
from foxrl.learn.agent import Policy
from foxrl.learn.engines.base import Experience, MarketEngine, joined
from foxrl.seeds import HELD_OUT_KEY
from foxrl.sim.config import SimConfig
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import Outcome

DECISIONS = 38_400  # about, for each input: by default 64 episodes, since engines play them in 32s
_BANDS = 7  # of an input, each with as many decisions
_FEWEST_IN_A_CELL = 10
_MOST_ALIKE = 0.8  # the correlation of a map's two inputs


def explain(engine: MarketEngine, policy: Policy, starts: NDArray[Any]) -> dict[str, Any]:
    """The engine must not hold the whole market, since it is given changed parts of it."""
    sim_config, scaler = engine.sim_config, engine.sim_config.scaler
    rollout_params = policy.rollout_params._replace(key=HELD_OUT_KEY)
    varying = np.flatnonzero(scaler.gain).tolist()
    as_is: list[tuple[Outcome, Experience | None]] = []
    shuffled = []

    def money_without(window: Window, column: int) -> NDArray[np.float32]:
        return engine.play_window(policy.network, _shuffled(window, column), rollout_params, False)[0].money

    for window in sim_config.data_loader.own_windows(starts):
        outcome, experience = engine.play_window(policy.network, window, rollout_params, record=True)
        assert experience is not None
        as_is.append((outcome, Experience._make(tensor.to("cpu", copy=True) for tensor in experience)))
        shuffled.append([money_without(window, column) for column in varying])
    outcome, experience = joined(as_is)
    assert experience is not None
    blocks = Blocks(starts, sim_config.horizon, sim_config.market.row_ns)
    losses = {
        column: blocks.estimate(blocks.add_up(outcome.money - np.concatenate(money)))
        for column, money in zip(varying, zip(*shuffled, strict=True), strict=True)
    }
    ranked = sorted(losses, key=lambda column: -losses[column].mean)
    observations = experience.observations.numpy()
    main = _main_two(observations, ranked) if ranked and losses[ranked[0]].mean > 0 else None
    return {
        "episodes": len(starts),
        "losses": {scaler.names[column]: losses[column]._asdict() for column in ranked},
        "map": main and _map(sim_config, outcome, observations, main),
    }


def _main_two(observations: NDArray[Any], ranked: Sequence[int]) -> list[int] | None:
    """The second is no near copy of the first, since their map would be one diagonal."""
    with np.errstate(invalid="ignore", divide="ignore"):  # an input may not vary on these rows
        alike = np.corrcoef(observations[..., ranked].reshape(-1, len(ranked)).T, dtype=np.float64)
    others = np.flatnonzero(np.abs(np.atleast_2d(alike)[0]) < _MOST_ALIKE)
    return [ranked[0], ranked[others[0]]] if len(others) else None


def _shuffled(window: Window, column: int) -> Window:
    """Each episode gets this input from another time. Row by row, the jitter alone would cost money."""
    features = window.market_data.features.copy()
    features[:, column] = np.roll(features[:, column], len(features) // 2)
    return window._replace(market_data=window.market_data._replace(features=features))


def _map(
    sim_config: SimConfig, outcome: Outcome, observations: NDArray[Any], columns: Sequence[int]
) -> dict[str, Any]:
    """A table with a row for each band of the first input. A seller's inputs count as a buyer sees them."""
    mandate, scaler = sim_config.mandate, sim_config.scaler
    decided = np.arange(sim_config.horizon) < outcome.lengths[:, None]
    decided[:, -1] = False  # the close is forced
    conduct = (
        outcome.ledger["taker_lots"] > 0
        if mandate.opening_lots
        else outcome.ledger["position"] / mandate.max_position
    )[decided]
    bands, means = [], []
    for column in columns:
        values = observations[decided][:, column] / scaler.gain[column] + scaler.mean[column]
        edges = np.quantile(values, np.arange(1, _BANDS) / _BANDS) if len(values) else []
        band = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
        bands.append(band)
        means.append((np.bincount(band, values) / np.bincount(band)).tolist())

    def cell(row: int, place: int) -> float | None:
        inside = conduct[(bands[0] == row) & (bands[1] == place)]
        return float(inside.mean()) if len(inside) >= _FEWEST_IN_A_CELL else None

    return {
        "shows": "crossing" if mandate.opening_lots else "position",
        "inputs": [scaler.names[column] for column in columns],
        "bands": means,
        "cells": [[cell(row, place) for place in range(len(means[1]))] for row in range(len(means[0]))],
    }
