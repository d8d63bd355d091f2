"""What a plain regression foresees of the mid: its strength, how long it lasts, and what was luck."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from foxrl.baselines.regression import chunks_of, sparse_fit
from foxrl.learn.reward_scale import discounted_sums, taker_cost
from foxrl.sim.config import SimConfig
from foxrl.sim.simulator import Outcome

_MOST_ROWS = 1 << 21  # the latest of the training span are fitted
_KNOTS = np.array([-2, -1.2, -0.6, 0, 0.6, 1.2, 2])  # in deviations of the linear forecast
_FEWEST_ROWS_A_KNOT, _KNOT_RIDGE = 20_000, 100
_LEAST_T = 3.0  # on validation
_FAINT, _WORTHLESS = 0.12, 0.002  # edges: luck drowns one below the first
_THRESHOLD_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9, 0.98)


class Forecast(NamedTuple):
    earnings: float  # of trading the largest position on it, in ticks a step after costs
    edge: float  # the same in deviations of that position's result in a step
    cost: float  # of taking that position
    lifetime: int  # steps within which half of what it foresees has come; 0 if that is nothing
    surprises: NDArray[np.float32]  # for each row: its next move less the forecast, in the task's unit

    @property
    def pays(self) -> bool:
        return self.edge > _WORTHLESS

    @property
    def stands_out(self) -> bool:
        return self.edge >= _FAINT


def fit_forecast(sim_config: SimConfig, train: range, validation: range) -> Forecast | None:
    """Of the next row's mid, from the market's inputs. None if it foresees nothing on the validation span.

    A parent order holds a position whatever is foreseen, so for one the whole move is then a surprise.
    """
    market, mandate = sim_config.market, sim_config.mandate
    is_within = np.append(np.diff(market.row_segment[: validation.stop]) == 0, False)
    moves = np.append(np.diff(market.mid_ticks[: validation.stop]), 0) * is_within
    fitted, checked = (
        slice(rows.start, rows.stop) for rows in (train[-_MOST_ROWS:], validation[:_MOST_ROWS])
    )

    with threadpool_limits(1, "blas"):  # so that the sums are the same on any number of cores
        weights, linear = sparse_fit(sim_config, fitted, moves), np.zeros(len(moves))
        for rows in (*chunks_of(train), *chunks_of(checked)):
            linear[rows] = sim_config.scaler.apply(market, rows) @ weights.astype(np.float32)
        gains = (linear * moves)[checked]
        foresees = gains.sum() > _LEAST_T * np.sqrt(gains @ gains)
        if not (foresees or mandate.opening_lots):
            return None
        drift = _bent(linear, moves, fitted) if foresees else np.zeros(len(moves))
        cost, lots = taker_cost(sim_config, train), mandate.max_position / mandate.lots_a_result
        earnings = 0.0 if mandate.opening_lots else _earnings(drift[checked], cost)
        return Forecast(
            lots * earnings,
            earnings and earnings / float(moves[checked].std()),
            lots * cost,
            _lifetime(drift[checked], sim_config.horizon) if foresees else 0,
            ((moves - drift) * is_within / mandate.lots_a_result).astype(np.float32),
        )


def _bent(linear: NDArray[Any], moves: NDArray[Any], fitted: slice) -> NDArray[Any]:
    """A signal levels off, so with enough rows the forecast is a broken line of the linear one."""
    if fitted.stop - fitted.start < _FEWEST_ROWS_A_KNOT * len(_KNOTS):
        return linear
    knots, units = _KNOTS * linear[fitted].std(), np.eye(len(_KNOTS))
    hats = np.column_stack([np.interp(linear[fitted], knots, unit) for unit in units])
    moment = hats.T @ (moves[fitted] - moves[fitted].mean())
    heights = np.linalg.solve(hats.T @ hats + _KNOT_RIDGE * units, moment + _KNOT_RIDGE * knots)
    return np.interp(linear, knots, heights)


def _earnings(drift: NDArray[Any], cost: float) -> float:
    """In ticks a step, for one lot that changes sides whenever the forecast passes the best threshold."""
    earnings = [0.0]
    for threshold in np.quantile(np.abs(drift), _THRESHOLD_QUANTILES):
        latest = np.maximum.accumulate(np.arange(len(drift)) * (np.abs(drift) >= threshold))
        positions = np.sign(drift[latest])
        earnings.append((positions @ drift - cost * np.abs(np.diff(positions)).sum()) / len(drift))
    return float(max(earnings))


def _lifetime(drift: NDArray[Any], horizon: int) -> int:
    """The shortest 1 / (1 - gamma) that counts half of what a forecast foresees within the horizon."""
    backwards = (drift - drift.mean())[::-1]
    spans = np.unique(np.geomspace(1, horizon, 32).round()).astype(int)
    counted = np.array([backwards @ discounted_sums(backwards, 1 - 1 / span) for span in spans])
    return int(spans[np.argmax(counted >= counted.max() / 2)])


def control_variate(
    outcome: Outcome, starts: NDArray[Any], surprises: NDArray[np.float32]
) -> NDArray[np.float32]:
    """[episodes, horizon]: the lots held through each step, times its surprise.

    No forecast foresaw this part of a reward. Without it, a faint signal stands out to a learner.
    Only lots that were decided before the move count, so its mean is zero for any policy. A resting order's
    fill and the final close come with the move. So may any fill of a parent order, whose limit orders cross.
    """
    after, horizon, parents = outcome.ledger["position"], outcome.ledger.shape[1], outcome.accounts["parent"]
    before = np.column_stack([-parents["side"] * parents["lots"], after[:, :-1]])
    is_decided = (outcome.ledger["maker_lots"] == 0) & (np.arange(horizon) < horizon - 1)
    held = np.where(is_decided & (parents["lots"] == 0)[:, None], after, before).astype(np.float32)
    return held * surprises[starts[:, None] + np.arange(horizon)]
