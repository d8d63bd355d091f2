"""Counts what a book's records would give, without keeping the rows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.config.durations import is_duration
from foxrl.contracts.data import Feed
from foxrl.market.blocks import BlockSlice
from foxrl.market.rows import about_rows, refuse_too_many_rows
from foxrl.market.sampling import Sampler


class Survey(NamedTuple):
    counts: dict[str, int]  # of books, by what they are fit for
    segments: NDArray[Any]
    rows: NDArray[Any]  # in each segment


def survey(feed: Feed, slices: Sequence[BlockSlice]) -> Survey:
    if is_duration(feed.snapshot_interval):
        refuse_too_many_rows(feed.name, about_rows(feed, slices), "Raise loader.snapshot_interval")
    sampler, rows = Sampler(feed.tick_nano, feed.snapshot_interval, feed.max_gap_s), Counter[int]()
    for part in sampler.all_rows(slices):
        rows.update(dict(zip(*np.unique(part["segment"], return_counts=True), strict=True)))
    segments = sampler.segments
    return Survey(sampler.counts, segments, np.array([rows[at] for at in range(len(segments))], np.int64))
