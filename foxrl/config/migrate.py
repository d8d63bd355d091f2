"""Brings a stored config up to date, so that a key that was added since never breaks an old run."""

from collections.abc import Collection, Mapping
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
}
# Release 0.2.0's lists of rules. A run that kept to them meets today's, since weak rules flatter it.
_EARLIER_BASELINES = (
    [
        *("cross", "twap", "almgren_chriss", "obizhaeva_wang", "join", "follow", "rule", "follow_all", "peg"),
        *("passive_twap", "vwap", "pov"),
    ],
    ["join_both", "band", "skew", "drop_threatened", "avellaneda_stoikov", "glft"],
)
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
    if config.get("task", {}).get("baselines") in _EARLIER_BASELINES:
        config["task"] = {key: value for key, value in config["task"].items() if key != "baselines"}
    return _completed(config, defaults, EARLIER_VALUES)


def is_same_run(stored: Mapping[str, Any], composed: Mapping[str, Any], typed: Collection[str]) -> bool:
    """Whether they differ only in keys and defaults that did not exist when the first was stored."""
    agent = composed["agent"]
    if "remove_luck" in agent.keys() - stored.get("agent", {}).keys():
        unset = {key: value for key, value in _FIXED_BUDGET.items() if agent.get(key) is None}
        composed = {**composed, "agent": agent | unset}
    if "stress_episodes" not in typed and composed["stress_episodes"] is None:
        composed = {**composed, "stress_episodes": stored.get("stress_episodes")}
    if "task.baselines" not in typed and stored.get("task", {}).get("baselines") in _EARLIER_BASELINES:
        composed = {**composed, "task": composed["task"] | {"baselines": stored["task"]["baselines"]}}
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
