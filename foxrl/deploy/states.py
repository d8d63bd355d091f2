"""The two state machines of a live policy. Each table says what every event does in every state."""

from enum import StrEnum, auto
from typing import Any


class OrderState(StrEnum):
    WORKING = auto()  # it was sent, and may fill
    UNWANTED = auto()  # its cancel is to be sent, or sent again
    CANCELLING = auto()  # its cancel is on the way
    FILLED = auto()
    GONE = auto()  # cancelled, rejected or expired. A fill may still be reported.
    RECONCILED = auto()  # whatever became of it is in the position that the user gave


class Stage(StrEnum):
    """Of a parent order. A policy that trades or quotes starts itself again whenever it is done."""

    IDLE = auto()
    WAITING = auto()  # for its first row
    WORKING = auto()
    CLOSING = auto()  # until nothing rests and the position is what it should be
    DONE = auto()
    FAILED = auto()


def _table(states: type[StrEnum], text: str) -> dict[tuple[Any, str], Any]:
    """A dot leaves the state as it is. A dash marks an event that cannot happen there."""
    events, *rows = map(str.split, text.strip().splitlines())
    return {
        (states(state), event): states(state if after == "." else after)
        for state, *cells in rows
        for event, after in zip(events, cells, strict=True)
        if after != "-"
    }


# A fill that leaves lots to fill, and a bust, change only the position.
NEXT_ORDER_STATE: dict[tuple[OrderState, str], OrderState] = _table(
    OrderState,
    """
                withdraw  send_cancel  refusal   last_fill  gone  reconcile
    working     unwanted  cancelling   .         filled     gone  reconciled
    unwanted    .         cancelling   .         filled     gone  reconciled
    cancelling  .         .            unwanted  filled     gone  reconciled
    filled      .         -            .         .          .     reconciled
    gone        .         -            .         filled     .     reconciled
    reconciled  .         -            .         .          .     .
    """,
)

# Only a policy that trades or quotes gets a fill or a bust of its own while it waits.
NEXT_STAGE: dict[tuple[Stage, str], Stage] = _table(
    Stage,
    """
             start    open     close    settle  fill     bust     stop  fail    reconcile
    idle     waiting  -        -        -       .        .        .     failed  .
    waiting  -        working  -        -       closing  closing  idle  failed  .
    working  -        -        closing  -       .        .        idle  failed  .
    closing  -        -        -        done    .        .        idle  failed  .
    done     waiting  -        -        -       .        failed   idle  failed  .
    failed   -        -        -        -       .        .        .     .       idle
    """,
)
