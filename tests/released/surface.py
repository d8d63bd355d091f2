"""Describes the public surface of the installed foxrl as plain data."""

import dataclasses
import inspect
import re
from importlib import import_module, metadata

import gymnasium
import yaml

import foxrl as package
from foxrl import registry
from foxrl.cli.listing import DATA_COMMANDS, RUN_COMMANDS
from tests.support.command import python

NAMES = {
    "foxrl": ["Account", "Decision", "FoxrlError", "Run", "load_policy", "train"],
    "foxrl.errors": ["FoxrlError"],
    "foxrl.flowmap": ["FlowActor"],
    "foxrl.market.records": ["blank_records"],
    "foxrl.slots": [
        *("Encoder", "Head", "DistributionalHead", "Lesson", "Selector", "FlowSelector", "Controller"),
        *("Actions", "Loader", "Feed"),
    ],
    "foxrl.testing": ["check_plugin"],
}
INTERNAL_MEMBERS = ("device_code", "optimum")
_HELP_OF_EACH = f"""
import contextlib
from foxrl.cli.main import main
for command in {(*DATA_COMMANDS, *RUN_COMMANDS)}:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
"""


def signatures(run):
    """Each callable's parameters, as [name, kind, default]. `run` is one that takes live records."""
    found = {
        f"{module}.{name}": getattr(import_module(module), name) for module in NAMES for name in NAMES[module]
    }
    found["policy"] = type(package.load_policy(run))
    for name, value in list(found.items()):
        for member, function in vars(value).items() if inspect.isclass(value) else ():
            is_public = member == "__call__" or not member.startswith("_")
            is_method = inspect.isfunction(function) or isinstance(function, classmethod)
            if is_public and is_method and member not in INTERNAL_MEMBERS:
                found[f"{name}.{member}"] = getattr(value, member)
    return {
        name: _parameters(value)
        for name, value in found.items()
        if name != "policy" and value is not package.FoxrlError and not getattr(value, "_is_protocol", False)
    }


def _parameters(function):
    return [
        [parameter.name, parameter.kind.name, _default(parameter)]
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name not in INTERNAL_MEMBERS
    ]


def _default(parameter):
    return None if parameter.default is parameter.empty else repr(parameter.default)


def layouts():
    """What must stay exactly as it is: users unpack these tuples, and fill these records."""
    slots, records = import_module("foxrl.slots"), import_module("foxrl.market.records")
    return {
        **{kind.__name__: list(kind._fields) for kind in (package.Account, package.Decision)},
        "Lesson": list(slots.Lesson._fields),
        "MBP10": repr(records.MBP10.descr),
    }


def names(run):
    """Sets of names that may grow."""
    slots, conf = import_module("foxrl.slots"), registry.conf_folder()
    protocols = {name: getattr(slots, name) for name in NAMES["foxrl.slots"]}
    usages = python("-c", _HELP_OF_EACH).out.split("usage: foxrl ")[1:]
    import_module("foxrl.gym")
    return {
        "protocols": [
            f"{name}.{attribute}"
            for name, kind in protocols.items()
            if not dataclasses.is_dataclass(kind)
            for attribute in inspect.get_annotations(kind)
        ],
        "attributes": [
            f"{label}.{name}"
            for label, value in (("Run", package.Run(run)), ("policy", package.load_policy(run)))
            for name in vars(value)
            if not name.startswith("_")
        ],
        "plugins": [
            f"{point.group}={point.name}"
            for point in metadata.distribution("foxrl").entry_points
            if point.group.startswith("foxrl.")
        ],
        "options": [
            f"{usage.split()[0]} {option}"
            for usage in usages
            for option in sorted(set(re.findall(r"(?<=[\s\[])--?[a-z][a-z-]*", usage)))
        ],
        "extras": metadata.metadata("foxrl").get_all("Provides-Extra"),
        "environments": [name for name in gymnasium.registry if name.startswith("foxrl/")],
        "config keys": [
            f"{path.relative_to(conf).as_posix()}:{key}"
            for path in sorted(conf.glob("*/*.yaml"))
            if not path.parent.name.startswith("for_")
            for key in ["", *_settings_in(path) * (path.parent.name != "experiment")]
        ]
        + _settings_in(conf / "config.yaml"),
    }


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
