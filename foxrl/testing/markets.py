"""The contracts of tasks, fill models and impact models. They play on a short synthetic market."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from foxrl import registry
from foxrl.baselines.play import play_rule, random_orders
from foxrl.config.schema import Costs
from foxrl.envs.market import impact_of
from foxrl.fills.queues import QueueModel
from foxrl.market.features.computing import with_features
from foxrl.market.rows import Market, build_market
from foxrl.market.sampling import FEATURES
from foxrl.market.splits import split_market
from foxrl.sim.config import SimConfig
from foxrl.testing.parts import Build, built_in, require

_ROWS, _HORIZON = 3000, 21
_TRAINING, _STARTS = range(_ROWS // 2), np.arange(0, 1200, 40)


def check_task(build: Build) -> None:
    task = build()
    if "its own environment" in getattr(task, "provides", ()):
        return _check_environment(task)
    require(hasattr(task, "sim_config"), "It should inherit foxrl.slots.MarketTask or EnvironmentTask")
    sim_config = _sim_config(task, QueueModel())
    for name, rule in task.rules(sim_config, task.tune(sim_config, _STARTS)).items():
        whole, part = (play_rule(sim_config, rule, starts).sent for starts in (_STARTS, _STARTS[:10]))
        require(
            np.array_equal(whole[:10], part), f"The baseline {name} should repeat, and keep episodes apart"
        )


def check_fill(build: Build) -> None:
    fill = build()
    require(hasattr(fill, "lots_ahead") or hasattr(fill, "queue_setting"), "It should have `lots_ahead`")
    for share, before, after in (
        product((0, 0.3, 1), (1, 7, 500), (0, 1, 6, 7, 499, 900)) if hasattr(fill, "lots_ahead") else ()
    ):
        ahead, case = share * before, f"lots_ahead({share * before:g}, {before}, {after})"
        lots = fill.lots_ahead(ahead, before, after)
        require(
            np.isfinite(lots) and lots == fill.lots_ahead(ahead, before, after),
            f"{case} should be finite, and repeat",
        )
        fewest = max(ahead - max(before - after, 0), 0)
        require(
            max(lots, 0) >= fewest - 1e-9,
            f"{case} should be at least {fewest:g}, since only cancelled lots can leave",
        )
    sim_config = _sim_config(built_in("task", "trade"), fill)
    if hasattr(fill, "prepare"):
        fill.prepare(sim_config, split_market(sim_config.market, _HORIZON, (0.2, 0.2), 0))
    first, second = (
        play_rule(sim_config, random_orders(sim_config.commands), _STARTS).money for _ in range(2)
    )
    require(np.array_equal(first, second), "The same orders should get the same fills")


def check_impact(build: Build) -> None:
    market = _market()
    rows = market.rows.copy()
    for name in ("touch", *FEATURES):
        rows[name][_TRAINING.stop :] *= 3
    changed = replace(market, rows=rows)
    require(
        impact_of(build(), market, _TRAINING) == impact_of(build(), changed, _TRAINING),
        "Its terms should repeat, and depend only on the rows that it is given",
    )


def _check_environment(task: Any) -> None:
    environment = task.environment() if hasattr(task, "environment") else None
    names = {"random", *task.baselines()}
    require(task.benchmark in names, f"`benchmark` should be one of {', '.join(sorted(names))}")
    if environment is None:
        return
    require(environment is not task.environment(), "`environment` should give a new one each time")
    episodes = []
    for _ in range(2):
        environment.action_space.seed(0)
        seen = [environment.reset(seed=0)[0]]
        while len(seen) < _HORIZON and not any(
            (step := environment.step(environment.action_space.sample()))[2:4]
        ):
            seen.append(step[0])
        episodes.append(repr(seen))
    require(episodes[0] == episodes[1], "The same seed and actions should give the same episode")


def _market() -> Market:
    market = build_market(built_in("loader", "synthetic", events=_ROWS).open())
    return with_features(market, registry.top_level_defaults()["features"]["use"])


def _sim_config(task: Any, fill: Any) -> SimConfig:
    actions = built_in("actions", "quotes" if "quoting" in getattr(task, "provides", ()) else "full")
    sim_config: SimConfig = task.sim_config(_market(), _TRAINING, _HORIZON, Costs(), actions, fill)
    return sim_config
