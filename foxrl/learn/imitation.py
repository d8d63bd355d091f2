"""What a teacher would do, for the learners that imitate one."""

import torch
from torch import Tensor

from foxrl.baselines.teacher import Teacher


def taught_actions(teacher: Teacher, observations: Tensor) -> Tensor:
    """[..., inputs] to actions. Reference: `Teacher.actions`."""
    chosen = torch.full(observations.shape[:-1], teacher.usual, device=observations.device)
    for rule in teacher.exceptions:
        chosen = torch.where(rule.score(observations) > rule.limit, rule.action, chosen)
    return chosen
