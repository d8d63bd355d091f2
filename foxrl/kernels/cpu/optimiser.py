"""Clipping, AdamW or SGD, and averaging, in one pass. Reference: Learner.update in learn/dqn/learner.py."""

import numpy as np

from foxrl.kernels.cpu.maths import ONE, Floats, kernel

_FIRST_KEPT, _SECOND_KEPT, _EPSILON = 0.9, 0.999, 1e-8  # torch's defaults


@kernel
def step(
    weights: Floats,
    gradient: Floats,
    moments: Floats,
    average: Floats,
    is_adam: bool,
    count: int,
    lr: float,
    weight_decay: float,
    grad_clip: float,
    averaging: float,
) -> None:
    first, second, most = moments[0], moments[1], np.float32(grad_clip)
    first_scale = np.float32(1 / (1 - _FIRST_KEPT**count))
    second_scale = np.float32(1 / (1 - _SECOND_KEPT**count))
    for i in range(len(weights)):
        change = -most if gradient[i] < -most else most if gradient[i] > most else gradient[i]
        if is_adam:
            first[i] += np.float32(1 - _FIRST_KEPT) * (change - first[i])
            second[i] += np.float32(1 - _SECOND_KEPT) * (change * change - second[i])
            change = first[i] * first_scale / (np.sqrt(second[i] * second_scale) + np.float32(_EPSILON))
        weights[i] = weights[i] * (ONE - np.float32(lr * weight_decay)) - np.float32(lr) * change
        average[i] += np.float32(averaging) * (weights[i] - average[i])
