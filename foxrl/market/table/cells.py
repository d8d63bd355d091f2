"""Prices, sizes, sides and lists in a table's cells."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foxrl.market.formats.batch import Spelling, TableBatch
from foxrl.market.formats.numbers import floats, trimmed
from foxrl.market.records import DEPTH, NANO

MOST_PRICE, MOST_SIZE = 9e9, 1e18
_WHOLE_IN_A_FLOAT = 1e5  # below this price, a float has digits to spare at 1e-9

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


def coded(batch: TableBatch, name: str, codes: Mapping[str, int], wanted: str) -> NDArray[np.int8]:
    labels, index = batch.labels(name)
    found = [codes.get(label.lower()) for label in labels]
    if None in found:
        batch.refuse(np.array([code is None for code in found])[index], name, f"is not {wanted}. Correct it.")
    return np.array(found, np.int8)[index]


def in_nano(prices: NDArray[np.float64]) -> NDArray[np.int64]:
    """The decimals that these floats stand for, in units of 1e-9."""
    nano = np.rint(prices * NANO).astype(np.int64)
    if max(prices.max(initial=0), -prices.min(initial=0)) >= _WHOLE_IN_A_FLOAT:
        digits = np.searchsorted(_WHOLE_IN_A_FLOAT * 10.0 ** np.arange(5), np.abs(prices), "right")
        unit = (10 ** np.arange(6))[digits]
        nano = np.rint(prices * (NANO // unit)).astype(np.int64) * unit
    return nano


def priced_sizes(
    batch: TableBatch, price_name: str, size_name: str, is_quote: bool = True
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Both are 0 where the cells are blank."""
    prices, sizes = floats(batch, price_name), floats(batch, size_name)
    if not (sizes.min() >= 0 and sizes.max() < MOST_SIZE and np.abs(prices).max() < MOST_PRICE):
        no_price, no_size = np.isnan(prices), np.isnan(sizes)
        batch.refuse((sizes < 0) | (sizes >= MOST_SIZE), size_name, "is not a size. Correct it.")
        cause = f"is beyond the highest price, {MOST_PRICE:,.0f}. Give prices as decimals."
        batch.refuse((np.abs(prices) >= MOST_PRICE) & (sizes != 0), price_name, cause)
        batch.refuse(no_price & (sizes > 0), price_name, "is no price, but it has a size. Correct it.")
        cause = "is no size, but it has a price. Correct it."
        batch.refuse(no_size & ~no_price & (prices != 0), size_name, cause)
        prices, sizes = np.where(np.abs(prices) < MOST_PRICE, prices, 0), np.where(no_size, 0, sizes)
    if is_quote and len(prices):
        some = prices[:: len(prices) // 256 + 1]
        if _is_too_fine(some).any():
            cause = "has more than nine decimals. Round the prices to the tick, or scale them up."
            batch.refuse(_is_too_fine(prices), price_name, cause)
    return prices, sizes


def _is_too_fine(prices: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.asarray(np.abs(prices * NANO - np.rint(prices * NANO)) > 0.05 + 1e-5 * np.abs(prices))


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
