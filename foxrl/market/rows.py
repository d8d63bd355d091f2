"""A market: decision rows, and the books between them."""

import hashlib
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.config.durations import duration_ns
from foxrl.contracts.data import Feed
from foxrl.doubts import Doubt
from foxrl.errors import FoxrlError
from foxrl.market.blocks import TRADE_LEVEL, BlockSlice
from foxrl.market.breaks import sessions_of, stretches_of
from foxrl.market.cache import Cache
from foxrl.market.calendars import Calendar
from foxrl.market.events import MAX_TICKS, PRICE, Books, PackedBooks
from foxrl.market.instrument import Instrument
from foxrl.market.packing import Packer
from foxrl.market.records import ASK, BID, NANO, utc
from foxrl.market.sampling import FEATURES, Sampler
from foxrl.market.sessions import Sessions
from foxrl.market.ticks import TickEvidence, Ticks
from foxrl.market.updates import Updates
from foxrl.store.provenance import code_sha256

log = logging.getLogger(__name__)

_MEMORY_A_ROW, _MEMORY_A_VALUE = 400, 16  # bytes at the peak of a run; the second is for added columns
_FEWEST_ONE_TICK_SHARE, SWAPPED_RATIO = 0.01, 3
ALL = slice(None)
ALPHA_INPUTS = ("alpha_logit", "alpha_confidence")


@dataclass(frozen=True)
class Signals:
    """What is known at each row besides the book."""

    alpha_logit: NDArray[Any] | None = None
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    first_row: int = 0  # before it, some of them are unknown
    label_horizon: int = 0  # rows that the alpha's labels looked ahead
    updates: Mapping[str, Updates] = field(default_factory=dict)  # of the columns, and of `alpha_logit`
    vouched_for: Sequence[str] = ()  # those of them whose stamps are known to be right

    @property
    def by_name(self) -> dict[str, NDArray[Any]]:
        return {**self.columns, **({} if self.alpha_logit is None else {ALPHA_INPUTS[0]: self.alpha_logit})}

    def delayed(self, row_ns: NDArray[np.int64]) -> "Signals":
        """Each by its own interval, and by a row at least."""
        late = {}
        for name, values in self.by_name.items():
            known = np.searchsorted(row_ns, row_ns - self.updates[name].interval_ns(), "right") - 1
            late[name] = values[np.minimum(known, np.arange(len(row_ns)) - 1).clip(0)]
        return replace(self, alpha_logit=late.pop(ALPHA_INPUTS[0], None), columns=late)


