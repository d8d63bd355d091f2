"""When an exchange is open, by pandas_market_calendars: its sessions, breaks, half days and holidays."""

import warnings
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

from foxrl.errors import FoxrlError, suggest

Period = tuple[int, int]  # in ns; the second is excluded

_WITH_EXTENDED_HOURS = {"XNYS": "NYSE", "XNAS": "NASDAQ"}  # the library's names


@dataclass(frozen=True)
class Exchange:
    """One that `is_guessed` yields to the data: a day with records has the usual hours, holiday or not."""

    code: str
    is_guessed: bool = False

    @property
    def day_start(self) -> str:
        library = _library(self.code)
        return f"{library.open_time.hour if library.open_offset else 0:02}:00 {library.tz}"

    @cache  # noqa: B019 (there are few, and a live decision asks)
    def periods(self, day: date, is_extended: bool) -> list[Period]:
        """`is_extended` adds any trading before the open and after the close, but not after an early one."""
        times = _schedule(self.code, day.year).get(day)
        if times is None:
            return [self._usual(day, is_extended)] if self.is_guessed else []
        opens, closes = times["market_open"], times["market_close"]
        if is_extended and "pre" in times:
            opens, closes = times["pre"], closes if closes < self._usual(day, False)[1] else times["post"]
        pauses, goes_on = times.get("break_start", 0), times.get("break_end", 0)
        if opens < pauses < goes_on:
            return [(opens, min(pauses, closes)), *[(goes_on, closes)] * (goes_on < closes)]
        return [(opens, closes)]

    def _usual(self, day: date, is_extended: bool) -> Period:
        library = _library(self.code)
        ends = "market_open", "market_close"
        if is_extended and "pre" in library.regular_market_times:
            ends = "pre", "post"
        with warnings.catch_warnings(action="ignore"):
            opens, closes = (library.days_at_time([day], end).iloc[0].value for end in ends)
        return opens, closes


def exchange_of(named: str | None, guessed: str | None) -> Exchange | None:
    code = named or guessed
    return Exchange(code, is_guessed=not named) if code else None


@cache
def _library(code: str) -> Any:
    import pandas_market_calendars as calendars  # with pandas, it takes half a second

    names = {*calendars.get_calendar_names(), *_WITH_EXTENDED_HOURS}
    if code not in names:
        raise FoxrlError(
            f"loader.calendar={code} is unknown. Give an exchange's code, such as XNYS, or 24/7. "
            f"{suggest(code, [name for name in names if len(name) == 4])}"
        )
    with warnings.catch_warnings(action="ignore"):  # of breaks that an exchange has given up
        return calendars.get_calendar(_WITH_EXTENDED_HOURS.get(code, code))


@cache
def _schedule(code: str, year: int) -> dict[date, dict[str, int]]:
    """A time that a day lacks is far below zero."""
    with warnings.catch_warnings(action="ignore"):
        table = _library(code).schedule(date(year, 1, 1), date(year, 12, 31), market_times="all")
    return {
        day.date(): {name: moment.value for name, moment in times.items()}
        for day, times in table.to_dict("index").items()
    }
