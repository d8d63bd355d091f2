"""Judges a trained policy again, or exports it, under changed settings."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import fields
from pathlib import Path
from typing import Any

from foxrl import registry
from foxrl.backtest.leakage import is_new_instrument
from foxrl.config.keys import PATH_KEYS, refuse_stored_import, unknown_key
from foxrl.config.run import RunConfig
from foxrl.config.schema import SplitSettings
from foxrl.deploy.export import Exported, export_policy
from foxrl.errors import FoxrlError
from foxrl.files import user_path
from foxrl.judge.result import Verdict
from foxrl.learn.checkpoint import Stored, find_checkpoint
from foxrl.market.opening import load_markets
from foxrl.problems.instruments import prepare
from foxrl.run.job import start_job
from foxrl.store.folder import FILL, RunFolder
from foxrl.store.frames import own_frames

_SWAPPABLE = ("loader", "fill", "impact")
# These made the policy, or decide which rows it has not seen.
_FROZEN = (
    *(slot for slot in registry.SLOTS if slot not in _SWAPPABLE),
    *(field.name for field in fields(SplitSettings)),
    *("experiment", "preset", "plugins", "features.use", "features.without"),
    *("task.spread_in", "task.learn_from", "task.baselines"),
    *("stop_at", "max_train_time", "explain", "seeds", "precision", "validation_episodes"),
)


def evaluate_run(run: Path, typed: Mapping[str, Any], out: Path, records: Mapping[str, str]) -> Verdict:
    """Gives the verdict. `records` are as for `RunFolder`."""
    trained = find_checkpoint(run.absolute())
    return start_job(_changed_config(trained, typed), RunFolder(out, records), typed, trained)


def export_run(run: Path, out: Path | None, typed: Mapping[str, Any]) -> Exported:
    trained = find_checkpoint(run.absolute())
    return export_policy(trained, RunConfig.of(_changed_config(trained, typed), engine="cpu"), out, typed)


def stored_for_live(run: Path, typed: Mapping[str, Any]) -> Stored:
    """With the scales of one instrument. Its data is read only if the policy does not know it."""
    trained = find_checkpoint(run.absolute())
    if others := [key for key in typed if key.partition(".")[0] not in ("loader", "alpha", "features")]:
        raise FoxrlError(
            f"load_policy takes only the settings that name an instrument's data, and not {others[0]}."
        )
    known, symbol = trained.get("instruments", {}), typed.get("loader.symbol")
    if not typed and not known:
        return trained
    if typed.keys() == {"loader.symbol"} and str(symbol) in known:
        return {**trained, **known[symbol]}
    config = RunConfig.of(_changed_config(trained, typed))
    if config.names_several:
        raise FoxrlError(
            f"A live policy trades one instrument. Name it, as in symbol={next(iter(known), 'X')!r}."
        )
    (prepared,) = prepare(config, load_markets(config), trained).values()
    assert prepared.trained
    if is_new_instrument(market := prepared.sim_config.market, prepared.trained["seen"]):
        raise FoxrlError(
            f"{market.feed.name} is new to the policy, and its scales cannot be fitted. Name it with "
            "symbol=, and give days from after the policy's validation."
        )
    return {**prepared.trained, "config": config.to_store()}


def _changed_config(trained: Stored, typed: Mapping[str, Any]) -> dict[str, Any]:
    config = deepcopy(dict(trained["config"]))
    config["strict"], config["unseen_symbols"] = False, []
    _find_files_again(config, trained["run"], Path(trained["started_in"]))
    agent = registry.find("agent", config["plugins"]["agent"]).declaration()
    selector = ("selector",) if getattr(agent, "selects_in_tests", False) else ()
    for slot in (*_SWAPPABLE, *selector):
        if typed.get(slot, config["plugins"][slot]) != config["plugins"][slot]:
            config["plugins"][slot] = typed[slot]
            config[slot] = registry.find(slot, str(typed[slot])).defaults()
    for key, value in typed.items():
        group = key.partition(".")[0]
        if group not in selector and (key in _FROZEN or (group in _FROZEN and group != "task")):
            raise FoxrlError(
                f"{key} is fixed by the training, so evaluate cannot change it. Train again with it."
            )
        if key not in (*_SWAPPABLE, *selector):
            _set(config, key, value)
    for slot in _SWAPPABLE:
        if missing := [key for key, value in config.get(slot, {}).items() if value == "???"]:
            raise FoxrlError(f"{slot}.{missing[0]} has no value. Give it one: {slot}.{missing[0]}=...")
    symbol = config["loader"].get("symbol")
    if "instruments" in trained and isinstance(symbol, str) and symbol != "all":
        config["loader"]["symbol"] = [symbol]  # so that it takes its own rows of an alpha, as in training
    refuse_stored_import(config, typed)
    return config


def _find_files_again(config: dict[str, Any], run: Path, started_in: Path) -> None:
    for group, name in (key.split(".") for key in PATH_KEYS):
        stored = config.get(group, {}).get(name)
        if isinstance(stored, str) and (started_in / user_path(stored)).exists():
            config[group][name] = str(started_in / user_path(stored))
    for key, path in own_frames(config, run).items():
        _set(config, key, path)
    if "path" in config.get("fill", {}) and (run / FILL).is_file():
        config["fill"]["path"] = str(run / FILL)


def _set(config: dict[str, Any], key: str, value: Any) -> None:
    *groups, name = key.split(".")
    settings: Any = config
    for group in groups:
        settings = settings.get(group) if isinstance(settings, Mapping) else None
    if not isinstance(settings, dict) or (name not in settings and len(groups) < 2):
        raise unknown_key(key)
    settings[name] = value
