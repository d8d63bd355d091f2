"""What the checks share."""

import io
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from foxrl import registry

Build = Callable[..., Any]  # the plugin, for any sizes that foxrl gives it, and always with the same seed


def built_in(slot: str, name: str, **settings: Any) -> Any:
    found = registry.find(slot, name)
    return found.load()(**found.defaults() | settings)


def require(holds: Any, rule: str) -> None:
    """Unlike `assert`, it also works under `python -O`."""
    if not holds:
        raise AssertionError(rule)


def require_shape(tensor: Any, shape: tuple[int, ...], what: str) -> None:
    found = tuple(tensor.shape) if isinstance(tensor, Tensor) else type(tensor).__name__
    require(found == shape, f"{what} should have the shape {shape}, not {found}")
    require(tensor.isfinite().all(), f"{what} should be finite")


def require_close(one: Tensor, other: Tensor, rule: str) -> None:
    require(one.shape == other.shape and torch.allclose(one, other, rtol=1e-4, atol=1e-4), rule)


def stored(state: Any) -> Any:
    """As it comes back from a checkpoint."""
    file = io.BytesIO()
    try:
        torch.save(state, file)
        return torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    except Exception as error:
        raise AssertionError("Its state should hold only tensors and plain values") from error
