"""Bugs that the hostile exchange must find. Each changes a few words in one method of the product."""

import inspect
import textwrap
from typing import NamedTuple
from unittest import mock

from foxrl.deploy.account import Account
from foxrl.deploy.own_orders import OwnOrders
from foxrl.deploy.real_decider import RealDecider
from foxrl.deploy.router import Router


class Bug(NamedTuple):
    owner: type
    method: str
    right: str
    wrong: str
    faults: tuple  # that bring it out

    def planted(self):
        method = getattr(self.owner, self.method)
        source, names = textwrap.dedent(inspect.getsource(method)), dict(method.__globals__)
        assert source.count(self.right) == 1
        exec(source.replace(self.right, self.wrong), names)
        return mock.patch.object(self.owner, self.method, names[self.method])


BUGS = {
    "open orders take no room": Bug(Account, "room", "room -= order.left", "pass", ("refuses cancels",)),
    "a repeated fill counts": Bug(Account, "filled", "name in order.fills", "False", ("repeats",)),
    "a cancel's total is not read": Bug(Account, "answered", "stated - order.filled", "0", ("reorders",)),
    "a repeated bust counts": Bug(Account, "busted", "name in order.busted", "False", ("busts", "repeats")),
    "a refused cancel is not sent again": Bug(
        Router, "refused", "_pause_ns(order.cancels)", "10**15", ("refuses cancels",)
    ),
    "a lost answer is awaited for ever": Bug(
        Router, "_send", "now_ns + _PATIENCE_NS", "END_OF_TIME_NS", ("drops",)
    ),
    "an order may meet our own": Bug(Router, "_meets_ours", "return True", "pass", ("refuses cancels",)),
    "the close forgets the limit price": Bug(RealDecider, "requests", "self.episode.limit_price", "None", ()),
    "a halt is traded through": Bug(RealDecider, "_may_trade", "self.stream.is_halted", "False", ("halts",)),
    "an unfinished close is silent": Bug(
        RealDecider, "_watch_the_close", "self.account.trouble =", "_ =", ("closes early",)
    ),
    "our orders stay in the book": Bug(OwnOrders, "screen", "record.put_book(*cleaned)", "pass", ()),
    "our fills count as others' volume": Bug(
        RealDecider, "_allowed", "if self.stream.screen", "if False", ()
    ),
}
