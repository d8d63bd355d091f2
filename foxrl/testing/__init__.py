"""For plugin authors: the contract checks that the built-in plugins pass."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from foxrl import registry
from foxrl.config.validate import checked_settings
from foxrl.errors import FoxrlError, suggest
from foxrl.registry import WIRED
from foxrl.testing import acting, agents, data, features, markets, networks, rules
from foxrl.testing.headers import check_header
from foxrl.testing.parts import Build

__all__ = ["check_plugin"]

_CHECKS: Mapping[str, Callable[[Build], None]] = {
    "loader": data.check_loader,
    "reader": data.check_reader,
    "task": markets.check_task,
    "fill": markets.check_fill,
    "impact": markets.check_impact,
    "baseline": rules.check_baseline,
    "reward": rules.check_reward,
    "agent": agents.check_agent,
    "actions": data.check_actions,
    "feature": features.check_feature,
    "encoder": networks.check_encoder,
    "head": networks.check_head,
    "selector": acting.check_selector,
    "controller": acting.check_controller,
}


def check_plugin(slot: str, plugin: str | type, /, **settings: Any) -> None:
    """Raises AssertionError with the rule that it breaks. `plugin` is an installed name, or a class."""
    if slot not in _CHECKS:
        raise FoxrlError(f"There are no checks for the slot '{slot}'. {suggest(slot, _CHECKS)}")
    if isinstance(plugin, str):
        found = registry.find("loader" if slot == "reader" else slot, plugin)
        plugin, settings = found.load(), found.defaults() | settings
    kind, checked = plugin, checked_settings(plugin, settings, f"{slot}.", WIRED.get(slot, ()))

    def build(**sizes: int) -> Any:
        torch.manual_seed(0)
        return kind(**sizes, **checked)

    with torch.random.fork_rng([]):
        try:
            _CHECKS[slot](build)
        except FoxrlError as error:
            raise AssertionError(str(error)) from error
        if slot in ("encoder", "head", "selector"):
            check_header(slot, build)
