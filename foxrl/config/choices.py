"""A config's settings and plugins, checked one by one. Nothing here needs torch."""

from collections.abc import Mapping
from typing import Any, Literal

from foxrl import registry
from foxrl.config.validate import checked_settings
from foxrl.errors import FoxrlError
from foxrl.registry import WIRED


class Choice:
    """The plugin in one slot, with its checked settings."""

    def __init__(self, slot: str, name: str, settings: Any) -> None:
        self.plugin = registry.find(slot, name)
        self.kind = self.plugin.load()
        if not isinstance(settings, Mapping):
            raise FoxrlError(
                f"{slot} should hold settings, not {settings!r}. Choose a plugin with {slot}=NAME."
            )
        self.settings = checked_settings(self.kind, settings, f"{slot}.", WIRED.get(slot, ()))

    def __str__(self) -> str:
        return f"{self.plugin.slot}={self.plugin.name}"

    def build(self, **wired: int) -> Any:
        return self.kind(**wired, **self.settings)

    def declared(self, what: Literal["provides", "needs", "acts_on", "lacks"]) -> set[str]:
        return set(getattr(self.kind, what, ()))


def choose(config: Mapping[str, Any], slot: str) -> Choice:
    if config["plugins"][slot] is None:
        raise FoxrlError(f"A run needs a {slot}. Choose one with {slot}=NAME.")
    return Choice(slot, config["plugins"][slot], config.get(slot, {}))
