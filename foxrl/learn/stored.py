"""Files of tensors and plain values. Reading one runs no code."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from foxrl.errors import FoxrlError, check_format
from foxrl.files import whole_file


def write_tensors(path: Path, content: Mapping[str, Any]) -> None:
    with whole_file(path) as file:
        try:
            torch.save(dict(content), file)
        except RuntimeError as error:  # torch's failure to close the archive hides a full disk
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise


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
