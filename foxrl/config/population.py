"""A config with `seeds`, or with lists of values, as the runs that it stands for."""

import math
from collections.abc import Mapping
from copy import deepcopy
from itertools import product
from typing import Any, NamedTuple

from foxrl import registry
from foxrl.config.schema import RunSettings
from foxrl.errors import FoxrlError
from foxrl.learn.plan import Plan
from foxrl.registry import SLOTS

MOST_MEMBERS = 512


class Member(NamedTuple):
    plan: Plan  # of a lone run with these settings and this seed
    varied: Mapping[str, Any]  # its values of the settings that differ between members


def members_of(config: Mapping[str, Any]) -> list[Member]:
    """Every combination of values, each with every seed."""
    settings, lists = RunSettings.of(config), _lists_in(config)
    count = settings.seeds * math.prod(map(len, lists.values()))
    if count > MOST_MEMBERS:
        raise FoxrlError(
            f"That is {count:,} members, and a population holds at most {MOST_MEMBERS}. "
            "Lower seeds, or sweep a setting with -m."
        )
    members = []
    for values in product(*lists.values()):
        own, varied = deepcopy(dict(config)), dict(zip(lists, values, strict=True))
        own["seeds"] = 1
        for key, value in varied.items():
            slot, name = key.split(".")
            own[slot][name] = value
        plan = Plan(own)
        members += [
            Member(plan.with_seed(settings.seed + offset), varied) for offset in range(settings.seeds)
        ]
    return members


def _lists_in(config: Mapping[str, Any]) -> dict[str, list[Any]]:
    lists = {}
    for slot in SLOTS:
        settings = config.get(slot)
        for name, values in settings.items() if isinstance(settings, Mapping) else ():
            if not isinstance(values, list) or config["plugins"][slot] is None:
                continue
            if name in getattr(registry.find(slot, config["plugins"][slot]).load(), "per_member", ()):
                if not values or any(values.count(value) > 1 for value in values):
                    raise FoxrlError(f"{slot}.{name}={values} should list one or more values, each once.")
                lists[f"{slot}.{name}"] = values
    return lists
