"""The built-in selectors' settings and needs, apart from torch, so that a bad one is refused at once."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from foxrl.config.validate import Share


class GreedySettings:
    """It has none."""


@dataclass(frozen=True)
class EpsilonSettings:
    start: Share
    end: Share

    per_member = frozenset({"start", "end"})


class SoftmaxSettings:
    provides = frozenset({"softmax choices"})


class ThompsonSettings:
    needs = frozenset({"a distribution"})


@dataclass(frozen=True)
class NoisySettings:
    sigma: PositiveFloat

    per_member = frozenset({"sigma"})


class _OfFlowMap:
    provides = frozenset({"a flow-map selector"})
    needs = frozenset({"a flow map"})


class OneStepSettings(_OfFlowMap):
    pass


@dataclass(frozen=True)
class BestOfNSettings(_OfFlowMap):
    samples: Annotated[int, Field(ge=1, le=1024)]


@dataclass(frozen=True)
class QgbsSettings(_OfFlowMap):
    beams: Annotated[int, Field(ge=1, le=64)]
    branches: Annotated[int, Field(ge=1, le=64)]
    rounds: Annotated[int, Field(ge=0, le=16)]
    rho: NonNegativeFloat
    eta: NonNegativeFloat
    completion: Literal["jump", "diagonal"]
