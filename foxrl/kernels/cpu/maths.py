"""Float32 arithmetic that the compiler can vectorise, which calls to the C library would prevent."""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# Without reference counts a slice is free. NaN is kept, so that divergence shows.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
kernel = njit(cache=True, nogil=True, **_OPTIONS)
allocating = njit(cache=True, nogil=True, error_model="numpy")
inlined = njit(forceinline=True, **_OPTIONS)

ZERO, ONE, TWO = (np.float32(value) for value in (0, 1, 2))
_LOG2_E = np.float32(1 / math.log(2))
_MOST_OCTAVES = np.float32(60)  # products of smaller numbers would be subnormal, and slow
_EXP2 = tuple(np.float32(math.log(2) ** power / math.factorial(power)) for power in range(7))
_ATANH = tuple(np.float32(1 / (2 * power + 1)) for power in range(7))


@inlined
def _series(terms: Any, x: Any) -> Any:
    return terms[0] + x * (
        terms[1] + x * (terms[2] + x * (terms[3] + x * (terms[4] + x * (terms[5] + x * terms[6]))))
    )


@inlined
def exp(x: Any) -> Any:
    octaves = x * _LOG2_E
    octaves = -_MOST_OCTAVES if octaves < -_MOST_OCTAVES else octaves
    octaves = _MOST_OCTAVES if octaves > _MOST_OCTAVES else octaves
    whole = np.rint(octaves)
    return _series(_EXP2, octaves - whole) * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@inlined
def sigmoid(x: Any) -> Any:
    return ONE / (ONE + exp(-x))


@inlined
def silu_slope(x: Any, gate: Any) -> Any:
    """`gate` is the sigmoid of x."""
    return gate * (ONE + x * (ONE - gate))


@inlined
def softplus(x: Any) -> Any:
    small = exp(-abs(x))
    ratio = small / (TWO + small)  # log(1 + small) is twice its atanh
    return (x if x > ZERO else ZERO) + TWO * ratio * _series(_ATANH, ratio * ratio)


@inlined
def fill(out: Floats, value: Any) -> None:
    for row in range(len(out)):
        out[row] = value


@inlined
def set_product(out: Floats, first: Floats, second: Floats) -> None:
    """Over the length of `out`, as in those below."""
    for row in range(len(out)):
        out[row] = first[row] * second[row]


@inlined
def set_shifted(out: Floats, values: Floats, offset: Any) -> None:
    for row in range(len(out)):
        out[row] = values[row] + offset


@inlined
def add_product(out: Floats, first: Floats, second: Floats) -> None:
    for row in range(len(out)):
        out[row] += first[row] * second[row]


@inlined
def add_scaled(out: Floats, values: Floats, factor: Any) -> None:
    for row in range(len(out)):
        out[row] += values[row] * factor


@inlined
def dot(first: Floats, second: Floats) -> Any:
    """Over the length of `first`."""
    total = ZERO
    for row in range(len(first)):
        total += first[row] * second[row]
    return total


@inlined
def total_of(values: Floats) -> Any:
    total = ZERO
    for row in range(len(values)):
        total += values[row]
    return total
