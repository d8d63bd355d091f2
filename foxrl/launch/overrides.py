"""Makes typed settings fit for Hydra, and explains what Hydra refuses."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, ValueType
from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import OmegaConfBaseException

from foxrl import registry
from foxrl.config.keys import PATH_KEYS, unknown_key
from foxrl.errors import FoxrlError, suggest
from foxrl.launch.compose import compose_config
from foxrl.registry import SLOTS

# Their values are taken as typed, not as Hydra's grammar.
_PATH_KEYS = (*PATH_KEYS, "hydra.run.dir", "hydra.sweep.dir")
_SYMBOL_KEYS = ("loader.symbol", "unseen_symbols")
_TEXT_KEYS = (
    *_PATH_KEYS,
    *_SYMBOL_KEYS,
    "alpha.symbol",
    "features.symbol",
    "alpha.column",
    "task.env",
    "experiment",
)
_PARSER = OverridesParser.create()
_LAUNCHER_EXTRAS = {"joblib": "joblib", "submitit": "slurm", "ray": "ray"}


def parse_overrides(
    texts: Sequence[str], is_sweep: bool = False, way_out: str = "Give one"
) -> list[Override]:
    """`way_out` is for several values outside a sweep."""
    overrides = [_parse(text, is_sweep) for text in texts if text != "experiment=null"]
    for override in overrides:
        if override.is_sweep_override() and not is_sweep:
            raise FoxrlError(f"{override.input_line} has several values. {way_out}.")
        if override.key_or_group in SLOTS and not override.is_delete():
            _check_plugin_names(override)
    return overrides


def lines_of(overrides: Sequence[Override]) -> list[str]:
    """For Hydra, which would expand a ${...} even in the name of a file that exists."""

    def line(override: Override) -> str:
        values = override.sweep_iterator() if override.is_discrete_sweep() else [override.value()]
        is_path = override.key_or_group in PATH_KEYS and not override.is_delete()
        exists = is_path and any(os.path.exists(getattr(value, "text", str(value))) for value in values)  # noqa: PTH110
        return _unexpanded(str(override.input_line)) if exists else str(override.input_line)

    return list(map(line, overrides))


def _unexpanded(text: str) -> str:
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def keys_of(lines: Sequence[str]) -> list[str]:
    return [line.lstrip("+").partition("=")[0] for line in lines]


def values_of(texts: Sequence[str]) -> dict[str, Any]:
    """For changing the config of a run that exists."""
    values = {}
    for override in parse_overrides(texts):
        if override.is_delete():
            raise FoxrlError(f"{override.input_line} cannot remove a setting from a run. Set it to null.")
        values[override.key_or_group] = override.value()
    return values


def config_of(overrides: Sequence[str]) -> dict[str, Any]:
    """What a run with these settings would be given. The caller keeps to its own folder."""
    typed = lines_of([each for each in parse_overrides(overrides) if each.key_or_group != "hydra.run.dir"])
    try:
        return compose_config(typed)
    except (HydraException, OmegaConfBaseException) as error:
        raise explained(error) from error


def _parse(text: str, is_sweep: bool) -> Override:
    key, equals, value = text.partition("=")
    if not equals and not text.startswith("~"):
        raise FoxrlError(f"'{text}' is neither a command nor a key=value setting. See foxrl --help.")
    bare_key = key.lstrip("+")
    if bare_key in ("hydra.run.dir", "hydra.sweep.dir") and value.strip("'\" ") in ("", "null"):
        raise FoxrlError(f"{bare_key} has no value. Give it a folder, or leave it out.")
    if bare_key in _SYMBOL_KEYS and "[" in value and not {"'", '"'} & set(value):
        values = re.findall(r"\[.*?\]|[^,]+", value) if is_sweep else [value]
        spellings = [f"{key}={','.join(map(_symbols_as_text, values))}"]
    elif bare_key in _TEXT_KEYS and value != "null" and not value.startswith(("'", '"', "['", '["')):
        several = is_sweep and not bare_key.startswith("hydra.") and not os.path.exists(value)  # noqa: PTH110
        values = value.split(",") if several else [value]
        expand = os.path.expanduser if bare_key in _PATH_KEYS else str
        spellings = [f"{key}={','.join(quoted(expand(one)) for one in values)}"]
    else:
        spellings = [text, f"{key}={quoted(value)}"]
    for spelling in spellings if bare_key else ():
        with suppress(HydraException):
            return _PARSER.parse_overrides([spelling])[0]
    raise FoxrlError(f"Cannot read '{text}'. Settings look like key=value, or group.key=value.")


def _symbols_as_text(value: str) -> str:
    """One, or a list. A ticker such as 000001 is no number."""
    if not (listed := re.fullmatch(r"\[(.*)\]", value)):
        return quoted(value)
    return f"[{','.join(quoted(name.strip()) for name in listed[1].split(',') if name.strip())}]"


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def folder_line(key: str, folder: Path) -> str:
    """The folder's name is settled, so Hydra must expand nothing in it."""
    return _unexpanded(f"{key}={quoted(str(folder))}")


def _check_plugin_names(override: Override) -> None:
    if override.value_type is ValueType.GLOB_CHOICE_SWEEP:
        return
    names = override.sweep_string_iterator() if override.is_sweep_override() else [override.value()]
    for name in names:
        registry.find(override.key_or_group, str(name).strip("'\"")).defaults()


def explained(error: Exception) -> FoxrlError:
    if match := re.match(r"Could not override '([^']+)'", str(error)):
        return unknown_key(match[1])
    if isinstance(error, MissingConfigException) and error.missing_cfg_file and error.options:
        group, _, name = error.missing_cfg_file.rpartition("/")
        if group == "hydra/launcher" and (extra := _LAUNCHER_EXTRAS.get(name.partition("_")[0])):
            return FoxrlError(f"{group}={name} is not installed. Add foxrl's extra: pip install '.[{extra}]'")
        return FoxrlError(f"There is no {group} named '{name}'. {suggest(name, error.options)}")
    return FoxrlError(" ".join(str(error).strip().splitlines()[:2]))
