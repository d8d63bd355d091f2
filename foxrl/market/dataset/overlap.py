"""Joins the runs of records of one book in time order, so that no moment counts twice."""

import logging
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from foxrl.market.blocks import BlockSlice, count_records
from foxrl.market.formats.streams import BadFile
from foxrl.market.records import DEPTH, END_OF_TIME_NS, utc

log = logging.getLogger(__name__)


class RecordRun(NamedTuple):
    """Records of one book that follow one another in a file."""

    path: Path
    slices: list[BlockSlice]


def between(slices: Sequence[BlockSlice], from_ns: int, before_ns: int) -> list[BlockSlice]:
    first = bisect_left(slices, from_ns, key=lambda block_slice: block_slice.stats.last_ns)
    stop = bisect_left(slices, before_ns, key=lambda block_slice: block_slice.stats.first_ns)
    return [part for block_slice in slices[first:stop] if (part := block_slice.between(from_ns, before_ns))]


def join(name: str, record_runs: Collection[RecordRun], must_agree: bool = False) -> list[BlockSlice]:
    """Where runs overlap, the one that begins first is kept.

    `must_agree` is for tables that name no symbol, where a difference is the only sign of another instrument.
    """
    kept: list[BlockSlice] = []
    last_path, warned = Path(), False
    for path, slices in _in_order(record_runs):
        first_ns, last_ns = slices[0].stats.first_ns, slices[-1].stats.last_ns
        end_ns = kept[-1].stats.last_ns if kept else -1
        if first_ns <= end_ns:
            shared = (first_ns + 1, min(last_ns, end_ns))
            ours, theirs = between(kept, *shared), between(slices, *shared)
            if must_agree and ours and theirs and _last_touch(ours) != _last_touch(theirs):
                raise BadFile(
                    path,
                    f"and {last_path} hold different books for the same times, from {utc(first_ns)} on. If "
                    "they are of different instruments, give one of them, or loader.columns.symbol, or "
                    "loader.symbol_in_name=true.",
                )
            if count_records(theirs) != count_records(ours):
                if path == last_path:
                    raise BadFile(
                        path, f"is out of order: time runs backwards to {utc(first_ns)}. Sort it by ts_recv."
                    )
                if not warned:
                    log.warning(
                        "%s and %s disagree about %s from %s on. The first is used.",
                        last_path,
                        path,
                        name,
                        utc(first_ns),
                    )
                warned = True
            slices = _beyond(kept, slices, end_ns)
        if slices:
            kept += slices
            last_path = path
    return kept


def _last_touch(slices: Sequence[BlockSlice]) -> list[int]:
    block = slices[-1].read()
    changes = block.changes[: block.heads["changes"][: slices[-1].records.stop].sum(dtype=int)]
    return [int(price) for level in (0, DEPTH) for price in changes["price"][changes["level"] == level][-1:]]


def _in_order(record_runs: Collection[RecordRun]) -> list[RecordRun]:
    beginnings = Counter(slices[0].stats.first_ns for _, slices in record_runs)

    def place(record_run: RecordRun) -> tuple[int, ...]:
        """Of two that begin at one time and go on, the one with more records of that time began sooner."""
        slices, first_ns = record_run.slices, record_run.slices[0].stats.first_ns
        if beginnings[first_ns] == 1:
            return (first_ns,)
        at_first = count_records(between(slices, first_ns, first_ns + 1))
        return first_ns, slices[-1].stats.last_ns > first_ns, -at_first, -count_records(slices)

    return sorted(record_runs, key=place)


def _beyond(kept: list[BlockSlice], slices: list[BlockSlice], end_ns: int) -> list[BlockSlice]:
    """A file can end among records of one time, and the next may or may not repeat those."""
    ours, theirs = (
        [
            record
            for block_slice in between(side, end_ns, end_ns + 1)
            for record in block_slice.read().contents(block_slice.records)
        ]
        for side in (kept, slices)
    )
    if slices[0].stats.first_ns < end_ns:
        repeated = min(len(ours), len(theirs))
    else:
        sizes = range(min(len(ours), len(theirs)), 0, -1)
        repeated = next((size for size in sizes if ours[-size:] == theirs[:size]), 0)
    rest = between(slices, end_ns, END_OF_TIME_NS)
    while repeated and repeated >= len(rest[0].records):
        repeated -= len(rest.pop(0).records)
    return [rest[0].cut(rest[0].records[repeated:]), *rest[1:]] if repeated else rest
