"""Learns trading policies from order books, and says honestly whether they are any good."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foxrl.errors import FoxrlError

if TYPE_CHECKING:
    from foxrl.api import Run, calibrate, evaluate, load_policy, train
    from foxrl.deploy.decisions import Decision, Order, PolicyStopped, Request

__all__ = [
    "Decision",
    "FoxrlError",
    "Order",
    "PolicyStopped",
    "Request",
    "Run",
    "calibrate",
    "evaluate",
    "load_policy",
    "train",
]

_HOMES = dict.fromkeys(["Decision", "Order", "PolicyStopped", "Request"], "foxrl.deploy.decisions")


def __getattr__(name: str) -> Any:
    """On first use, since torch takes seconds to import."""
    if name not in __all__:
        raise AttributeError(f"module 'foxrl' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "foxrl.api")), name)


def __dir__() -> list[str]:
    return __all__
