"""What is known of settings by their names."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from foxrl import registry
from foxrl.errors import FoxrlError, suggest
from foxrl.registry import SLOTS

PATH_KEYS = (
    "loader.path",
    "loader.trades",
    "loader.definitions",
    "loader.cache",
    "alpha.path",
    "features.path",
    "fill.path",
    "agent.dataset",
)


def unknown_key(key: str) -> FoxrlError:
    slot, _, setting = key.partition(".")
    if slot not in SLOTS:
        top_level = registry.top_level_defaults()
        known = {*top_level, *SLOTS, "experiment"}
        if slot in known and isinstance(top_level.get(slot), dict):
            slot, known = key, {f"{slot}.{name}" for name in top_level[slot]}
        return FoxrlError(f"There is no setting {key}. {suggest(slot, known)}")
    settings = {}
    for plugin in registry.installed(slot):
        with suppress(FoxrlError):
            settings[plugin.name] = plugin.defaults()
    if owners := [f"{slot}={name}" for name, defaults in settings.items() if setting in defaults]:
        return FoxrlError(f"The chosen {slot} has no setting {key}. It goes with {' or '.join(owners)}.")
    known = {f"{slot}.{name}" for defaults in settings.values() for name in defaults}
    return FoxrlError(f"There is no setting {key}. {suggest(key, known)}")


def refuse_stored_import(config: Mapping[str, Any], typed: Collection[str]) -> None:
    """A run's files may come from anybody, so only the user can name a module."""
    environment = str(config["task"].get("env", ""))
    if ":" in environment and "task.env" not in typed:
        raise FoxrlError(f"This run names a module to import. If you trust it, add task.env={environment}")
