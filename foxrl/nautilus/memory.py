"""What a strategy saves beside its policy's state."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from pydantic import TypeAdapter

from foxrl.errors import FoxrlError
from foxrl.upgrade import upgraded_strategy_state


@dataclass
class Sent:
    order_id: int  # the policy's
    fills: list[str] | None = field(default_factory=list)  # that the policy has had. None: not recorded.


@dataclass
class Memory:
    orders: dict[str, Sent] = field(default_factory=dict)  # by client order id
    net_lots: int | None = 0  # of the strategy's position in the cache, those that are accounted for
    saved_ns: int | None = None
    was_stopped: bool = False  # the policy, by a release in which it could not pause


_MEMORY = TypeAdapter(Memory)


def packed(policy: Mapping[str, Any], memory: Memory) -> dict[str, bytes]:
    return {"foxrl": json.dumps({"policy": policy, "strategy": asdict(memory)}).encode()}


def unpacked(state: Mapping[str, bytes]) -> tuple[Any, Memory]:
    try:
        stored = upgraded_strategy_state(json.loads(state["foxrl"]))
        return stored["policy"], _MEMORY.validate_python(stored["strategy"])
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise FoxrlError(f"This is no state that a PolicyStrategy saved: {error!r}.") from error
