"""Keeps parsed rows on disk, so that a long file need not fit in memory."""

import io
import pickle
import tempfile
import threading
import weakref
from typing import IO, Any


class Spool:
    """Its file has no name, so only this process's own objects are ever unpickled."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def put(self, item: Any) -> int:
        """Where to `get` it."""
        with self._lock:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as this object)
                weakref.finalize(self, self._file.close)
            place = self._file.seek(0, io.SEEK_END)
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            return place

    def get(self, place: int) -> Any:
        with self._lock:
            assert self._file
            self._file.seek(place)
            return pickle.load(self._file)
