"""The days and hours that a user chose, on an instrument's calendar and within its exchange's sessions."""

from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo

import numpy as np
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.market.calendars import FUTURES, Calendar, local_ns, zone_named
from foxrl.market.exchanges import Exchange, Period
from foxrl.market.records import DAY_NS, END_OF_TIME_NS

_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Sessions:
    first_day: date | None = None
    last_day: date | None = None
    hours: tuple[time, time] | None = None
    zone: tzinfo = UTC
    calendar: Calendar = FUTURES
    exchange: Exchange | None = None

    @classmethod
    def parse(
        cls, first_day: date | None, last_day: date | None, hours: str | None, timezone: str
    ) -> "Sessions":
        if first_day and last_day and last_day < first_day:
            raise FoxrlError(f"loader.last_day={last_day} is before loader.first_day={first_day}. Swap them.")
        zone = zone_named(timezone, "loader")
        try:
            opens, closes = map(_clock_time, hours.split("-")) if hours else (time(), time())
        except ValueError:
            raise FoxrlError(f"loader.hours={hours} is not possible. Write them as in 08:30-15:00.") from None
        return cls(first_day, last_day, (opens, closes) if hours else None, zone)

    def on(self, day_start: str, exchange: Exchange | None = None) -> "Sessions":
        return replace(self, calendar=Calendar.of(day_start), exchange=exchange)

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
        """In order, up to the first after `last_ns` or further: the times that no episode runs across."""
        days = self._days(first_ns, last_ns)
        of_hours = (self._period(day)[1] for day in days if self.hours)
        return np.unique([*map(self.calendar.end_of, days), *of_hours, *self._opens_and_closes(days)])

    def is_open(self, time_ns: int) -> bool:
        """Whether the exchange is, as far as that is known."""
        if not self.exchange:
            return True
        return bool(bisect(self._opens_and_closes(self._days(time_ns, time_ns)), time_ns) % 2)

    def spell_at(self, time_ns: int) -> tuple[bool, int]:
        """Whether one may trade then, by the hours and the exchange, and when that changes within a day."""

        def may_trade(at_ns: int) -> bool:
            return self.is_open(at_ns) and self.period_at(at_ns) is not None

        days, is_open = self._days(time_ns, time_ns), may_trade(time_ns)
        edges = sorted({*self._opens_and_closes(days), *(edge for day in days for edge in self._period(day))})
        later = (edge for edge in edges if time_ns < edge < time_ns + DAY_NS)
        return is_open, next((edge for edge in later if may_trade(edge) != is_open), END_OF_TIME_NS)

    def _days(self, first_ns: int, last_ns: int) -> list[date]:
        first, last = (self.calendar.day_of(time_ns).toordinal() for time_ns in (first_ns, last_ns))
        return list(map(date.fromordinal, range(first - 1, last + 2)))

    def _opens_and_closes(self, days: Iterable[date]) -> list[int]:
        """Whoever names hours may trade before the open and after the close, where the exchange does."""
        if not (exchange := self.exchange):
            return []
        return [edge for day in days for period in exchange.periods(day, bool(self.hours)) for edge in period]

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
