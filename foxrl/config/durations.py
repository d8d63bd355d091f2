"""Settings that are a length of time, such as 5s, and those that may be one or a count."""

import re
from decimal import Decimal
from functools import partial
from typing import Annotated, Any, TypeGuard

from pydantic import Field, PlainValidator, TypeAdapter, ValidationError

from foxrl.errors import FoxrlError

_UNIT_NS = {"h": 3600 * 10**9, "min": 60 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_DURATION = re.compile(rf"(\d+\.?\d*|\.\d+) ?({'|'.join(_UNIT_NS)})")
_LONGEST_NS = 10_000 * _UNIT_NS["h"]
_EXAMPLES = f"such as 500ms, 5s or 5min, in {', '.join(reversed(_UNIT_NS))}"
MOST_STEPS = 1_000_000


def is_duration(value: int | str) -> TypeGuard[str]:
    return isinstance(value, str)


def duration_ns(text: Any) -> int:
    if not (found := _DURATION.fullmatch(str(text))):
        raise ValueError(f"It should be a length of time, {_EXAMPLES}")
    length_ns = Decimal(found[1]) * _UNIT_NS[found[2]]
    if length_ns != int(length_ns) or not 0 < length_ns <= _LONGEST_NS:
        raise ValueError(
            f"It should be whole nanoseconds, above zero and at most {duration_text(_LONGEST_NS)}"
        )
    return int(length_ns)


def duration_text(length_ns: int) -> str:
    """In the largest unit that divides it, so that equal lengths have equal texts."""
    return next(
        f"{length_ns // unit_ns}{unit}" for unit, unit_ns in _UNIT_NS.items() if length_ns % unit_ns == 0
    )


def steps_in(horizon: int | str, interval: int | str, key: str = "horizon") -> int:
    """The decisions of an episode, at this `loader.snapshot_interval`."""
    if not isinstance(horizon, str):
        return horizon
    if not is_duration(interval):
        raise FoxrlError(
            f"{key}={horizon} is a time, but the rows are counted in events or bars, whose length in time "
            "varies. Give a count, or on order books a time such as loader.snapshot_interval=5s."
        )
    steps, left_over = divmod(duration_ns(horizon), duration_ns(interval))
    if left_over:
        nearest = duration_text(max(steps, 1) * duration_ns(interval))
        raise FoxrlError(
            f"{key}={horizon} is no multiple of loader.snapshot_interval={interval}. Try {key}={nearest}."
        )
    if steps > MOST_STEPS:
        raise FoxrlError(
            f"{key}={horizon} is {steps:,} decisions of loader.snapshot_interval={interval}, and the limit "
            f"is {MOST_STEPS:,}."
        )
    return steps


def _duration(value: Any) -> str:
    return duration_text(duration_ns(value))


def _count_or_duration(most: int, value: Any) -> int | str:
    if isinstance(value, str) and _DURATION.fullmatch(value):
        return _duration(value)
    try:
        count: int = TypeAdapter(Annotated[int, Field(ge=1, le=most)]).validate_python(value)
    except ValidationError as error:
        if isinstance(value, str):
            raise ValueError(f"It should be a whole number, or a length of time {_EXAMPLES}") from None
        raise ValueError(error.errors()[0]["msg"]) from None
    return count


Duration = Annotated[str, PlainValidator(_duration)]
Horizon = Annotated[int | str, PlainValidator(partial(_count_or_duration, MOST_STEPS))]
Interval = Annotated[int | str, PlainValidator(partial(_count_or_duration, 10**9))]