@dataclass(frozen=True)
class Market:
    feed: Feed
    books: Books
    rows: NDArray[Any]  # of `sampling.ROW`
    segments: NDArray[Any]  # of `sampling.SEGMENT`
    signals: Signals = Signals()
    units_a_tick: int = 1  # of its integer prices; only bars have quotes between ticks
    instrument: Instrument = field(default_factory=Instrument)
    halts_ns: Sequence[int] = ()  # when each began, in order
    doubts: tuple[Doubt, ...] = ()
    loader: object = None  # that read it from files
    stored_as: tuple[Cache, str] | None = None  # where its rows are cached, and under which key
    # The columns of its feature plugins, those of them that have a direction, and those that the rows lack.
    inputs: tuple[str, ...] = FEATURES
    signed: frozenset[str] = frozenset()
    computed: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def row_ns(self) -> NDArray[np.int64]:
        return np.array(self.rows["ns"])

    @cached_property
    def row_event(self) -> NDArray[np.int64]:
        return np.array(self.rows["event"])

    @cached_property
    def row_segment(self) -> NDArray[np.int64]:
        return np.array(self.rows["segment"])

    @cached_property
    def segment_session(self) -> NDArray[np.int64]:
        return sessions_of(self.segments, self.instrument.sessions, self.halts_ns)

    @cached_property
    def row_session(self) -> NDArray[np.int64]:
        return self.segment_session[self.row_segment]

    @cached_property
    def stretches(self) -> NDArray[Any]:
        return stretches_of(self.rows, self.segments, self.segment_session, self.instrument.sessions)

    def tick_tables(self, rows: Any) -> NDArray[Any]:
        ticks, times_ns = self.instrument.ticks, self.row_ns[rows]
        return ticks.tables_on(self.calendar.days_of(times_ns) if ticks.by_day else times_ns)

    @cached_property
    def row_tick(self) -> NDArray[Any]:
        """At each row's bid, in the finest ticks."""
        if not self.instrument.ticks.by_day:
            return np.broadcast_to(1, len(self))
        return self.instrument.ticks.at(self.tick_tables(ALL), self.touch[:, BID, PRICE])

    def last_event_of_session(self, rows: NDArray[Any]) -> NDArray[np.int64]:
        last_segment = np.searchsorted(self.segment_session, self.row_session[rows], side="right") - 1
        return self.segments["last_event"][last_segment]

    @property
    def touch(self) -> NDArray[np.int32]:
        """[rows, side, 2]: the price and size of the best quotes."""
        return self.rows["touch"]

    @cached_property
    def mid_ticks(self) -> NDArray[np.float64]:
        return (self.touch[:, BID, PRICE] + self.touch[:, ASK, PRICE]) / (2 * self.units_a_tick)

    @cached_property
    def usual_row_ns(self) -> float:
        """The mean time from one row to the next, breaks aside."""
        return max(float(np.diff(self.row_ns)[np.diff(self.row_segment) == 0].mean()), 1.0)

    @property
    def has_alpha(self) -> bool:
        return self.signals.alpha_logit is not None

    @property
    def has_queues(self) -> bool:
        return isinstance(self.books, PackedBooks)

    @property
    def has_order_ids(self) -> bool:
        return isinstance(self.books, PackedBooks) and self.books.has_order_ids

    @property
    def calendar(self) -> Calendar:
        return Calendar.of(self.feed.day_start)

    @cached_property
    def sha256(self) -> str:
        """Of each row's time and mid, so a market and its feature cache have the same."""
        digest = hashlib.sha256(self.row_ns.data)
        digest.update(np.rint(self.mid_ticks * self.feed.tick_nano).astype(np.int64).data)
        return digest.hexdigest()

    def fitted(self, name: str, rows: range, fit: Callable[[], Any]) -> Any:
        """Plain values that follow from these rows' books alone. They are cached where the rows are."""
        if self.stored_as is None:
            return fit()
        cache, rows_key = self.stored_as
        made_from = [name, rows_key, self.sha256, self.instrument.depth, rows.start, rows.stop, code_sha256()]
        return cache.remembered("fit", made_from, fit)

    def changed(self, **fields: Any) -> "Market":
        """With the same rows."""
        market = replace(self, **fields)
        vars(market).update(vars(self) | vars(market))  # what was worked out from the rows still holds
        return market

    def feature(self, name: str, rows: Any = ALL) -> NDArray[np.float64]:
        if name in FEATURES:
            return np.array(self.rows[name][rows])
        for columns in (self.computed, self.signals.columns):
            if name in columns:
                return columns[name][rows].astype(np.float64)
        alpha = self.signals.alpha_logit
        logits = (np.broadcast_to(0.0, len(self)) if alpha is None else alpha)[rows].astype(np.float64)
        return logits if name == "alpha_logit" else logistic(np.abs(logits))


def logistic(logits: NDArray[Any]) -> NDArray[np.float64]:
    from scipy.special import expit  # it takes a fifth of a second, which a refusal should not wait for

    chances: NDArray[np.float64] = expit(logits)
    return chances


def build_market(feed: Feed) -> Market:
    """Holds the feed's records in memory, packed."""
    packer = Packer(feed.name)
    slices = [BlockSlice.holding(packed.block, packed.instrument_id) for packed in packer.blocks(feed.chunks)]
    for warning in packer.warnings():
        log.warning("%s %s", feed.name, warning)
    doubts = [Doubt(doubt.kind, f"{feed.name} {doubt.text}").logged() for doubt in packer.doubts()]
    # The packer keeps only each instrument's own order.
    if len({block_slice.instrument_id for block_slice in slices}) > 1:
        slices.sort(key=lambda block_slice: (block_slice.stats.first_ns, block_slice.stats.last_ns))
    for earlier, later in pairwise(slices):
        if later.stats.first_ns < earlier.stats.last_ns:
            raise FoxrlError(
                f"Time runs backwards in {feed.name}, from {utc(earlier.stats.last_ns)} to "
                f"{utc(later.stats.first_ns)}. A loader must give one book at a time, sorted by ts_recv."
            )
    check_ticks(feed, slices)
    sampler = sampler_for(feed, slices)
    rows = list(sampler.all_rows(slices))
    doubts += check_books(feed, sampler.counts)
    books = PackedBooks(slices, feed.tick_nano, bool(packer.order_counts))
    sessions = None if feed.synthetic else Sessions().on(feed.day_start)
    quotes = TickEvidence.of(slices, Calendar.of(feed.day_start))
    depth = feed.depth if books.has_order_ids else min(feed.depth, quotes.depth)
    ticks = Ticks() if feed.synthetic else Ticks.of(quotes, feed.tick_nano)
    instrument = Instrument(ticks, depth, feed.matching, sessions)
    return Market(
        feed, books, np.concatenate(rows), sampler.segments, instrument=instrument, doubts=tuple(doubts)
    )


