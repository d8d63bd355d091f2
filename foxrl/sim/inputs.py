"""Which inputs describe an account. They follow the market's, as in core/observation.h."""

from collections.abc import Collection
from typing import NamedTuple

_OF_AN_ORDER = {True: ("side", "distance", "queue_share"), False: ("side", "ticks_from_touch", "queue_ahead")}
_OF_A_PARENT = (
    "parent_lots",
    "parent_steps",
    "schedule_lead",
    "participation",
    "room_to_limit",
    "lots_allowed",
    "own_impact",
)


class AccountInputs(NamedTuple):
    """The fields of `InputLayout` after its first."""

    has_adapter: bool = False
    orders: int = 0  # legs whose working orders are shown
    has_side: bool = False
    has_countdown: bool = True  # it rises sharply before the close, where `step_normalized` hardly changes
    has_parent: bool = False
    scales_orders: bool = True

    @property
    def names(self) -> tuple[str, ...]:
        orders = [f"order{leg + 1}" if leg else "order" for leg in range(self.orders)]
        return (
            *("lot_carried", "order_lots") * (self.has_adapter and self.orders <= 1),
            *("position", "step_normalized", "lots_in_flight"),
            *(f"{order}_{name}" for order in orders for name in _OF_AN_ORDER[self.scales_orders]),
            *("side",) * self.has_side,
            *("countdown",) * self.has_countdown,
            *_OF_A_PARENT * self.has_parent,
        )

    def without(self, groups: Collection[str]) -> "AccountInputs":
        """`groups` are as in features.without."""
        return self._replace(
            has_countdown=self.has_countdown and "countdown" not in groups,
            has_parent=self.has_parent and "parent" not in groups,
            scales_orders=self.scales_orders and "order_scales" not in groups,
        )


def groups_absent_from(names: Collection[str]) -> list[str]:
    """Of a stored policy's inputs."""
    shown_by = {"countdown": "countdown", "parent": "parent_lots", "order_scales": "order_distance"}
    return [group for group, name in shown_by.items() if name not in names]
