"""Advantages and losses as pure functions."""

import torch
from torch import Tensor


def advantages(rewards: Tensor, values: Tensor, played: Tensor, gamma: float, gae_lambda: float) -> Tensor:
    """Generalised advantages (Schulman et al. 2016), [episodes, steps]. Values are zero after a true end."""
    following = torch.nn.functional.pad(values[:, 1:], (0, 1))
    sums, reach = (rewards + gamma * following - values) * played, 1
    while reach < sums.shape[1]:  # each pass doubles the steps in a sum, so a GPU needs few launches
        sums[:, :-reach] += (gamma * gae_lambda) ** reach * sums[:, reach:]
        reach *= 2
    return sums


def clipped_surrogate(log_chance: Tensor, old_log_chance: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """To be minimised. It has no slope once an action's chance has gained the share `clip`."""
    ratio = (log_chance - old_log_chance).exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)
