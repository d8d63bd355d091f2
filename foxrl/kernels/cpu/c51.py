"""C51 on logits that are [atoms, rows]. Reference: plugins/head/c51.py and learn/losses.py."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.kernels.cpu.maths import ONE, TWO, ZERO, Floats, add_product, add_scaled, exp, fill, kernel


class Transitions(NamedTuple):
    reward: Floats
    discount: Floats
    following: NDArray[Any]  # the target network's row to bootstrap from
    best: NDArray[Any]  # the action to bootstrap from


@kernel
def _softmax(
    logits: Floats, support: Floats, chances: Floats, mean: Floats, top: Floats, total: Floats
) -> None:
    """`chances` are left to be divided by `total`."""
    fill(top, -np.float32(np.inf))
    fill(total, ZERO)
    fill(mean, ZERO)
    for atom in range(len(support)):
        own = logits[atom]
        for row in range(len(top)):
            top[row] = own[row] if own[row] > top[row] else top[row]
    for atom in range(len(support)):
        own, chance, value = logits[atom], chances[atom], support[atom]
        for row in range(len(top)):
            chance[row] = exp(own[row] - top[row])
        for row in range(len(top)):
            total[row] += chance[row]
            mean[row] += chance[row] * value
    for row in range(len(top)):
        mean[row] /= total[row]


@kernel
def _distributions(logits: Floats, support: Floats, chances: Floats, spare: Floats) -> None:
    for action in range(len(logits)):
        _softmax(logits[action], support, chances[action], spare[0, action], spare[1, 0], spare[2, action])


def distributions(logits: Floats, support: Floats) -> tuple[Floats, Floats, Floats]:
    """[actions, atoms, rows] to the means, the chances, and the totals to divide those by."""
    chances, spare = np.empty_like(logits), np.empty((3, len(logits), logits.shape[2]), np.float32)
    _distributions(logits, support, chances, spare)
    return spare[0], chances, spare[2]


@kernel
def project(
    chances: Floats, totals: Floats, steps: Transitions, support: Floats, knee: float, mass: Floats
) -> None:
    """Adds each transition's target to `mass`."""
    last = len(support) - 1
    lowest, per_unit, bend = support[0], np.float32(last) / (support[last] - support[0]), np.float32(knee)
    for row in range(len(steps.reward)):
        own = chances[steps.best[row], :, steps.following[row]]
        share, reward, discount = (
            ONE / totals[steps.best[row], steps.following[row]],
            steps.reward[row],
            steps.discount[row],
        )
        for atom in range(len(support)):
            moved = reward + discount * support[atom]
            if moved < -bend:
                moved = -np.sqrt(bend * (-TWO * moved - bend))
            place = (moved - lowest) * per_unit
            place = ZERO if place < ZERO else np.float32(last) if place > np.float32(last) else place
            below = min(int(place), last - 1) if place > ZERO else 0  # NaN must not become an index
            chance = own[atom] * share
            upper = chance * (place - np.float32(below))
            mass[below, row] += chance - upper
            mass[below + 1, row] += upper


@kernel
def _mean_loss(
    logits: Floats, mass: Floats, support: Floats, mean_weight: float, slopes: Floats, spare: Floats
) -> float:
    mean, top, total, wanted, agreement = spare[0], spare[1], spare[2], spare[3], spare[4]
    _softmax(logits, support, slopes, mean, top, total)
    for atom in range(len(support)):
        add_scaled(wanted, mass[atom], support[atom])
        add_product(agreement, mass[atom], logits[atom])
    loss, share, pull = 0.0, ONE / np.float32(len(mean)), wanted
    for row in range(len(mean)):
        error = mean[row] - wanted[row]
        loss += top[row] + math.log(total[row]) - agreement[row] + mean_weight * error * error
        pull[row], total[row] = 2 * mean_weight * error, ONE / total[row]
    for atom in range(len(support)):
        slope, target, value = slopes[atom], mass[atom], support[atom]
        for row in range(len(mean)):
            slope[row] = (
                slope[row] * total[row] * (ONE + pull[row] * (value - mean[row])) - target[row]
            ) * share
    return loss * share


def mean_loss(logits: Floats, mass: Floats, support: Floats, mean_weight: float) -> tuple[float, Floats]:
    """And its gradient by the logits."""
    slopes, spare = np.empty_like(logits), np.zeros((5, logits.shape[1]), np.float32)
    return _mean_loss(logits, mass, support, float(mean_weight), slopes, spare), slopes
