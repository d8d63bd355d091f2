"""The actor's losses, for any flow. Points are [B, D] and times [B, 1]. Each gives errors to be squared.

`v` is the velocity of the straight line from noise to the data's action on which `x` lies at time `r`.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.func import jvp

from foxrl.contracts.model import Flow
from foxrl.learn.flow.settings import OffDiagonalName

_TINY = 1e-8


def jump(flow: Flow, x: Tensor, r: Any, t: Any) -> Tensor:
    moved: Tensor = x + (t - r) * flow(x, r, t)
    return moved


def curriculum(update: int, warmup: int, anneal_end: int) -> float:
    """How far apart r and t may be, from 0 to 1."""
    return min(max((update - warmup) / max(anneal_end - warmup, 1), 0), 1)


def time_pair(p: Tensor, q: Tensor, spread: Tensor | float) -> tuple[Tensor, Tensor]:
    """Two uniform draws to r and t."""
    middle = (p + q) / 2
    return middle.lerp(p.minimum(q), spread), middle.lerp(p.maximum(q), spread)


def diagonal(flow: Flow, x: Tensor, v: Tensor, t: Tensor) -> Tensor:
    return flow(x, t, t) - v


def mean_flow(flow: Flow, x: Tensor, v: Tensor, r: Tensor, t: Tensor, split: Tensor) -> Tensor:
    velocity, change, *_ = jvp(lambda x, r: flow(x, r, t), (x, r), (v, torch.ones_like(r)))
    error: Tensor = velocity - (v + (t - r) * change).detach()
    return error


def lagrangian(flow: Flow, x: Tensor, v: Tensor, r: Tensor, t: Tensor, split: Tensor) -> Tensor:
    """The diagonal teaches the jump. The other way round, as in the authors' code, the jump never learns."""
    end, speed, *_ = jvp(lambda t: jump(flow, x, r, t), (t,), (torch.ones_like(t),))
    with torch.no_grad():
        taught = flow(end, t, t)
    error: Tensor = speed - taught
    return error


def progressive(flow: Flow, x: Tensor, v: Tensor, r: Tensor, t: Tensor, split: Tensor) -> Tensor:
    """One jump learns from two, which meet a share `split` of the way."""
    with torch.no_grad():
        between = r.lerp(t, split)
        first = flow(x, r, between)
        second = flow(x + (between - r) * first, between, t)
    return flow(x, r, t) - second.lerp(first, split)


OFF_DIAGONAL = {"mf": mean_flow, "lsd": lagrangian, "psd": progressive}


def cloning(
    flow: Flow, name: OffDiagonalName, action: Tensor, noise: Tensor, draws: Tensor, spread: Tensor | float
) -> tuple[Tensor, Tensor]:
    """The errors on and off the diagonal, from normal `noise` [2, B, D] and uniform `draws` [4, B, 1]."""
    time, p, q, split = draws
    r, t = time_pair(p, q, spread)
    on, off = noise
    return (
        diagonal(flow, on.lerp(action, time), action - on, time),
        OFF_DIAGONAL[name](flow, off.lerp(action, r), action - off, r, t, split),
    )


def unit(gradient: Tensor) -> Tensor:
    direction: Tensor = gradient / (gradient.norm(dim=-1, keepdim=True) + _TINY)
    return direction


def adaptive_radius(disagreement: Tensor, eta: float, beta: float) -> Tensor:
    return eta / (1 + beta * disagreement / (disagreement.mean() + _TINY))


def values_and_slope(
    value: Callable[[Tensor], Tensor], actions: Tensor, of: Any = ...
) -> tuple[Tensor, Tensor]:
    """The slope is that of `values[of]`. No weight gets a gradient from either."""
    with torch.enable_grad():
        actions = actions.detach().requires_grad_()
        values = value(actions)
        return values.detach(), torch.autograd.grad(values[of].sum(), actions)[0]


def guided(
    flow: Flow,
    anchor: Flow,
    critics: Callable[[Tensor], Tensor],
    x: Tensor,
    r: Tensor,
    eta: float,
    beta: float = 0.0,
    at_anchor: bool = True,
    unit_slope: bool = True,
) -> Tensor:
    """FMQ: the velocity within `eta` of the anchor's that the linearised first critic likes best.

    `critics` takes [B, D] to [2, B]. With `beta`, the radius shrinks where they disagree.
    """
    velocity = flow(x, r, 1.0)
    with torch.no_grad():
        anchored = anchor(x, r, 1.0)
        action = (x + (1 - r) * (anchored if at_anchor else velocity)).clamp(-1, 1)
        (first, second), slope = values_and_slope(critics, action, 0)
        radius = adaptive_radius((first - second).abs(), eta, beta)[:, None]
        target = anchored + radius * (unit(slope) if unit_slope else slope)
    return velocity - target
