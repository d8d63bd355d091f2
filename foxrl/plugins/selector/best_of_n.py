from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from torch import Tensor

from foxrl.contracts.model import Flow
from foxrl.learn.flow.search import Score, best_of, one_step


@dataclass
class BestOfN:
    """Of several one-step samples, the one whose lower critic is highest."""

    samples: Annotated[int, Field(ge=1, le=1024)]

    provides = frozenset({"a flow-map selector"})
    needs = frozenset({"a flow map"})
    uses_critics = True

    def select(self, flow: Flow, score: Score, noise: Tensor) -> Tensor:
        return best_of(one_step(flow, noise), score)
