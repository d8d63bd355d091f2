"""Fits the fill model to a queue model's outcomes, and measures it on rows that the fit has not seen."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.config.schema import Costs
from foxrl.contracts.commands import Command
from foxrl.errors import FoxrlError
from foxrl.fills.hazard import (
    BLIND_TERMS,
    FEATURES,
    MOST_REST_STEPS,
    SIDES,
    TERMS,
    Coefficients,
    chance,
    term_values,
)
from foxrl.fills.queues import QueueModel
from foxrl.market.records import NANO
from foxrl.market.rows import Market
from foxrl.market.scaler import Scaler
from foxrl.market.splits import Span
from foxrl.sim.commands import Send, packed
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.fill import SimulatedFill
from foxrl.sim.inputs import AccountInputs
from foxrl.sim.mandate import Mandate
from foxrl.sim.market_data import ORDER_DEPTHS, Window, no_drawn_fills
from foxrl.sim.simulator import VectorSimulator

_MOST_STARTS = 5000
_RIDGE = 3.0  # on standardised weights
_RAREST_SHARE = 0.005  # of each feature, at either end
_CALIBRATION_EDGES = (0.003, 0.01, 0.03, 0.1, 0.3)


class ProbeOutcome(NamedTuple):
    price: NDArray[Any]  # [orders]
    filled_at: NDArray[Any]  # [orders]: the step in which the last lot filled, or else `steps`
    depth: NDArray[Any]  # [orders, steps]: at which its price stood; ORDER_DEPTHS for any deeper


def probe_orders(
    market: Market,
    fill: SimulatedFill,
    starts: NDArray[Any],
    side: int,
    depth: int,
    steps: int,
    lots: int = 1,
    latency_ns: int = 0,
) -> ProbeOutcome:
    """Limit orders that are left to rest, to see what a fill does. Each start needs `steps` + 1 more rows."""
    order, costs = Command("limit", side, depth=depth), Costs(latency_ns=latency_ns)
    sim_config = SimConfig(
        market, Scaler([], [], []), AccountInputs(), (order,), fill, costs, steps + 1, Mandate(lots, lots)
    )
    command = packed(order)

    def play(window: Window) -> ProbeOutcome:
        simulator, count = VectorSimulator(sim_config, window, RolloutParams()), len(window.accounts)
        filled_at = np.zeros(count, np.int64)
        for step in range(steps):
            simulator.send(np.full(count, command if step == 0 else Send.WAIT))
            filled_at += simulator.accounts["lots_traded"] < lots
        prices, depths = np.empty(count, np.int32), np.empty((count, steps), np.int8)
        simulator.call("track_limit_price", command, steps, prices, depths)
        return ProbeOutcome(prices, filled_at, depths)

    return ProbeOutcome._make(
        map(np.concatenate, zip(*map(play, sim_config.data_loader.windows(starts)), strict=True))
    )


class NoQueue(QueueModel):
    """Only a price that runs through an order fills it."""

    drawn_lots = 1

    def fill_ages(self, market: Market, rows: NDArray[Any]) -> NDArray[np.int8]:
        return no_drawn_fills(len(rows))


class _Steps(NamedTuple):
    """Of one side's probe orders, each [orders, steps]. They go on after a fill."""

    terms: NDArray[Any]  # [orders, steps, terms]
    depth: NDArray[Any]
    at_risk: NDArray[np.bool_]  # by the queue model
    fills: NDArray[np.bool_]
    run_through: NDArray[np.bool_]
    gain_ticks: NDArray[Any]  # of a fill, against the mid after the step
    from_touch: NDArray[np.bool_]  # [orders]


@dataclass(frozen=True)
class Fitter:
    market: Market
    queue: SimulatedFill
    lots: int
    horizon: int
    latency_ns: int = 0

    def fit(self, train: Span, held_out: Span | None = None) -> Coefficients:
        market, starts = self.market, train.spread_starts(_MOST_STARTS)
        if not market.has_queues:
            raise FoxrlError(
                f"{market.feed.name} is bars, which have no queues to fit fills to. Run foxrl fit-fill on "
                "the books, and give its file as fill.path."
            )
        if self.horizon < 2:
            raise FoxrlError("Fitting fills needs a horizon of 2 or more. Raise it.")
        features = np.column_stack([market.feature(name, starts) for name in FEATURES])
        bounds = np.quantile(features, [_RAREST_SHARE, 1 - _RAREST_SHARE], axis=0).tolist()
        seen = [self._steps(starts, side, bounds) for side in SIDES]
        weights = np.array([[_fit_depth(steps, depth) for depth in range(ORDER_DEPTHS)] for steps in seen])
        report = None
        if held_out:
            unseen = [self._steps(held_out.spread_starts(_MOST_STARTS), side, bounds) for side in SIDES]
            blind = np.array([[_fit_blind(steps, depth) for depth in range(ORDER_DEPTHS)] for steps in seen])
            report = _report(unseen, weights, blind)
        return Coefficients(
            buy=weights[0].tolist(),
            sell=weights[1].tolist(),
            lowest=bounds[0],
            highest=bounds[1],
            lots=self.lots,
            rest_steps=self._rest_steps,
            snapshot_interval=market.feed.snapshot_interval,
            latency_us=self.latency_ns / 1000,
            tick=market.feed.tick_nano / NANO,
            data=market.feed.name,
            from_ns=int(market.row_ns[train.rows[0]]),
            to_ns=int(market.row_ns[train.rows[-1]]),
            held_out=report,
        )

    @property
    def _rest_steps(self) -> int:
        return min(MOST_REST_STEPS, self.horizon - 1)

    def _steps(self, starts: NDArray[Any], side: int, bounds: list[list[float]]) -> _Steps:
        market, age, parts = self.market, np.arange(self._rest_steps), []
        rows = starts[:, None] + age
        terms = term_values(market, rows.ravel(), side, np.tile(age, len(starts)), *bounds)
        for depth in range(ORDER_DEPTHS):
            queued, unqueued = (
                probe_orders(market, fill, starts, side, depth, len(age), self.lots, self.latency_ns)
                for fill in (self.queue, NoQueue())
            )
            parts.append(
                _Steps(
                    terms.reshape(*rows.shape, -1),
                    queued.depth,
                    age <= queued.filled_at[:, None],
                    age == queued.filled_at[:, None],
                    age == unqueued.filled_at[:, None],
                    side * (market.mid_ticks[rows + 1] - queued.price[:, None]),
                    np.full(len(starts), depth == 0),
                )
            )
        return _Steps._make(map(np.concatenate, zip(*parts, strict=True)))


