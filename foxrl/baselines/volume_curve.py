"""When in the trading day the volume comes."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.market.calendars import Calendar
from foxrl.market.records import DAY_NS
from foxrl.sim.config import SimConfig

_BINS = 288  # five minutes each
_PRIOR_SHARE = 0.25  # of an average bin's time: each bin gets that much at the mean rate, against its noise


def fit_rates(sim_config: SimConfig, starts: NDArray[Any]) -> list[float]:
    """Of each bin, against the mean. From one day, or without trades, the curve is flat."""
    market, steps = sim_config.market, np.arange(sim_config.horizon)
    lots, spans_ns = np.zeros(_BINS), np.zeros(_BINS)
    for market_data, accounts, first in sim_config.data_loader.windows(starts):
        rows = (starts[first:][: len(accounts), None] + steps).ravel()
        bins = _into_day_ns(market.calendar, market.row_ns[rows]) * _BINS // DAY_NS % _BINS
        traded = np.diff(market_data.row_volume)[accounts["start"][:, None] + steps]
        lots += np.bincount(bins, traded.ravel(), _BINS)
        spans_ns += np.bincount(bins, market.row_ns[rows + 1] - market.row_ns[rows], _BINS)
    if not (lots.any() and spans_ns.any()) or np.ptp(market.calendar.days_of(market.row_ns[starts])) == 0:
        return [1.0]
    prior_ns = _PRIOR_SHARE * spans_ns[spans_ns > 0].mean()
    rates: list[float] = ((lots * spans_ns.sum() / lots.sum() + prior_ns) / (spans_ns + prior_ns)).tolist()
    return rates


class VolumeCurve:
    def __init__(self, calendar: Calendar, rates: Sequence[float]) -> None:
        self._calendar, self._so_far = calendar, np.append(0, np.cumsum(rates))
        self._shares_of_a_day = np.linspace(0, 1, len(self._so_far))
        self._starts_ns = self._into_day_ns = np.zeros(0, np.int64)  # the latest that were new, in order

    def share(self, start_ns: NDArray[Any], part_ns: Any, whole_ns: Any) -> NDArray[Any]:
        """Of the usual volume within `whole_ns` of each start, the share that comes within `part_ns`."""
        first = self._into_day(start_ns)
        before, part, whole = (self._until(first + ns) for ns in (0, part_ns, whole_ns))
        return (part - before) / (whole - before)

    def _into_day(self, start_ns: NDArray[Any]) -> NDArray[Any]:
        """Each step asks for some of the same starts, and the calendar is slow."""
        places = np.searchsorted(self._starts_ns[:-1], start_ns)
        if len(self._starts_ns) and (self._starts_ns[places] == start_ns).all():
            return self._into_day_ns[places]
        self._starts_ns, places = np.unique(start_ns, return_inverse=True)
        self._into_day_ns = _into_day_ns(self._calendar, self._starts_ns)
        return self._into_day_ns[places]

    def _until(self, into_day_ns: NDArray[Any]) -> NDArray[Any]:
        days = np.floor(time := into_day_ns / DAY_NS)
        return days * self._so_far[-1] + np.interp(time - days, self._shares_of_a_day, self._so_far)


def _into_day_ns(calendar: Calendar, times_ns: NDArray[Any]) -> NDArray[Any]:
    """By the exchange's own clock, so that summer time does not shift the curve."""
    days, place = np.unique(calendar.days_of(times_ns), return_inverse=True)
    return times_ns + DAY_NS - np.array([calendar.end_of(date.fromordinal(day)) for day in days])[place]
