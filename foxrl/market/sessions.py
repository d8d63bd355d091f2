"""Trading days, and the days and hours that a user chose."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.market.records import DAY_NS, END_OF_TIME_NS, HOUR_NS, NANO

Period = tuple[int, int]  # in ns; the second is excluded

# CME opens then, and the European futures exchanges are closed.
_DAY_ZONE, _DAY_START = "America/Chicago", time(17)
_DAY = timedelta(days=1)
_STUB_SHARE = 0.1  # of the median day's rows


def trading_day(time_ns: int) -> date:
    return _trading_day(time_ns // HOUR_NS)


def end_of(day: date) -> int:
    """Of a trading day."""
    return _ns(datetime.combine(day, _DAY_START), ZoneInfo(_DAY_ZONE))


def trading_days(times_ns: NDArray[np.int64]) -> NDArray[np.int64]:
    """As ordinals."""
    hours, place = np.unique(times_ns // HOUR_NS, return_inverse=True)
    return np.array([_trading_day(hour).toordinal() for hour in hours.tolist()], np.int64)[place]


def first_of_each_day(times_ns: NDArray[np.int64]) -> NDArray[Any]:
    """As places in these times, which are in order. A stub, like an evening's tail, joins the day before."""
    hours, first_of_hour = np.unique(times_ns // HOUR_NS, return_index=True)
    first = first_of_hour[np.unique(trading_days(hours * HOUR_NS), return_index=True)[1]]
    counts = np.diff(first, append=len(times_ns))
    whole = first[counts >= _STUB_SHARE * np.median(counts)] if len(counts) else first
    return np.append(0, whole[1:])


@cache
def _trading_day(hour: int) -> date:
    local = datetime.fromtimestamp(3600 * hour, ZoneInfo(_DAY_ZONE))
    return local.date() + _DAY * (local.time() >= _DAY_START)


@dataclass(frozen=True)
class Sessions:
    first_day: date | None = None
    last_day: date | None = None
    hours: tuple[time, time] | None = None
    zone: tzinfo = UTC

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
        first, last = (trading_day(time_ns).toordinal() for time_ns in (first_ns, last_ns))
        days = list(map(date.fromordinal, range(first - 1, last + 2)))
        return np.unique([*map(end_of, days), *(self._period(day)[1] for day in days if self.hours)])

    def time_of(self, moment: date | datetime) -> int:
        """A date begins when its hours do. A time without an offset is in the zone."""
        if not isinstance(moment, datetime):
            return self._period(moment)[0]
        return _ns(moment.replace(microsecond=0), moment.tzinfo or self.zone) + 1000 * moment.microsecond

    def _period(self, day: date) -> Period:
        """Hours that run over midnight belong to the day on which they end."""
        opens, closes = self.hours or (time(), time())
        to_midnight = closes == time()
        overnight = closes <= opens and not to_midnight
        start, end = (
            datetime.combine(day - _DAY * overnight, opens),
            datetime.combine(day + _DAY * to_midnight, closes),
        )
        return _ns(start, self.zone), _ns(end, self.zone)


def _clock_time(text: str) -> time:
    parts = [int(part) for part in text.split(":")]
    if not 2 <= len(parts) <= 3:
        raise ValueError(text)
    return time() if parts == [24, 0] else time(parts[0], parts[1], sum(parts[2:]))


def _ns(moment: datetime, zone: tzinfo) -> int:
    return int(moment.replace(tzinfo=zone).timestamp()) * NANO
