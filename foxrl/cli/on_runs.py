"""The commands that take a run's folder. Each imports what it needs, since torch takes seconds."""

import logging
import secrets
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import yaml

from foxrl.cli.arguments import Parser
from foxrl.cli.job import resume_hint, show_verdict
from foxrl.cli.train import show_report, train
from foxrl.errors import FoxrlError
from foxrl.files import user_path
from foxrl.launch import resuming
from foxrl.launch.overrides import folder_line, values_of
from foxrl.launch.strategies import evaluate_strategy, is_a_run
from foxrl.launch.sweeps import refuse_unknown
from foxrl.store.folder import OVERRIDES, SWEEP, VERDICT, new_path, read_json

log = logging.getLogger(__name__)


def evaluate(arguments: Sequence[str]) -> int:
    about = "Judges your own strategy. Or tests a trained policy again with other data, fees, size or fills."
    parser = _parser("evaluate", about, "or a strategy, as FILE.py:NAME")
    _add_settings(parser, "such as fee_ticks=0.5; hydra.run.dir sets the output folder")
    parser.add_argument("--json", action="store_true", help="print the verdict as JSON")
    given = parser.parse_intermixed_args(arguments)
    overrides, records = values_of(given.settings), {OVERRIDES: yaml.safe_dump(given.settings)}
    path = Path(str(overrides.pop("hydra.run.dir", None) or new_path("-evaluation"))).absolute()
    if not is_a_run(given.folder):
        return show_verdict(evaluate_strategy(given.folder, given.settings, path, records), path, given.json)

    from foxrl.launch.evaluation import evaluate_run

    return show_verdict(evaluate_run(given.folder, overrides, path, records), path, given.json)


def resume(arguments: Sequence[str]) -> int:
    parser = _parser("resume", "Continues a stopped run or sweep from where it stopped.", "or a sweep's")
    _add_settings(parser, "for a run, the new path of a file that has moved; for a sweep, another launcher")
    given = parser.parse_intermixed_args(arguments)
    path = given.folder.absolute()
    if (path / SWEEP).is_file():
        return _resume_sweep(path, given.settings)
    if (path / VERDICT).exists():
        log.info("This run had already finished.")
    with resume_hint(path):
        return show_verdict(resuming.resume(path, values_of(given.settings)), path)


def report(arguments: Sequence[str]) -> int:
    about = "Writes report.html for one run. For a folder of runs, writes a leaderboard as HTML and CSV."
    show_report(_parser("report", about, "a sweep's, or any that holds runs").parse_args(arguments).folder)
    return 0


def export(arguments: Sequence[str]) -> int:
    parser = _parser(
        "export", "Writes a run's policy as ONNX, after checking that both act alike on the test span."
    )
    _add_settings(parser, "as for evaluate, such as the new path of the data, or a flow map's selector")
    parser.add_argument("--out", type=user_path, help="the file (default: policy.onnx in the run's folder)")
    given = parser.parse_intermixed_args(arguments)

    from foxrl.launch.evaluation import export_run

    print(export_run(given.folder, given.out, values_of(given.settings)))
    return 0


COMMANDS: Mapping[str, Callable[[Sequence[str]], int]] = {
    command.__name__: command for command in (evaluate, resume, report, export)
}


def _resume_sweep(path: Path, settings: Sequence[str]) -> int:
    sweep = read_json(path / SWEEP)
    if changes := [
        setting
        for setting in settings
        if not setting.lstrip("+").startswith(("hydra/launcher", "hydra.launcher"))
    ]:
        raise FoxrlError(
            f"A resumed sweep keeps its settings, so {changes[0]} cannot be given. Only a launcher can."
        )
    is_swapped = any(setting.startswith("hydra/launcher") for setting in settings)
    kept = [
        argument
        for argument in sweep["arguments"]
        if not (is_swapped and "launcher" in argument.partition("=")[0])
    ]
    refuse_unknown(kept, path / SWEEP)
    if any(argument.startswith("hydra/launcher=submitit") for argument in [*kept, *settings]):
        # It unpickles any result that it finds in its folder.
        kept.append(
            folder_line("hydra.launcher.submitit_folder", path / ".submitit" / secrets.token_hex(8) / "%j")
        )
    with resuming.where_it_started(sweep):
        return train([*kept, *settings, folder_line("hydra.sweep.dir", path)])


def _parser(command: str, description: str, other_folders: str = "") -> Parser:
    parser = Parser(f"foxrl {command}", description=description)
    parser.add_argument(
        "folder", type=user_path, help=", ".join(filter(None, ["a run's folder", other_folders]))
    )
    return parser


def _add_settings(parser: Parser, about: str) -> None:
    parser.add_argument("settings", nargs="*", default=[], metavar="key=value", help=about)
