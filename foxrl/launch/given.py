"""Settings as they are given from Python: words, or a mapping that may hold DataFrames."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from foxrl.launch.overrides import keys_of, quoted
from foxrl.store.frames import frame_path, frames_in

Settings = str | Sequence[str] | Mapping[str, Any]


def split_settings(settings: Settings) -> tuple[list[str], dict[str, Any]]:
    """The words of a command, and the DataFrames by their keys."""
    if not isinstance(settings, Mapping):
        return shlex.split(settings) if isinstance(settings, str) else list(settings), {}
    frames = frames_in(settings)
    plain = {key: value for key, value in settings.items() if key.lstrip("+") not in frames}
    return [f"{key}={_as_override(value)}" for key, value in plain.items()], frames


def with_frames(
    lines: Sequence[str], frames: Mapping[str, Any], run: Path, has_loader: bool = False
) -> list[str]:
    """And the words that name the frames' files. `has_loader` is for a run that read a frame before."""
    is_table = "loader.path" in frames and "loader" not in keys_of(lines) and not has_loader
    named = [f"{key}={quoted(str(frame_path(run, key)))}" for key in frames]
    return [*["loader=table"] * is_table, *lines, *named]


def _as_override(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_as_override, value))}]"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return quoted(os.path.expanduser(value)) if isinstance(value, str | os.PathLike) else str(value)  # noqa: PTH111
