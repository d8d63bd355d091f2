from pathlib import Path
from typing import Any

from torch import Tensor
from torch.nn.functional import pad

from foxrl.contracts.device import DeviceCode
from foxrl.contracts.model import Lesson
from foxrl.kernels import SOURCES
from foxrl.kernels.sources import dense_weights
from foxrl.learn.dqn import losses
from foxrl.learn.linear_head import LinearHead


class ReturnsHead(LinearHead):
    """For each action, a distribution of returns. It learns by their means, and acts by their CVaR."""

    cvar: float
    action_gap: float
    mean_weight: float

    def means(self, outputs: Tensor) -> Tensor:
        raise NotImplementedError

    def tail_means(self, outputs: Tensor) -> Tensor:
        """Of the worst `cvar` share."""
        raise NotImplementedError

    def values(self, outputs: Tensor) -> Tensor:
        means = self.means(outputs)
        if self.cvar == 1:
            return means
        # The action gap has pushed the returns of all but the best action down, by this much.
        return self.tail_means(outputs) + self.action_gap * (means.amax(-1, keepdim=True) - means)

    def _reward(self, lesson: Lesson) -> Tensor:
        if not self.action_gap:
            return lesson.reward
        return lesson.reward + self.action_gap * losses.advantage(self.means(lesson.target_t), lesson.action)

    def _following(self, lesson: Lesson) -> Tensor:
        """[N, outputs]: the target network's, for the next step's best action."""
        return losses.of_action(lesson.target_next, self.means(lesson.chooser_next).argmax(-1))

    def _terms(self, **own: Any) -> dict[str, Any]:
        return {"cvar": self.cvar, "action_gap": self.action_gap, "mean_weight": self.mean_weight} | own

    def _code(self, name: str, sizes: str, settings: tuple[float, ...], **others: Any) -> DeviceCode:
        header = Path(SOURCES, "head", name.lower())
        weight = self._in_entries(self.linear.weight)
        bias = self._in_entries(self.linear.bias[:, None])[..., 0]
        return DeviceCode(
            header.with_suffix(".cuh"),
            f"{name}<{self.linear.in_features}, {self.actions}, {sizes}>",
            [dense_weights(weight, bias)],
            learning=header.with_name(f"{header.name}_learning.cuh"),
            settings=(self.action_gap, self.mean_weight, self.cvar, *settings),
            **others,
        )

    def _in_entries(self, rows: Tensor) -> Tensor:
        """[actions x outputs, C] to [actions, entries, C]: four runs of outputs, dealt out in pairs."""
        outputs = rows.unflatten(0, (self.actions, -1))
        runs = pad(outputs, (0, 0, 0, -outputs.shape[1] % 4)).unflatten(1, (4, -1))
        return pad(runs, (0, 0, 0, runs.shape[2] % 2)).unflatten(2, (-1, 2)).transpose(1, 2).flatten(1, 3)
