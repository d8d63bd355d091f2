from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat
from torch import Tensor

from foxrl.contracts.model import Flow
from foxrl.learn.flow.search import Score, beam_search


@dataclass
class Qgbs:
    """Q-guided beam search: renoise the best samples, complete them again, and step up the critics' slope."""

    beams: Annotated[int, Field(ge=1, le=64)]
    branches: Annotated[int, Field(ge=1, le=64)]
    rounds: Annotated[int, Field(ge=0, le=16)]
    rho: NonNegativeFloat
    eta: NonNegativeFloat
    completion: Literal["jump", "diagonal"]

    provides = frozenset({"a flow-map selector"})
    needs = frozenset({"a flow map"})
    uses_critics = True

    @property
    def samples(self) -> int:
        return self.beams * (1 + self.rounds * self.branches)

    def select(self, flow: Flow, score: Score, noise: Tensor) -> Tensor:
        time = self.rho / (1 + self.rho)
        return beam_search(
            flow, score, noise, self.beams, self.branches, time, self.eta, self.completion == "jump"
        )
