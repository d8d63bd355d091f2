"""The config of one policy's run, checked as far as it can be without data or torch."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache
from types import MappingProxyType
from typing import Any, cast

from foxrl import registry
from foxrl.config.choices import Choice, choose
from foxrl.config.durations import is_duration
from foxrl.config.schema import Settings
from foxrl.errors import FoxrlError
from foxrl.registry import SLOTS


@dataclass(frozen=True)
class RunConfig:
    settings: Settings
    choices: Mapping[str, Choice]  # of the slots that the agent has
    experiment: str | None
    _plain: Mapping[str, Any] = field(repr=False)

    @classmethod
    def of(cls, plain: Mapping[str, Any], **changes: Any) -> "RunConfig":
        """`plain` is the composed config, with the name chosen for each slot under "plugins"."""
        plain = deepcopy({**plain, **changes})
        settings, agent = Settings.of(plain), choose(plain, "agent")
        lacking = agent.declared("lacks")
        for slot in sorted(lacking):
            if name := plain["plugins"][slot]:
                raise FoxrlError(f"{agent} has no {slot}, so it cannot take {slot}={name}. Leave that out.")
        choices = {slot: choose(of_any_symbol(plain), slot) for slot in SLOTS if slot not in lacking}
        refuse_unmet_needs(list(choices.values()))
        for choice in choices.values():
            choice.check_together()
        config = cls(settings, MappingProxyType(choices), plain["plugins"].get("experiment"), plain)
        if config.is_external and settings.splits.folds:
            raise FoxrlError(f"{choices['task']} has no days to walk through. Leave out folds.")
        if config.is_external and is_duration(settings.episode.horizon):
            raise FoxrlError(f"{choices['task']} has no clock. Give horizon as a count of steps.")
        if settings.splits.unseen_symbols and config.symbols is None:
            raise FoxrlError("unseen_symbols needs other instruments to learn from. Set loader.symbol=all.")
        if interval := choices["loader"].settings.get("snapshot_interval"):
            settings.episode.steps(interval)  # refuses a horizon that does not suit it
        return config

    @property
    def provided(self) -> set[str]:
        return provided_by(self.choices.values())

    @property
    def is_external(self) -> bool:
        """Whether the task has a Gymnasium environment in place of a market."""
        return "its own environment" in self.provided

    @property
    def is_continuous(self) -> bool:
        return "continuous actions" in self.provided

    @property
    def symbols(self) -> list[str] | None:
        """Where loader.symbol asks for several instruments: the listed ones, or none for all."""
        return _symbols_in(self._plain)

    @property
    def names_several(self) -> bool:
        return self.symbols is not None and len(self.symbols) != 1

    def of_symbol(self, symbol: str) -> "RunConfig":
        """As a run on that instrument alone would have it."""
        if self.symbols is None:
            return self
        return RunConfig.of(
            self._plain, loader={**self._plain["loader"], "symbol": symbol}, unseen_symbols=[]
        )

    @property
    def preset(self) -> str | None:
        return cast(str | None, self._plain["plugins"].get("preset"))

    def name_in(self, slot: str) -> str:
        return self.choices[slot].plugin.name

    def with_seed(self, seed: int) -> "RunConfig":
        settings = replace(self.settings, training=replace(self.settings.training, seed=seed))
        return replace(self, settings=settings, _plain={**self._plain, "seed": seed})

    def to_store(self) -> dict[str, Any]:
        """For a run's files. No part reads a setting from it."""
        return deepcopy(dict(self._plain))


def of_any_symbol(plain: Mapping[str, Any]) -> Mapping[str, Any]:
    """A loader takes one symbol or none."""
    return plain if _symbols_in(plain) is None else {**plain, "loader": {**plain["loader"], "symbol": None}}


def _symbols_in(plain: Mapping[str, Any]) -> list[str] | None:
    given = plain["loader"].get("symbol") if isinstance(plain.get("loader"), Mapping) else None
    if not isinstance(given, list):
        return [] if given == "all" else None
    if not given or not all(isinstance(name, str) and given.count(name) == 1 for name in given):
        raise FoxrlError(f"loader.symbol={given} should list one or more symbols as text, each once.")
    return given


def refuse_unmet_needs(choices: Sequence[Choice]) -> None:
    provided = provided_by(choices)
    for choice in reversed(choices):  # the agent first, since it decides what can help
        for together, cause in getattr(choice.declaration, "refuses", {}).items():
            if provided >= set(together):
                raise FoxrlError(f"{choice} cannot take {' with '.join(together)}. {cause}")
        for need in sorted(choice.declared("needs") - provided):
            providers = " or ".join(_built_in_providers(need)) or "a plugin that does"
            raise FoxrlError(
                f"{choice} needs {need}, which none of the chosen plugins provides. "
                f"Add {providers}, or choose another {choice.plugin.slot}."
            )


def provided_by(choices: Iterable[Choice]) -> set[str]:
    return set().union(*(choice.declared("provides") for choice in choices))


@cache
def _built_in_providers(need: str) -> list[str]:
    """Other people's plugins are not imported unless they are chosen."""
    plugins = [plugin for slot in SLOTS for plugin in registry.installed(slot) if plugin.is_built_in]
    return [f"{p.slot}={p.name}" for p in plugins if need in getattr(p.declaration(), "provides", ())]
