"""What a sweep's record may ask for. It can come from anybody, and Hydra runs what a config names."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from foxrl import registry
from foxrl.errors import FoxrlError
from foxrl.registry import SLOTS

# Names alone, or lists of them. A path would make Hydra read another config, and ${...} could build one.
_NAMES = r"[\w,*()\[\]= -]+"
_GROUPS = (*SLOTS, "preset", "experiment", "hydra/launcher", "hydra/sweeper")
_OF_HYDRA = re.compile(
    r"hydra\.(mode|sweeper\.(direction|n_trials|n_jobs)|launcher\.(n_jobs|partition|account|qos|timeout_min"
    r"|max_num_timeout|signal_delay_s|mem_gb|array_parallelism|[cg]pus_per_(task|node)"
    r"|ray\.remote\.num_[cg]pus))=[\w.,'-]+"
    r"|hydra\.sweep\.subdir=([\w'-]|\$\{(seed|hydra\.job\.num)\})+"
)


def refuse_unknown(arguments: Sequence[str], record: Path) -> None:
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
