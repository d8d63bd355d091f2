"""The data of a run, made ready to trade on."""

import logging
from typing import NamedTuple

import numpy as np

from foxrl.market.events import SIZE
from foxrl.market.splits import Splits, split_market
from foxrl.run.data import open_market
from foxrl.run.plan import Plan
from foxrl.sim.environment import Environment

log = logging.getLogger(__name__)

_LARGE_SHARE_OF_TOUCH = 0.25
_ROWS_SAMPLED = 100_000


class World(NamedTuple):
    environment: Environment
    splits: Splits

    @property
    def provides(self) -> set[str]:
        """What plugins may act on, and only the data can tell."""
        facts = {
            "an alpha": self.environment.market.has_alpha,
            "orders of several lots": self.environment.lots > 1,
        }
        return {name for name, holds in facts.items() if holds}


def load_world(plan: Plan) -> World:
    settings, parts = plan.settings, plan.parts
    market = open_market(parts["loader"], settings)
    splits = split_market(market, settings.horizon, settings.shares, settings.costs.latency_ns)
    environment = parts["task"].environment(
        market, splits.train.rows, settings.horizon, settings.costs, parts["actions"], parts["fill"]
    )
    rows = ", ".join(f"{len(span.rows):,} {name}" for name, span in splits._asdict().items())
    log.info("Data: %s%s; rows: %s", market.feed.name, " (synthetic)" * market.feed.synthetic, rows)

    usual_size = np.median(market.touch[splits.train.spread_starts(_ROWS_SAMPLED), :, SIZE])
    if environment.max_position > max(1, _LARGE_SHARE_OF_TOUCH * usual_size):
        log.warning(
            "A position of %d lots is large against the usual %g at the touch. Orders do not move the "
            "replayed book, so these results flatter.",
            environment.max_position,
            usual_size,
        )
    return World(environment, splits)
