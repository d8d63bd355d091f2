"""The gradients of kernels/cpu/mamba2.py. Reference: autograd of plugins/encoder/mamba2.py."""

import numpy as np

from foxrl.kernels.cpu.mamba2 import CONV_WIDTH, Weights, Work
from foxrl.kernels.cpu.maths import (
    ZERO,
    Floats,
    add_product,
    add_scaled,
    dot,
    exp,
    fill,
    kernel,
    set_product,
    sigmoid,
    silu_slope,
)


@kernel
def backward(
    weights: Weights,
    projected: Floats,
    apart: int,
    work: Work,
    d_normed: Floats,
    d_weights: Weights,
    d_projected: Floats,
    d: Work,
) -> None:
    fill(d_weights.skip, ZERO)
    _back_through_gate(weights, projected, work, d_normed, d_weights, d_projected, d)
    _back_through_window(weights, projected, apart, work, d_weights, d_projected, d)
    width, d_convolved = len(d_normed), d.spare
    for i in range(len(work.mixed)):
        convolved, d_mixed, total = work.convolved[i], d.mixed[i], ZERO
        for row in range(len(convolved)):
            d_convolved[row] = d_mixed[row] * silu_slope(convolved[row], sigmoid(convolved[row]))
            total += d_convolved[row]
        d_weights.conv_bias[i] = total
        fill(d_projected[width + i], ZERO)
        for lag in range(CONV_WIDTH):
            later = d_convolved[lag * apart :]
            d_weights.conv_weight[-1 - lag, i] = dot(later, projected[width + i])
            add_scaled(d_projected[width + i, : len(later)], later, weights.conv_weight[-1 - lag, i])


@kernel
def _back_through_gate(
    weights: Weights,
    projected: Floats,
    work: Work,
    d_normed: Floats,
    d_weights: Weights,
    d_projected: Floats,
    d: Work,
) -> None:
    width, scale, pull = len(d_normed), work.scale, d.scale
    fill(pull, ZERO)
    for i in range(width):
        set_product(d.spare, d_normed[i], work.gated[i])
        d_weights.norm_weight[i] = dot(d.spare, scale)
        add_scaled(pull, d.spare, weights.norm_weight[i] / np.float32(width))
    for i in range(len(d.mixed)):
        fill(d.mixed[i], ZERO)
    for i in range(width):
        head, weight = i * len(weights.skip) // width, weights.norm_weight[i]
        z, d_z = projected[i], d_projected[i]
        d_out, gated, summed = d_normed[i], work.gated[i], work.summed[i]
        d_summed, d_gated = d.summed[i], d.spare
        for row in range(len(scale)):
            d_gated[row] = scale[row] * (
                d_out[row] * weight - gated[row] * pull[row] * scale[row] * scale[row]
            )
        for row in range(len(scale)):
            gate = sigmoid(z[row])
            d_summed[row] = d_gated[row] * z[row] * gate
            d_z[row] = d_gated[row] * summed[row] * silu_slope(z[row], gate)
        d_weights.skip[head] += dot(d_summed, work.mixed[i])
        add_scaled(d.mixed[i], d_summed, weights.skip[head])


@kernel
def _back_through_window(
    weights: Weights,
    projected: Floats,
    apart: int,
    work: Work,
    d_weights: Weights,
    d_projected: Floats,
    d: Work,
) -> None:
    width, heads, window, mixed = len(work.summed), len(weights.skip), len(work.overlap), work.mixed
    state = (len(mixed) - width) // 2
    for lag in range(window):
        fill(d.overlap[lag], ZERO)
    for head in range(heads):
        # d_carried goes by the row that the dt came from, where all its lags meet.
        d_log_decay, d_carried = d.decay[head], d.carried[0, head]
        fill(d_log_decay, ZERO)
        fill(d_carried, ZERO)
        for lag in range(window - 1, -1, -1):
            first = lag * apart
            carried, overlap = work.carried[lag, head, first:], work.overlap[lag, first:]
            share, d_share, d_source = d.spare[first:], d.scale[first:], d_carried[: len(carried)]
            set_product(share, carried, overlap)
            fill(d_share, ZERO)
            for i in range(head * width // heads, (head + 1) * width // heads):
                add_product(d_share, d.summed[i, first:], mixed[i])
                add_product(d.mixed[i, : len(share)], d.summed[i, first:], share)
            add_product(d.overlap[lag, first:], d_share, carried)
            add_product(d_source, d_share, overlap)
            if lag:
                add_product(d_log_decay[first:], d_source, carried)
                decay = work.decay[head, first:]
                for row in range(len(d_source)):
                    d_source[row] *= decay[row]
        at, rate, total = len(projected) - heads + head, exp(weights.log_decay_rate[head]), ZERO
        raw, d_raw, bias = projected[at], d_projected[at], weights.dt_bias[head]
        for row in range(len(raw)):
            d_raw[row] = (d_carried[row] - rate * d_log_decay[row]) * sigmoid(raw[row] + bias)
            total += d_raw[row]
        d_weights.dt_bias[head] = total
        d_weights.log_decay_rate[head] = -rate * dot(d_log_decay, work.carried[0, head])
    for b in range(width, width + state):
        for lag in range(window):
            d_overlap = d.overlap[lag, lag * apart :]
            add_product(d.mixed[b + state, lag * apart :], d_overlap, mixed[b])
            add_product(d.mixed[b, : len(d_overlap)], d_overlap, mixed[b + state, lag * apart :])
