"""Brings a stored config up to date, so that a key that was added since never breaks an old run."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from foxrl import registry
from foxrl.registry import SLOTS

# A key that a stored config lacks gets its default. If that default changes what a run does, enter here the
# value that does not: {"task.new_key": 0}, or for a new slot {"plugins.new_slot": "none"}.
EARLIER_VALUES: dict[str, Any] = {
    "plugins.impact": "none",
    "features.use": ["basic"],
    "agent.remove_luck": False,
    "task.baselines": ["cross", "twap", "almgren_chriss", "join", "follow", "rule", "follow_all"],
}
# Release 0.1.0's defaults for what the DQN now chooses from the data.
_FIXED_BUDGET = {"rounds": 20, "gamma": 0.97, "n_step": 1, "validate_every": 2}


def migrated(stored: Mapping[str, Any]) -> dict[str, Any]:
    config = _completed(stored, {"plugins": registry.default_plugins()}, EARLIER_VALUES)
    defaults = registry.top_level_defaults()
    for slot in SLOTS:
        for plugin in registry.installed(slot):
            # Another package's plugin is its own to keep compatible.
            is_chosen = plugin.name == config["plugins"][slot]
            if is_chosen and plugin.is_built_in and (settings := plugin.defaults()):
                defaults[slot] = settings
    return _completed(config, defaults, EARLIER_VALUES)


def is_same_run(stored: Mapping[str, Any], composed: Mapping[str, Any]) -> bool:
    """Whether they differ only in keys and defaults that did not exist when the first was stored."""
    agent = composed["agent"]
    if "remove_luck" in agent.keys() - stored.get("agent", {}).keys():
        unset = {key: value for key, value in _FIXED_BUDGET.items() if agent.get(key) is None}
        composed = {**composed, "agent": agent | unset}
    return _completed(stored, composed, {}) == composed


def _completed(
    values: Mapping[str, Any], defaults: Mapping[str, Any], earlier: Mapping[str, Any], prefix: str = ""
) -> dict[str, Any]:
    completed = dict(values)
    for key, default in defaults.items():
        if isinstance(default, Mapping) and default and isinstance(values.get(key, {}), Mapping):
            completed[key] = _completed(values.get(key, {}), default, earlier, f"{prefix}{key}.")
        elif key not in values:
            completed[key] = deepcopy(earlier.get(prefix + key, default))
    return completed
