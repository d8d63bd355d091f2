"""Finds plugins through entry points, and imports one only when it is chosen."""

import os
import re
import sys
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module, metadata, resources
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from foxrl.errors import FoxrlError, suggest
from foxrl.files import parse_yaml

# In the order of the defaults list.
SLOTS = (
    *("loader", "task", "fill", "impact", "reward", "actions"),
    *("encoder", "head", "selector", "controller", "agent"),
)
LISTED = FEATURE, BASELINE = "feature", "baseline"  # a run takes several, so Hydra has no group of them
# The sizes that foxrl itself gives to a constructor.
WIRED = {"encoder": ("inputs",), "head": ("inputs", "actions")}
_parsed = cache(parse_yaml)


@dataclass(frozen=True)
class Plugin:
    slot: str
    name: str
    entry_point: metadata.EntryPoint

    @property
    def origin(self) -> str:
        distribution = self.entry_point.dist
        return f"{distribution.name} {distribution.version}" if distribution else "an unknown distribution"

    @property
    def is_built_in(self) -> bool:
        return self.entry_point.module.startswith("foxrl.plugins.")

    def load(self) -> type:
        try:
            loaded: type = self.entry_point.load()
        except Exception as error:
            raise self._broken(f"importing it raised {type(error).__name__}: {error}") from error
        return loaded

    def declaration(self) -> type:
        """The class that declares its settings and needs.

        A built-in that needs torch inherits these from a class in its slot's settings.py, which does not.
        """
        module = f"foxrl.plugins.{self.slot}.settings"
        if self.is_built_in and find_spec(module):
            declared: type = getattr(import_module(module), f"{self.entry_point.attr}Settings")
            return declared
        return self.load()

    def defaults(self) -> dict[str, Any]:
        """Its `<name>.yaml`, read without importing it."""
        path = conf_folder() / self.slot / f"{self.name}.yaml" if self.is_built_in else self._own_yaml()
        if path is None or (self.is_built_in and self.slot in LISTED):
            return {}
        try:
            defaults = _read_yaml(path) or {}
        except (OSError, yaml.YAMLError) as error:
            raise self._broken(f"{path} cannot be read: {error}") from error
        if not isinstance(defaults, dict):
            raise self._broken(f"{path} should hold `key: value` lines")
        return {key: value for key, value in defaults.items() if key != "defaults"}  # that one is Hydra's

    def _own_yaml(self) -> Path | None:
        top, *inner = self.entry_point.module.split(".")
        spec = find_spec(top)  # of a top-level name, this imports nothing
        if spec is None:
            return None
        roots = [Path(root) for root in spec.submodule_search_locations or ()]
        folders = [root.joinpath(*inner[:depth]) for depth in range(len(inner), -1, -1) for root in roots]
        if not roots and spec.origin:
            folders = [Path(spec.origin).parent]
        candidates = (folder / f"{self.name}.yaml" for folder in folders)
        return next((path for path in candidates if path.is_file()), None)

    def _broken(self, cause: str) -> FoxrlError:
        return FoxrlError(
            f"{self.slot}={self.name}, from {self.origin}, is broken: {cause}. "
            f"Repair or reinstall it, or choose another {self.slot}."
        )


@cache
def conf_folder() -> Path:
    return Path(str(resources.files("foxrl.conf")))


def top_level_defaults() -> dict[str, Any]:
    return {key: value for key, value in _main_config().items() if key not in ("defaults", "hydra")}


def default_plugins() -> dict[str, str]:
    entries = [entry for entry in _main_config()["defaults"] if isinstance(entry, dict)]
    # A choice that depends on the preset counts as its last word.
    chosen = {key.split()[-1]: name for entry in entries for key, name in entry.items()}
    return {slot: re.findall(r"\w+", chosen[slot])[-1] for slot in SLOTS}


def _main_config() -> Any:
    return _read_yaml(conf_folder() / "config.yaml")


def _read_yaml(path: Path) -> Any:
    """Each stored config that is opened asks for the defaults, so the same text is parsed only once."""
    return deepcopy(_parsed(path.read_bytes()))


@lru_cache(maxsize=1)
def _read_plugins(folders: Any) -> dict[str, list[Plugin]]:
    """By slot. Reading them is slow. Installing a package changes the time of one of the `folders`."""
    points = metadata.entry_points()
    slots = {group.removeprefix("foxrl.") for group in points.groups if group.startswith("foxrl.")}
    return {
        slot: [Plugin(slot, point.name, point) for point in points.select(group=f"foxrl.{slot}")]
        for slot in slots
    }


def _offered() -> dict[str, list[Plugin]]:
    paths = (Path(folder).absolute() for folder in sys.path)
    return _read_plugins(tuple((path, path.stat().st_mtime_ns) for path in paths if os.access(path, os.R_OK)))


def unknown_slots() -> list[str]:
    """Those for which some package offers a plugin."""
    return sorted(_offered().keys() - {*SLOTS, *LISTED})


def installed(slot: str) -> list[Plugin]:
    return sorted(_offered().get(slot, []), key=lambda plugin: plugin.name)


def find(slot: str, name: str) -> Plugin:
    plugins = installed(slot)
    matches = [plugin for plugin in plugins if plugin.name == name]
    if not matches:
        raise FoxrlError(f"There is no {slot} named '{name}'. {suggest(name, {p.name for p in plugins})}")
    if len(matches) > 1:
        origins = " and ".join(plugin.origin for plugin in matches)
        raise FoxrlError(f"{slot}={name} is offered by {origins}. Uninstall one of them, or rename it.")
    return matches[0]
