"""C51 on logits that are [atoms, rows] for each action. Reference: plugins/head/c51.py."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.kernels.cpu.maths import (
    ONE,
    TWO,
    ZERO,
    Floats,
    add_product,
    add_scaled,
    allocating,
    exp,
    fill,
    kernel,
    set_shifted,
    total_of,
)

Indices = NDArray[Any]


@allocating
def distributions(
    weight: Floats, bias: Floats, support: Floats, features: Floats, keep: bool
) -> tuple[Floats, Floats, Floats]:
    """With `keep` the chances, [actions x atoms, rows]; their means; and the totals to divide them by."""
    atoms, logits = len(support), np.dot(weight, features.T)
    out = np.empty((4, len(bias) // atoms, len(features)), np.float32)
    for action in range(out.shape[1]):
        run = slice(action * atoms, (action + 1) * atoms)
        _softmax(logits[run], bias[run], support, out[0, action], out[2, 0], out[1, action], out[3, 0], keep)
    return logits, out[0], out[1]


@allocating
def atoms_within(chances: Floats, masses: Floats) -> Floats:
    """How many of each distribution's atoms but the last come to no more than its mass."""
    atoms, counts = len(chances) // len(masses), np.zeros(masses.shape, np.float32)
    for action in range(len(masses)):
        so_far, count, mass = np.zeros(masses.shape[1], np.float32), counts[action], masses[action]
        for atom in range(atoms - 1):
            add_scaled(so_far, chances[action * atoms + atom], ONE)
            for row in range(len(count)):
                count[row] += ONE if so_far[row] <= mass[row] else ZERO
    return counts


@allocating
def targets(
    weight: Floats,
    bias: Floats,
    support: Floats,
    features: Floats,
    action: Indices,
    reward: Floats,
    discount: Floats,
    now: Indices,
    following: Indices,
    best: Indices,
    action_gap: Any,
    knee: Any,
) -> Floats:
    """[atoms, transitions]. If `best` is empty, the best next action is this network's own."""
    chances, values, totals = distributions(weight, bias, support, features, True)
    sources, spare = np.empty(len(now), np.uint64), np.empty((4, len(now)), np.float32)
    for row in range(len(now)):
        top, chosen = values[0, now[row]], 0
        for other in range(len(values)):
            top = max(top, values[other, now[row]])
            chosen = other if values[other, following[row]] > values[chosen, following[row]] else chosen
        chosen = best[row] if len(best) else chosen
        sources[row] = chosen * len(support) * len(features) + following[row]
        spare[0, row] = reward[row] + action_gap * (values[action[row], now[row]] - top)
        spare[1, row] = ONE / totals[chosen, following[row]]
    mass = np.zeros((len(support), len(now)), np.float32)
    _project(chances.reshape(-1), len(features), sources, spare, discount, support, knee, mass)
    return mass


