"""The peer for the rollout benchmark: foxrl's C51 network and Thompson selection under jit and scan.

It has the easier job. It trades one lot at market, at a fixed cost and without latency, and it keeps JAX's
default matrix precision, which is TF32 where foxrl uses float32.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

Array = Any
Weights = Mapping[str, Array]  # the torch network's state_dict
WINDOW, HEADS, WIDTH, STATE = 16, 4, 32, 16
COST_TICKS = 0.75


def no_memory(weights: Weights, episodes: int) -> tuple[Array, ...]:
    if "encoder.embed.weight" not in weights:
        return ()
    shapes = (
        (4, episodes, WIDTH + 2 * STATE),
        (WINDOW, episodes, HEADS, WIDTH // HEADS),
        (WINDOW, episodes, STATE),
    )
    return tuple(jnp.zeros(shape) for shape in shapes)


def mamba2(weights: Weights, observation: Array, memory: Any, step: Array) -> tuple[Array, Any]:
    own = {name.removeprefix("encoder."): value for name, value in weights.items()}
    history, driven, past_b = memory
    embedded = observation @ own["embed.weight"].T + own["embed.bias"]
    z, mixed, dt = jnp.split(embedded @ own["project.weight"].T, [WIDTH, 2 * WIDTH + 2 * STATE], 1)
    history = jnp.concatenate([history[1:], mixed[None]])
    convolved = jax.nn.silu((history * own["conv_weight"][:, None]).sum(0) + own["conv_bias"])
    x, b, c = jnp.split(convolved, [WIDTH, WIDTH + STATE], 1)
    x, dt = x.reshape(len(x), HEADS, -1), jax.nn.softplus(dt + own["dt_bias"])[..., None]
    driven = (driven * jnp.exp(-dt * jnp.exp(own["log_decay_rate"])[:, None])).at[step % WINDOW].set(dt * x)
    past_b = past_b.at[step % WINDOW].set(b)
    summed = ((past_b * c).sum(-1)[..., None, None] * driven).sum(0) + own["skip"][:, None] * x
    gated = summed.reshape(z.shape) * jax.nn.silu(z)
    normed = gated * jax.lax.rsqrt((gated**2).mean(1, keepdims=True) + 1e-5) * own["norm_weight"]
    return embedded + normed @ own["output.weight"].T, (history, driven, past_b)


def logits(weights: Weights, observation: Array, memory: Any, step: Array) -> tuple[Array, Any]:
    features, memory = mamba2(weights, observation, memory, step) if memory else (observation, ())
    flat = features @ weights["head.linear.weight"].T + weights["head.linear.bias"]
    return flat.reshape(len(flat), -1, len(weights["head.support"])), memory


@partial(jax.jit, static_argnames="horizon")
def rollout(weights: Weights, features: Array, mid: Array, starts: Array, key: Array, horizon: int) -> Any:
    """Observations, actions and rewards, time first."""

    def play(carry: Any, step: Array) -> tuple[Any, Any]:
        position, memory = carry
        rows = starts + step
        own = jnp.zeros((len(rows), 6)).at[:, 0].set(position).at[:, 1].set(step / horizon)
        observation = jnp.concatenate([features[rows], own], 1)
        outputs, memory = logits(weights, observation, memory, step)
        levels = jax.random.uniform(jax.random.fold_in(key, step), (*outputs.shape[:2], 1))
        action = (jax.nn.softmax(outputs).cumsum(-1) <= levels).sum(-1).argmax(-1)
        held = jnp.where(action == 7, 0, jnp.clip(position + (action == 1) - (action == 4), -1, 1))
        reward = held * (mid[rows + 1] - mid[rows]) - COST_TICKS * jnp.abs(held - position)
        return (held, memory), (observation, action, reward)

    first = jnp.zeros(len(starts)), no_memory(weights, len(starts))
    return jax.lax.scan(play, first, jnp.arange(horizon), unroll=4)[1]
