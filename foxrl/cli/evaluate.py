"""`foxrl evaluate RUN [overrides]`."""

import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import yaml

from foxrl.cli.overrides import Parser, parse_command
from foxrl.cli.status import NOT_PASSED
from foxrl.cli.table import verdict_table
from foxrl.errors import FoxrlError
from foxrl.files import user_path
from foxrl.run.folder import RunFolder, unwritable


def evaluate(arguments: Sequence[str]) -> int:
    parser = Parser(
        "foxrl evaluate",
        description="Judges a run's policy on other data, fees, latency, size or fills.",
    )
    parser.add_argument("run", type=user_path, help="a run's folder")
    parser.add_argument(
        "settings", nargs="*", default=[], metavar="key=value", help="hydra.run.dir is where the result goes"
    )
    parser.add_argument("--json", action="store_true", help="print the verdict as JSON")
    given = parser.parse_intermixed_args(arguments)
    overrides = {}
    for override in parse_command(given.settings, may_sweep=False).overrides:
        if override.is_delete():
            raise FoxrlError(
                f"evaluate cannot remove a setting, as {override.input_line} would. Set it to null."
            )
        overrides[override.key_or_group] = override.value()
    named = overrides.pop("hydra.run.dir", None)
    default = f"outputs/{datetime.now():%Y-%m-%d/%H-%M-%S}-{secrets.token_hex(3)}-evaluation"
    path = Path(str(named or default)).absolute()

    from foxrl.run.checkpoint import find_checkpoint  # torch takes seconds to import
    from foxrl.run.evaluation import evaluation_config
    from foxrl.run.job import run_job

    trained = find_checkpoint(given.run.absolute())
    config = evaluation_config(trained, overrides)
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritable(path, error.strerror) from error
    try:
        folder = RunFolder(path, {"overrides.yaml": yaml.safe_dump(given.settings)})
        verdict = run_job(config, folder, overrides, trained)
    finally:
        with suppress(OSError):
            path.rmdir()  # only if it was left empty
    print(json.dumps(verdict, indent=2) if given.json else verdict_table(verdict, path))
    return NOT_PASSED if verdict["strict"] and verdict["verdict"] != "pass" else 0
