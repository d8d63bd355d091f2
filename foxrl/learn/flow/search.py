"""Ways to choose an action. Candidates are [B, N, D], and a score takes them to [B, N]."""

from collections.abc import Callable

from torch import Tensor

from foxrl.contracts.model import Flow
from foxrl.learn.flow.losses import jump, unit, values_and_slope

Score = Callable[[Tensor], Tensor]


def one_step(flow: Flow, noise: Tensor) -> Tensor:
    return (noise + flow(noise, 0.0, 1.0)).clamp(-1, 1)


def best_of(candidates: Tensor, score: Score) -> Tensor:
    """[B, D]"""
    if candidates.shape[1] == 1:
        return candidates[:, 0]
    return candidates.take_along_dim(score(candidates).argmax(1)[:, None, None], 1)[:, 0]


def beam_search(
    flow: Flow, score: Score, noise: Tensor, beams: int, branches: int, time: float, eta: float, by_jump: bool
) -> Tensor:
    """QGBS. After a row for each beam, `noise` has one for each branch of each beam, for each round."""
    actions = one_step(flow, noise[:, :beams])
    for first in range(beams, noise.shape[1], beams * branches):
        parents = actions[:, :, None].expand(-1, -1, branches, -1).flatten(1, 2)
        x = noise[:, first : first + beams * branches].lerp(parents, time)
        children = (jump(flow, x, time, 1.0) if by_jump else x + (1 - time) * flow(x, time, time)).clamp(
            -1, 1
        )
        actions = children.take_along_dim(score(children).topk(beams).indices[..., None], 1)
        if eta:
            actions = (actions + eta * unit(values_and_slope(score, actions)[1])).clamp(-1, 1)
    return best_of(actions, score)
