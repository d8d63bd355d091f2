"""One step of a trading episode: the reference for kernels/cuda/episode.cuh."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.events import BOOK
from foxrl.sim.exchange import Tape, compiled, force_close, run_until, submit, touch
from foxrl.sim.orders import AT_MARKET, LEVEL, SIDE, Order

OWN_INPUTS = ("position", "step_normalized", "lots_in_flight")
WORKING_ORDER_INPUTS = ("order_side", "order_ticks_from_touch", "order_queue_ahead")
_MOST_TICKS_SHOWN = 4
_MOST_AHEAD_SHOWN = 100_000
_LOG_AHEAD_SCALE = 5


@compiled
def row_book(tape: Tape, row: int) -> int:
    return tape.events[tape.row_event[row], BOOK]


@compiled
def lots_in_flight(control: Any, account: Any, sent: NDArray[np.int8]) -> int:
    """What the market orders that are still travelling will add to the position, if they fill."""
    position = account.position
    for order in sent[account.arrived : account.step]:
        if order != Order.WAIT and LEVEL[order] == AT_MARKET:
            wanted = position + SIDE[order] * control.lots if SIDE[order] else 0
            position = wanted if abs(wanted) <= control.max_position else position
    return position - account.position


@compiled
def observe(
    tape: Tape, control: Any, account: Any, sent: NDArray[np.int8], observation: NDArray[np.float32]
) -> None:
    row, market_inputs = account.start + account.step, tape.features.shape[1]
    for column in range(market_inputs):
        observation[column] = tape.features[row, column]
    own = observation[market_inputs:]
    own[0] = account.position / control.max_position
    own[1] = account.step / control.horizon
    own[2] = lots_in_flight(control, account, sent) / control.max_position
    if len(own) > len(OWN_INPUTS):
        side = account.working_side
        behind = side * (touch(tape, row_book(tape, row), side) - account.working_price)
        own[3] = side
        own[4] = max(-_MOST_TICKS_SHOWN, min(behind, _MOST_TICKS_SHOWN)) / _MOST_TICKS_SHOWN
        own[5] = np.log1p(min(account.ahead, _MOST_AHEAD_SHOWN)) / _LOG_AHEAD_SCALE


@compiled
def gate(tape: Tape, control: Any, account: Any, order: int) -> int:
    """Without confidence in the alpha, only orders that lower risk go out."""
    side = SIDE[order]
    lowers_risk = side == 0 or abs(account.position + side * control.lots) < abs(account.position)
    confident = tape.confidence[account.start + account.step] >= control.threshold
    return order if confident or lowers_risk else Order.WAIT.value


@compiled
def advance(
    tape: Tape, requeue: Any, control: Any, account: Any, sent: NDArray[np.int8], order: int
) -> float:
    """Sends an order, moves to the next row and returns the reward. `sent` holds the orders in flight."""
    sent[account.step] = gate(tape, control, account, order)
    account.step += 1
    row, lots_before = account.start + account.step, account.lots_traded
    closing = account.step == control.horizon
    now = tape.row_arrival[row] if closing else tape.row_event[row]
    while account.arrived < account.step:
        sent_at = account.start + account.arrived
        # An order that meets this row's own book does so after the row's decision.
        if tape.row_arrival[sent_at] >= now and not closing:
            break
        run_until(tape, requeue, account, tape.row_arrival[sent_at])
        submit(tape, control, account, sent[account.arrived], row_book(tape, sent_at))
        account.arrived += 1
    run_until(tape, requeue, account, now)
    if closing:
        force_close(tape, control, account)

    book = row_book(tape, row)
    mid_half_ticks = touch(tape, book, 1) + touch(tape, book, -1)
    marked = 2 * account.cash + account.position * mid_half_ticks
    gain, account.marked_half_ticks = marked - account.marked_half_ticks, marked
    return gain * control.half_unit_ticks - control.fee_ticks * (account.lots_traded - lots_before)
