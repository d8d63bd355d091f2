"""The structs that host and device share. Their C++ is generated from these, so the two cannot drift."""

import numpy as np

# One episode's standing with the exchange. Prices are in ticks and sizes in lots.
ACCOUNT = np.dtype(
    [
        ("cash", "i8"),
        ("marked_half_ticks", "i8"),  # cash + position x mid at the last step, before fees
        ("lots_traded", "i8"),
        ("start", "i4"),  # row
        ("step", "i4"),
        ("arrived", "i4"),  # steps whose order has reached the exchange
        ("orders_acted", "i4"),  # those that traded, rested or cancelled
        ("event", "i4"),  # the last one applied
        ("position", "i4"),
        ("working_side", "i4"),  # +1 buys, -1 sells, 0: no working order
        ("working_price", "i4"),
        ("working_lots", "i4"),
        ("ahead", "i4"),  # in the queue
        ("taken_book", "i4"),  # the book from which our market orders last took size
        ("taken", "i4", 2),  # from its bids and its asks
    ],
    align=True,
)

# The terms of a batch of episodes. On a GPU it lives in mapped-pinned memory: the host steers by
# writing to it, and reads the last field back, without a copy.
CONTROL = np.dtype(
    [
        ("key", "i8"),  # of the random stream
        ("fee_ticks", "f8"),
        ("half_unit_ticks", "f8"),  # 0.5, unless prices are in units finer than a tick
        ("first_episode", "i4"),  # of this part of the batch
        ("horizon", "i4"),
        ("max_position", "i4"),
        ("close_penalty", "i4"),
        ("lots", "i4"),  # an order
        ("threshold", "f4"),  # of the confidence gate
        ("exploration", "f4"),
        ("explore", "i4"),  # 0 plays greedily, whatever the selector
        ("non_finite", "i4"),  # set by the device if the network gave NaN or infinity
    ],
    align=True,
)

_C_TYPES = {"int32": "int", "int64": "long long", "float32": "float", "float64": "double"}


def struct_definitions() -> str:
    return _struct("Account", ACCOUNT) + _struct("Control", CONTROL)


def _struct(name: str, layout: np.dtype) -> str:
    members = "".join(
        f"  {_C_TYPES[layout[field].base.name]} {field}{''.join(f'[{n}]' for n in layout[field].shape)};\n"
        for field in layout.names or ()
    )
    return f"struct {name} {{\n{members}}};\nstatic_assert(sizeof({name}) == {layout.itemsize});\n"
