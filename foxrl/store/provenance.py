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
from foxrl.store.folder import FILL, read_json

log = logging.getLogger(__name__)

FORMAT = 1
METHOD_VERSION = 3  # of the exchange and the verdict.
CORRECTED = "under rules that could flatter it, and were since corrected. The changelog lists them."


def provenance(
    config: RunConfig, origins: Mapping[str, Any], is_evaluation: bool, has_network: bool = True
) -> dict[str, Any]:
    packages = "foxrl", *("torch", "lightning") * has_network, "numpy"
    return {
        "format": FORMAT,
        "rules": METHOD_VERSION,
        **origins,
        "started_in": str(Path.cwd()),
        "is_evaluation": is_evaluation,
        "code_sha256": code_sha256(),
        "plugins": {
            slot: {"name": c.plugin.name, "class": c.plugin.entry_point.value, "origin": c.plugin.origin}
            for slot, c in config.choices.items()
        },
        "versions": {"python": platform.python_version()}
        | {name: metadata.version(name) for name in packages},
    }


def check_unchanged(then: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    """Files may have moved. Returns whether corrections have changed what foxrl makes of them."""
    changed = [
        name
        for one, other in ((then["files"], now["files"]), (now["files"], then["files"]))
        for name, digest in one.items()
        if digest not in other.values()
    ]
    has_other_rows, is_old = then["inputs_xxh3"] != now["inputs_xxh3"], then["rules"] != METHOD_VERSION
    is_migrated = is_old and bool(changed or has_other_rows)
    if is_old:  # fills are now fitted at the run's latency
        changed = [name for name in changed if name != FILL]
    is_same_data = then["files"] or then["data_sha256"] == now["data_sha256"]
    if changed or (has_other_rows and not (is_old and is_same_data)):
        where = f": {changed[0]} is changed, new or gone" if changed else ""
        raise FoxrlError(
            f"The data has changed since this run began{where}. Put it back as it was, or start a new run."
        )
    if has_other_rows:
        log.warning(
            "The rows of its files have been corrected since this run began. It goes on with the new ones."
        )
    if is_old and now["data_sha256"]:
        log.warning("This run began %s", CORRECTED)
    if any(then[key] != now[key] for key in ("code_sha256", "plugins", "versions")):
        log.warning("The code has changed since this run began, so it may differ from an unbroken one.")
    return is_migrated


def name_changed_files(record: Path, now: Mapping[str, Any]) -> None:
    """Those that a trained run read too, under the same names. A checkpoint may come without a record."""
    then = read_json(record) if record.is_file() else {"files": {}}
    earlier = {Path(then["started_in"], name).resolve(): digest for name, digest in then["files"].items()}
    for name, digest in now["files"].items():
        if earlier.get(Path(name).resolve(), digest) != digest:
            log.warning("%s has changed since the policy was trained, so this result may differ.", name)


@cache
def code_sha256() -> str:
    """Once, since a sweep's later jobs run the code that its first imported."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(package.rglob("*")):
        if (
            path.suffix in (".py", ".h", ".cpp", ".cu", ".cuh")
            and path.relative_to(package).parts[0] != "conf"
        ):
            digest.update(path.read_bytes())
    return digest.hexdigest()
