"""Mamba-2 between its projection and its output layer. Reference: plugins/encoder/mamba2.py.

Rows go through all sequences before the next time, so a lag is a shift by `apart`, the number of sequences.
"""

from typing import Any, NamedTuple

import numpy as np

from foxrl.kernels.cpu.maths import (
    ONE,
    ZERO,
    Floats,
    add_product,
    add_scaled,
    exp,
    fill,
    inlined,
    kernel,
    set_product,
    set_shifted,
    sigmoid,
    softplus,
)

CONV_WIDTH = 4
NORM_EPSILON = 1e-5


class Weights(NamedTuple):
    conv_weight: Floats
    conv_bias: Floats
    dt_bias: Floats
    log_decay_rate: Floats
    skip: Floats
    norm_weight: Floats


class Work(NamedTuple):
    """What lies on the way. The same shapes hold its gradients."""

    convolved: Floats
    mixed: Floats  # x, b and c
    decay: Floats  # [heads, rows]
    carried: Floats  # [window, heads, rows]: the dt of that lag, as decayed since
    overlap: Floats  # [window, rows]: of c with the b of that lag
    summed: Floats
    gated: Floats
    scale: Floats  # [rows]: of the norm
    spare: Floats  # [rows]

    @classmethod
    def allocate(cls, weights: Weights, window: int, rows: int) -> "Work":
        mixed, heads, width = len(weights.conv_bias), len(weights.skip), len(weights.norm_weight)
        shapes = (mixed,), (mixed,), (heads,), (window, heads), (window,), (width,), (width,), (), ()
        return cls(*(np.empty((*shape, rows), np.float32) for shape in shapes))


@inlined
def _silu(out: Floats, values: Floats) -> None:
    for row in range(len(out)):
        out[row] = values[row] * sigmoid(values[row])


@inlined
def _time_steps(weights: Weights, head: int, projected: Floats, dt: Floats, decay: Floats) -> None:
    raw, bias = projected[len(projected) - len(weights.skip) + head], weights.dt_bias[head]
    rate = exp(weights.log_decay_rate[head])
    for row in range(len(dt)):
        dt[row] = softplus(raw[row] + bias)
        decay[row] = exp(-rate * dt[row])


@kernel
def _gate_and_norm(weights: Weights, projected: Floats, work: Work, normed: Floats) -> None:
    width, scale = len(normed), work.scale
    fill(scale, ZERO)
    for i in range(width):
        add_scaled(work.summed[i], work.mixed[i], weights.skip[i * len(weights.skip) // width])
        _silu(work.spare, projected[i])
        set_product(work.gated[i], work.summed[i], work.spare)
        add_product(scale, work.gated[i], work.gated[i])
    for row in range(len(scale)):
        scale[row] = ONE / np.sqrt(scale[row] / np.float32(width) + np.float32(NORM_EPSILON))
    for i in range(width):
        out, gated, weight = normed[i], work.gated[i], weights.norm_weight[i]
        for row in range(len(scale)):
            out[row] = gated[row] * scale[row] * weight


@kernel
def forward(weights: Weights, projected: Floats, apart: int, work: Work, normed: Floats) -> None:
    width, heads, window, mixed = len(normed), len(weights.skip), len(work.overlap), work.mixed
    state = (len(mixed) - width) // 2
    for i in range(len(mixed)):
        fill(work.convolved[i], weights.conv_bias[i])
        for lag in range(CONV_WIDTH):
            add_scaled(
                work.convolved[i, lag * apart :], projected[width + i], weights.conv_weight[-1 - lag, i]
            )
        _silu(mixed[i], work.convolved[i])
    for lag in range(window):
        fill(work.overlap[lag], ZERO)
        for b in range(width, width + state):
            add_product(work.overlap[lag, lag * apart :], mixed[b + state, lag * apart :], mixed[b])
    for head in range(heads):
        channels = range(head * width // heads, (head + 1) * width // heads)
        _time_steps(weights, head, projected, work.carried[0, head], work.decay[head])
        for i in channels:
            fill(work.summed[i], ZERO)
        for lag in range(window):
            first = lag * apart
            carried, share = work.carried[lag, head, first:], work.spare[first:]
            if lag:
                set_product(carried, work.carried[lag - 1, head, first - apart :], work.decay[head, first:])
            set_product(share, carried, work.overlap[lag, first:])
            for i in channels:
                add_product(work.summed[i, first:], share, mixed[i])
    _gate_and_norm(weights, projected, work, normed)


@kernel
def step(weights: Weights, projected: Floats, memory: Any, work: Work, normed: Floats) -> None:
    """One time. `memory` holds the steps so far, and rings of the convolution's inputs, x and b, and dt."""
    steps, history, past, carried = memory
    width, heads, window, mixed = len(normed), len(weights.skip), len(past), work.mixed
    state, newest = (len(mixed) - width) // 2, steps[0] % window
    for i in range(len(mixed)):
        set_shifted(history[steps[0] % CONV_WIDTH, i], projected[width + i], ZERO)
        fill(work.convolved[i], weights.conv_bias[i])
        for lag in range(CONV_WIDTH):
            add_scaled(
                work.convolved[i], history[(steps[0] - lag) % CONV_WIDTH, i], weights.conv_weight[-1 - lag, i]
            )
        _silu(mixed[i], work.convolved[i])
    for i in range(width + state):
        set_shifted(past[newest, i], mixed[i], ZERO)
    for head in range(heads):
        _time_steps(weights, head, projected, carried[newest, head], work.decay[head])
    for i in range(width):
        fill(work.summed[i], ZERO)
    for slot in range(window):
        fill(work.overlap[slot], ZERO)
        for b in range(width, width + state):
            add_product(work.overlap[slot], mixed[b + state], past[slot, b])
        for head in range(heads):
            slot_dt, decay = carried[slot, head], work.decay[head]
            for row in range(len(slot_dt) * (slot != newest)):
                slot_dt[row] *= decay[row]
            set_product(work.spare, slot_dt, work.overlap[slot])
            for i in range(head * width // heads, (head + 1) * width // heads):
                add_product(work.summed[i], work.spare, past[slot, i])
    _gate_and_norm(weights, projected, work, normed)
    steps[0] += 1
