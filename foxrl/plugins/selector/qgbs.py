from torch import Tensor

from foxrl.contracts.model import Flow
from foxrl.learn.flow.search import Score, beam_search
from foxrl.plugins.selector.settings import QgbsSettings


class Qgbs(QgbsSettings):
    """Q-guided beam search: renoise the best samples, complete them again, and step up the critics' slope."""

    uses_critics = True

    @property
    def samples(self) -> int:
        return self.beams * (1 + self.rounds * self.branches)

    def select(self, flow: Flow, score: Score, noise: Tensor) -> Tensor:
        time = self.rho / (1 + self.rho)
        return beam_search(
            flow, score, noise, self.beams, self.branches, time, self.eta, self.completion == "jump"
        )
