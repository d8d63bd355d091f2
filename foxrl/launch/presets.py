"""The defaults for a task and an agent. conf/preset/ has a file for each pair, or for the task alone.

A file's own key `preset` names the actions, and any settings for a head or a selector if that one is chosen.
"""

from functools import cache
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig

from foxrl import registry
from foxrl.files import parse_yaml


@cache
def _presets() -> dict[str, dict[str, Any]]:
    paths = (registry.conf_folder() / "preset").glob("*.yaml")
    return {path.stem: parse_yaml(path.read_bytes())["preset"] for path in paths}


def register_presets() -> None:
    for name, preset in _presets().items():
        for slot in ("head", "selector"):
            for plugin, settings in preset.get(slot, {}).items():
                ConfigStore.instance().store(group=f"preset_{slot}", name=f"{name}_{plugin}", node=settings)


def chosen_preset(*_: Any, _root_: DictConfig) -> str:
    """`_root_` has Hydra's known choices. A plugin's task has the presets of the task that it is like."""
    if _root_.get("preset"):
        return str(_root_.preset)
    task = getattr(registry.find("task", _root_.task).declaration(), "like", _root_.task)
    return next((name for name in (f"{task}_{_root_.agent}", task) if name in _presets()), "trade")


def preset_actions(usual: str, *, _root_: DictConfig) -> str:
    return str(_presets().get(chosen_preset(_root_=_root_), {}).get("actions", usual))
