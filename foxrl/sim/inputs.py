"""The names of the inputs that describe an account. They follow the market's, as in core/observation.h."""

from collections.abc import Sequence

ADAPTER_INPUTS = ("lot_carried", "order_lots")
ACCOUNT_INPUTS = ("position", "step_normalized", "lots_in_flight")  # only these are never left out
WORKING_ORDER_INPUTS = ("order_side", "order_ticks_from_touch", "order_queue_ahead")
SIDE_INPUT = "side"


def input_layout(inputs: Sequence[str], of_market: int) -> tuple[int, bool, bool, bool]:
    """`InputLayout` of core/observation.h."""
    of_account = inputs[of_market:]
    return (
        of_market,
        ADAPTER_INPUTS[0] in of_account,
        WORKING_ORDER_INPUTS[0] in of_account,
        SIDE_INPUT in of_account,
    )
