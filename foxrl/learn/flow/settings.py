"""The flow map's training settings. Their meanings are in conf/agent/flowmap.yaml."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from foxrl.config.validate import Share

OffDiagonalName = Literal["mf", "lsd", "psd"]


@dataclass(frozen=True, eq=False, repr=False)
class UpdateSettings:
    batch_size: Annotated[int, Field(ge=1, le=1_000_000)]
    loss: OffDiagonalName
    tau: Annotated[float, Field(gt=0, le=1)]
    target_samples: Annotated[PositiveInt, Field(le=1024)]
    eta: NonNegativeFloat
    adaptive_eta: bool
    beta: NonNegativeFloat
    gradient_at: Literal["anchor", "actor"]
    unit_gradient: bool
    online_cloning: NonNegativeFloat


_WARMUP_SHARE, _ANNEAL_SHARE = 0.05, 0.25  # of the offline updates


@dataclass(frozen=True, eq=False, repr=False)
class FlowSettings(UpdateSettings):
    offline_updates: PositiveInt
    warmup: NonNegativeInt | None
    anneal_end: NonNegativeInt | None
    online_rounds: NonNegativeInt
    episodes_per_round: PositiveInt
    updates_per_round: Annotated[int, Field(ge=1, le=100_000)]
    replay_steps: PositiveInt
    exploration_noise: NonNegativeFloat
    gamma: Share
    lr: PositiveFloat
    final_lr_share: Share
    reward_scale: PositiveFloat | None
    validate_every: PositiveInt

    @property
    def offline_rounds(self) -> int:
        return math.ceil(self.offline_updates / self.updates_per_round)

    @property
    def curriculum(self) -> tuple[int, int]:
        warmup = int(_WARMUP_SHARE * self.offline_updates) if self.warmup is None else self.warmup
        usual_end = max(warmup, int(_ANNEAL_SHARE * self.offline_updates))
        return warmup, usual_end if self.anneal_end is None else self.anneal_end
