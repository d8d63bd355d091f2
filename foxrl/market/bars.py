"""A market of bars, which has quotes around each close but no queues."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from foxrl.config.schema import TableSettings
from foxrl.config.validate import Text, Tick
from foxrl.contracts.data import Feed
from foxrl.doubts import Doubt
from foxrl.files import user_path
from foxrl.market.alpha.columns import carried_forward
from foxrl.market.alpha.timed_table import TimedTable
from foxrl.market.breaks import sessions_of
from foxrl.market.calendars import Calendar
from foxrl.market.dataset.shards import sha256
from foxrl.market.events import BOOK, MAX_TICKS, PRICE, SIZE, Events
from foxrl.market.exchanges import exchange_of
from foxrl.market.formats.streams import BadFile
from foxrl.market.fxcache import Bars, read_fxcache
from foxrl.market.instrument import Instrument
from foxrl.market.records import ASK, BID, DEPTH, NANO
from foxrl.market.rows import Market
from foxrl.market.sampling import FEATURES, ROW, SEGMENT, WINDOW_ROWS, Cause
from foxrl.market.sessions import Sessions

UNITS_A_TICK = 100  # a close plus half a spread need not be a whole tick
_ROUNDING = 1e-3  # of a unit
_SHORTEST_GAP_S, _GAP_IN_BARS = 60, 5
_STANDARD_ERRORS = 3
_JUMP_SHARE, _JUMP_IN_MOVES = 0.3, 50


@dataclass(frozen=True)
class BarRequest(TableSettings):
    """The fields are the keys of conf/loader/fxcache.yaml."""

    path: Text
    real_spread: bool | None
    columns: list[Text] | Text | None
    tick: Tick | None
    tick_value: PositiveFloat | None
    level_lots: Annotated[int, Field(ge=1, le=10**9)]
    max_gap_s: Annotated[float, Field(gt=0, le=1e9)] | None
    spread_ticks: Annotated[float, Field(ge=1, le=1e5)] | None = None
    calendar: Text | None = None

    def open(self) -> Market:
        path = user_path(self.path)
        chosen = [self.columns] if isinstance(self.columns, str) else self.columns
        bars = read_fxcache(table := TimedTable(path, self, "loader"), chosen)
        tick = self.tick or bars.about.tick or _evident_tick(path, bars)
        rows = np.zeros(len(bars.ns), ROW)
        rows["ns"], rows["event"] = bars.ns, np.arange(len(rows))
        first = np.flatnonzero(self._breaks(bars))
        rows["segment"] = np.repeat(np.arange(len(first)), np.diff(first, append=len(rows)))
        segments = _segments(rows, first, bars)
        is_played = np.diff(sessions_of(segments, None)[rows["segment"]]) == 0
        spread = self._spread(path, bars, tick)
        doubts = [*bars.about.doubts, *self._spread_doubts(path, bars, tick, spread, is_played)]
        if not (self.trust or bars.about.tick):  # foxrl's own bars are the mids of a book
            doubts += _check_prices(path, bars, is_played)
        rows["touch"][:, :, PRICE] = _quotes(path, bars.known["close"], tick, spread)
        rows["touch"][:, :, SIZE] = self.level_lots

        state = {name: bars.known[name] for name in (*FEATURES, "alpha_logit") if name in bars.known}
        signals = carried_forward(path, state | bars.others)
        for name, values in (_derived_features(rows, first, bars.known["close"], tick) | state).items():
            if name in FEATURES:
                rows[name] = values
        exchange = exchange_of(self.calendar, bars.about.calendar)
        day_start = exchange.day_start if exchange and self.calendar else bars.about.day_start
        stored_value = bars.about.tick_value and bars.about.tick_value * tick / (bars.about.tick or tick)
        feed = Feed(
            name=bars.about.name or path.name,
            chunks=(),
            tick_nano=round(tick * NANO),
            snapshot_interval=1,
            tick_value=self.tick_value or stored_value,
            currency=bars.about.currency,
            synthetic=bars.about.synthetic,
            sources={str(path): sha256(path)},
            has_times=bars.has_times,
            day_start=day_start,
            has_zone=table.has_zone,
        )
        vouched_for = [*bars.others, "alpha_logit"] * table.is_vouched_for
        signals = replace(
            signals, alpha_logit=state.get("alpha_logit"), columns=bars.others, vouched_for=vouched_for
        )
        instrument = Instrument(
            matching=bars.about.matching, sessions=Sessions().on(day_start, exchange) if exchange else None
        )
        return Market(
            feed,
            _BarBooks(rows),
            rows,
            segments,
            signals,
            UNITS_A_TICK,
            instrument,
            doubts=tuple(doubt.logged() for doubt in doubts),
        )

    def instruments(self) -> list[str]:
        return TimedTable(user_path(self.path), self, "loader").symbols()

    def _breaks(self, bars: Bars) -> NDArray[np.bool_]:
        breaks, pauses_s = bars.follows_break.copy(), np.diff(bars.ns) / NANO
        if self.max_gap_s or not bars.has_segments:
            breaks[1:] |= pauses_s > (
                self.max_gap_s or max(_SHORTEST_GAP_S, _GAP_IN_BARS * np.median(pauses_s))
            )
        breaks[0] = True
        return breaks

    def _spread(self, path: Path, bars: Bars, tick: float) -> NDArray[Any]:
        """That is paid, in ticks."""
        stored = _stored_spread(bars, tick)
        if self.real_spread and stored is None:
            raise BadFile(path, "has no spread_bps column, which loader.real_spread=true needs.")
        if stored is None or self.real_spread is False:
            return np.full(len(bars.ns), self.spread_ticks or 1.0)
        return np.maximum(stored, self.spread_ticks or 1)

    def _spread_doubts(
        self, path: Path, bars: Bars, tick: float, paid: NDArray[Any], is_played: NDArray[np.bool_]
    ) -> Iterator[Doubt]:
        """A close that is the last trade bounces between bid and ask, which looks like a profit to be had."""
        stored, way_out = _stored_spread(bars, tick), "Give a column spread_bps, or set loader.spread_ticks."
        bounce = 0 if bars.about.tick else _least_bounce(np.diff(bars.known["close"])[is_played] / tick)
        if stored is None and self.real_spread is None and not self.spread_ticks:
            yield Doubt("spread", f"{path} has no spread, so the cost of trading is unknown. {way_out}")
        elif stored is not None and stored.mean() > 1.05 * paid.mean():
            yield Doubt(
                "spread",
                f"The stored spread averages {stored.mean():.2f} ticks, and loader.real_spread=false pays "
                f"{paid.mean():g}. Leave that setting out.",
            )
        elif bounce > paid.mean():
            yield Doubt(
                "spread",
                f"The closes of {path} bounce as over a spread of at least {bounce:.1f} ticks, and this run "
                f"pays {paid.mean():.1f}. {way_out}",
            )


def _least_bounce(moves: NDArray[Any]) -> float:
    """The spread that the reversal of successive moves implies (Roll 1984), less what may be chance."""
    reversals = -moves[1:] * moves[:-1]
    if len(reversals) < 2:
        return 0.0
    return 2 * float(
        np.sqrt(max(reversals.mean() - _STANDARD_ERRORS * reversals.std() / len(reversals) ** 0.5, 0))
    )


def _quotes(path: Path, close: NDArray[Any], tick: float, spread: NDArray[Any]) -> NDArray[Any]:
    mid, half = np.rint(close / tick * UNITS_A_TICK), np.ceil(spread / 2 * UNITS_A_TICK - _ROUNDING)
    if (np.abs(mid) + half + DEPTH * UNITS_A_TICK).max() >= MAX_TICKS:
        raise BadFile(
            path,
            f"has quotes beyond the limit of {MAX_TICKS // UNITS_A_TICK:,} ticks of {tick:g}. "
            "Check loader.tick.",
        )
    return np.column_stack([mid - half, mid + half])


class _BarBooks:
    def __init__(self, rows: NDArray[Any]) -> None:
        self._rows = rows

    def unpack(self, event_ranges: Sequence[range]) -> Events:
        rows = np.concatenate(
            [self._rows[event_range.start : event_range.stop] for event_range in event_ranges]
        )
        events = np.zeros((len(rows), 3), np.int32)
        events[:, BOOK] = np.arange(len(rows))
        levels = np.repeat(rows["touch"][:, :, None], DEPTH, axis=2)
        levels[:, BID, :, PRICE] -= UNITS_A_TICK * np.arange(DEPTH, dtype=np.int32)
        levels[:, ASK, :, PRICE] += UNITS_A_TICK * np.arange(DEPTH, dtype=np.int32)
        return Events(events, rows["ns"].copy(), levels)


def _check_prices(path: Path, bars: Bars, is_played: NDArray[np.bool_]) -> list[Doubt]:
    """`is_played` says, for each step between bars, whether an episode could take it."""
    close, moves = bars.known["close"], np.diff(bars.known["close"])
    bars.labels.refuse_separate_prices(close, is_played)
    is_large = np.abs(moves) > _JUMP_SHARE * np.maximum(np.abs(close[1:]), np.abs(close[:-1]))
    usual = np.abs(moves[~is_large & (moves != 0)])
    # A spread's price may pass through zero, in moves of its usual size.
    is_jump = is_large & (np.abs(moves) > _JUMP_IN_MOVES * (np.median(usual) if len(usual) else 0))
    jumps = np.flatnonzero(is_jump & is_played & (len(usual) > 0 or is_large.mean() < _JUMP_SHARE))
    for step in jumps.tolist():
        if name := bars.labels.changing_at(step + 1):
            raise bars.labels.refusal(
                name, f"jumps from {close[step]:g} to {close[step + 1]:g} at a new label"
            )
    if not len(jumps):
        return []
    step, signs = jumps[0], np.sign(moves[is_jump])
    row = step + (abs(close[step + 1] - np.median(close)) >= abs(close[step] - np.median(close)))
    found = f"{close[row]:g} is far from the {close[2 * step + 1 - row]:g} beside it"
    if signs.min() < signs.max() or close[row] == 0 or step in (0, len(moves) - 1):
        bars.refuse(
            path, np.arange(len(close)) == row, "close", f"{found}. Correct it, or set loader.trust=true."
        )
    text = (
        f"In {path}, the close of row {bars.row_numbers[row]:,} jumps: {found}. A split would count as "
        "profit. Adjust the prices, or set loader.trust=true if the move was real."
    )
    return [Doubt("price_jump", text)]


def _stored_spread(bars: Bars, tick: float) -> NDArray[Any] | None:
    """In ticks. Basis points say nothing where the close is not positive, as that of a spread may be."""
    close, in_ticks = bars.known["close"], bars.known.get("spread_ticks")
    if "spread_bps" not in bars.known:
        return None if in_ticks is None else np.nan_to_num(in_ticks)
    spread = bars.known["spread_bps"] * np.abs(close) / 1e4 / tick
    return spread if in_ticks is None else np.where(close > 0, spread, np.nan_to_num(in_ticks))


def _evident_tick(path: Path, bars: Bars) -> float:
    """The narrowest spread, if all quotes keep to it. Too small a guess would make trading too cheap."""
    spread = _stored_spread(bars, 1.0)
    if spread is not None and (spread > 0).any():
        tick, bid = float(f"{spread[spread > 0].min():.7g}"), bars.known["close"] - spread / 2
        steps = np.concatenate([spread, np.diff(bid)]) / tick
        if tick >= 1 / NANO and np.abs(steps - np.rint(steps)).max() < 0.01:
            return tick
    raise BadFile(path, "does not show its tick. Give it, as in loader.tick=0.25.")


def _derived_features(
    rows: NDArray[Any], first: NDArray[Any], close: NDArray[Any], tick: float
) -> dict[str, Any]:
    """For a table that lacks them. What bars cannot tell stays constant."""
    spread = (rows["touch"][:, ASK, PRICE] - rows["touch"][:, BID, PRICE]) / UNITS_A_TICK
    before = close[np.maximum(rows["event"] - WINDOW_ROWS, first[rows["segment"]])]
    growth = np.divide(close, before, out=np.ones(len(close)), where=(close > 0) & (before > 0))
    return {
        "spread_ticks": spread,
        "spread_bps": np.divide(1e4 * spread * tick, close, out=np.zeros(len(close)), where=close > 0),
        "mid_drift_5": 1e4 * np.log(growth),
        "l1_imbalance": 0.5,
    }


def _segments(rows: NDArray[Any], first: NDArray[Any], bars: Bars) -> NDArray[Any]:
    segments, last = np.zeros(len(first), SEGMENT), np.append(first[1:], len(rows)) - 1
    segments["books"] = last - first + 2  # as if each began with a book that is no row
    segments["last_event"] = last
    segments["first_ns"] = rows["ns"][first]
    segments["last_ns"] = rows["ns"][last]
    is_foreseen = bars.follows_break[first]
    days_of = Calendar.of(bars.about.day_start).days_of
    is_foreseen[1:] |= days_of(segments["first_ns"][1:]) != days_of(segments["last_ns"][:-1])
    segments["cause"] = np.select([first == 0, is_foreseen], [Cause.START, Cause.NEW_SESSION], Cause.GAP)
    return segments
