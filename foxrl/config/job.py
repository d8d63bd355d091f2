"""The config of a whole job. With `seeds`, or with lists of values, it stands for a population of runs."""

import math
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

from foxrl import registry
from foxrl.config.run import RunConfig
from foxrl.config.schema import Settings
from foxrl.errors import FoxrlError
from foxrl.registry import SLOTS

MOST_MEMBERS = 1024


class Variant(NamedTuple):
    """One combination of the listed values."""

    config: RunConfig  # of a lone run with the first seed
    varied: Mapping[str, Any]  # its values of the settings that differ between members


@dataclass(frozen=True)
class JobConfig:
    variants: tuple[Variant, ...]
    seeds: range  # each variant is trained with each
    overridden: frozenset[str]  # the keys that the user typed
    _plain: Mapping[str, Any] = field(repr=False)

    @classmethod
    def of(cls, plain: Mapping[str, Any], overridden: Collection[str] = ()) -> "JobConfig":
        training, lists = Settings.of(plain).training, _lists_in(plain)
        count = training.seeds * math.prod(map(len, lists.values()))
        if count > MOST_MEMBERS:
            raise FoxrlError(
                f"That is {count:,} members, and a population holds at most {MOST_MEMBERS:,}. "
                "Lower seeds, or sweep a setting with -m."
            )
        variants = [
            _variant(plain, dict(zip(lists, values, strict=True))) for values in product(*lists.values())
        ]
        agent = variants[0].config.choices["agent"]
        for key, way_out in getattr(agent.declaration, "not_for", {}).items():
            slot, name = key.split(".")
            if key in overridden and plain[slot].get(name) is not None:
                raise FoxrlError(f"{key} does not go with {agent}. {way_out}")
        seeds = range(training.seed, training.seed + training.seeds)
        return cls(tuple(variants), seeds, frozenset(overridden), deepcopy(plain))

    @property
    def config(self) -> RunConfig:
        """Of its first member. All have the same data and terms."""
        return self.variants[0].config

    @property
    def folds(self) -> int:
        """To walk through. One that is a single fold has none."""
        splits = self.config.settings.splits
        return (splits.folds or 0) * (splits.fold is None)

    def in_fold(self, fold: int) -> "JobConfig":
        return JobConfig.of({**self._plain, "fold": fold}, self.overridden)

    def to_store(self) -> dict[str, Any]:
        return deepcopy(dict(self._plain))


def _variant(plain: Mapping[str, Any], varied: Mapping[str, Any]) -> Variant:
    lone = deepcopy(dict(plain))
    for key, value in varied.items():
        slot, name = key.split(".")
        lone[slot][name] = value
    return Variant(RunConfig.of(lone, seeds=1), varied)


def _lists_in(config: Mapping[str, Any]) -> dict[str, list[Any]]:
    lists = {}
    for slot in SLOTS:
        settings = config.get(slot)
        for name, values in settings.items() if isinstance(settings, Mapping) else ():
            if not isinstance(values, list) or config["plugins"][slot] is None:
                continue
            declaration = registry.find(slot, config["plugins"][slot]).declaration()
            if name in getattr(declaration, "per_member", ()):
                if not values or any(values.count(value) > 1 for value in values):
                    raise FoxrlError(f"{slot}.{name}={values} should list one or more values, each once.")
                lists[f"{slot}.{name}"] = values
    return lists
