"""Where files go, and how they appear under their final name whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import yaml

from foxrl.errors import FoxrlError


def user_path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises on "~nobody")


def cache_home() -> Path:
    return user_path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "foxrl"


def parse_yaml(text: bytes) -> Any:
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def yaml_text(content: Any) -> str:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return yaml.dump(content, Dumper=dumper, sort_keys=False, allow_unicode=True)


def write_whole(path: Path, content: bytes | str) -> None:
    with whole_file(path) as file:
        file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


def remove_partial_files(folder: Path) -> None:
    """Of a process that was killed while writing."""
    for path in (*folder.glob(".*.partial"), *folder.glob("members/*/.*.partial")):
        path.unlink(missing_ok=True)


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        try:
            with partial.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FoxrlError(
            f"Cannot write {path}: {error.strerror}. Check the folder's permissions and free space."
        ) from error
