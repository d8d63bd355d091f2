from torch import Tensor

from foxrl.contracts.model import Flow
from foxrl.learn.flow.search import Score, best_of, one_step
from foxrl.plugins.selector.settings import BestOfNSettings


class BestOfN(BestOfNSettings):
    """Of several one-step samples, the one whose lower critic is highest."""

    uses_critics = True

    def select(self, flow: Flow, score: Score, noise: Tensor) -> Tensor:
        return best_of(one_step(flow, noise), score)
