"""The plugin in one slot, with its checked settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal

from foxrl import registry
from foxrl.config.validate import checked_settings
from foxrl.errors import FoxrlError
from foxrl.registry import WIRED


@dataclass(frozen=True)
class Choice:
    plugin: registry.Plugin
    declaration: type  # see `Plugin.declaration`
    settings: Mapping[str, Any]  # read-only, and of the types that its constructor declares

    @classmethod
    def of(cls, slot: str, name: str, settings: Any = None) -> "Choice":
        """Without `settings`, it has its defaults."""
        plugin = registry.find(slot, name)
        declaration, given = plugin.declaration(), plugin.defaults() if settings is None else settings
        checked = checked_settings(declaration, given, f"{slot}.", WIRED.get(slot, ()))
        return cls(plugin, declaration, MappingProxyType(checked))

    def __str__(self) -> str:
        return f"{self.plugin.slot}={self.plugin.name}"

    def build(self, **wired: int) -> Any:
        return self.plugin.load()(**wired, **self.settings)

    def check_together(self) -> None:
        """Lets a built-in refuse settings that contradict each other. Others do so when they are built."""
        if self.plugin.is_built_in:
            self.declaration(**dict.fromkeys(WIRED.get(self.plugin.slot, ()), 1), **self.settings)

    def declared(self, what: Literal["provides", "needs", "acts_on", "lacks"]) -> set[str]:
        return set(getattr(self.declaration, what, ()))


def choose(config: Mapping[str, Any], slot: str) -> Choice:
    name, settings = config["plugins"][slot], config.get(slot, {})
    if name is None:
        raise FoxrlError(f"A run needs a {slot}. Choose one with {slot}=NAME.")
    if not isinstance(settings, Mapping):
        raise FoxrlError(f"{slot} should hold settings, not {settings!r}. Choose a plugin with {slot}=NAME.")
    return Choice.of(slot, name, settings)
