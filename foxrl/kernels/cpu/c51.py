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
    exp,
    fill,
    kernel,
    total_of,
)

Indices = NDArray[Any]


@kernel
def add_bias(logits: Floats, bias: Floats) -> None:
    for output in range(len(bias)):
        own, offset = logits[output], bias[output]
        for row in range(len(own)):
            own[row] += offset


@kernel
def _softmax(
    logits: Floats, support: Floats, mean: Floats, top: Floats, total: Floats, spare: Floats, in_place: bool
) -> None:
    """`in_place` leaves the chances, times `total`, where the logits were."""
    fill(top, -np.float32(np.inf))
    fill(total, ZERO)
    fill(mean, ZERO)
    for atom in range(len(support)):
        own = logits[atom]
        for row in range(len(top)):
            top[row] = own[row] if own[row] > top[row] else top[row]
    for atom in range(len(support)):
        own, value = logits[atom], support[atom]
        for row in range(len(top)):
            spare[row] = exp(own[row] - top[row])
        for row in range(len(top)):
            total[row] += spare[row]
            mean[row] += spare[row] * value
        for row in range(len(top) * in_place):
            own[row] = spare[row]
    for row in range(len(top)):
        mean[row] /= total[row]


@kernel
def _each_action(logits: Floats, support: Floats, out: Floats, in_place: bool) -> None:
    for action in range(len(logits)):
        _softmax(logits[action], support, out[0, action], out[2, 0], out[1, action], out[3, 0], in_place)


def means(logits: Floats, support: Floats) -> Floats:
    """[actions, atoms, rows] to [actions, rows]."""
    out = np.empty((4, len(logits), logits.shape[2]), np.float32)
    _each_action(logits, support, out, False)
    return out[0]


def to_chances(logits: Floats, support: Floats) -> tuple[Floats, Floats]:
    """In place. It gives the means, and the totals that the chances have yet to be divided by."""
    out = np.empty((4, len(logits), logits.shape[2]), np.float32)
    _each_action(logits, support, out, True)
    return out[0], out[1]


@kernel
def _project(
    chances: Floats,
    apart: int,
    sources: Indices,
    shares: Floats,
    reward: Floats,
    discount: Floats,
    support: Floats,
    knee: Any,
    mass: Floats,
    spare: Floats,
) -> None:
    rows, last, below, beyond = len(reward), np.float32(len(support) - 1), spare[0], spare[1]
    lowest, per_unit = support[0], last / (support[-1] - support[0])
    for atom in range(len(support)):
        value, own = support[atom], chances[atom * apart :]
        for row in range(rows):
            moved = reward[row] + discount[row] * value
            moved = -np.sqrt(abs(knee * (TWO * moved + knee))) if moved < -knee else moved
            place = (moved - lowest) * per_unit
            place = ZERO if place < ZERO else last if place > last else place
            whole = np.floor(place) if place < last else last - ONE  # NaN must not become an index
            below[row], beyond[row] = whole, place - whole
        for row in range(rows):
            chance, index = own[sources[row]] * shares[row], np.uint32(below[row])
            upper = chance * beyond[row]
            mass[index, row] += chance - upper
            mass[index + np.uint32(1), row] += upper


def project(
    chances: Floats,
    best: Indices,
    following: Indices,
    shares: Floats,
    reward: Floats,
    discount: Floats,
    support: Floats,
    knee: float,
) -> Floats:
    """Each transition's target, from the chances of action `best` in row `following`, times its share."""
    mass, spare = np.zeros((len(support), len(reward)), np.float32), np.empty((2, len(reward)), np.float32)
    sources = (best * chances[0].size + following).view(np.uint64)
    _project(
        chances.ravel(),
        chances.shape[2],
        sources,
        shares,
        reward,
        discount,
        support,
        np.float32(knee),
        mass,
        spare,
    )
    return mass


@kernel
def _mean_loss(
    logits: Floats,
    bias: Floats,
    ends: Indices,
    mass: Floats,
    support: Floats,
    mean_weight: float,
    d_bias: Floats,
    spare: Floats,
) -> float:
    mean, top, total, wanted, agreement = spare[0], spare[1], spare[2], spare[3], spare[4]
    for atom in range(len(support)):
        for action in range(len(bias)):
            own, offset = logits[atom, ends[action] : ends[action + 1]], bias[action, atom]
            for row in range(len(own)):
                own[row] += offset
        add_scaled(wanted, mass[atom], support[atom])
        add_product(agreement, mass[atom], logits[atom])
    _softmax(logits, support, mean, top, total, spare[5], True)
    loss, share, pull = 0.0, ONE / np.float32(len(mean)), wanted
    for row in range(len(mean)):
        error = mean[row] - wanted[row]
        loss += top[row] + math.log(total[row]) - agreement[row] + mean_weight * error * error
        pull[row], total[row] = 2 * mean_weight * error, ONE / total[row]
    for atom in range(len(support)):
        slope, target, value = logits[atom], mass[atom], support[atom]
        for row in range(len(mean)):
            slope[row] = (
                slope[row] * total[row] * (ONE + pull[row] * (value - mean[row])) - target[row]
            ) * share
        for action in range(len(bias)):
            d_bias[action, atom] = total_of(slope[ends[action] : ends[action + 1]])
    return loss / len(mean)


def mean_loss(
    logits: Floats, bias: Floats, ends: Indices, mass: Floats, support: Floats, mean_weight: float
) -> tuple[float, Floats]:
    """And its gradient by the bias, which `logits` lack. They are replaced by their own gradient.

    The rows of each action lie between two `ends`.
    """
    d_bias, spare = np.empty_like(bias), np.zeros((6, logits.shape[1]), np.float32)
    return _mean_loss(logits, bias, ends, mass, support, float(mean_weight), d_bias, spare), d_bias
