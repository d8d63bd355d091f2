"""The structs that host and device share. Their C++ is generated from these, so the two cannot drift."""

import numpy as np

# One episode's standing with the exchange. Prices are in ticks and sizes in lots.
ACCOUNT = np.dtype(
    [
        ("cash", "i8"),
        ("marked_half_ticks", "i8"),  # cash + position x mid at the last step, before fees
        ("lots_traded", "i8"),
        ("ahead", "f8"),  # in the queue; a model's estimate need not be whole
        ("episode", "i4"),  # its place in the batch
        ("side", "i4"),  # -1 sees a mirrored market, as a parent order to sell does
        ("start", "i4"),  # row
        ("step", "i4"),
        ("length", "i4"),  # steps before the episode ended, which a parent order does once it is filled
        ("arrived", "i4"),  # steps whose order has reached the exchange
        ("travelling", "i4"),  # orders that have not
        ("orders_acted", "i4"),  # those that traded, rested or cancelled
        ("event", "i4"),  # the last one applied
        ("position", "i4"),  # a parent order to buy starts short
        ("working_side", "i4"),  # +1 buys, -1 sells, 0: no working order
        ("working_price", "i4"),
        ("working_lots", "i4"),
        ("working_step", "i4"),  # at which it was sent
        ("working_age", "i4"),  # draws that it has had
        ("level_size", "i4"),  # at its price in the last book, less what has traded there since
        ("taken_book", "i4"),  # the book from which our market orders last took size
        ("taken", "i4", 2),  # from its bids and its asks
        ("carried", "f4"),  # the part of a lot by which the adapter's market orders are ahead of their pace
    ],
    align=True,
)

# The terms of a batch of episodes. On a GPU it lives in mapped-pinned memory: the host steers by
# writing to it, and reads the last field back, without a copy.
CONTROL = np.dtype(
    [
        ("key", "i8"),  # of the random stream
        ("fee_ticks", "f8"),
        ("half_unit_ticks", "f8"),  # 0.5, unless prices are finer than a tick or rewards are for each lot
        ("first_episode", "i4"),  # of this part of the batch
        ("horizon", "i4"),
        ("max_position", "i4"),
        ("units_a_tick", "i4"),  # of prices
        ("close_penalty", "i4"),
        ("lots", "i4"),  # an order
        ("executes", "i4"),  # 1: every order works off the position
        ("continuous", "i4"),  # 1: the state has the adapter's inputs
        ("rests", "i4"),  # 0: the adapter sends only market orders
        ("mirrored", "i4"),  # bits of the market's inputs that change sign with the side, from the last
        ("queue_setting", "i4"),  # for the fill's `requeue`
        ("drawn_lots", "i4"),  # that a drawn fill is for; 0: fills come from the queue instead
        ("threshold", "f4"),  # of the confidence gate
        ("exploration", "f4"),
        ("explore", "i4"),  # 0 plays greedily, whatever the selector
        ("first_slot", "i4"),  # of the replay, for the first episode
        ("idle", "i4"),  # 1: this member of a population has ended
        ("non_finite", "i4"),  # set by the device if the network gave NaN or infinity
    ],
    align=True,
)

# What one member of a population is to do in one round.
AGENDA = np.dtype(
    [
        *((name, "i8") for name in ("start_key", "action_key", "replay_key", "round", "target_every")),
        *((name, "f4") for name in ("exploration", "gamma", "reward_scale", "imitation")),
        *((name, "f4") for name in ("lr", "weight_decay", "grad_clip", "averaging")),
        ("measures", "i4"),  # 1: the kill criteria
        ("idle", "i4"),
    ],
    align=True,
)

# What came of it: see `foxrl.learn.rounds.base.Report`.
REPORT = np.dtype(
    [
        ("steps", "i8"),
        *((name, "f8") for name in ("mean", "trade_rate", "threshold", "attenuation")),
        *((name, "f8") for name in ("loss", "metric", "value_spread", "distance")),
        ("non_finite", "i8"),
    ],
    align=True,
)

_C_TYPES = {"int32": "int", "int64": "long long", "float32": "float", "float64": "double"}


def struct_definitions() -> str:
    return "".join(
        map(_struct, ("Account", "Control", "Agenda", "Report"), (ACCOUNT, CONTROL, AGENDA, REPORT))
    )


def _struct(name: str, layout: np.dtype) -> str:
    members = "".join(
        f"  {_C_TYPES[layout[field].base.name]} {field}{''.join(f'[{n}]' for n in layout[field].shape)};\n"
        for field in layout.names or ()
    )
    return f"struct {name} {{\n{members}}};\nstatic_assert(sizeof({name}) == {layout.itemsize});\n"
