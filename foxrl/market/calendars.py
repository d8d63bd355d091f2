"""When one trading day ends and the next begins."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from foxrl.contracts.data import FUTURES_DAY
from foxrl.errors import FoxrlError
from foxrl.market.records import HOUR_NS, NANO

US_EQUITIES_DAY = "00:00 America/New_York"
_DAY = timedelta(days=1)
_STUB_SHARE = 0.1  # of the median day's rows


@dataclass(frozen=True)
class Calendar:
    """A day that starts after noon has the date on which it ends."""

    hour: int
    zone: tzinfo

    @classmethod
    def of(cls, day_start: str = FUTURES_DAY) -> "Calendar":
        hour, _, zone = day_start.partition(":00 ")
        try:
            return cls(time(int(hour)).hour, ZoneInfo(zone))
        except (KeyError, ValueError, OSError):
            raise FoxrlError(
                f"A day cannot start at {day_start!r}. Give a whole hour and a zone, as in {FUTURES_DAY!r}."
            ) from None

    def day_of(self, time_ns: int) -> date:
        return _day_of(self, time_ns // HOUR_NS)

    def end_of(self, day: date) -> int:
        return local_ns(datetime.combine(day + _DAY * (self.hour <= 12), time(self.hour)), self.zone)

    def days_of(self, times_ns: NDArray[np.int64]) -> NDArray[np.int64]:
        """As ordinals."""
        hours, place = np.unique(times_ns // HOUR_NS, return_inverse=True)
        return np.array([_day_of(self, hour).toordinal() for hour in hours.tolist()], np.int64)[place]

    def first_of_each_day(self, times_ns: NDArray[np.int64]) -> NDArray[Any]:
        """As places in these ordered times. A stub, like an evening's tail, joins the day before."""
        hours, first_of_hour = np.unique(times_ns // HOUR_NS, return_index=True)
        first = first_of_hour[np.unique(self.days_of(hours * HOUR_NS), return_index=True)[1]]
        counts = np.diff(first, append=len(times_ns))
        whole = first[counts >= _STUB_SHARE * np.median(counts)] if len(counts) else first
        return np.append(0, whole[1:])


FUTURES = Calendar.of()


def zone_named(name: str, group: str) -> tzinfo:
    """`group` is that of the setting."""
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise FoxrlError(
            f"{group}.timezone={name} is unknown. Give a name such as America/Chicago."
        ) from None


def local_ns(moment: datetime, zone: tzinfo) -> int:
    return int(moment.replace(tzinfo=zone).timestamp()) * NANO


@cache
def _day_of(calendar: Calendar, hour: int) -> date:
    local = datetime.fromtimestamp(3600 * hour, calendar.zone)
    return local.date() + _DAY * ((local.hour >= calendar.hour) - (calendar.hour <= 12))
