"""What data and code a run came from."""

import hashlib
import logging
import platform
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from foxrl.config.run import RunConfig
from foxrl.errors import FoxrlError

log = logging.getLogger(__name__)

FORMAT = 1
RULES = 2  # of the exchange and the verdict. Files of the first have no number.
CORRECTED = (
    "under rules that flattered it, and were since corrected: orders got more than was offered, no position "
    "met a halt, and a pass needed less."
)


def provenance(config: RunConfig, origins: Mapping[str, Any], is_evaluation: bool) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "rules": RULES,
        **origins,
        "started_in": str(Path.cwd()),
        "is_evaluation": is_evaluation,
        "code_sha256": _code_sha256(),
        "plugins": {
            slot: {"name": c.plugin.name, "class": c.plugin.entry_point.value, "origin": c.plugin.origin}
            for slot, c in config.choices.items()
        },
        "versions": {"python": platform.python_version()}
        | {name: metadata.version(name) for name in ("foxrl", "torch", "lightning", "numba", "numpy")},
    }


def check_unchanged(then: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Files may have moved."""
    changed = [
        name
        for one, other in ((then["files"], now["files"]), (now["files"], then["files"]))
        for name, digest in one.items()
        if digest not in other.values()
    ]
    if changed or then["inputs_xxh3"] != now["inputs_xxh3"]:
        where = f": {changed[0]} is changed, new or gone" if changed else ""
        raise FoxrlError(
            f"The data has changed since this run began{where}. Put it back as it was, or start a new run."
        )
    if then.get("rules") != RULES and now["data_sha256"]:
        log.warning("This run began %s", CORRECTED)
    if any(then[key] != now[key] for key in ("code_sha256", "plugins", "versions")):
        log.warning("The code has changed since this run began, so it may differ from an unbroken one.")


@cache
def _code_sha256() -> str:
    """Once, since a sweep's later jobs run the code that its first imported."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(package.rglob("*")):
        if (
            path.suffix in (".py", ".h", ".cpp", ".cu", ".cuh")
            and path.relative_to(package).parts[0] != "conf"
        ):
            digest.update(path.read_bytes())
    return digest.hexdigest()