@allocating
def learn(
    weight: Floats,
    bias: Floats,
    support: Floats,
    features: Floats,
    action: Indices,
    mass: Floats,
    mean_weight: float,
) -> tuple[float, float, Floats, Floats, Floats]:
    """The mean loss and edge mass, and the gradients. It needs only the logits of each row's action."""
    atoms, rows = mass.shape
    ends = np.zeros(len(bias) // atoms + 1, np.int64)
    for row in range(rows):
        ends[action[row] + 1] = row + 1
    logits, d_features = np.empty((atoms, rows), np.float32), np.empty(features.shape, np.float32)
    d_weight, d_bias = np.zeros(weight.shape, np.float32), np.zeros(len(bias), np.float32)
    for choice in range(len(ends) - 1):
        ends[choice + 1] = max(ends[choice], ends[choice + 1])
        run, first = slice(ends[choice], ends[choice + 1]), choice * atoms
        taken = np.dot(weight[first : first + atoms], features[run].T)
        for atom in range(atoms):
            set_shifted(logits[atom, run], taken[atom], bias[first + atom])
    loss = _loss_and_slopes(
        logits, mass, support, mean_weight, np.zeros((6, rows), np.float32), d_bias[:atoms]
    )
    for choice in range(len(ends) - 1):
        run, first = slice(ends[choice], ends[choice + 1]), choice * atoms
        slopes = np.empty((atoms, ends[choice + 1] - ends[choice]), np.float32)
        for atom in range(atoms):
            set_shifted(slopes[atom], logits[atom, run], ZERO)
            d_bias[first + atom] = total_of(slopes[atom])
        if slopes.size:
            np.dot(slopes, features[run], d_weight[first : first + atoms])
            np.dot(slopes.T, weight[first : first + atoms], d_features[run])
    return loss, (total_of(mass[0]) + total_of(mass[-1])) / rows, d_weight, d_bias, d_features


@kernel
def _softmax(
    logits: Floats,
    bias: Floats,
    support: Floats,
    mean: Floats,
    top: Floats,
    total: Floats,
    spare: Floats,
    keep: bool,
) -> None:
    """With `keep` it leaves the chances, times `total`, where the logits were."""
    fill(top, -np.float32(np.inf))
    fill(total, ZERO)
    fill(mean, ZERO)
    for atom in range(len(support)):
        atom_logits, offset = logits[atom], bias[atom]
        for row in range(len(top)):
            top[row] = atom_logits[row] + offset if atom_logits[row] + offset > top[row] else top[row]
    for atom in range(len(support)):
        atom_logits, offset, value = logits[atom], bias[atom], support[atom]
        for row in range(len(top)):
            spare[row] = exp(atom_logits[row] + offset - top[row])
        for row in range(len(top)):
            total[row] += spare[row]
            mean[row] += spare[row] * value
        if keep:
            set_shifted(atom_logits, spare, ZERO)
    for row in range(len(top)):
        mean[row] /= total[row]


@kernel
def _project(
    chances: Floats,
    apart: int,
    sources: Indices,
    spare: Floats,
    discount: Floats,
    support: Floats,
    knee: Any,
    mass: Floats,
) -> None:
    reward, shares, below, beyond = spare[0], spare[1], spare[2], spare[3]
    last = np.float32(len(support) - 1)
    lowest, per_unit = support[0], last / (support[-1] - support[0])
    for atom in range(len(support)):
        value, atom_chances = support[atom], chances[atom * apart :]
        for row in range(len(reward)):
            moved = reward[row] + discount[row] * value
            moved = -np.sqrt(abs(knee * (TWO * moved + knee))) if moved < -knee else moved
            place = (moved - lowest) * per_unit
            place = ZERO if place < ZERO else last if place > last else place
            whole = np.floor(place) if place < last else last - ONE  # NaN must not become an index
            below[row], beyond[row] = whole, place - whole
        for row in range(len(reward)):
            chance, index = atom_chances[sources[row]] * shares[row], np.uint32(below[row])
            upper = chance * beyond[row]
            mass[index, row] += chance - upper
            mass[index + np.uint32(1), row] += upper


@kernel
def _loss_and_slopes(
    logits: Floats, mass: Floats, support: Floats, mean_weight: float, spare: Floats, zeros: Floats
) -> float:
    """It puts the gradient of the mean loss in place of the logits. `spare` must be zero."""
    mean, top, total, wanted, agreement = spare[0], spare[1], spare[2], spare[3], spare[4]
    for atom in range(len(support)):
        add_scaled(wanted, mass[atom], support[atom])
        add_product(agreement, mass[atom], logits[atom])
    _softmax(logits, zeros, support, mean, top, total, spare[5], True)
    loss, share, pull = 0.0, ONE / np.float32(len(mean)), wanted
    for row in range(len(mean)):
        error = mean[row] - wanted[row]
        loss += top[row] + math.log(total[row]) - agreement[row] + mean_weight * error * error
        pull[row], total[row] = 2 * mean_weight * error, ONE / total[row]
    for atom in range(len(support)):
        slope, target, value = logits[atom], mass[atom], support[atom]
        for row in range(len(mean)):
            chance = slope[row] * total[row]
            slope[row] = (chance * (ONE + pull[row] * (value - mean[row])) - target[row]) * share
    return loss / len(mean)
