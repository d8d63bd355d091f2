from collections.abc import Callable
from functools import partial
from typing import Any

from numba import typeof


def bound(function: Any, *arguments: Any) -> Callable[[], Any]:
    """Numba would work out the arguments' types at every call, which can take longer than a step."""
    return partial(function.compile(tuple(map(typeof, arguments))), *arguments)
