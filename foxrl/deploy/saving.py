"""A live policy's state as plain data, which JSON can hold.

An object gives the attributes that its `SAVED` names, or else all of them, as a feature plugin does.
Restoring only writes values into the objects that are there, so a state cannot run code.
"""

import base64
from collections import deque
from collections.abc import Mapping
from copy import copy
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import zstandard
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from foxrl.errors import FoxrlError

_CONTAINERS: dict[str, Any] = {
    "list": list,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
}
_CODE = (FunctionType, BuiltinFunctionType, MethodType, ModuleType, type, np.ufunc)


def plain(value: Any, where: str = "") -> Any:
    """Other values than None, numbers and text become a list that begins with their kind."""
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        packed = base64.b64encode(zstandard.compress(value.tobytes(), 1)).decode()
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return [kind, plain(dtype_to_descr(value.dtype)), list(value.shape), packed]
    if isinstance(value, float) and not np.isfinite(value):
        return ["float", repr(value)]
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, bytes):
        return ["bytes", value.hex()]
    if isinstance(value, Mapping):
        return ["dict", [[plain(key, where), plain(item, where)] for key, item in value.items()]]
    if isinstance(value, deque):
        return ["deque", [plain(item, where) for item in value], value.maxlen]
    for kind, container in _CONTAINERS.items():
        if isinstance(value, container):
            items = [plain(item, where) for item in value]
            return [type(value).__name__ if hasattr(value, "_fields") else kind, items]
    if not hasattr(value, "__dict__") or type(value).__module__.startswith(("torch", "pandas")):
        raise FoxrlError(
            f"The policy's state cannot be saved, since {where} holds a {type(value).__name__}. A feature "
            "may keep numbers, text, NumPy arrays, and containers or simple objects of those."
        )
    names = getattr(value, "SAVED", None) or [
        name for name, part in vars(value).items() if not isinstance(part, _CODE)
    ]
    return [
        "object",
        [[name, plain(getattr(value, name), f"{type(value).__name__}.{name}")] for name in names],
    ]


def restored(data: Any, present: Any, records: Mapping[str, Any]) -> Any:
    """`present` stands in its place now. `records` are the named tuples that it may hold, by name."""
    if not isinstance(data, list):
        return data
    kind, *parts = data
    if kind in ("array", "scalar"):
        layout, shape = descr_to_dtype(restored(parts[0], None, records)), tuple(parts[1])
        array = np.frombuffer(bytearray(zstandard.decompress(base64.b64decode(parts[2]))), layout).reshape(
            shape
        )
        if isinstance(present, np.ndarray) and layout.names and layout.itemsize == present.itemsize:
            array = array.view(present.dtype)  # a struct may since have given spare bytes a field
        if (
            isinstance(present, np.ndarray)
            and (present.dtype, present.shape) == (array.dtype, shape)
            and present.flags.writeable
        ):
            present[...] = array  # the libraries may know its address
            return present
        return array if kind == "array" else array[()]
    if kind in ("float", "bytes"):
        return float(parts[0]) if kind == "float" else bytes.fromhex(parts[0])
    if kind == "dict":
        pairs = [(restored(key, None, records), item) for key, item in parts[0]]
        earlier = present if isinstance(present, dict) else {}
        mapping = copy(earlier)  # of the same class, such as a Counter
        mapping.clear()
        for key, item in pairs:
            mapping[key] = restored(item, earlier.get(key), records)
        return mapping
    if kind == "object":
        if not hasattr(present, "__dict__"):
            raise FoxrlError(
                "The state cannot be restored, since a feature made an object after its __init__."
            )
        for name, item in parts[0]:
            setattr(present, name, restored(item, getattr(present, name, None), records))
        return present
    others = list(present) if isinstance(present, list | tuple) and len(present) == len(parts[0]) else []
    items = [
        restored(item, other, records)
        for item, other in zip(parts[0], others or [None] * len(parts[0]), strict=True)
    ]
    if kind == "deque":
        return deque(items, parts[1])
    if kind in _CONTAINERS:
        return _CONTAINERS[kind](items)
    record = type(present) if type(present).__name__ == kind else records.get(kind)
    if record is None:
        raise FoxrlError(f"The state cannot be restored, since a feature made a {kind} after its __init__.")
    return record._make(items)
