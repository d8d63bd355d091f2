"""Tells Hydra about plugins and folders, and turns its configs into plain data."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from hydra import compose, initialize_config_module
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, MissingMandatoryValue, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from foxrl import registry
from foxrl.errors import FoxrlError
from foxrl.launch.presets import chosen_preset, preset_actions, register_presets
from foxrl.registry import SLOTS


def register_with_hydra() -> None:
    """Hydra has no entry-point discovery, so other people's plugins go into its ConfigStore."""
    for slot in SLOTS:
        for name in {plugin.name for plugin in registry.installed(slot) if not plugin.is_built_in}:
            # A broken plugin, or a name that two offer, is reported only if it is chosen.
            with suppress(FoxrlError, OmegaConfBaseException):
                ConfigStore.instance().store(group=slot, name=name, node=registry.find(slot, name).defaults())
    register_presets()
    token = secrets.token_hex(3)  # keeps apart runs that start in the same second
    resolvers: dict[str, Any] = {
        "foxrl_token": lambda: token,
        "foxrl_if_equal": lambda left, right, then, otherwise: then if left == right else otherwise,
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
    return {"plugins": {group: choices.get(group) for group in (*SLOTS, "preset", "experiment")}} | resolved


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
        config = compose("config", list(overrides), return_hydra_config=True)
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
