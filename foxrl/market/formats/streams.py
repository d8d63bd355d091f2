"""Opens a file whatever its compression, and tells its format by content."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

import zstandard
from isal import igzip, isal_zlib  # with zlib, inflating takes over a third of a load

from foxrl.errors import FoxrlError

GET_AGAIN = "Download or copy it again."
MAX_LINE_CHARS = 1 << 20

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_SKIPPABLE_MAGIC = b"\x2a\x4d\x18"  # after a first byte of 0x50 to 0x5f
_GZIP_MAGIC = b"\x1f\x8b"
_NOT_DATA = {
    b"version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`.",
    b"PK\x03\x04": "is a zip archive or a workbook. Unpack it, or save the sheet as CSV.",
    b"7z\xbc\xaf": "is a 7z archive. Unpack it.",
    b"Rar!\x1a": "is a RAR archive. Unpack it.",
    b"\xd0\xcf\x11\xe0": "is a workbook. Save the sheet as CSV.",
    b"DBZ": "is in the legacy DBZ format. Convert it with Databento's dbn tool.",
    b"<": f"is a web page or XML, not data. {GET_AGAIN}",
}


class BadFile(FoxrlError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path} {cause}")


def format_of(path: Path) -> Literal["dbn", "parquet", "json", "csv"]:
    with open_bytes(path) as stream:
        head = stream.read(4096)
    if head.startswith(b"DBN") and head[3:4] < b" ":
        return "dbn"
    if head.startswith(b"PAR1"):
        return "parquet"
    for magic, cause in _NOT_DATA.items():
        if head.startswith(magic):
            raise BadFile(path, cause)
    text = head.decode(_encoding(head), "replace")
    if not head:
        raise BadFile(path, f"is empty. {GET_AGAIN}")
    if sum(character < "\t" or character == "\ufffd" for character in text) > len(text) / 20:
        raise BadFile(path, f"is damaged, or is none of DBN, Parquet, CSV and JSON Lines. {GET_AGAIN}")
    return "json" if text.lstrip().startswith(("{", "[")) else "csv"


@contextmanager
def open_bytes(path: Path, to_the_end: bool = False) -> Iterator[Any]:
    """Errors in reading name the file. With `to_the_end`, a cut zstd file is refused at once."""
    try:
        with path.open("rb") as file:
            magic = file.read(4)
            is_zstd = magic == _ZSTD_MAGIC or magic[1:] == _SKIPPABLE_MAGIC
            if is_zstd and to_the_end:
                _check_frames(path, file)
            file.seek(0)
            if is_zstd:
                reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
                stream = io.BufferedReader(reader)
                if not stream.peek(1):
                    _check_frames(path, file)
                yield stream
            else:
                yield igzip.IGzipFile(fileobj=file) if magic.startswith(_GZIP_MAGIC) else file
    except EOFError as error:
        raise BadFile(path, f"is cut short. {GET_AGAIN}") from error
    except (zstandard.ZstdError, isal_zlib.error, igzip.BadGzipFile) as error:  # type: ignore[misc]
        raise BadFile(path, f"is damaged ({error}). {GET_AGAIN}") from error
    except OSError as error:
        raise BadFile(path, f"cannot be read: {error.strerror}. Check the path and permissions.") from error


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    with open_bytes(path) as stream:
        encoding = _encoding(stream.read(4))
    with open_bytes(path, to_the_end=True) as stream:
        yield io.TextIOWrapper(stream, encoding, errors="replace")


def read_line(path: Path, text: IO[str]) -> str:
    line = text.readline(MAX_LINE_CHARS)
    if len(line) == MAX_LINE_CHARS:
        raise BadFile(path, f"has a line of over {MAX_LINE_CHARS:,} characters. Save one record a line.")
    return line


def _encoding(head: bytes) -> str:
    if head.startswith((b"\xff\xfe\0\0", b"\0\0\xfe\xff")):
        return "utf-32"
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "utf-16"
    return "utf-16-le" if head[1:4:2] == b"\0\0" and head[:1] != b"\0" else "utf-8-sig"


def _check_frames(path: Path, file: IO[bytes]) -> None:
    """Hops over the blocks of each frame (RFC 8878), since zstandard ends a cut one without a word."""
    size, at = file.seek(0, io.SEEK_END), 0

    def read(count: int) -> bytes:
        file.seek(at)
        return file.read(count)

    while at < size:
        head = read(18)
        if head[1:4] == _SKIPPABLE_MAGIC:
            at += 8 + int.from_bytes(head[4:8], "little")
            continue
        if not _ZSTD_MAGIC.startswith(head[:4]):
            raise BadFile(path, f"is damaged at byte {at:,}. {GET_AGAIN}")
        at += zstandard.frame_header_size(head.ljust(18, b"\0"))
        is_last = False
        while not is_last and at <= size:
            block = int.from_bytes(read(3), "little")
            is_last, is_one_byte = bool(block & 1), block >> 1 & 3 == 1
            if not block:  # no encoder writes this, and a download that reserved its space is full of it
                raise BadFile(path, f"is cut short inside a zstd frame. {GET_AGAIN}")
            at += 3 + (1 if is_one_byte else block >> 3)
        at += 4 * bool(head[4:5] and head[4] & 4)  # the checksum
    if at > size:
        raise BadFile(path, f"is cut short inside a zstd frame. {GET_AGAIN}")
