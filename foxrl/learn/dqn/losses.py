"""Targets and losses as pure functions, and the references for their kernels.

`_t` is the step that is learnt from and `_next` the one that is bootstrapped from. A discount of zero
marks the end of an episode.
"""

import torch
from torch import Tensor


def of_action(outputs: Tensor, action: Tensor) -> Tensor:
    """[N, actions, K] to [N, K]."""
    return outputs.gather(1, action[:, None, None].expand(-1, 1, outputs.shape[2]))[:, 0]


def n_step_return(rewards: Tensor, discounts: Tensor) -> tuple[Tensor, Tensor]:
    """[..., n] of each, to the discounted sum and the discount left for the value that follows it."""
    reach = discounts.cumprod(-1)
    return rewards[..., 0] + (rewards[..., 1:] * reach[..., :-1]).sum(-1), reach[..., -1]


def munchausen_target(
    q_t: Tensor,
    q_next: Tensor,
    q_chooser: Tensor,
    action: Tensor,
    reward: Tensor,
    discount: Tensor,
    alpha: float,
    tau: float,
    floor: float,
) -> Tensor:
    """Vieillard et al. (2020). Values are [N, actions].

    The soft policy of `q_chooser` weighs `q_next`. Where they are the same, that is tau logsumexp(q / tau).
    """
    bonus = tau * (q_t / tau).log_softmax(-1).gather(-1, action[:, None])[:, 0]
    log_policy = (q_chooser / tau).log_softmax(-1)
    soft_value = (log_policy.exp() * (q_next - tau * log_policy)).sum(-1)
    return reward + alpha * bonus.clamp(floor, 0) + discount * soft_value


def advantage(q_t: Tensor, action: Tensor) -> Tensor:
    """Zero for the best action and negative for the rest.

    A share of it added to the reward widens the gaps between actions and leaves the best policy as it is
    (Bellemare et al. 2016). It is the limit of the Munchausen bonus as tau goes to zero.
    """
    return q_t.gather(-1, action[:, None])[:, 0] - q_t.amax(-1)


def margin_loss(q_t: Tensor, taught: Tensor, margin: float) -> Tensor:
    """Hester et al. (2018): zero once the taught action leads every other by the margin."""
    others = torch.full_like(q_t, margin).scatter(-1, taught[:, None], 0)
    return -advantage(q_t + others, taught)


def compress_losses(returns: Tensor, knee: float) -> Tensor:
    """The identity down to -knee, and a square root below it."""
    return torch.where(returns >= -knee, returns, -(knee * (2 * returns.abs() - knee)).abs().sqrt())


def c51_target(
    logits_next: Tensor,
    reward: Tensor,
    discount: Tensor,
    atoms: Tensor,
    knee: float | None = None,
) -> Tensor:
    """Bellemare et al. (2017): the next action's logits [N, atoms] to the projected mass."""
    mass = logits_next.softmax(-1)
    moved = reward[:, None] + discount[:, None] * atoms
    if knee is not None:
        moved = compress_losses(moved, knee)
    last = len(atoms) - 1
    place = ((moved - atoms[0]) * (last / (atoms[-1] - atoms[0]))).clamp(0, last)
    # With `below + 1` as the other neighbour, mass that lands exactly on an atom is not lost.
    below = place.floor().nan_to_num().clamp(max=last - 1)
    upper_mass, index = mass * (place - below), below.long()
    parts = torch.cat([mass - upper_mass, upper_mass], 1)
    if parts.is_cuda:  # it adds in any order, so these become multiples of 2^-52, whose sums are exact
        parts = parts.double() + 1 - 1
    return parts.new_zeros(mass.shape).scatter_add_(1, torch.cat([index, index + 1], 1), parts).to(mass.dtype)


def c51_loss(logits_t: Tensor, action: Tensor, target: Tensor, atoms: Tensor, mean_weight: float) -> Tensor:
    """Cross-entropy on the action taken, plus the squared error of its mean. Both vanish at the same place.

    An edge is small against the spread of returns, so cross-entropy alone hardly sees it.
    """
    taken = of_action(logits_t, action).log_softmax(-1)
    return -(target * taken).sum(-1) + mean_weight * ((taken.exp() - target) @ atoms).square()


def quantile_loss(taken: Tensor, target: Tensor, kappa: float, mean_weight: float) -> Tensor:
    """Dabney et al. (2018), as a mean over all pairs of two [N, K], plus the squared error of the mean."""
    count = taken.shape[1]
    levels = (torch.arange(count, device=taken.device)[:, None] + 0.5) / count
    each, wanted = torch.broadcast_tensors(taken[:, :, None], target[:, None])
    weights = (levels - (wanted < each).float()).abs()
    huber = torch.nn.functional.smooth_l1_loss(each, wanted, reduction="none", beta=kappa)
    return (weights * huber).mean((1, 2)) + mean_weight * (taken.mean(1) - target.mean(1)).square()
