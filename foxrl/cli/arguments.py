"""Reads a command line."""

import argparse
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from hydra.core.override_parser.types import Override

from foxrl.errors import FoxrlError
from foxrl.launch.overrides import lines_of, parse_overrides


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise FoxrlError(f"{message}. See foxrl --help.")


class CommandLine(NamedTuple):
    overrides: list[Override]
    flags: list[str]
    is_sweep: bool
    only_shows: bool  # the settings, with --cfg
    config_dir: str | None

    @property
    def hydra_arguments(self) -> list[str]:
        return [*self.flags, *lines_of(self.overrides)]


def parse_command(arguments: Sequence[str]) -> CommandLine:
    parser = Parser(add_help=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"])
    parser.add_argument("-cd", "--config-dir")
    parser.add_argument("--resolve", action="store_true")
    given = parser.parse_intermixed_args(arguments)
    if given.resolve and not given.cfg:
        parser.error("--resolve goes with --cfg")
    is_sweep = not given.cfg and (given.multirun or "hydra.mode=MULTIRUN" in given.overrides)
    flags = ["--multirun"] * is_sweep + ["--resolve"] * given.resolve
    flags += [f"--cfg={given.cfg}"] * bool(given.cfg)
    flags += [f"--config-dir={given.config_dir}"] * bool(given.config_dir)
    overrides = parse_overrides(given.overrides, is_sweep, "Add -m to sweep over them")
    if (
        not is_sweep
        and not given.cfg
        and any(override.key_or_group == "hydra/launcher" for override in overrides)
    ):
        parser.error("A launcher runs only sweeps, so add -m, even for one job")
    return CommandLine(overrides, flags, is_sweep, bool(given.cfg), given.config_dir)
