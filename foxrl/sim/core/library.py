"""Calls the functions of host.cpp, and gives Python the structs and constants of the headers."""

import ctypes
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.kernels.declarations import Declarations
from foxrl.sim.core.build import CORE, BuildError, build, library_name

DECLARED = Declarations(*CORE.glob("*.h"), CORE / "host.cpp")


@cache
def library() -> ctypes.CDLL:
    """In a checkout whose C++ has changed since it was installed, this builds it again."""
    path = CORE / library_name()
    try:
        return ctypes.CDLL(str(path if path.exists() else build(CORE)))
    except (BuildError, OSError) as error:
        raise FoxrlError(
            f"The simulator in {CORE} is not built from its present sources, and cannot be built now: "
            f"{error}. Install foxrl again, with make install or pip install."
        ) from error


def bind(name: str, *arguments: Any) -> Callable[[], int]:
    """For a call that is made often, on arrays that stay where they are. C++ checks no type and no bound."""
    return partial(getattr(library(), name), *map(_c_value, arguments))


def call(name: str, *arguments: Any) -> int:
    return bind(name, *arguments)()


def address(array: NDArray[Any]) -> int:
    """The caller keeps the array alive."""
    if not array.flags.c_contiguous:
        raise ValueError("The simulator takes contiguous arrays")
    return array.ctypes.data


def _c_value(argument: Any) -> Any:
    if not isinstance(argument, np.ndarray):
        return ctypes.c_double(argument) if isinstance(argument, float) else ctypes.c_int64(argument)
    pointer: Any = ctypes.c_void_p(address(argument))
    pointer.array = argument  # it lives as long as the pointer does
    return pointer
