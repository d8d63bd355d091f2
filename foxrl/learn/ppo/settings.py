"""Apart from torch, so that a bad one is refused at once. conf/agent/ppo.yaml explains each."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from foxrl.config.validate import Share
from foxrl.errors import FoxrlError


@dataclass(frozen=True, eq=False, repr=False)
class PpoSettings:
    rounds: PositiveInt | None
    episodes_per_round: PositiveInt
    epochs: Annotated[int, Field(ge=1, le=1000)]
    minibatches: PositiveInt
    gamma: Share | None
    gae_lambda: Share
    remove_luck: bool
    clip: Annotated[float, Field(gt=0, lt=1)]
    entropy: NonNegativeFloat
    value_weight: PositiveFloat
    imitation: NonNegativeFloat
    final_imitation_share: Share
    imitation_falls_in: Annotated[float, Field(gt=0, le=1)]
    lr: PositiveFloat
    final_lr_share: Share
    weight_decay: NonNegativeFloat
    grad_clip: PositiveFloat
    reward_scale: PositiveFloat | None
    validate_every: PositiveInt | None

    needs = frozenset({"softmax choices"})
    lacks = frozenset({"head"})
    per_member = frozenset(
        {
            *("gamma", "gae_lambda", "clip", "entropy", "value_weight", "imitation", "final_imitation_share"),
            *("lr", "final_lr_share", "weight_decay", "grad_clip", "reward_scale"),
        }
    )

    def __post_init__(self) -> None:
        if self.episodes_per_round % self.minibatches:
            raise FoxrlError(
                f"agent.minibatches={self.minibatches} does not divide "
                f"agent.episodes_per_round={self.episodes_per_round}. A minibatch holds whole episodes."
            )
