"""Reads MBP-10 records from a DBN file, strictly.

Databento's library decodes the header. Its array reader is not used for the records: it returns
partial or misaligned data without an error for cut files, joined files and `ts_out`.
"""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path

import databento_dbn
import numpy as np
import zstandard

from foxrl.errors import FoxrlError
from foxrl.market.records import MBP10, RTYPE, Records

CHUNK_RECORDS = 16_384
_READ_BYTES = 1 << 15  # small, since one read of zstd may inflate thousands of times
_MAX_HEADER_BYTES = 1 << 30
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_PREFIX_BYTES = 8  # "DBN", the version and the header's length
_GET_AGAIN = "Download or copy it again."


class DbnFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._header_bytes, self.metadata = self._read_header()

    @property
    def schema(self) -> str:
        return "mixed" if self.metadata.schema is None else str(self.metadata.schema)

    def chunks(self, chunk_records: int = CHUNK_RECORDS) -> Iterator[Records]:
        if self.schema != "mbp-10":
            raise self._refusal(f"holds the {self.schema} schema. foxrl needs schema=mbp-10.")
        size = MBP10.itemsize + (8 if self.metadata.ts_out else 0)
        pending, to_skip, done = bytearray(), self._header_bytes, 0
        for piece in self._pieces():
            pending += piece[to_skip:]
            to_skip = max(0, to_skip - len(piece))
            while len(pending) >= chunk_records * size:
                yield self._records(pending[: chunk_records * size], size, done)
                del pending[: chunk_records * size]
                done += chunk_records
        whole, leftover = divmod(len(pending), size)
        last = self._records(pending[: whole * size], size, done)
        if leftover:
            raise self._refusal(f"is cut short inside record {done + whole + 1:,}. {_GET_AGAIN}")
        if whole:
            yield last
        elif not done:
            raise self._refusal("has a header but no records. Check the dates and symbols of the request.")

    def _records(self, data: bytearray, size: int, done: int) -> Records:
        records: Records = np.ndarray(len(data) // size, MBP10, buffer=data, strides=(size,))
        foreign = (records["length"] != size // 4) | (records["rtype"] != RTYPE)
        if foreign.any():
            raise self._refusal(
                f"has something other than MBP-10 at record {done + int(foreign.argmax()) + 1:,}: it is "
                f"damaged, joined from several files or of another schema. {_GET_AGAIN}"
            )
        return records

    def _read_header(self) -> tuple[int, databento_dbn.Metadata]:
        head = bytearray()
        with closing(self._pieces()) as pieces:
            for piece in pieces:
                head += piece
                if not b"DBN".startswith(head[:3]):
                    raise self._refusal("is not a DBN file. Export it from Databento with encoding=dbn.")
                length = _PREFIX_BYTES + int.from_bytes(head[4:_PREFIX_BYTES], "little")
                if length > _MAX_HEADER_BYTES:
                    raise self._refusal(f"has a damaged header. {_GET_AGAIN}")
                if len(head) >= length:
                    return length, self._decode(bytes(head[:length]))
        raise self._refusal(f"is {'cut short inside its header' if head else 'empty'}. {_GET_AGAIN}")

    def _decode(self, header: bytes) -> databento_dbn.Metadata:
        try:
            return databento_dbn.Metadata.decode(header)
        except (databento_dbn.DBNError, ValueError) as error:
            raise self._refusal(f"has a damaged header ({error}). {_GET_AGAIN}") from error

    def _pieces(self) -> Generator[bytes, None, None]:
        try:
            with self.path.open("rb") as file:
                first = file.read(_READ_BYTES)
                pieces = chain([first], iter(partial(file.read, _READ_BYTES), b""))
                yield from self._inflate(pieces) if first.startswith(_ZSTD_MAGIC) else pieces
        except OSError as error:
            raise self._refusal(f"cannot be read: {error.strerror}. Check its permissions.") from error
        except zstandard.ZstdError as error:
            raise self._refusal(f"is damaged ({error}). {_GET_AGAIN}") from error

    def _inflate(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        """Batch downloads hold many frames, and only an unfinished frame reveals a cut."""
        decompressor = zstandard.ZstdDecompressor()
        frame = decompressor.decompressobj()
        for piece in pieces:
            while piece:
                if frame.eof:
                    frame = decompressor.decompressobj()
                yield frame.decompress(piece)
                piece = frame.unused_data if frame.eof else b""
        if not frame.eof:
            raise self._refusal(f"is cut short inside a zstd frame. {_GET_AGAIN}")

    def _refusal(self, cause: str) -> FoxrlError:
        return FoxrlError(f"{self.path} {cause}")
