"""Apart from torch, so that a bad one is refused at once. conf/agent/all_actions.yaml explains each."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from foxrl.config.validate import Share


@dataclass(frozen=True, eq=False, repr=False)
class AllActionsSettings:
    rounds: PositiveInt
    patience: PositiveInt
    episodes_per_round: PositiveInt | None
    fork_share: Annotated[float, Field(gt=0, le=1)]
    move_decay: Share
    replay_rounds: PositiveInt
    updates_per_round: PositiveInt
    batch_size: PositiveInt
    step: PositiveFloat
    kept: Share
    lr: PositiveFloat
    final_lr_share: Annotated[float, Field(gt=0, le=1)]
    weight_decay: NonNegativeFloat
    fallback: bool

    needs = frozenset({"ungated orders", "softmax choices"})
    lacks = frozenset({"head"})
    refuses: ClassVar = {("its own environment",): "It must copy the simulator's state. Choose agent=ppo."}
    not_for: ClassVar = {"task.learn_from": "It has no teacher. For one, add agent=dqn or agent=ppo."}
    per_member = frozenset({"move_decay", "step", "kept", "lr", "final_lr_share", "weight_decay"})
