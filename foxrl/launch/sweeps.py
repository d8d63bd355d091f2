"""A sweep's folder. The same sweep may come back to it, also with more jobs at its end."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Override, ValueType
from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from foxrl import registry
from foxrl.errors import FoxrlError
from foxrl.launch.compose import hydra_settings
from foxrl.launch.overrides import explained, lines_of, quoted
from foxrl.registry import SLOTS
from foxrl.store.folder import CONFIG, SWEEP, make_folder, read_json, taken, write_json

FORMAT = 1
# Names alone, or lists of them. A path would make Hydra read another config, and ${...} could build one.
_NAMES = r"[\w,*()\[\]= -]+"
_GROUPS = (*SLOTS, "preset", "experiment", "hydra/launcher", "hydra/sweeper")
_OF_HYDRA = re.compile(
    r"hydra\.(mode|sweeper\.(direction|n_trials|n_jobs)|launcher\.(n_jobs|partition|account|qos|timeout_min"
    r"|max_num_timeout|signal_delay_s|mem_gb|array_parallelism|[cg]pus_per_(task|node)"
    r"|ray\.remote\.num_[cg]pus))=[\w.,'-]+"
    r"|hydra\.sweep\.subdir=([\w'-]|\$\{(seed|hydra\.job\.num)\})+"
)


@contextmanager
def open_sweep(overrides: Sequence[Override], flags: Sequence[str], config_dir: str | None) -> Iterator[Path]:
    """Hydra would overwrite an earlier sweep's record before any job could object, so this looks first."""
    hydra = _of_first_job(overrides, config_dir, "sweep.dir", "sweeper._target_", "sweeper.params")
    folder, is_grid = Path(hydra[0]).absolute(), hydra[1].endswith(".BasicSweeper") and not hydra[2]
    task = [override for override in overrides if not override.is_hydra_override()]
    record = {
        "format": FORMAT,
        "started_in": str(Path.cwd()),
        "arguments": [
            *flags,
            *lines_of([override for override in overrides if override.key_or_group != "hydra.sweep.dir"]),
        ],
        "axes": [_values(override) or lines_of([override]) for override in task],
    }
    record["jobs"] = len(_jobs(record)) if is_grid and all(map(_values, task)) else None
    make_folder(folder)
    if (folder / CONFIG).exists():
        raise taken(folder)
    is_new = not (folder / SWEEP).exists()
    if not is_new and any(folder.rglob(CONFIG)):
        earlier = _jobs(read_json(folder / SWEEP, FORMAT))
        if _jobs(record)[: len(earlier)] != earlier:
            raise FoxrlError(
                f"{taken(folder)} A sweep may be run again, or grow at the end of its first list."
            )
    write_json(folder / SWEEP, record)
    try:
        yield folder
    except FoxrlError:
        if is_new and not (folder / "multirun.yaml").exists():  # Hydra refused it whole
            (folder / SWEEP).unlink()
            with suppress(OSError):
                folder.rmdir()
        raise


def launcher_defaults(overrides: Sequence[Override], config_dir: str | None) -> str:
    """The override that brings them in, whether the command or an experiment's file chose the launcher."""
    return (
        f"hydra/for_launcher={_of_first_job(overrides, config_dir, 'runtime.choices')[0]['hydra/launcher']}"
    )


def _of_first_job(overrides: Sequence[Override], config_dir: str | None, *keys: str) -> list[Any]:
    first_job = [line for override in overrides for line in (_values(override) or [])[:1]]
    if config_dir:
        first_job.append(f"hydra.searchpath=[{quoted(f'file://{Path(config_dir).absolute()}')}]")
    try:
        return hydra_settings(first_job, *keys)
    except (HydraException, OmegaConfBaseException) as error:
        raise explained(error) from error


def _values(override: Override) -> list[str] | None:
    """Its line in each job, unless only the sweeper can tell."""
    if not override.is_sweep_override():
        return lines_of([override])
    if override.value_type in (ValueType.GLOB_CHOICE_SWEEP, ValueType.INTERVAL_SWEEP):
        return None
    return [f"{override.get_key_element()}={value}" for value in override.sweep_string_iterator()]


def _jobs(record: dict[str, Any]) -> list[dict[str, str]]:
    """Of two values for one key the later counts, as in Hydra."""
    axes = {axis[0].partition("=")[0]: axis for axis in record["axes"]}
    return [dict(zip(axes, lines, strict=True)) for lines in product(*axes.values())]


def refuse_unknown(arguments: Sequence[str], record: Path) -> None:
    """A sweep's record can come from anybody, and Hydra runs what a config names."""
    for argument in arguments:
        if not _is_known(str(argument)):
            raise FoxrlError(
                f"{record} has {argument}, which foxrl does not take from a file, since such a setting can "
                "run code. If you trust it, run the sweep's own command again, with "
                f"hydra.sweep.dir={shlex.quote(str(record.parent))}"
            )


def _is_known(argument: str) -> bool:
    setting = argument.lstrip("+")
    key, _, value = setting.partition("=")
    if key in _GROUPS:
        return bool(re.fullmatch(_NAMES, value))
    if key == "task.env":  # with a colon, it names a module
        return bool(re.fullmatch(r"[\w/.,'-]+", value))
    is_ours = key.partition(".")[0] in (*SLOTS, *registry.top_level_defaults()) and re.fullmatch(
        r"[\w.]+", key
    )
    return bool(
        argument == "--multirun" or _OF_HYDRA.fullmatch(setting) or (is_ours and "_target_" not in setting)
    )
