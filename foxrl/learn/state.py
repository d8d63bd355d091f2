"""Helps parts to give their state as tensors and plain values, and to take it back."""

from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer


def plain(value: Any) -> Any:
    """Raises TypeError for what a checkpoint cannot hold."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, Tensor):
        return value.detach().to("cpu", copy=True)
    if isinstance(value, np.ndarray):
        return torch.tensor(value)
    if type(value) is dict:
        return {plain(key): plain(item) for key, item in value.items()}
    if type(value) in (list, tuple, deque):
        return (tuple if isinstance(value, tuple) else list)(map(plain, value))
    raise TypeError(f"A checkpoint cannot hold a {type(value).__name__}")


def state_of(part: Any) -> Any:
    """Its own `state()`, or else those of its attributes that are plain."""
    if hasattr(part, "state") and hasattr(part, "restore"):
        return plain(part.state())
    state = {}
    for name, value in getattr(part, "__dict__", {}).items():
        with suppress(TypeError):
            state[name] = plain(value), isinstance(value, np.ndarray)
    return state


def restore(part: Any, state: Any) -> None:
    if hasattr(part, "state") and hasattr(part, "restore"):
        return part.restore(state)
    for name, (value, is_array) in state.items():
        before = vars(part).get(name)
        if isinstance(before, deque):
            value = deque(value, before.maxlen)
        elif isinstance(before, Tensor):
            value = value.to(before.device)
        vars(part)[name] = value.numpy() if is_array else value


def learning_state(optimizer: Optimizer, **modules: nn.Module) -> dict[str, Any]:
    weights = {name: plain(dict(module.state_dict())) for name, module in modules.items()}
    return weights | {"moments": plain(optimizer.state_dict()["state"])}


def restore_learning(state: Mapping[str, Any], optimizer: Optimizer, **modules: nn.Module) -> None:
    for name, module in modules.items():
        module.load_state_dict(state[name])
    rates = [group["lr"] for group in optimizer.param_groups]  # a tensor must stay the same one
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state["moments"]})
    for group, rate in zip(optimizer.param_groups, rates, strict=True):
        group["lr"] = rate


def filled(ring: Tensor, added: int) -> Tensor:
    return ring[:added].to("cpu", copy=True)


def refill(rings: Iterable[Tensor], parts: Iterable[Tensor]) -> None:
    for ring, part in zip(rings, parts, strict=True):
        ring[: len(part)] = part
