"""The terms that `policy.start` gives a parent order."""

import math
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

from foxrl.config.durations import MOST_STEPS, duration_ns
from foxrl.deploy.episode import ANY_PRICE
from foxrl.errors import FoxrlError
from foxrl.market.events import MAX_TICKS
from foxrl.market.records import DAY_NS, END_OF_TIME_NS, NANO, utc
from foxrl.messages import Warnings
from foxrl.sim.commands import MOST_LOTS
from foxrl.sim.config import SimConfig

Deadline = int | str | timedelta | datetime
_EARLIEST_NS = 365 * DAY_NS  # a larger number is a time, and no count


class LiveParent(NamedTuple):
    """Without a parent order, an episode has no lots."""

    side: int
    lots: int
    worst_price: int  # in ticks
    steps: int  # 0: they follow from one of these two
    length_ns: int = 0
    due_ns: int = END_OF_TIME_NS  # its latest close
    given_ns: int = 0  # the clock at `start`, which may be old


class Parents:
    """`row_ns` is the time between rows: the clock's, the usual one in training, or else unknown."""

    def __init__(self, sim_config: SimConfig, row_ns: float | None, warnings: Warnings) -> None:
        self._sim_config, self._row_ns, self._warnings = sim_config, row_ns, warnings

    def checked(
        self, side: int, lots: int | None, deadline: Deadline | None, limit_price: float | None, now_ns: int
    ) -> LiveParent:
        mandate, horizon = self._sim_config.mandate, self._sim_config.horizon
        if side not in ((mandate.side,) if mandate.side else (1, -1) if mandate.opening_lots else (1,)):
            known = (
                f"This policy knows only {mandate.side}"
                if mandate.side
                else "It is 1, or -1 for a parent to sell"
            )
            raise FoxrlError(f"side={side!r} is not possible. {known}.")
        if not mandate.opening_lots:
            if (lots, deadline, limit_price) != (None, None, None):
                raise FoxrlError(
                    "This policy works no parent order, so it takes no lots, deadline or limit_price."
                )
            return LiveParent(1, 0, ANY_PRICE, horizon)
        if lots is not None and not _is_count(lots, MOST_LOTS):
            raise FoxrlError(f"lots={lots!r} is not possible. It is a whole number from 1 to {MOST_LOTS:,}.")
        terms = int(side), int(lots or mandate.opening_lots), self._ticks(limit_price, int(side))
        parent = LiveParent(*terms, *self._timing(horizon if deadline is None else deadline, now_ns), now_ns)
        self._warn_outside("lots", parent.lots)
        if parent.steps:
            self._warn_outside("steps", parent.steps)
        if limit_price is not None and mandate.limit_ticks == math.inf:
            self._warn(
                "This policy was trained without a limit price. It keeps to one, but does not plan for it."
            )
        return parent

    def on_the_clock(self, parent: LiveParent, now_ns: int) -> LiveParent:
        """A length of time runs from the first row, but a silent feed must not put the close off."""
        if parent.length_ns and parent.due_ns == END_OF_TIME_NS and now_ns > parent.given_ns:
            return parent._replace(due_ns=now_ns + parent.length_ns + round(self._row_ns or 0))
        return parent

    def begun(self, parent: LiveParent, time_ns: int) -> LiveParent:
        """At its first row."""
        if parent.length_ns:
            return parent._replace(due_ns=min(parent.due_ns, time_ns + parent.length_ns))
        if not parent.steps:
            parent = parent._replace(steps=self._steps_in(parent.due_ns - time_ns))
            self._warn_outside("steps", parent.steps)
        return parent

    def _timing(self, deadline: Any, now_ns: int) -> tuple[int, int, int]:
        if _is_count(deadline, MOST_STEPS):
            return int(deadline), 0, END_OF_TIME_NS
        if isinstance(deadline, datetime) and deadline.tzinfo:
            deadline = _ns_in(deadline - datetime.fromtimestamp(0, UTC))
        if isinstance(deadline, Integral) and _EARLIEST_NS < int(deadline) < END_OF_TIME_NS:
            if int(deadline) <= now_ns:
                raise FoxrlError(f"The deadline {utc(int(deadline))} has passed. It is {utc(now_ns)}.")
            return 0, 0, int(deadline)
        try:
            length_ns = duration_ns(f"{_ns_in(deadline)}ns" if isinstance(deadline, timedelta) else deadline)
        except ValueError:
            raise FoxrlError(
                f"deadline={deadline!r} is not possible. Give a count of decisions up to {MOST_STEPS:,}, a "
                'length of time such as "5min", a datetime with a time zone, or nanoseconds since 1970.'
            ) from None
        return self._steps_in(length_ns), length_ns, END_OF_TIME_NS

    def _steps_in(self, length_ns: int) -> int:
        steps = int(length_ns // self._row_ns) if self._row_ns else self._sim_config.horizon
        return min(max(steps, 1), MOST_STEPS)

    def _ticks(self, limit_price: Any, side: int) -> int:
        """Rounded away from the far side."""
        if limit_price is None:
            return ANY_PRICE
        tick_nano = self._sim_config.market.feed.tick_nano
        if (
            not isinstance(limit_price, Real | Decimal)
            or not abs(float(limit_price)) * NANO < MAX_TICKS * tick_nano
        ):
            raise FoxrlError(
                f"limit_price={limit_price!r} is not possible. Give a price within {MAX_TICKS:,} ticks of 0."
            )
        return side * (side * round(float(limit_price) * NANO) // tick_nano)

    def _warn_outside(self, key: str, given: int) -> None:
        fewest, most = self._sim_config.parent_ranges[key]
        if not fewest <= given <= most:
            trained = f"{fewest:,} to {most:,}" if fewest < most else f"{most:,}"
            self._warn(f"This policy was trained on parents of {trained} {key}, and not {given:,}.")

    def _warn(self, cause: str) -> None:
        self._warnings.add(
            "outside_training", f"{cause} Its verdict does not cover this parent.", always=True
        )


def _is_count(value: Any, most: int) -> bool:
    return (
        isinstance(value, Real)
        and not isinstance(value, bool)
        and 1 <= float(value) <= most
        and not float(value) % 1
    )


def _ns_in(length: timedelta) -> int:
    return length // timedelta(microseconds=1) * 1000
