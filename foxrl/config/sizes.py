"""Sizes as users give and read them, in the data's own unit. Inside, all are whole lots."""

import math
import re
from decimal import Decimal
from typing import Annotated, Any, TypeGuard

import numpy as np
from pydantic import PlainValidator

from foxrl.errors import FoxrlError

_SHARE = re.compile(r"(\d+\.?\d*|\.\d+) ?%")
_ROUNDING = 1e-6  # of a lot: 3 * 0.1 is three lots of 0.1


def is_share(size: object) -> TypeGuard[str]:
    return isinstance(size, str)


def share_in(size: str) -> float:
    return float(size.removesuffix("%")) / 100


def size_of(lots: Any, lot_size: float) -> Any:
    """Of a number or an array. Three lots of 0.1 give 0.3, and whole lots of a whole size stay integers."""
    numerator, denominator = Decimal(str(lot_size)).as_integer_ratio()
    if denominator == 1 and numerator == 1:
        return lots
    scaled = (lots.astype(np.result_type(lots, np.int64)) if hasattr(lots, "astype") else lots) * numerator
    return scaled if denominator == 1 else scaled / denominator


def per_unit(per_lot: float, lot_size: float) -> float:
    """Without the division's rounding, so that it reads as it was typed."""
    return per_lot if lot_size == 1 else float(f"{per_lot / lot_size:.12g}")


def size_text(size: float | str) -> str:
    """As it can be typed."""
    return size if is_share(size) else np.format_float_positional(float(size), trim="-")


def lots_in(size: float, lot_size: float, key: str) -> int:
    """Refuses a size that is not one or more whole lots."""
    exact = size / lot_size
    if round(exact) >= 1 and abs(exact - round(exact)) <= _ROUNDING:
        return round(exact)
    nearest = sorted({max(math.floor(exact), 1), math.ceil(exact)})
    raise FoxrlError(
        f"{key}={size_text(size)} is no multiple of the data's lot size, {size_text(lot_size)}. Try "
        f"{' or '.join(size_text(size_of(lots, lot_size)) for lots in nearest)}."
    )


def _size(value: Any, examples: str = "such as 200 or 0.05") -> float:
    try:
        size = float(value)
    except (TypeError, ValueError, OverflowError):
        size = math.nan
    if not 0 < size < 1e18:
        raise ValueError(f"It should be a size above zero, in the data's own unit, {examples}")
    return int(size) if size.is_integer() else size


def _size_or_share(value: Any) -> float | str:
    if isinstance(value, str) and (found := _SHARE.fullmatch(value)) and 0 < float(found[1]) < 1e6:
        return f"{size_text(float(found[1]))}%"
    return _size(value, "such as 200 or 0.05, or a share of the usual volume, such as 5%")


Size = Annotated[float, PlainValidator(_size)]
SizeOrShare = Annotated[float | str, PlainValidator(_size_or_share)]