def _fit_depth(steps: _Steps, depth: int) -> NDArray[Any]:
    drawn = steps.at_risk & ~steps.run_through & (steps.depth == depth)
    return _fit(steps.terms[drawn], steps.fills[drawn])


def _fit_blind(steps: _Steps, depth: int) -> NDArray[Any]:
    """The same model without the correction, for comparison."""
    at_risk = steps.at_risk & (np.minimum(steps.depth, ORDER_DEPTHS - 1) == depth)
    return _fit(steps.terms[at_risk][:, : len(BLIND_TERMS)], steps.fills[at_risk])


def _fit(terms: NDArray[Any], fills: NDArray[np.bool_]) -> NDArray[Any]:
    from scipy.optimize import minimize  # slow to import, and a run that is given its coefficients needs none

    count = terms.shape[1]
    if not fills.any():
        return np.array([-60.0, *[0] * (count - 1)])
    mean, deviation = terms.mean(0), terms.std(0)
    varies = deviation > 1e-9 * np.abs(mean)
    gain = np.divide(1, deviation, out=np.zeros(count), where=varies)
    standard = (terms - mean) * gain
    standard[:, 0] = 1
    ridge = _RIDGE * (np.arange(count) > 0)

    def loss(weights: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        log_hazard = (standard @ weights).clip(-60, 6)
        hazard, filled = np.exp(log_hazard), chance(log_hazard)
        slope = np.where(fills, -hazard * (1 - filled) / filled, hazard)
        total = np.where(fills, -np.log(filled), hazard).sum() + ridge @ weights**2 / 2
        return total, slope @ standard + ridge * weights

    start = np.array([np.log(fills.mean()), *[0] * (count - 1)])
    limits = [(0 if name == "log_age" else None, None) for name in TERMS[:count]]
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=limits).x
    weights: NDArray[Any] = fitted * gain
    weights[0] = fitted[0] - weights @ mean
    return weights


def _report(sides: list[_Steps], weights: NDArray[Any], blind: NDArray[Any]) -> dict[str, Any]:
    def chances(steps: _Steps, by_depth: NDArray[Any]) -> NDArray[Any]:
        step_weights = by_depth[np.minimum(steps.depth, ORDER_DEPTHS - 1)]
        return chance((steps.terms[..., : step_weights.shape[-1]] * step_weights).sum(-1))

    steps = _Steps._make(map(np.concatenate, zip(*sides, strict=True)))
    drawn = np.concatenate(list(map(chances, sides, weights))) * (steps.depth < ORDER_DEPTHS)
    models = {
        "queue": steps.fills.astype(float),
        "fitted": np.where(steps.run_through, 1, drawn),
        "blind": np.concatenate(list(map(chances, sides, blind))),
    }
    left_to_draw = steps.at_risk & ~steps.run_through
    predicted, observed = drawn[left_to_draw], steps.fills[left_to_draw]
    bin_index = np.digitize(predicted, _CALIBRATION_EDGES)
    return {
        "orders": int(steps.from_touch.sum()),
        "at_the_touch": {
            name: _outcome(fill_chances[steps.from_touch], steps.gain_ticks[steps.from_touch])
            for name, fill_chances in models.items()
        },
        "calibration": [
            {
                "steps": int(in_bin.sum()),
                "predicted": float(predicted[in_bin].mean()),
                "observed": float(observed[in_bin].mean()),
            }
            for in_bin in (bin_index == index for index in np.unique(bin_index))
        ],
    }


def _outcome(chances: NDArray[Any], gain_ticks: NDArray[Any]) -> dict[str, float | None]:
    """In expectation over the draws."""
    unfilled = np.cumprod(np.pad(1 - chances[:, :-1], ((0, 0), (1, 0)), constant_values=1), axis=1)
    fills = unfilled * chances
    markout = float((fills * gain_ticks).sum() / fills.sum()) if fills.any() else None
    return {"fill_rate": float(fills.sum(1).mean()), "markout_ticks": markout}
