"""foxrl's C51 agent in JAX: rollouts, replay and updates under jit and scan, and seeds under vmap.

Matrix products keep JAX's default, which on these GPUs is TF32, as foxrl's is.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from benchmarks.peers import jax_network as net
from benchmarks.peers.jax_network import Array, Weights
from benchmarks.peers.recipe import COST_TICKS, Market, Recipe

_ADAM = optax.scale_by_adam()
_STEPS_UNROLLED = 4


class State(NamedTuple):
    online: Weights
    target: Weights
    average: Weights
    adam: Any
    replay: tuple[Array, Array, Array]  # observations, actions and rewards, [entries, horizon, ...]
    key: Array


def weights_of(network: Any) -> Weights:
    return {name: jnp.asarray(value.detach().cpu().numpy()) for name, value in network.named_parameters()}


def start(recipe: Recipe, weights: Weights, seed: Array) -> State:
    shape = (recipe.dqn_config.entries, recipe.horizon)
    replay = jnp.zeros((*shape, recipe.inputs)), jnp.zeros(shape, jnp.uint8), jnp.zeros(shape)
    return State(
        *(jax.tree.map(jnp.copy, weights) for _ in range(3)),
        _ADAM.init(weights),
        replay,
        jax.random.key(seed),
    )


def rollout(
    recipe: Recipe, market: Market, weights: Weights, starts: Array, key: Array = None, epsilon: Array = 0
) -> Any:
    """Observations, actions and rewards, time first. Without a key it is greedy."""
    episodes, actions = len(starts), market.after.shape[1]

    def play(carry: Any, index: Array) -> tuple[Any, Any]:
        (position, memory), rows = carry, starts + index
        account = [position[:, None], jnp.full((episodes, 1), index / recipe.horizon)]
        unused = jnp.zeros((episodes, recipe.inputs - market.features.shape[1] - len(account)))
        observation = jnp.concatenate([market.features[rows], *account, unused], 1)
        features, memory = net.step(weights, observation, memory, index)
        chances = jax.nn.softmax(net.logits(weights, features))
        if key is not None and recipe.thompson:
            levels = jax.random.uniform(jax.random.fold_in(key, index), (episodes, actions, 1))
            action = (chances.cumsum(-1) <= levels).sum(-1).argmax(-1)
        else:
            action = (chances * jnp.linspace(*net.SUPPORT)).sum(-1).argmax(-1)
        if key is not None and not recipe.thompson:
            whether, which = jax.random.uniform(jax.random.fold_in(key, index), (2, episodes))
            action = jnp.where(whether < epsilon, (which * actions).astype(int), action)
        held = market.after[position + 1, action]
        lots = jnp.abs(held - position) + (index == recipe.horizon - 1) * jnp.abs(held)
        return (held, memory), (
            observation,
            action.astype(jnp.uint8),
            held * market.moves[rows] - COST_TICKS * lots,
        )

    first = jnp.zeros(episodes, int), net.no_memory(weights, episodes)
    return jax.lax.scan(play, first, jnp.arange(recipe.horizon), unroll=_STEPS_UNROLLED)[1]


def loss(
    recipe: Recipe, online: Weights, target: Weights, replay: Any, episodes: Array, first: Array
) -> Array:
    horizon, length, atoms = recipe.horizon, recipe.dqn_config.length, jnp.linspace(*net.SUPPORT)
    if length == horizon:
        observations, action, reward = (part[episodes] for part in replay)
        steps = wanted = jnp.arange(horizon)[None]
        now = net.encode(online, observations)
        following = jnp.pad(net.encode(target, observations), [(0, 0), (0, 1), (0, 0)])
    else:
        window, wanted = recipe.context + length, first[:, None] + jnp.arange(length + 1)
        window_start = (first[:, None] - recipe.context + 1).clip(0, horizon - window)
        observations = replay[0][episodes[:, None], window_start + jnp.arange(window)]
        places = (wanted.clip(0, horizon - 1) - window_start)[..., None]
        now = jnp.take_along_axis(net.encode(online, observations), places[:, :-1], 1)
        following = jnp.take_along_axis(net.encode(target, observations), places, 1)
        steps, wanted = wanted[:, :-1].clip(0, horizon - 1), wanted[:, :-1]
        action, reward = (part[episodes[:, None], steps] for part in replay[1:])

    def of(values: Array, picks: Array) -> Array:
        return jnp.take_along_axis(values, picks[..., None, None].astype(int), 2)[:, :, 0]

    chances = jax.nn.softmax(net.logits(target, following))
    values = (chances * atoms).sum(-1)
    reward = reward + recipe.action_gap * (
        of(values[:, :-1, :, None], action)[..., 0] - values[:, :-1].max(-1)
    )
    moved = (reward[..., None] + (recipe.gamma * (steps < horizon - 1))[..., None] * atoms).clip(
        atoms[0], atoms[-1]
    )
    nearness = (1 - jnp.abs(moved[..., None, :] - atoms[:, None]) / (atoms[1] - atoms[0])).clip(0)
    mass = (nearness * of(chances[:, 1:], values[:, 1:].argmax(-1))[..., None, :]).sum(-1)
    taken = jax.nn.log_softmax(of(net.logits(online, now), action))
    losses = -(mass * taken).sum(-1) + recipe.mean_weight * ((jnp.exp(taken) - mass) * atoms).sum(-1) ** 2
    return losses.mean(where=steps == wanted)


def train_round(recipe: Recipe, market: Market, state: State, hyperparams: Any) -> tuple[State, None]:
    """`hyperparams` is the round's index, exploration and learning rate."""
    dqn_config, (index, epsilon, lr) = recipe.dqn_config, hyperparams
    key, for_starts, for_actions, for_episodes, for_steps = jax.random.split(state.key, 5)
    starts = jax.random.choice(for_starts, market.starts, (dqn_config.episodes,))
    observations, actions, rewards = rollout(recipe, market, state.online, starts, for_actions, epsilon)
    replay = tuple(
        jax.lax.dynamic_update_slice_in_dim(
            old, new.swapaxes(0, 1), index * dqn_config.episodes % dqn_config.entries, 0
        )
        for old, new in zip(state.replay, (observations, actions, rewards / recipe.reward_scale), strict=True)
    )
    shape = (dqn_config.updates, dqn_config.sequences)
    episodes = jax.random.randint(
        for_episodes, shape, 0, jnp.minimum((index + 1) * dqn_config.episodes, dqn_config.entries)
    )
    first = jax.random.randint(for_steps, shape, 1 - dqn_config.length, recipe.horizon)

    def update(carry: Any, drawn: Any) -> tuple[Any, None]:
        online, target, average, adam = carry
        gradient = jax.grad(partial(loss, recipe))(online, target, replay, *drawn)
        steps, adam = _ADAM.update(
            jax.tree.map(lambda grad: grad.clip(-recipe.grad_clip, recipe.grad_clip), gradient), adam
        )
        online = jax.tree.map(
            lambda weight, step: weight - lr * (step + recipe.weight_decay * weight), online, steps
        )
        average = optax.incremental_update(online, average, jnp.maximum(recipe.averaging, 1 / adam.count))
        target = jax.tree.map(partial(jnp.where, adam.count % recipe.target_every == 0), online, target)
        return (online, target, average, adam), None

    learnt, _ = jax.lax.scan(update, state[:4], (episodes, first))
    return State(*learnt, replay, key), None
