"""Prices, sizes, sides and lists in a table's cells."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foxrl.market.core.library import DECLARED, call
from foxrl.market.formats.batch import Spelling, TableBatch
from foxrl.market.formats.numbers import floats, trimmed
from foxrl.market.records import DEPTH

MOST_PRICE, MOST_SIZE = map(DECLARED.constant, ("MOST_PRICE", "MOST_SIZE"))
# Each is of the price's cell, or of the size's.
_FAULTS = {
    "BAD_SIZE": (1, "is not a size. Correct it."),
    "HIGH_PRICE": (0, f"is beyond the highest price, {MOST_PRICE:,}. Give prices as decimals."),
    "NO_PRICE": (0, "is no price, but it has a size. Correct it."),
    "NO_SIZE": (1, "is no size, but it has a price. Correct it."),
    "FINE_PRICE": (0, "has more than nine decimals. Round the prices to the tick, or scale them up."),
}

AGGRESSORS = {
    **dict.fromkeys(("buy", "b", "buyer", "1", "+1", "1.0"), 1),
    **dict.fromkeys(("sell", "s", "seller", "-1", "-1.0"), -1),
    **dict.fromkeys(("", "unknown", "none", "n", "nan", "null"), 0),
}
UPDATED_SIDES = {
    **dict.fromkeys(("bid", "bids", "best_bid", "b", "buy", "1", "+1"), 1),
    **dict.fromkeys(("ask", "asks", "best_ask", "a", "sell", "s", "offer", "-1"), -1),
    **dict.fromkeys(("trade", "t"), 0),
}
TRUTHS = {**dict.fromkeys(("true", "t", "1", "yes"), 1), **dict.fromkeys(("false", "f", "0", "no"), 0)}


def coded(
    batch: TableBatch, name: str, codes: Mapping[str, int], wanted: str, matters: Any = True
) -> NDArray[np.int8]:
    """Another word is 0 in the rows where it does not matter."""
    labels, index = batch.labels(name)
    found = [codes.get(label.lower()) for label in labels]
    if None in found:
        is_other = np.array([code is None for code in found])[index]
        batch.refuse(is_other & matters, name, f"is not {wanted}. Correct it.")
    return np.array([code or 0 for code in found], np.int8)[index]


def priced_sizes(
    batch: TableBatch, names: Sequence[str], is_quote: Any, into: tuple[Any, Any] | None = None
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Of a price's column and a size's. Prices are in 1e-9, and both are 0 where the cells are blank.

    Only a quote must keep to that unit, since a trade may be at an average price.
    """
    prices, sizes = into or (np.empty(len(batch), np.int64), np.empty(len(batch)))
    found = np.empty(2, np.int64)
    given = *(floats(batch, name) for name in names), np.full(len(batch), is_quote)
    call("read_prices", *given, len(batch), prices, sizes, found)
    if found[1]:
        place, cause = _FAULTS[DECLARED.enum("CellFault")[found[1]]]
        batch.refuse(np.arange(len(batch)) == found[0], names[place], cause)
    return prices, sizes


def holds_lists(column: Any) -> bool:
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return any(cell.lstrip().startswith("[") for cell in column.drop_null()[:1].to_pylist())
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def spread_out(batch: TableBatch, best: Sequence[str]) -> tuple[TableBatch, list[tuple[str, ...]]]:
    """Lists as a column for each level. A list that is named for both price and size holds pairs."""
    columns: dict[str, Any] = {}
    for price_name, size_name in (best[:2], best[2:]):
        (prices, firsts, counts), (sizes, size_firsts, size_counts) = (
            _items(batch, name) for name in (price_name, size_name)
        )
        step = 2 if price_name == size_name else 1
        cause = "does not have one size for each price. Correct it."
        batch.refuse((counts != size_counts) | (counts % step != 0), size_name, cause)
        for depth in range(DEPTH):
            for name, items, at in (
                (f"{price_name}[{depth}]{'[0]' * (step - 1)}", prices, firsts),
                (f"{size_name}[{depth}]{'[1]' * (step - 1)}", sizes, size_firsts + step - 1),
            ):
                columns[name] = items.take(pa.array(at + step * depth, mask=counts <= step * depth))
    names = list(columns)
    levels = [(*names[2 * depth :][:2], *names[2 * (DEPTH + depth) :][:2]) for depth in range(DEPTH)]
    return replace(batch, spelling=Spelling(decimal="."), columns=columns), levels


def _items(batch: TableBatch, name: str) -> tuple[Any, NDArray[np.int64], NDArray[np.int64]]:
    """All of them in a row, and where each cell's begin, and how many it has."""
    lists = batch.columns[name]
    if not pa.types.is_nested(lists.type):
        text = pc.utf8_trim_whitespace(
            pc.replace_substring_regex(trimmed(batch, name), r"""[][()"',]""", " ")
        )
        lists = pc.utf8_split_whitespace(pc.if_else(pc.equal(text, ""), None, text))
    batch.refuse(np.full(1, not holds_lists(lists)), name, "is not a list of numbers.")
    counts, items = pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64), lists.flatten()
    if pa.types.is_nested(items.type) and holds_lists(items):
        is_pair = pc.list_value_length(items).fill_null(0).to_numpy() == 2
        is_wrong = np.bincount(np.arange(len(counts)).repeat(counts), ~is_pair, len(counts)) > 0
        batch.refuse(is_wrong, name, "does not hold pairs of a price and a size.")
        counts, items = 2 * counts, items.flatten()
    return items, counts.cumsum() - counts, counts
