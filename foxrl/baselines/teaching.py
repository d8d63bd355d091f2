"""Finds the teacher that comes nearest to a baseline, with the actions and inputs that a network has."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.play import Rule, decisions
from foxrl.baselines.teacher import Clause, Teacher
from foxrl.cores import in_threads
from foxrl.market.events import PRICE
from foxrl.market.records import ASK, BID
from foxrl.market.splits import evenly_spaced
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.core.library import call
from foxrl.sim.simulator import Effect, VectorSimulator

# What a baseline can see. A threshold on any other input would fit only noise.
_SEEN = (
    "spread_ticks",
    "spread_bps",
    "l1_imbalance",
    "position",
    "step_normalized",
    "order_distance",
    "order_ticks_from_touch",
    "participation",
)
_PACES = np.arange(2, 25) / 16  # of a schedule, in parents a horizon
_MOST_DECISIONS, _MOST_EXCEPTIONS = 1 << 15, 6
_ROUNDING = 1e-5  # by which a GPU's inputs may differ
_LEAST_GAIN = 0.01  # of the distance that is left


class Lessons(NamedTuple):
    """[episodes, steps, ...], on the path of keeping nearest to a rule."""

    observations: NDArray[np.float32]
    distances: NDArray[np.float64]  # of each action's effect from that of the rule's order
    is_open: NDArray[np.bool_]  # before the episode's end


class _Ranked(NamedTuple):
    """Some decisions, by a form's score from the highest down."""

    form: Clause
    order: NDArray[Any]
    scores: NDArray[Any]

    @classmethod
    def of(cls, observations: NDArray[Any], form: Clause) -> "_Ranked":
        scores = form.score(observations)
        order = np.argsort(-scores, kind="stable")
        return cls(form, order, scores[order])

    def among(self, is_kept: NDArray[np.bool_]) -> "_Ranked":
        kept = is_kept[self.order]
        return _Ranked(self.form, self.order[kept], self.scores[kept])


def fit_teacher(sim_config: SimConfig, rule: Rule, starts: NDArray[Any]) -> Teacher:
    """A decision list (Rivest 1987), grown greedily on the rule's lessons."""
    lessons = lessons_of(sim_config, rule, starts)
    # Clauses read columns.
    observations, distances = (
        np.asfortranarray(lessons.observations[lessons.is_open]),
        lessons.distances[lessons.is_open],
    )
    left, time = map(sim_config.inputs.index, ("position", "step_normalized"))
    columns = [column for column, name in enumerate(sim_config.inputs) if name in _SEEN]
    forms = [Clause(column, sign, 0, 0) for column, sign in product(columns, (1, -1))]
    forms += [Clause(left, sign, 0, 0, time, sign * pace) for sign, pace in product((1, -1), _PACES.tolist())]

    @cache
    def distance(teacher: Teacher) -> float:
        return float(_distances_of(teacher, observations, distances).sum())

    ranked = in_threads(partial(_Ranked.of, observations), forms)
    teacher = Teacher(int(distances.sum(0).argmin()), ())
    for _ in range(_MOST_EXCEPTIONS):
        nearest = min(_with_one_more(teacher, observations, distances, ranked), key=distance, default=teacher)
        if distance(nearest) >= (1 - _LEAST_GAIN) * distance(teacher):
            break
        teacher = nearest
    return teacher


def lessons_of(sim_config: SimConfig, rule: Rule, starts: NDArray[Any]) -> Lessons:
    starts = evenly_spaced(starts, max(_MOST_DECISIONS // sim_config.horizon, 1))
    # With latency, an order's effect could come only in a later step.
    sim_config = replace(sim_config, costs=sim_config.costs._replace(latency_ns=0, jitter_ns=()))
    shape = len(starts), sim_config.horizon
    lessons = Lessons(
        np.zeros((*shape, len(sim_config.inputs)), np.float32),
        np.zeros((*shape, sim_config.actions)),
        np.zeros(shape, bool),
    )
    for window in sim_config.data_loader.windows(starts):
        simulator = VectorSimulator(sim_config, window, RolloutParams())
        for step, (rows, commands) in enumerate(decisions(simulator, rule, starts)):
            is_open = (simulator.accounts["position"] != 0) | (not sim_config.mandate.ends_when_flat)
            if not is_open.any():
                break
            simulator.observe()
            quotes = sim_config.market.touch[rows, :, PRICE]
            spread = np.maximum(quotes[:, ASK] - quotes[:, BID], 1)
            wanted, *effects = simulator.tried([commands, *sim_config.commands[:, None]])
            distances = np.stack([_distance(effect, wanted, spread) for effect in effects], 1)
            at = window.accounts["episode"], step
            lessons.observations[at], lessons.distances[at] = simulator.observations, distances
            lessons.is_open[at] = is_open
            simulator.act(distances.argmin(1))
    return lessons


def _distance(one: Effect, other: Effect, spread: NDArray[Any]) -> NDArray[np.float64]:
    """The lots that only one crosses, offers or has filled.

    Those that both still offer count by the gap between their prices, in spreads.
    """
    crossed, filled = (np.abs(one.line[lots] - other.line[lots]) for lots in ("taker_lots", "maker_lots"))
    offered = [effect.line["maker_lots"] + effect.orders["lots"].sum(1) for effect in (one, other)]
    first, second = one.orders[:, 0], other.orders[:, 0]
    apart = np.minimum(np.abs(first["price"] - second["price"]) / spread, 1)
    resting = np.minimum(first["lots"], second["lots"]) * apart
    # A filled order has no price left to compare. Another price shows in the money, and counts as one lot.
    repriced = one.line["money"] != other.line["money"]
    return crossed + filled + np.abs(offered[0] - offered[1]) + resting + repriced


def _distances_of(teacher: Teacher, observations: NDArray[Any], distances: NDArray[Any]) -> NDArray[Any]:
    """[rows, 1]: of the actions that it takes."""
    return np.take_along_axis(distances, teacher.actions(observations)[:, None], 1)


def _with_one_more(
    teacher: Teacher, observations: NDArray[Any], distances: NDArray[Any], forms: Sequence[_Ranked]
) -> Iterator[Teacher]:
    """For each form: with the best exception that overrules the others, and that yields."""
    gains = _distances_of(teacher, observations, distances) - distances
    is_usual = teacher._replace(usual=-1).actions(observations) < 0
    for last, first in in_threads(
        lambda ranked: [_best_threshold(gains, each) for each in (ranked, ranked.among(is_usual))], forms
    ):
        if last:
            yield teacher._replace(exceptions=(*teacher.exceptions, last))
        if first:
            yield teacher._replace(exceptions=(first, *teacher.exceptions))


def _best_threshold(gains: NDArray[Any], ranked: _Ranked) -> Clause | None:
    """`gains` is [rows, actions]. The limit lies halfway between two values that were seen."""
    (form, order, values), actions = ranked, gains.shape[1]
    may_cut = values[1:] < values[:-1] - _ROUNDING
    place, action = divmod(
        call("best_cut", gains, actions, order, may_cut, len(may_cut), np.zeros(actions)), actions
    )
    return form._replace(limit=float(values[place : place + 2].mean()), action=action) if place >= 0 else None
