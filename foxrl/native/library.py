"""Calls the functions of a host.cpp."""

import ctypes
import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.native.build import BUILT, RECIPES, BuildError, build
from foxrl.native.declarations import Declarations


class Library:
    """Arguments have the types of the C++ source, but no array's size is checked. Calls release the GIL."""

    def __init__(self, name: str) -> None:
        self.name, self.declared = name, Declarations(*RECIPES[name].sources)

    def bind(self, function: str, *arguments: Any) -> Callable[..., int]:
        """For a call that is made often, on arrays that stay where they are."""
        typed = self.function(function)
        if len(arguments) > len(typed.argtypes):
            raise TypeError(f"{function} takes {len(typed.argtypes)} arguments")
        return partial(typed, *map(_c_value, arguments, typed.argtypes))

    def call(self, function: str, *arguments: Any) -> int:
        return self.bind(function, *arguments)()

    def function(self, name: str) -> Any:
        function = getattr(load(self.name), name)
        if function.argtypes is None:
            function.argtypes = self.declared.parameters(name)
        return function


@cache
def load(name: str) -> ctypes.CDLL:
    """In a checkout whose C++ has changed since it was installed, this builds it again."""
    path = BUILT / RECIPES[name].file_name(name)
    try:
        return ctypes.CDLL(str(path if path.exists() else build(name, BUILT)))
    except (BuildError, OSError) as error:
        raise FoxrlError(
            f"The {name} library in {BUILT} is not built from its present sources, and cannot be built now: "
            f"{error}. Install foxrl again, with make install or pip install."
        ) from error


def address(array: NDArray[Any]) -> int:
    """The caller keeps the array alive."""
    if not array.flags.c_contiguous:
        raise ValueError("The libraries take contiguous arrays")
    return array.ctypes.data


def address_of_function(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _c_value(argument: Any, kind: Any) -> Any:
    if not isinstance(argument, np.ndarray):
        return kind(argument if kind is ctypes.c_double else operator.index(argument))
    pointer: Any = ctypes.c_void_p(address(argument))
    pointer.array = argument  # it lives as long as the pointer does
    return pointer
