"""The vendor writes prices as decimals, or as whole numbers of 1e-9. A file's own cells tell which."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foxrl.market.formats.batch import TableBatch, matches
from foxrl.market.formats.numbers import floats, significant_digits
from foxrl.market.records import NANO, UNDEFINED_PRICE

_UNDEFINED_FROM = 9.2e18  # however a spreadsheet has rounded it
_SURELY_RAW, _PERHAPS_RAW, _FINEST_RAW_TICK = 1e7, 1e5, 50
_SPREADSHEET_DIGITS, _FLOAT_DIGITS = 6, 12


class PriceColumns:
    def __init__(self) -> None:
        self._are_raw: bool | None = None

    def read(self, batch: TableBatch, names: list[str]) -> NDArray[np.int64]:
        """[names, rows], in units of 1e-9. A blank cell is the undefined price."""
        values = np.array([floats(batch, name) for name in names])
        defined = np.abs(values) < _UNDEFINED_FROM
        if self._are_raw is None and values[defined].any():
            self._are_raw = _look_raw(values[defined], bool((values >= _UNDEFINED_FROM).any()))
        nano = np.where(defined, values, 0) * (1 if self._are_raw else NANO)
        # Decimals are written to nine places, so the undefined price may appear as 9223372036.854775807.
        defined &= np.abs(nano - UNDEFINED_PRICE) > 1e14
        prices = np.rint(nano * defined)
        if self._are_raw:
            wrong = defined & (
                (prices != nano) | ((np.abs(nano) < _PERHAPS_RAW) & (nano % _FINEST_RAW_TICK != 0))
            )
        else:
            wrong = np.abs(prices) >= _UNDEFINED_FROM
        form = "a whole number of 1e-9" if self._are_raw else "a decimal price"
        for name, cells in zip(names, wrong, strict=True):
            batch.refuse(cells, name, f"is not {form}, as the file's other prices are. Correct it.")
        exact = prices.astype(np.int64)
        if self._are_raw:
            _refuse_rounded(batch, names, exact)
        return np.where(defined, exact, UNDEFINED_PRICE)


def _look_raw(values: NDArray[np.float64], has_undefined_price: bool) -> bool:
    usual = np.median(np.abs(values[values != 0]))
    if usual >= _SURELY_RAW:
        return True
    on_raw_grid = not (values % _FINEST_RAW_TICK).any()
    return bool(on_raw_grid and (has_undefined_price or usual >= _PERHAPS_RAW))


def _refuse_rounded(batch: TableBatch, names: list[str], prices: NDArray[np.int64]) -> None:
    """A spreadsheet saves 15000250000000 as 1.50003E+13. If the last digit is in use, more may have been."""
    shortened: dict[str, Any] = {}
    for name, column in zip(names, prices, strict=True):
        text = batch.columns[name]
        if pa.types.is_string(text.type) and any(
            mark in text.buffers()[2].to_pybytes() for mark in (b"E", b"e")
        ):
            cells = matches(text, "[eE]") & (column != 0)
            shortened |= {name: cells} if cells.any() else {}
    if not shortened:
        return
    digits = max(significant_digits(batch.columns[name].filter(cells)) for name, cells in shortened.items())
    values = np.concatenate([prices[names.index(name)][cells] for name, cells in shortened.items()])
    last_digit = 10 ** (len(str(int(np.median(np.abs(values))))) - max(digits, _SPREADSHEET_DIGITS))
    if digits < _FLOAT_DIGITS and np.gcd.reduce(values) <= last_digit:
        name, cells = next(iter(shortened.items()))
        batch.refuse(
            cells,
            name,
            "may have lost digits, as spreadsheets do to long numbers. Use the original file, or export it "
            "with pretty_px.",
        )
