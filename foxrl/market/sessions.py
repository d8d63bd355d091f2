"""The days and hours that a user chose, on an instrument's calendar."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.market.calendars import FUTURES, Calendar, local_ns
from foxrl.market.records import DAY_NS, END_OF_TIME_NS

Period = tuple[int, int]  # in ns; the second is excluded

_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Sessions:
    first_day: date | None = None
    last_day: date | None = None
    hours: tuple[time, time] | None = None
    zone: tzinfo = UTC
    calendar: Calendar = FUTURES

    @classmethod
    def parse(
        cls, first_day: date | None, last_day: date | None, hours: str | None, timezone: str
    ) -> "Sessions":
        if first_day and last_day and last_day < first_day:
            raise FoxrlError(f"loader.last_day={last_day} is before loader.first_day={first_day}. Swap them.")
        try:
            zone = ZoneInfo(timezone)
        except (KeyError, ValueError, OSError):
            raise FoxrlError(
                f"loader.timezone={timezone} is unknown. Give a name such as America/Chicago."
            ) from None
        try:
            opens, closes = map(_clock_time, hours.split("-")) if hours else (time(), time())
        except ValueError:
            raise FoxrlError(f"loader.hours={hours} is not possible. Write them as in 08:30-15:00.") from None
        return cls(first_day, last_day, (opens, closes) if hours else None, zone)

    def on(self, day_start: str) -> "Sessions":
        return replace(self, calendar=Calendar.of(day_start))

    @property
    def dates(self) -> Period:
        return (
            self._period(self.first_day)[0] if self.first_day else 0,
            self._period(self.last_day)[1] if self.last_day else END_OF_TIME_NS,
        )

    def periods(self, times_ns: Iterable[int]) -> list[Period]:
        """Those around these times."""
        if not self.hours:
            return [self.dates]
        utc_days = {time_ns // DAY_NS for time_ns in times_ns}
        days = {date(1970, 1, 1) + _DAY * (day + shift) for day in utc_days for shift in (-1, 0, 1, 2)}
        chosen = (day for day in sorted(days) if (self.first_day or day) <= day <= (self.last_day or day))
        return list(map(self._period, chosen))

    def period_at(self, time_ns: int) -> Period | None:
        if not self.hours:
            return self.dates
        days = (date(1970, 1, 1) + _DAY * (time_ns // DAY_NS + shift) for shift in (-1, 0, 1, 2))
        return next((period for period in map(self._period, days) if period[0] <= time_ns < period[1]), None)

    def ends(self, first_ns: int, last_ns: int) -> NDArray[np.int64]:
        """Of the trading days and of the hours, in order, up to the first after `last_ns` or further."""
        first, last = (self.calendar.day_of(time_ns).toordinal() for time_ns in (first_ns, last_ns))
        days = list(map(date.fromordinal, range(first - 1, last + 2)))
        return np.unique(
            [*map(self.calendar.end_of, days), *(self._period(day)[1] for day in days if self.hours)]
        )

    def time_of(self, moment: date | datetime) -> int:
        """A date begins when its hours do. A time without an offset is in the zone."""
        if not isinstance(moment, datetime):
            return self._period(moment)[0]
        return local_ns(moment.replace(microsecond=0), moment.tzinfo or self.zone) + 1000 * moment.microsecond

    def _period(self, day: date) -> Period:
        """Hours that run over midnight belong to the day on which they end."""
        opens, closes = self.hours or (time(), time())
        to_midnight = closes == time()
        overnight = closes <= opens and not to_midnight
        start, end = (
            datetime.combine(day - _DAY * overnight, opens),
            datetime.combine(day + _DAY * to_midnight, closes),
        )
        return local_ns(start, self.zone), local_ns(end, self.zone)


def _clock_time(text: str) -> time:
    parts = [int(part) for part in text.split(":")]
    if not 2 <= len(parts) <= 3:
        raise ValueError(text)
    return time() if parts == [24, 0] else time(parts[0], parts[1], sum(parts[2:]))
