"""The queue models of core/queue.h, as fills."""

from dataclasses import dataclass

from foxrl.contracts.device import DeviceCode
from foxrl.native.build import RECIPES
from foxrl.sim.core.library import DECLARED

PESSIMISTIC, OPTIMISTIC = map(DECLARED.constant, ("PESSIMISTIC", "OPTIMISTIC"))
USUAL_POWER = 3


@dataclass(frozen=True)
class QueueModel:
    queue_setting: int = PESSIMISTIC
    is_exact: bool = False

    def device_code(self) -> DeviceCode:
        return DeviceCode(RECIPES["simulator"].folder / "queue.h", "Queue")


EXACT = QueueModel(is_exact=True)


def queue_models(power: int = USUAL_POWER) -> dict[str, QueueModel]:
    """Those that ten levels allow."""
    settings = {"pessimistic": PESSIMISTIC, "probabilistic": power, "optimistic": OPTIMISTIC}
    return {name: QueueModel(setting) for name, setting in settings.items()}
