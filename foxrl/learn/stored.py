"""Files of tensors and plain values. Reading one runs no code."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from foxrl.errors import FoxrlError, check_format
from foxrl.files import write_whole


def write_tensors(path: Path, content: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save(dict(content), buffer)
    write_whole(path, buffer.getvalue())


def read_tensors(path: Path, known_format: int, kind: str, key: str) -> Mapping[str, Any]:
    """Every file of this `kind` has that `key`."""
    if not path.is_file():
        raise FoxrlError(f"There is no file {path}.")
    damaged = FoxrlError(f"{path} is damaged, or is not a foxrl {kind}.")
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch does not look at the checksums
                raise ValueError(path)
        stored: Mapping[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        version = stored["format"]
    except Exception as error:  # torch raises half a dozen kinds for a damaged file
        raise damaged from error
    check_format(path, version, known_format)
    if key not in stored:
        raise damaged
    return stored
