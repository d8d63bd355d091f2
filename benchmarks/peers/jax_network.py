"""foxrl's C51 network in JAX, on the state or on Mamba-2. The weights are the torch network's state_dict."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

Array = Any
Weights = Mapping[str, Array]
WINDOW, HEADS, WIDTH, STATE, TAPS = 16, 4, 32, 16, 4
SUPPORT = (-5.0, 5.0, 51)


def no_memory(weights: Weights, episodes: int) -> tuple[Array, ...]:
    shapes = (
        (TAPS, episodes, WIDTH + 2 * STATE),
        (WINDOW, episodes, HEADS, WIDTH // HEADS),
        (WINDOW, episodes, STATE),
    )
    return tuple(map(jnp.zeros, shapes)) if "encoder.skip" in weights else ()


def step(weights: Weights, observation: Array, memory: Any, index: Array) -> tuple[Array, Any]:
    """[B, C] to features."""
    if not memory:
        return observation, ()
    history, driven, past_b = memory
    embedded, z, mixed, dt, log_decay = _project(weights, observation)
    history = jnp.concatenate([history[1:], mixed[None]])
    x, b, c = _split(weights, (history * weights["encoder.conv_weight"][:, None]).sum(0))
    driven = (driven * jnp.exp(log_decay)[..., None]).at[index % WINDOW].set(dt[..., None] * x)
    past_b = past_b.at[index % WINDOW].set(b)
    summed = ((past_b * c).sum(-1)[..., None, None] * driven).sum(0)
    return _finish(weights, embedded, z, x, summed), (history, driven, past_b)


def encode(weights: Weights, observations: Array) -> Array:
    """[B, T, C] to features."""
    if "encoder.skip" not in weights:
        return observations
    rows = observations.shape[1]

    def lagged(values: Array, lag: int) -> Array:
        return jnp.pad(values, [(0, 0), (lag, 0)] + [(0, 0)] * (values.ndim - 2))[:, :rows]

    embedded, z, mixed, dt, log_decay = _project(weights, observations)
    x, b, c = _split(
        weights,
        sum(lagged(mixed, TAPS - 1 - tap) * weights["encoder.conv_weight"][tap] for tap in range(TAPS)),
    )
    so_far, driven = log_decay.cumsum(1), dt[..., None] * x
    summed = sum(
        (jnp.exp(so_far - lagged(so_far, lag)) * (c * lagged(b, lag)).sum(-1, keepdims=True))[..., None]
        * lagged(driven, lag)
        for lag in range(WINDOW)
    )
    return _finish(weights, embedded, z, x, summed)


def logits(weights: Weights, features: Array) -> Array:
    flat = features @ weights["head.linear.weight"].T + weights["head.linear.bias"]
    return flat.reshape(*flat.shape[:-1], -1, SUPPORT[-1])


def _project(weights: Weights, observations: Array) -> tuple[Array, ...]:
    embedded = observations @ weights["encoder.embed.weight"].T + weights["encoder.embed.bias"]
    z, mixed, dt = jnp.split(
        embedded @ weights["encoder.project.weight"].T, [WIDTH, 2 * WIDTH + 2 * STATE], -1
    )
    dt = jax.nn.softplus(dt + weights["encoder.dt_bias"])
    return embedded, z, mixed, dt, -dt * jnp.exp(weights["encoder.log_decay_rate"])


def _split(weights: Weights, convolved: Array) -> tuple[Array, Array, Array]:
    x, b, c = jnp.split(jax.nn.silu(convolved + weights["encoder.conv_bias"]), [WIDTH, WIDTH + STATE], -1)
    return x.reshape(*x.shape[:-1], HEADS, -1), b, c


def _finish(weights: Weights, embedded: Array, z: Array, x: Array, summed: Array) -> Array:
    gated = (summed + weights["encoder.skip"][:, None] * x).reshape(z.shape) * jax.nn.silu(z)
    normed = gated * jax.lax.rsqrt((gated**2).mean(-1, keepdims=True) + 1e-5) * weights["encoder.norm_weight"]
    return embedded + normed @ weights["encoder.output.weight"].T
