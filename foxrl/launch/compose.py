"""Tells Hydra about plugins, presets and folders, and turns its configs into plain data.

conf/preset/ has a file of defaults for each task and agent, or for the task alone. A file's own key `preset`
names the actions, and any settings for a head or a selector if that one is chosen.
The file of a task alone may name the agent that it gets by default.
"""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from hydra import compose, initialize_config_module
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, MissingMandatoryValue, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from foxrl import registry
from foxrl.errors import FoxrlError
from foxrl.files import parse_yaml
from foxrl.registry import SLOTS

_NO_HEAD, _USUAL_AGENT = "_none", "hydra/usual_agent"
_OF_ALL_ACTIONS = {"head": _NO_HEAD, "selector": "softmax"}  # Hydra lets no default's file choose these
_OF_THE_DQN = ("agent.", "head.", "selector.", "controller", "task.learn_from")
_OF_NO_AGENT = ("controller=none", "task.learn_from=null")


def register_with_hydra() -> None:
    """Hydra has no entry-point discovery, so other people's plugins go into its ConfigStore."""
    for slot in SLOTS:
        for name in {plugin.name for plugin in registry.installed(slot) if not plugin.is_built_in}:
            # A broken plugin, or a name that two offer, is reported only if it is chosen.
            with suppress(FoxrlError, OmegaConfBaseException):
                ConfigStore.instance().store(group=slot, name=name, node=registry.find(slot, name).defaults())
    for name, preset in _presets().items():
        for slot in ("head", "selector"):
            for plugin, settings in preset.get(slot, {}).items():
                ConfigStore.instance().store(group=f"preset_{slot}", name=f"{name}_{plugin}", node=settings)
    ConfigStore.instance().store(group=_USUAL_AGENT, name="dqn", node={}, package="_global_")
    token = secrets.token_hex(3)  # keeps apart runs that start in the same second
    resolvers: dict[str, Any] = {
        "foxrl_token": lambda: token,
        "foxrl_if_equal": lambda left, right, then, otherwise: then if left == right else otherwise,
        "foxrl_usual": usual_plugin,
        "foxrl_preset": chosen_preset,
        "foxrl_preset_actions": preset_actions,
    }
    for name, resolver in resolvers.items():
        OmegaConf.register_new_resolver(name, resolver, replace=True)


def plain_config(config: DictConfig, choices: Mapping[str, Any]) -> dict[str, Any]:
    """`choices` is Hydra's record of the option taken in each group."""
    try:
        resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise FoxrlError(f"{error.full_key} has no value. Give it one: {error.full_key}=...") from None
    except OmegaConfBaseException as error:
        raise FoxrlError(f"{error.full_key} cannot be resolved: {str(error).splitlines()[0]}") from None
    resolved.pop("preset", None)  # it has done its work
    plugins = {group: choices.get(group) for group in (*SLOTS, "preset", "experiment")}
    return {
        "plugins": plugins | {"head": None if plugins["head"] == _NO_HEAD else plugins["head"]}
    } | resolved


def compose_config(overrides: Sequence[str]) -> dict[str, Any]:
    """What the command line would run, without running it."""
    with _composed(overrides) as config:
        job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        return plain_config(job, config.hydra.runtime.choices)


def hydra_settings(overrides: Sequence[str], *keys: str) -> list[Any]:
    with _composed(overrides) as config:
        return [OmegaConf.select(config, f"hydra.{key}") for key in keys]


@contextmanager
def _composed(overrides: Sequence[str]) -> Iterator[DictConfig]:
    register_with_hydra()
    with _own_hydra(), initialize_config_module("foxrl.conf", version_base="1.3"):
        config = compose("config", [*overrides, *usual_agent(overrides)], return_hydra_config=True)
        HydraConfig.instance().set_config(config)  # for ${hydra:...}
        yield config


@contextmanager
def _own_hydra() -> Iterator[None]:
    """There is one for each process, and the caller may be using it."""
    hydra, config = GlobalHydra.instance().hydra, HydraConfig.instance().cfg
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.instance().hydra, HydraConfig.instance().cfg = hydra, config


@cache
def _presets() -> dict[str, dict[str, Any]]:
    paths = (registry.conf_folder() / "preset").glob("*.yaml")
    return {path.stem: parse_yaml(path.read_bytes())["preset"] for path in paths}


def chosen_preset(*_: Any, _root_: DictConfig) -> str:
    """`_root_` has Hydra's known choices. A plugin's task has the presets of the task that it is like."""
    if _root_.get("preset"):
        return str(_root_.preset)
    task, agent = _task_of(_root_), usual_plugin("agent", "dqn", _root_=_root_)
    return next((name for name in (f"{task}_{agent}", task) if name in _presets()), "trade")


def usual_agent(lines: Sequence[str]) -> list[str]:
    """For Hydra. A setting that `all_actions` has no use for means the DQN, unless another agent is named."""
    own = {f"agent.{key}" for key in registry.find("agent", "all_actions").defaults()}
    typed = (line.lstrip("+").partition("=") for line in lines if line not in _OF_NO_AGENT)
    is_of_dqn = any(key.startswith(_OF_THE_DQN) and key not in own for key, _, _ in typed)
    return [f"{_USUAL_AGENT}=dqn"] * is_of_dqn


def usual_plugin(slot: str, usual: str, *, _root_: DictConfig) -> str:
    """The agent, head or selector that was named, or else the one that goes with the other choices."""
    named = {key: name for key, name in _root_.items_ex(resolve=False) if "${" not in str(name)}
    if slot in named:
        return str(named[slot] or _NO_HEAD)
    if slot != "agent":
        return (
            _OF_ALL_ACTIONS[slot] if usual_plugin("agent", "dqn", _root_=_root_) == "all_actions" else usual
        )
    if named.get(_USUAL_AGENT) or named.get("head") or named.get("selector", "softmax") != "softmax":
        return usual
    return str(_presets().get(_task_of(_root_), {}).get("agent", usual))


def _task_of(choices: DictConfig) -> str:
    return str(getattr(registry.find("task", choices.task).declaration(), "like", choices.task))


def preset_actions(usual: str, *, _root_: DictConfig) -> str:
    return str(_presets().get(chosen_preset(_root_=_root_), {}).get("actions", usual))
