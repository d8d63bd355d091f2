"""A live policy's state as plain data, which JSON can hold.

A class declares its fields in `SAVED`, each with its type. Restoring takes no others, and only writes values
into the objects that are there, so a state cannot run code. A feature plugin declares nothing, and gives
its own attributes.
"""

import base64
from collections import deque
from collections.abc import Mapping
from copy import copy
from functools import cache
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, get_args

import numpy as np
import zstandard
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.lib.recfunctions import require_fields
from pydantic import TypeAdapter

from foxrl.errors import FoxrlError
from foxrl.native.structs import RESIZED

_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_CODE = (FunctionType, BuiltinFunctionType, MethodType, ModuleType, type, np.ufunc)


def saved(part: Any) -> list[Any]:
    """Of a class with `SAVED`."""
    return ["object", [[name, _saved_field(getattr(part, name), kind)] for name, kind in part.SAVED]]


def restore(part: Any, data: Any) -> None:
    """A field that `data` lacks stays as it is. Anything else that does not fit raises a ValueError."""
    given, declared = dict(data[1]), dict(part.SAVED)
    if strays := given.keys() - declared.keys():
        raise ValueError(f"{type(part).__name__} has no field {min(strays)!r}")
    for name in filter(given.__contains__, declared):
        item, kind, present = given[name], declared[name], getattr(part, name)
        if hasattr(kind, "SAVED"):
            restore(present, item)
        elif _is_list_of_parts(kind):
            for each, of_each in zip(present, item[1], strict=True):
                restore(each, of_each)
        elif kind is object:
            restored(item, present)
        elif kind is np.ndarray or kind is RESIZED:
            setattr(part, name, _arrays(item, present, kind is RESIZED))
        else:
            setattr(part, name, _adapter(kind).validate_python(restored(item, None, are_tuples=True)))
    if hasattr(part, "is_sound") and not part.is_sound():
        raise ValueError(f"the fields of {type(part).__name__} contradict each other")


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
    own = {name: part for name, part in vars(value).items() if not isinstance(part, _CODE)}
    return ["object", [[name, plain(part, f"{type(value).__name__}.{name}")] for name, part in own.items()]]


def restored(data: Any, present: Any, are_tuples: bool = False) -> Any:
    """`present` stands in its place now. A named tuple must be there too, unless all `are_tuples`."""
    if not isinstance(data, list):
        return data
    kind, *parts = data
    if kind in ("array", "scalar"):
        array = _array(parts)
        is_alike = isinstance(present, np.ndarray) and (present.dtype, present.shape) == (
            array.dtype,
            array.shape,
        )
        if is_alike and present.flags.writeable:
            present[...] = array  # the libraries may know its address
            return present
        return array if kind == "array" else array[()]
    if kind in ("float", "bytes"):
        return float(parts[0]) if kind == "float" else bytes.fromhex(parts[0])
    if kind == "dict":
        earlier = present if isinstance(present, dict) else {}
        mapping = copy(earlier)  # of the same class, such as a Counter
        mapping.clear()
        for key, item in ((restored(key, None), item) for key, item in parts[0]):
            mapping[key] = restored(item, earlier.get(key), are_tuples)
        return mapping
    if kind == "object":
        if isinstance(present, _CODE) or not hasattr(present, "__dict__"):
            raise ValueError("a feature made an object after its __init__")
        own = vars(present)  # and never the attributes of its class
        own.update(
            {name: restored(item, own.get(name)) for name, item in parts[0] if not name.startswith("__")}
        )
        return present
    others = list(present) if isinstance(present, list | tuple) and len(present) == len(parts[0]) else []
    items = [
        restored(item, other, are_tuples)
        for item, other in zip(parts[0], others or [None] * len(parts[0]), strict=True)
    ]
    if kind == "deque":
        return deque(items, parts[1])
    if kind in _CONTAINERS or are_tuples:
        return _CONTAINERS.get(kind, tuple)(items)
    if type(present).__name__ != kind:
        raise ValueError(f"a feature made a {kind} after its __init__")
    return present._make(items)


def _saved_field(value: Any, kind: Any) -> Any:
    if hasattr(kind, "SAVED"):
        return saved(value)
    if _is_list_of_parts(kind):
        return ["list", list(map(saved, value))]
    is_typed = kind is not object and kind is not np.ndarray and kind is not RESIZED
    return plain(_adapter(kind).dump_python(value) if is_typed else value)


def _is_list_of_parts(kind: Any) -> bool:
    return any(hasattr(each, "SAVED") for each in get_args(kind))


def _arrays(data: Any, present: Any, is_resized: bool) -> Any:
    """One of the libraries' arrays, or a tuple of them."""
    if isinstance(present, tuple):
        arrays = [_arrays(item, each, is_resized) for item, each in zip(data[1], present, strict=True)]
        return getattr(present, "_make", tuple)(arrays)
    array = _array(data[1:])
    if array.dtype.names:
        array = require_fields(array, present.dtype)  # a field that a struct has since gained starts at zero
    if is_resized:
        return array.astype(present.dtype, copy=False)
    if (array.dtype, array.shape) != (present.dtype, present.shape):
        raise ValueError(f"an array has the shape {array.shape}, and should have {present.shape}")
    present[...] = array
    return present


def _array(parts: list[Any]) -> Any:
    content = bytearray(zstandard.decompress(base64.b64decode(parts[2])))
    return np.frombuffer(content, descr_to_dtype(restored(parts[0], None))).reshape(parts[1])


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
