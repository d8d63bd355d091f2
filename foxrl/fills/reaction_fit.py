"""How others answer a resting order: as much as makes twins fare as the market's own orders did."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.config.schema import Reaction
from foxrl.fills.twins import Pairs, pairs_in
from foxrl.market.rows import Market
from foxrl.sim.core.library import DECLARED

_SHAPE = PLACES, SIZES = tuple(map(DECLARED.constant, ("ORDER_PLACES", "ORDER_SIZES")))
_SIZE_QUANTILES = (1 / 3, 2 / 3, 0.9)
_TRIED = np.linspace(0, 1, 5)  # shares that are lost, or spreads of retreat
_CLEAR = 2.5  # standard errors. A gap that is less is taken for noise.
# About what the orders of three Nasdaq shares met. It stands in where the data cannot tell.
_USUAL_LOST, _USUAL_RETREAT_SPREADS = 0.35, 0.1


def reaction_of(from_lots: Any, lost: Any, retreat_spreads: Any) -> Reaction:
    """Rounded, so that no machine's rounding shows."""
    tables = (np.broadcast_to(table, _SHAPE).round(3).tolist() for table in (lost, retreat_spreads))
    return Reaction(tuple(map(int, from_lots)), *(tuple(map(tuple, table)) for table in tables))


def allows_a_fit(market: Market, rows: range) -> bool:
    """One day has too few orders to tell their places and sizes apart."""
    days = market.calendar.days_of(market.row_ns[[rows[0], rows[-1]]])
    return market.has_order_ids and bool(days[0] < days[1])


def fit_reaction(market: Market, rows: range) -> Reaction | None:
    """None where the data has no order ids, or shows no clear reaction."""
    pairs = pairs_in(market, rows, [reaction_of([0] * SIZES, lost, 0) for lost in _TRIED])
    if pairs is None:
        return None
    from_lots = size_bounds(pairs)
    place, size = pairs.classes(from_lots)
    lost, retreat = np.zeros((2, *_SHAPE))
    for own_place in range(PLACES):
        classes = [(place == own_place) & (size == own_size) for own_size in range(SIZES)]
        lost[own_place] = _by_size(pairs, classes, pairs.twins.filled - pairs.real.filled, own_place == 0)

    # The far quote's retreat explains the cost that is left.
    filled, cost = (_between(outcome, lost[place, size]) for outcome in pairs.twins)
    extra_costs = pairs.real.cost_ticks - cost - _TRIED[:, None] * (1 - filled) * pairs.spread
    for places, joins in ((0, True), (slice(1, None), False)):
        classes = [((place == 0) == joins) & (size == own_size) for own_size in range(SIZES)]
        retreat[places] = _by_size(pairs, classes, extra_costs, joins)
    reaction = reaction_of(from_lots, lost, retreat)
    return reaction if np.any(reaction[1:]) else None


def check_twins(market: Market, rows: range, reaction: Reaction | None) -> dict[str, Any] | None:
    """Real orders against their twins under this reaction: all of them, and the largest third."""
    pairs = pairs_in(market, rows, [reaction])
    if pairs is None:
        return None
    is_large = pairs.lots >= size_bounds(pairs)[2]
    return {"all": pairs.summary(np.ones_like(is_large)), "large": pairs.summary(is_large)}


def size_bounds(pairs: Pairs) -> tuple[int, ...]:
    return 0, *(np.quantile(pairs.lots, _SIZE_QUANTILES, method="lower") + 1).tolist()


def doubled(reaction: Reaction) -> Reaction:
    """Two rivals in turn."""
    lost, retreat = np.array(reaction[1:])
    return reaction_of(reaction.from_lots, 1 - (1 - lost) ** 2, 2 * retreat)


def usual_reaction(lots_at_touch: float) -> Reaction:
    """To an order inside the spread, and to one that is as large as the whole touch."""
    is_inside, is_large = np.arange(PLACES)[:, None] > 0, np.arange(SIZES) > 0
    from_lots = [0, *[max(lots_at_touch, 2)] * (SIZES - 1)]
    return reaction_of(from_lots, _USUAL_LOST * (is_inside | is_large), _USUAL_RETREAT_SPREADS * is_large)


def _by_size(pairs: Pairs, classes: list[NDArray[Any]], gaps: NDArray[Any], joins: bool) -> list[float]:
    """For each class of size, the value that closes its gap. `gaps` are [tried, orders].

    A class keeps the smaller one's value unless its own orders clearly differ, so noise leaves no loophole.
    """
    if joins:  # nobody notices a small order that joins a queue, so its gap is the choice of its moment
        gaps = gaps - max(pairs.mean_of(gaps[0], classes[0])[0], 0)
    values = [0.0]
    for chosen in classes:
        gap, error = pairs.mean_of(_between(gaps, values[-1]), chosen)
        is_clear = abs(gap) > _CLEAR * error
        values.append(float(np.interp(0, -gaps[:, chosen].mean(1), _TRIED)) if is_clear else values[-1])
    return values[1:]


def _between(outcomes: NDArray[Any], values: Any) -> NDArray[Any]:
    """Interpolates [tried, orders]."""
    return ((1 - np.abs(values - _TRIED[:, None]) / _TRIED[1]).clip(0) * outcomes).sum(0)
