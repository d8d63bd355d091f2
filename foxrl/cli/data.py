"""`foxrl inspect`, `foxrl features`, `foxrl stack` and `foxrl fit-fill`."""

import argparse
import json
import shlex
from collections.abc import Sequence
from typing import Any

from foxrl.cli.arguments import Parser
from foxrl.cli.data_tables import fill_table, inspection_table, stacking_table
from foxrl.config.choices import choose
from foxrl.config.run import RunConfig, of_any_symbol
from foxrl.config.schema import Settings
from foxrl.errors import FoxrlError
from foxrl.files import user_path
from foxrl.launch.overrides import config_of, quoted
from foxrl.market.alpha.alpha_cache import is_alpha_cache, read_logits
from foxrl.market.inspection import inspect
from foxrl.market.opening import load_markets
from foxrl.market.recognising import loader_for

_DESCRIPTIONS = {
    "inspect": "Shows the order books in your files, the unusable records, and how many episodes are left.",
    "features": "Writes the decision rows as a Parquet table of bars with features, for loader=fxcache.",
    "stack": "Fits a walk-forward forecast of the mid's direction, and writes it as a file for alpha.path.",
    "fit-fill": "Fits a model of fill probability to the queue model's training-span fills, for fill=fitted.",
}
_OUTPUTS = {"features": "features.parquet", "stack": "alpha.bin", "fit-fill": "fill.json"}


def run(command: str, arguments: Sequence[str]) -> None:
    given = _parser(command).parse_intermixed_args(arguments)
    # A path may hold "=" too.
    paths = [word for word in given.words if "=" not in word or _exists(word)]
    overrides = [word for word in given.words if word not in paths]
    if len(paths) > 1:
        raise FoxrlError(
            f"foxrl {command} takes one path, not {len(paths)}. Give the folder that holds them."
        )
    if command == "inspect" and not paths and not any(word.startswith("loader") for word in overrides):
        raise FoxrlError("foxrl inspect needs a file or a folder: foxrl inspect PATH")
    if command == "inspect" and paths and (path := user_path(paths[0])).is_file() and is_alpha_cache(path):
        logits, sidecar = read_logits(path)
        report = {"instruments": [], "logits": len(logits), "sidecar": sidecar and sidecar.model_dump()}
        print(json.dumps(report, indent=2))
        return

    config = _config(paths, overrides)
    if command == "inspect":
        settings, loader = Settings.of(config), choose(of_any_symbol(config), "loader").build()
        several = None if of_any_symbol(config) is config else load_markets(RunConfig.of(config))
        report = inspect(loader, settings.signals, settings.splits, settings.episode, several)
        print(json.dumps(report, indent=2) if given.json else inspection_table(report))
        return

    from foxrl.cli import data_files  # inspect does without the simulator

    if command == "features":
        bars, columns = data_files.make_features(config, given.out)
        print(f"Wrote {bars:,} bars with {len(columns)} columns to {given.out}")
        print(f"Train on them: foxrl loader=fxcache loader.path={shlex.quote(str(given.out))} actions=pruned")
    elif command == "fit-fill":
        report = data_files.make_fill(config, given.out)
        print(json.dumps(report, indent=2) if given.json else fill_table(report, given.out))
    else:
        report = data_files.make_alpha(
            config, given.out, given.label_horizon, given.blocks, given.shuffle_labels
        )
        print(json.dumps(report, indent=2) if given.json else stacking_table(report, given.out))


def _parser(command: str) -> Parser:
    parser = Parser(f"foxrl {command}", description=_DESCRIPTIONS[command])
    parser.add_argument(
        "words",
        nargs="*",
        metavar="PATH | key=value",
        help="files of order books, or a feature cache, and settings as for a run",
    )
    if command != "features":
        parser.add_argument("--json", action="store_true", help="print JSON")
    if command != "inspect":
        default = _OUTPUTS[command]
        parser.add_argument(
            "-o", "--out", type=user_path, default=default, help=f"the file to write ({default})"
        )
    if command == "stack":
        parser.add_argument(
            "--label-horizon", type=_from(1), default=10, metavar="ROWS", help="rows to look ahead (10)"
        )
        parser.add_argument(
            "--blocks", type=_from(2), default=10, help="walk-forward periods; the first only trains (10)"
        )
        parser.add_argument(
            "--shuffle-labels", action="store_true", help="a control run, which should find no signal"
        )
    return parser


def _from(lowest: int) -> Any:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or not lowest <= int(text) <= 1_000_000:
            raise argparse.ArgumentTypeError(f"{text} is not a whole number from {lowest} to 1,000,000")
        return int(text)

    return whole_number


def _exists(word: str) -> bool:
    try:
        return user_path(word).exists()
    except OSError:
        return False


def _config(paths: Sequence[str], overrides: Sequence[str]) -> dict[str, Any]:
    typed = list(overrides)
    for path in map(user_path, paths):
        if not any(override.startswith("loader=") for override in typed):
            typed.insert(0, f"loader={loader_for(path)}")
        typed.append(f"loader.path={quoted(str(path))}")
    return config_of(typed)
