from dataclasses import dataclass
from typing import Any

from torch import Tensor

from foxrl.contracts.device import DeviceCode
from foxrl.contracts.model import Lesson
from foxrl.kernels import SOURCES
from foxrl.kernels.sources import dense_weights
from foxrl.learn.dqn import losses
from foxrl.learn.linear_head import LinearHead
from foxrl.plugins.head.settings import ScalarSettings


@dataclass(eq=False, repr=False)
class Scalar(ScalarSettings, LinearHead):
    """One value for each action, learnt with Munchausen targets."""

    def __post_init__(self) -> None:
        LinearHead.__init__(self, self.inputs, self.actions, 1, self.init_gain)

    def values(self, outputs: Tensor) -> Tensor:
        return outputs[..., 0]

    def loss(self, lesson: Lesson) -> tuple[Tensor, dict[str, Tensor]]:
        q_t = self.values(lesson.online_t)
        target = losses.munchausen_target(
            q_t.detach() if self.bonus_from == "online" else self.values(lesson.target_t),
            self.values(lesson.target_next),
            self.values(lesson.chooser_next),
            lesson.action,
            lesson.reward,
            lesson.discount,
            self.alpha,
            self.tau,
            self.floor,
        )
        return (q_t.gather(1, lesson.action[:, None])[:, 0] - target).square() / 2, {}

    def summary(self) -> dict[str, Any]:
        return {"alpha_m": self.alpha, "tau": self.tau}

    def _compiled(self) -> dict[str, Any]:
        terms = {"alpha": self.alpha, "tau": self.tau, "floor": self.floor}
        return {"kind": "SCALAR", "bonus_is_online": self.bonus_from == "online"} | terms

    def device_code(self) -> DeviceCode:
        return DeviceCode(
            SOURCES / "head/scalar.cuh",
            f"Scalar<{self.linear.in_features}, {self.actions}>",
            [dense_weights(*self.linear.parameters())],
            learning=SOURCES / "head/scalar_learning.cuh",
            settings=(self.alpha, self.tau, self.floor, self.bonus_from == "online"),
        )
