"""Whether the chosen plugins go together."""

from collections.abc import Iterable, Sequence
from functools import cache

from foxrl import registry
from foxrl.config.choices import Choice
from foxrl.errors import FoxrlError
from foxrl.registry import SLOTS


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
