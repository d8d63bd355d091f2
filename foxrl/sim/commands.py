"""Commands as the simulator takes them: packed into integers, as core/commands.h lays them out."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.commands import NUMBERED, Action, Command, OrderCode
from foxrl.errors import FoxrlError
from foxrl.market.records import DEPTH
from foxrl.sim.core.library import DECLARED, call

MOST_LEGS, MOST_LOTS, _MOST_TICKS = DECLARED.constant("MOST_LEGS"), 2**27 - 1, 2**15 - 1
KINDS = {kind: DECLARED.constant(kind.upper()) for kind in ("keep", "cancel", "market", "limit")}
_SIDE_BIT, _DEPTH_BIT, _PERCENT_BIT, _SHORT_BIT, _TICKS_BIT, LOTS_BIT, _HALVES_BIT = (
    DECLARED.constant(f"{field}_BIT")
    for field in ("SIDE", "DEPTH", "PERCENT", "SHORT", "TICKS", "LOTS", "HALVES")
)
_TIMES = [halves / 2 for halves in range(1, 16)]
_RANGES = {
    "side": (-1, 1),
    "lots": (0, MOST_LOTS),
    "depth": (0, DEPTH - 1),
    "spread_percent": (0, 100),
    "ticks": (-_MOST_TICKS, _MOST_TICKS),
}


def packed(command: Command) -> int:
    if not isinstance(command, Command) or command.kind not in KINDS:
        raise FoxrlError(f"{command!r} is no Command of one of these kinds: {', '.join(KINDS)}.")
    for field, (lowest, highest) in _RANGES.items():
        value = getattr(command, field)
        if not isinstance(value, Integral) or not lowest <= int(value) <= highest:
            raise FoxrlError(
                f"In {command}, {field} should be a whole number from {lowest:,} to {highest:,}."
            )
    if command.times not in _TIMES:
        raise FoxrlError(f"In {command}, times should be a multiple of 0.5, from 0.5 to {_TIMES[-1]}.")
    if command.kind in ("keep", "cancel"):
        return KINDS[command.kind]
    side, lots, depth, percent, ticks = map(int, command[1:6])
    price = depth << _DEPTH_BIT | percent << _PERCENT_BIT | (ticks & 0xFFFF) << _TICKS_BIT
    price |= bool(command.short_of_mid) << _SHORT_BIT
    return (
        KINDS[command.kind]
        | (side & 3) << _SIDE_BIT
        | price
        | lots << LOTS_BIT
        | (int(2 * command.times) ^ 2) << _HALVES_BIT
    )


class Unpacked(NamedTuple):
    """The fields of core/commands.h, each as an array."""

    kind: Any
    side: Any
    lots: Any
    halves: Any
    depth: Any
    spread_percent: Any
    ticks: Any
    short_of_mid: Any


def unpacked(commands: NDArray[np.int64]) -> Unpacked:
    fields = np.empty((*commands.shape, len(Unpacked._fields)), np.int64)
    call("unpack_commands", np.ascontiguousarray(commands), commands.size, fields)
    return Unpacked._make(np.moveaxis(fields, -1, 0))


class Send(IntEnum):
    """The numbered commands, packed, for rules to send."""

    WAIT, BUY, BUY_AT_BEST, BUY_AT_SECOND, SELL, SELL_AT_BEST, SELL_AT_SECOND = map(packed, NUMBERED[:7])
    FLATTEN, FLATTEN_AT_BEST, CANCEL = map(packed, NUMBERED[7:])


def sized(command: Any, lots: NDArray[Any]) -> NDArray[Any]:
    """A wait where there are no lots."""
    return np.where(lots > 0, lots.astype(np.int64) << LOTS_BIT | command, Send.WAIT)


def priced(command: int, depth: NDArray[Any], ticks: NDArray[Any]) -> NDArray[Any]:
    """A limit order that many ticks towards the far side from that level of our own."""
    offset = ticks.astype(np.int64).clip(-_MOST_TICKS, _MOST_TICKS) & 0xFFFF
    return offset << _TICKS_BIT | depth.astype(np.int64).clip(0, DEPTH - 1) << _DEPTH_BIT | command


def row_of(action: Action) -> tuple[Command, ...]:
    if isinstance(action, Command):
        return (action,)
    row: Any = action
    if isinstance(row, Sequence) and 1 <= len(row) <= MOST_LEGS:
        return tuple(row)
    if isinstance(action, Integral) and 0 <= int(action) < len(NUMBERED):
        return (NUMBERED[int(action)],)
    raise FoxrlError(
        f"The actions' orders should be numbers from 0 to {max(OrderCode):d}, or rows of 1 to {MOST_LEGS} "
        f"commands, not {action!r}."
    )


def command_table(actions: Iterable[Action]) -> NDArray[np.int64]:
    """[actions, legs]. A short row keeps what its last legs hold."""
    rows = [list(map(packed, row_of(action))) for action in actions]
    legs = max(map(len, rows))
    return np.array([row + [Send.WAIT] * (legs - len(row)) for row in rows], np.int64)


def any_limit_order(actions: Iterable[Action]) -> bool:
    return any(command.kind == "limit" for action in actions for command in row_of(action))


def name_of(action: Action) -> str:
    if isinstance(action, int):
        return list(Send)[action].name.lower()
    return " + ".join(map(_words, row_of(action)))


def _words(command: Command) -> str:
    changed = (field for field, usual in command._field_defaults.items() if getattr(command, field) != usual)
    given = [f"{field}={getattr(command, field)}" for field in changed]
    return " ".join([command.kind, *given])
