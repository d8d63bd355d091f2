"""Quick ways to read, fill and copy a library's structs. NumPy goes through them field by field."""

import math
import struct
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

RESIZED = "arrays of any length"  # as the type of a saved field. Other arrays are restored where they lie.


def struct_of(layout: np.dtype) -> struct.Struct:
    """For a record's numbers, in a flat row. NumPy takes microseconds to read or fill a record."""
    if layout.subdtype:
        item, shape = layout.subdtype
        return struct.Struct(struct_of(item).format * math.prod(shape))
    if not layout.fields:
        return struct.Struct(f"{layout.itemsize}s" if layout.kind == "S" else layout.char)
    codes, end = "", 0
    for field, offset, *_ in layout.fields.values():  # they must be aligned, and in the order of memory
        codes, end = f"{codes}{offset - end}x{struct_of(field).format}", offset + field.itemsize
    return struct.Struct(f"{codes}{layout.itemsize - end}x")


class Outbox:
    """One record for a library. `put` takes its numbers in a flat row."""

    def __init__(self, layout: np.dtype) -> None:
        self.record = np.zeros(1, layout)
        self.put = partial(struct_of(layout).pack_into, bytes_of(self.record), 0)


def bytes_of(array: NDArray[Any]) -> memoryview:
    """A view, through which a copy takes a fraction of NumPy's time."""
    return array.view(np.uint8).data


def copy_of(records: NDArray[Any]) -> NDArray[Any]:
    """With their padding, in which NumPy's own copy would leave whatever the memory held."""
    return concatenated([records])


def concatenated(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Along the first axis. They must have the same type."""
    return np.concatenate([np.ascontiguousarray(part).view(np.uint8) for part in parts]).view(parts[0].dtype)
