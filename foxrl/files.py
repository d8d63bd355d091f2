"""Files that appear under their final name whole, or not at all."""

import os
import secrets
from pathlib import Path

from foxrl.errors import FoxrlError


def write_whole(path: Path, content: bytes | str) -> None:
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        try:
            with partial.open("xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FoxrlError(
            f"Cannot write {path}: {error.strerror}. Check the folder's permissions and free space."
        ) from error
