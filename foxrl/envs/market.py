"""A task on a market, made ready to play. A run and the Gymnasium environment both begin here."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foxrl.config.run import RunConfig
from foxrl.config.schema import ImpactTerms, Settings
from foxrl.config.sizes import size_of, size_text
from foxrl.contracts.data import Actions
from foxrl.contracts.market import Impact
from foxrl.contracts.reward import Reward
from foxrl.doubts import Doubt, of_matching
from foxrl.envs.task import SimulatedTask
from foxrl.errors import FoxrlError
from foxrl.fills.impact_fit import USUAL_HALF_LIFE_NS, CannotFit
from foxrl.fills.reaction_fit import allows_a_fit, fit_reaction, reaction_of
from foxrl.market.events import SIZE
from foxrl.market.records import END_OF_TIME_NS
from foxrl.market.rows import Market
from foxrl.market.scaler import Scaler
from foxrl.market.splits import Span, Splits
from foxrl.sim.config import SimConfig
from foxrl.sim.fill import SimulatedFill
from foxrl.sim.inputs import groups_absent_from
from foxrl.sim.sizing import in_lots

log = logging.getLogger(__name__)

_LARGE_SHARE_OF_TOUCH = 0.25
_ROWS_SAMPLED = 100_000


class MarketPlugins(NamedTuple):
    """Those that decide what happens in an episode. None needs torch."""

    task: SimulatedTask
    actions: Actions
    fill: SimulatedFill
    impact: Impact
    reward: Reward

    @classmethod
    def of(cls, config: RunConfig) -> "MarketPlugins":
        return cls._make(config.choices[slot].build() for slot in cls._fields)


class SetUp(NamedTuple):
    sim_config: SimConfig
    files: Mapping[str, str]  # the fill's, for a run's folder
    doubts: list[Doubt]  # of the data and of these terms
    sizes: dict[str, list[Any]]  # of the task, for a checkpoint: each as it was given, and in whole lots


def set_up_task(
    plugins: MarketPlugins,
    settings: Settings,
    market: Market,
    spans: Splits | Span,
    trained: Mapping[str, Any] | None = None,
) -> SetUp:
    """A `trained` policy brings its inputs, and its scaler unless the instrument is new to it."""
    episode, scaler = settings.episode, Scaler(**trained["scaler"]) if trained and trained["scaler"] else None
    without = groups_absent_from(trained["inputs"]) if trained else settings.signals.features.without
    splits, named = (spans, spans._asdict()) if isinstance(spans, Splits) else (None, {"test": spans})
    first, fill = next(iter(named.values())), plugins.fill
    horizon = episode.steps(market.feed.snapshot_interval)
    rows = ", ".join(f"{len(span.rows):,} {name}" for name, span in named.items())
    log.info("Data: %s%s; rows: %s", market.feed.name, " (synthetic)" * market.feed.synthetic, rows)
    task, doubts, costs = plugins.task, [], episode.costs
    lots = in_lots(task.sizes, market, horizon, splits and splits.train.rows, trained)
    try:
        costs = costs._replace(impact=impact_of(plugins.impact, market, first.rows))
    except CannotFit as cause:
        costs = costs._replace(impact=ImpactTerms(0.0, USUAL_HALF_LIFE_NS))
        way_out = "It is zero, which flatters large orders: set impact.ticks_per_lot, or impact=none."
        doubts.append(Doubt("impact", f"Impact cannot be fitted, since {cause}. {way_out}"))
    is_fitted = episode.reaction == "fitted" and allows_a_fit(market, first.rows)
    if is_fitted and (
        reaction := market.fitted("reaction", first.rows, partial(fit_reaction, market, first.rows))
    ):
        log.info("Others react to our resting orders, as fitted to the market's own orders")
        costs = costs._replace(reaction=reaction_of(*reaction))
    sim_config = task.sim_config(market, scaler or first.rows, horizon, costs, plugins.actions, fill, lots)
    sim_config = replace(sim_config, reward=plugins.reward).without(without)
    if trained and (not splits or trained["lot_size"] != market.feed.lot_size):
        _say_sizes(sim_config)
    _warn_of_size(sim_config, first)
    if market.instrument.matching:
        doubts.append(of_matching(market.feed.name, market.instrument.matching))
    files = fill.prepare(sim_config, splits) if hasattr(fill, "prepare") else {}
    doubts += fill.doubts(sim_config, splits) if hasattr(fill, "doubts") else ()
    sizes = {key: [size, lots[key]] for key, size in task.sizes.items()}
    return SetUp(sim_config, files, [*market.doubts, *(doubt.logged() for doubt in doubts)], sizes)


def impact_of(plugin: Impact, market: Market, rows: range) -> ImpactTerms:
    terms = plugin.terms(market, rows)
    if np.shape(terms) != (2,) or not (0 <= terms[0] < np.inf and 1 <= terms[1] < END_OF_TIME_NS):
        raise FoxrlError(
            f"{type(plugin).__name__}.terms gave {terms}. It should give the ticks per lot, from 0 up, and "
            "a half-life of at least 1 ns."
        )
    return ImpactTerms(float(terms[0]), int(terms[1]))


def _say_sizes(sim_config: SimConfig) -> None:
    used, lot_size = sim_config.mandate.sizes, sim_config.market.feed.lot_size
    settings = " ".join(f"task.{key}={size_text(size_of(count, lot_size))}" for key, count in used.items())
    log.info("Sizes on this data, whose lot size is %s: %s", size_text(lot_size), settings)


def _warn_of_size(sim_config: SimConfig, span: Span) -> None:
    lots, lot_size = sim_config.mandate.max_position, sim_config.market.feed.lot_size
    usual_size = np.median(sim_config.market.touch[span.spread_starts(_ROWS_SAMPLED), :, SIZE])
    if lots > max(1, _LARGE_SHARE_OF_TOUCH * usual_size) and not sim_config.shape.has_impact:
        log.warning(
            "A position of %s is large against the usual %s at the touch. Without impact our orders "
            "move no price, so these results flatter.",
            size_text(size_of(lots, lot_size)),
            size_text(size_of(usual_size, lot_size)),
        )
