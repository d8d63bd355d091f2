"""Databento's schemas of one level, as MBP-10 records whose other levels are unseen."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from foxrl.market.formats.facts import Facts
from foxrl.market.formats.schemas import NO_QUOTES, Schema
from foxrl.market.formats.streams import BadFile
from foxrl.market.records import F_LAST, UNDEFINED_PRICE, Records, blank_records

_SAMPLED = (
    "holds {title}: a sample of the best quotes on a clock, with only the last trade before each. The other "
    "trades fill nothing and count as no volume. MBP-1 has them all."
)
_CONSOLIDATED = "holds {title}, the best quotes of several venues. They are played as one queue."
_COPIED = ["publisher_id", "instrument_id", "ts_event", "price", "size", "action", "side", "flags", "ts_recv"]


def as_ten_levels(chunks: Iterable[Records], schema: Schema, path: Path, facts: Facts) -> Iterator[Records]:
    """The chunks are of `schema`, and pass as they are unless it has one level."""
    if schema.depth > 1:
        yield from chunks
        return
    facts.depth, facts.schema = schema.depth, schema.name
    publisher_id, has_records = None, False
    for chunk in chunks:
        records = blank_records(len(chunk))
        for name in _COPIED:
            records[name] = chunk[name]
        records["levels"][:, 0] = chunk["levels"][:, 0]
        records = _with_last_trades(records, schema.interval_ns) if schema.interval_ns else records
        has_records, quotes = True, np.flatnonzero(records["action"] != b"T")
        if publisher_id is None and len(quotes):
            publisher_id = records["publisher_id"][quotes[0]]
        if schema.is_consolidated and publisher_id is not None:
            records["publisher_id"] = publisher_id  # a trade names its own venue
        yield records
    if has_records and publisher_id is None:
        raise BadFile(path, f"holds only trades, so like TBBO it {NO_QUOTES}")
    notes = [_SAMPLED] * bool(schema.interval_ns) + [_CONSOLIDATED] * schema.is_consolidated
    facts.warnings += [note.format(title=schema.title) for note in notes]


def _with_last_trades(samples: Records, interval_ns: int) -> Records:
    """A sample repeats the last trade until there is another, so only one of its own interval is new.

    The trade takes its own time. At the sample's, it could fill an order that arrived after it.
    """
    ends, traded = samples["ts_recv"], samples["ts_event"]
    is_new = (ends - interval_ns <= traded) & (traded < ends)
    is_new &= (samples["price"] != UNDEFINED_PRICE) & (samples["size"] > 0)
    records = samples.repeat(1 + is_new)
    trades = np.flatnonzero(is_new) + np.arange(is_new.sum())
    records["action"], records["flags"] = b"M", records["flags"] | F_LAST
    records["action"][trades], records["flags"][trades] = b"T", 0
    records["ts_recv"][trades] = traded[is_new]
    return records
