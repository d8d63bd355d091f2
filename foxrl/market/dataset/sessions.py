"""Trading days, the days and hours that a user chose, and halts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from foxrl.errors import FoxrlError
from foxrl.market.blocks import HOUR_NS, BlockSlice
from foxrl.market.dataset.overlap import between
from foxrl.market.formats.facts import Status
from foxrl.market.records import DAY_NS, END_OF_TIME_NS, NANO

Period = tuple[int, int]  # in ns; the second is excluded

# CME opens then, and the European futures exchanges are closed.
_DAY_ZONE, _DAY_START = "America/Chicago", time(17)
_DAY = timedelta(days=1)


def trading_day(time_ns: int) -> date:
    return _trading_day(time_ns // HOUR_NS)


@cache
def _trading_day(hour: int) -> date:
    local = datetime.fromtimestamp(3600 * hour, ZoneInfo(_DAY_ZONE))
    return local.date() + _DAY * (local.time() >= _DAY_START)


@dataclass(frozen=True)
class Sessions:
    first_day: date | None
    last_day: date | None
    hours: tuple[time, time] | None
    zone: ZoneInfo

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

    def periods(self, slices: Sequence[BlockSlice]) -> list[Period]:
        if not self.hours:
            return [self.dates]
        utc_days = {block_slice.stats.first_ns // DAY_NS for block_slice in slices}
        days = {date(1970, 1, 1) + _DAY * (day + shift) for day in utc_days for shift in (-1, 0, 1, 2)}
        chosen = (day for day in sorted(days) if (self.first_day or day) <= day <= (self.last_day or day))
        return list(map(self._period, chosen))

    def period_at(self, time_ns: int) -> Period | None:
        if not self.hours:
            return self.dates
        days = (date(1970, 1, 1) + _DAY * (time_ns // DAY_NS + shift) for shift in (-1, 0, 1, 2))
        return next((period for period in map(self._period, days) if period[0] <= time_ns < period[1]), None)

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


def unhalted(statuses: Iterable[Status]) -> list[Period]:
    """A halt whose end is not on record lasts for the rest of its trading day."""
    periods, open_from = [], 0
    for status in statuses:
        if status.is_trading:
            open_from = min(open_from, status.ns)
        elif status.ns >= open_from:
            periods.append((open_from, status.ns))
            open_from = _ns(datetime.combine(trading_day(status.ns), _DAY_START), ZoneInfo(_DAY_ZONE))
    return [*periods, (open_from, END_OF_TIME_NS)]


def within(slices: Sequence[BlockSlice], periods: Iterable[Period]) -> list[BlockSlice]:
    """No episode runs from one period into the next."""
    kept: list[BlockSlice] = []
    for period in periods:
        if inside := between(slices, *period):
            kept += [replace(inside[0], follows_break=True) if kept else inside[0], *inside[1:]]
    return kept


def _clock_time(text: str) -> time:
    parts = [int(part) for part in text.split(":")]
    if not 2 <= len(parts) <= 3:
        raise ValueError(text)
    return time() if parts == [24, 0] else time(parts[0], parts[1], sum(parts[2:]))


def _ns(moment: datetime, zone: ZoneInfo) -> int:
    return int(moment.replace(tzinfo=zone).timestamp()) * NANO
