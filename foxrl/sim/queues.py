"""Whose orders a level lost, which level-2 data does not say: the reference for cuda/fill/queue.cuh."""

from dataclasses import dataclass
from typing import Any

from numba import cfunc

from foxrl.kernels.sources import SOURCES
from foxrl.sim.exchange import REQUEUE
from foxrl.slots import DeviceCode

# A model is one of these, or else the power of the probabilistic one.
PESSIMISTIC, OPTIMISTIC = 0, -1
USUAL_POWER = 3


@cfunc(REQUEUE, cache=True)
def requeue(ahead: float, before: int, after: int, model: int) -> float:
    cancelled = before - after
    if model != PESSIMISTIC and cancelled > 0 and ahead > 0:
        from_ahead = float(cancelled)
        if model != OPTIMISTIC:
            behind = max(before - ahead, 0.0)
            weight_ahead = weight_behind = 1.0
            for _ in range(model):  # pow() rounds differently on a GPU
                weight_ahead, weight_behind = weight_ahead * ahead, weight_behind * behind
            if weight_behind > 0:
                from_ahead = max(
                    cancelled * (weight_ahead / (weight_ahead + weight_behind)), cancelled - behind
                )
        ahead = max(ahead - from_ahead, 0.0)
    return min(ahead, after)


@dataclass(frozen=True)
class QueueModel:
    queue_setting: int = PESSIMISTIC

    @property
    def requeue(self) -> Any:
        return requeue

    def device_code(self) -> DeviceCode:
        return DeviceCode(SOURCES / "fill/queue.cuh", "Queue")


def queue_models(power: int = USUAL_POWER) -> dict[str, QueueModel]:
    settings = {"pessimistic": PESSIMISTIC, "probabilistic": power, "optimistic": OPTIMISTIC}
    return {name: QueueModel(setting) for name, setting in settings.items()}
