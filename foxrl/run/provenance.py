"""What data and code a run came from."""

import hashlib
import platform
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from foxrl.run.plan import Plan

FORMAT = 1


def provenance(plan: Plan, origins: Mapping[str, Any]) -> dict[str, Any]:
    package = Path(__file__).parents[1]
    sources = sorted(path for path in package.rglob("*") if path.suffix in (".py", ".cu", ".cuh"))
    own_sources = [path for path in sources if path.relative_to(package).parts[0] != "conf"]
    return {
        "format": FORMAT,
        **origins,
        "code_sha256": _sha256(path.read_bytes() for path in own_sources),
        "plugins": {
            slot: {"name": c.plugin.name, "class": c.plugin.entry_point.value, "origin": c.plugin.origin}
            for slot, c in plan.choices.items()
        },
        "versions": {"python": platform.python_version()}
        | {name: metadata.version(name) for name in ("foxrl", "torch", "lightning", "numba", "numpy")},
    }


def _sha256(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()
