"""One step of an episode: the reference for kernels/cuda/episode.cuh.

A parent order to buy is a short position that must be closed, so both tasks share every rule.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.sim.book import Tape, compiled, mid_half_ticks, row_book, touch
from foxrl.sim.exchange import draw_fill, force_close, order_terms, run_until, submit
from foxrl.sim.journal import Journal
from foxrl.sim.orders import AT_MARKET, LEVEL, ORDER_MASK, Order

# These follow the market's inputs, in this order. All but the second may be left out.
ADAPTER_INPUTS = ("lot_carried", "order_lots")
OWN_INPUTS = ("position", "step_normalized", "lots_in_flight")
WORKING_ORDER_INPUTS = ("order_side", "order_ticks_from_touch", "order_queue_ahead")
SIDE_INPUT = "side"
MOST_MIRRORED = 16  # of the market's inputs, counted from the last
_MOST_TICKS_SHOWN = 4
_MOST_AHEAD_SHOWN = 100_000
_LOG_AHEAD_SCALE = 5


@compiled
def lots_in_flight(control: Any, account: Any, sent: NDArray[np.int32]) -> int:
    """What the market orders that are still travelling will add to the position, if they fill."""
    position = account.position
    for order in sent[account.arrived : account.step]:
        if order != Order.WAIT and LEVEL[order & ORDER_MASK] == AT_MARKET:
            side, lots = order_terms(control, position, order)
            position += side * lots * (abs(position + side * lots) <= control.max_position)
    return position - account.position


@compiled
def observe(
    tape: Tape, control: Any, account: Any, sent: NDArray[np.int32], observation: NDArray[np.float32]
) -> None:
    row, market_inputs = account.start + account.step, tape.features.shape[1]
    for column in range(market_inputs):
        from_last = market_inputs - 1 - column
        is_mirrored = from_last < MOST_MIRRORED and control.mirrored >> from_last & 1
        observation[column] = tape.features[row, column] * (account.side if is_mirrored else 1)
    own = observation[market_inputs:]
    if control.continuous:
        own[0], own[1] = account.carried, account.working_lots / control.max_position
        own = own[len(ADAPTER_INPUTS) :]
    own[0] = (abs(account.position) if control.executes else account.position) / control.max_position
    own[1] = account.step / control.horizon
    own[2] = account.side * lots_in_flight(control, account, sent) / control.max_position
    if len(own) >= len(OWN_INPUTS) + len(WORKING_ORDER_INPUTS):
        side = account.working_side
        behind = side * (touch(tape, row_book(tape, row), side) - account.working_price)
        own[3] = account.side * side
        own[4] = max(-1, min(behind / (_MOST_TICKS_SHOWN * control.units_a_tick), 1))
        own[5] = np.log1p(min(account.ahead, _MOST_AHEAD_SHOWN)) / _LOG_AHEAD_SCALE
    if len(own) % 3:
        own[-1] = account.side


@compiled
def gate(tape: Tape, control: Any, account: Any, order: int) -> int:
    """Without confidence in the alpha, only orders that lower risk go out."""
    side, lots = order_terms(control, account.position, order)
    lowers_risk = lots == 0 or abs(account.position + side * lots) < abs(account.position)
    confident = tape.confidence[account.start + account.step] >= control.threshold
    return order if confident or lowers_risk else Order.WAIT.value


@compiled
def advance(
    journal: Journal,
    tape: Tape,
    requeue: Any,
    control: Any,
    account: Any,
    sent: NDArray[np.int32],
    order: int,
) -> float:
    """Sends an order, moves to the next row and returns the reward. `sent` holds the orders in flight."""
    order = sent[account.step] = gate(tape, control, account, order)
    account.travelling += order != Order.WAIT
    account.length += not control.executes or account.position != 0
    account.step += 1
    row, lots_before = account.start + account.step, account.lots_traded
    closing = account.step == control.horizon
    now = tape.row_arrival[row] if closing else tape.row_event[row]
    while account.arrived < account.step:
        sent_at = account.start + account.arrived
        # An order that meets this row's own book does so after the row's decision.
        if tape.row_arrival[sent_at] >= now and not closing:
            break
        run_until(journal, tape, requeue, control, account, tape.row_arrival[sent_at])
        account.arrived += 1
        submit(journal, tape, control, account, sent[account.arrived - 1], row_book(tape, sent_at))
    run_until(journal, tape, requeue, control, account, now)
    if control.drawn_lots and account.working_side:
        draw_fill(journal, tape, control, account, row - 1)
    if closing:
        force_close(journal, tape, control, account)

    marked = 2 * account.cash + account.position * mid_half_ticks(tape, row_book(tape, row))
    gain, account.marked_half_ticks = marked - account.marked_half_ticks, marked
    return gain * control.half_unit_ticks - control.fee_ticks * (account.lots_traded - lots_before)