def sampler_for(feed: Feed, slices: Sequence[BlockSlice]) -> Sampler:
    """Refuses first what can be known without reading the records."""
    refuse_too_many_rows(feed.name, about_rows(feed, slices), "Raise loader.snapshot_interval")
    return Sampler(feed.tick_nano, feed.snapshot_interval, feed.max_gap_s)


def about_rows(feed: Feed, slices: Sequence[BlockSlice]) -> int:
    stats = [block_slice.stats for block_slice in slices]
    if isinstance(feed.snapshot_interval, int):
        return sum(max(part.events - part.trades, 0) for part in stats) // feed.snapshot_interval
    try:
        interval_ns = duration_ns(feed.snapshot_interval)
    except ValueError as cause:
        raise FoxrlError(f"The snapshot_interval of {feed.name} is not possible. {cause}.") from None
    silences = (
        min(later.first_ns - earlier.last_ns, feed.max_gap_s * NANO) for earlier, later in pairwise(stats)
    )
    return int(sum(part.last_ns - part.first_ns for part in stats) + sum(silences)) // interval_ns


def check_ticks(feed: Feed, slices: Sequence[BlockSlice]) -> None:
    for block_slice in slices:
        if block_slice.stats.tick_nano % feed.tick_nano:
            cause = stray_quote(feed, block_slice.read().changes, block_slice.stats.first_ns)
            raise FoxrlError(f"{cause} Check the prices and loader.tick.")


def stray_quote(feed: Feed, changes: NDArray[Any], time_ns: int) -> str:
    quotes = changes["price"][changes["level"] != TRADE_LEVEL]
    return (
        f"The quote {quotes[quotes % feed.tick_nano != 0][0] / NANO} of {feed.name}, near {utc(time_ns)}, is "
        f"not a whole number of ticks of {feed.tick_nano / NANO}."
    )


def refuse_too_many_rows(name: str, rows: int, way_out: str, columns: int = 0) -> None:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 1 << 40
    most = memory // (_MEMORY_A_ROW + _MEMORY_A_VALUE * columns)
    if rows > most:
        raise FoxrlError(
            f"{name} gives about {rows:,} rows, and {most:,} fit in this machine's memory. "
            f"{way_out}, or choose fewer days."
        )


def check_books(feed: Feed, counts: Mapping[str, int]) -> list[Doubt]:
    tick = feed.tick_nano / NANO
    if not any(counts.values()):
        raise FoxrlError(
            f"No record of {feed.name} has the F_LAST flag (128), so no book is finished. "
            "Keep the vendor's flags."
        )
    if counts["beyond_limit"] > counts["tradable"]:
        raise FoxrlError(
            f"The quotes of {feed.name} are beyond the limit of {MAX_TICKS:,} ticks of {tick:g}. "
            "Check the prices and loader.tick."
        )
    if not counts["tradable"]:
        raise FoxrlError(f"Every book of {feed.name} is one-sided, crossed or locked. Choose other data.")
    doubts = []
    if counts["at_own_quote"] > SWAPPED_RATIO * max(counts["at_far_quote"], 1):
        text = (
            f"In {feed.name}, buyers trade at the bid and sellers at the ask, so the trades' sides seem "
            "swapped, and resting orders fill from the wrong trades. Give each trade its aggressor's side."
        )
        doubts.append(Doubt("trade_sides", text).logged())
    if counts["crossed"] > counts["tradable"]:
        text = (
            f"Most books of {feed.name} are crossed, so records are missing, and the other books may be "
            "wrong too. Get the data again, or leave those times out with loader.hours."
        )
        doubts.append(Doubt("incomplete_book", text).logged())
    if counts["one_tick"] < _FEWEST_ONE_TICK_SHARE * counts["tradable"]:
        log.warning(
            "Quotes of %s are hardly ever one tick (%g) apart. If a stray price made that tick too small, "
            "fee_ticks is too cheap: check loader.tick.",
            feed.name,
            tick,
        )
    return doubts
