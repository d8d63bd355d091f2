"""The built-in heads' settings, apart from torch, so that a bad one is refused at once."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonPositiveFloat, PositiveFloat

from foxrl.config.validate import Share
from foxrl.errors import FoxrlError

_Count = Annotated[int, Field(ge=2, le=64)]
_Gap = Annotated[float, Field(ge=0, lt=1)]
_Tail = Annotated[float, Field(ge=0.01, le=1)]


@dataclass(eq=False, repr=False)
class ScalarSettings:
    inputs: int
    actions: int
    alpha: Share
    tau: PositiveFloat
    floor: NonPositiveFloat
    bonus_from: Literal["target", "online"]
    init_gain: PositiveFloat

    per_member = frozenset({"alpha", "tau", "floor", "init_gain"})


@dataclass(eq=False, repr=False)
class C51Settings:
    inputs: int
    actions: int
    atoms: _Count
    vmin: float
    vmax: float
    cvar: _Tail
    action_gap: _Gap
    mean_weight: NonNegativeFloat
    loss_knee: PositiveFloat | None
    init_gain: PositiveFloat
    init_spread: PositiveFloat | None

    provides = frozenset({"a distribution"})
    per_member = frozenset(
        {"vmin", "vmax", "action_gap", "mean_weight", "loss_knee", "init_gain", "init_spread"}
    )

    def __post_init__(self) -> None:
        if self.vmin >= self.vmax:
            raise FoxrlError(f"head.vmin={self.vmin:g} must be below head.vmax={self.vmax:g}.")


@dataclass(eq=False, repr=False)
class QuantileSettings:
    inputs: int
    actions: int
    quantiles: _Count
    cvar: _Tail
    kappa: PositiveFloat
    action_gap: _Gap
    mean_weight: NonNegativeFloat
    init_gain: PositiveFloat
    init_spread: NonNegativeFloat

    provides = frozenset({"a distribution"})
    per_member = frozenset({"cvar", "kappa", "action_gap", "mean_weight", "init_gain", "init_spread"})
