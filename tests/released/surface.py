"""The names that foxrl has, and those of them that its manual shows. Only the latter are promised."""

import dataclasses
import inspect
import json
import re
from importlib import import_module, metadata
from pathlib import Path

import gymnasium
import torch
import yaml

import foxrl as package
from foxrl import registry
from foxrl.cli.listing import DATA_COMMANDS, RUN_COMMANDS
from tests.released import desk
from tests.support.command import python

ROOT = Path(__file__).parents[2]
_MODULES = ("", ".slots", ".testing", ".flowmap", ".errors", ".market.records", ".kernels.sources")
_HELP_OF_EACH = f"""
import contextlib
from foxrl.cli.main import main
for command in {(*DATA_COMMANDS, *RUN_COMMANDS)}:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
"""


def words_in_code(*pages):
    """Those that stand in a page's code, inline or fenced."""
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    code = " ".join(re.findall(r"```.*?```|`[^`\n]+`", text, re.DOTALL))
    return {*re.findall(r"\w+", code), *re.findall(r"[\w/-]+", code)}


def words_of(name):
    """Those by which a page would show it: the last two of a setting, and the last of anything else."""
    kind, _, path = name.partition(" ")
    return set(re.split(r"[.:=( ]", path)[-2 if kind == "setting" else -1 :])


def shown_in_manual():
    """In a filled desk."""
    shown = words_in_code(ROOT / "README.md", *ROOT.glob("docs/*.md"))
    shown |= set(import_module("foxrl.slots").__all__)  # the manual promises these together
    stored = {name for run in desk.RUNS for name in stored_names(run, run)}
    names = sorted(name for name in {*public_names("execute"), *stored} if words_of(name) <= shown)
    return {"names": names, "layouts": layouts()}


def public_names(run):
    """Each begins with its kind. `run` is one that takes live records."""
    import_module("foxrl.gym")
    yield from _python_names(run)
    yield from (f"setting {key}" for key in _settings())
    for point in metadata.distribution("foxrl").entry_points:
        yield f"plugin {point.group}={point.name}"
    for usage in python("-c", _HELP_OF_EACH).out.split("usage: foxrl ")[1:]:
        for option in re.findall(r"(?<=[\s\[])--?[a-z][a-z-]*", usage):
            yield f"option {usage.split()[0]} {option}"
    yield from (f"extra {name}" for name in metadata.metadata("foxrl").get_all("Provides-Extra"))
    yield from (f"environment {name}" for name in gymnasium.registry if name.startswith("foxrl/"))


def stored_names(folder, run):
    """The keys and columns that programs read from a run's folder."""
    folder = Path(folder)
    keys = {
        "verdict": keys_of(json.loads((folder / "verdict.json").read_text())),
        "provenance": json.loads((folder / "provenance.json").read_text()),
        "checkpoint": torch.load(folder / "best.ckpt", weights_only=True),
        **{path.stem: path.read_text().partition("\n")[0].split(",") for path in folder.glob("*.csv")},
    }
    return {
        f"stored {run}:{file}.{key}"
        for file, found in keys.items()
        for key in found
        if key.replace(".policy.", ".").count(".") < 2  # every player has the policy's keys
    }


def layouts():
    """What must stay exactly as it is: users unpack these tuples, and fill these records."""
    slots = import_module("foxrl.slots")
    return {
        **{kind.__name__: list(kind._fields) for kind in (slots.Lesson,)},
        **{name: repr(getattr(slots, name).descr) for name in ("MBP10", "MBO")},
    }


def _python_names(run):
    found = {"policy": package.load_policy(run), "run": package.Run(run)}
    for module in map(import_module, (f"foxrl{name}" for name in _MODULES)):
        names = getattr(module, "__all__", None) or [name for name in vars(module) if name[0] != "_"]
        values = {f"{module.__name__}.{name}": getattr(module, name) for name in names}
        found |= {name: value for name, value in values.items() if _is_ours(value)}
    for name, value in found.items():
        yield f"python {name}"
        yield from _parameters(name, value)
        if inspect.isclass(value) or name in ("policy", "run"):
            fields = [field.name for field in dataclasses.fields(value)] if _has_fields(value) else []
            for member in {*dir(value), *fields, *getattr(value, "__annotations__", ())} - {*dir(tuple)}:
                if member[0] != "_" and not hasattr(torch.nn.Module, member):
                    yield f"python {name}.{member}"
                    yield from _parameters(f"{name}.{member}", getattr(value, member, None))


def _is_ours(value):
    is_code = inspect.isclass(value) or inspect.isfunction(value)
    return value.__module__.startswith("foxrl") if is_code else hasattr(value, "descr")


def _has_fields(value):
    return inspect.isclass(value) and dataclasses.is_dataclass(value)


def _parameters(name, value):
    if inspect.isfunction(value) or inspect.ismethod(value):
        yield from (f"parameter {name}({parameter}" for parameter in inspect.signature(value).parameters)


def _settings():
    conf = registry.conf_folder()
    yield from _settings_in(conf / "config.yaml")
    for slot in (*registry.SLOTS, "experiment"):
        for path in conf.glob(f"{slot}/*.yaml"):
            yield f"{slot}={path.stem}"
            yield from (f"{path.stem}:{slot}.{key}" for key in _settings_in(path) if slot != "experiment")


def _settings_in(path):
    settings = yaml.safe_load(path.read_bytes()) or {}
    return [key for key in keys_of(settings) if key.partition(".")[0] not in ("defaults", "hydra")]


def keys_of(value, prefix=""):
    """Every dotted path in some JSON. The items of a list share one."""
    if isinstance(value, list):
        return sorted({key for item in value for key in keys_of(item, prefix)})
    if not isinstance(value, dict):
        return []
    return [
        path for key, inner in value.items() for path in (prefix + key, *keys_of(inner, f"{prefix}{key}."))
    ]
