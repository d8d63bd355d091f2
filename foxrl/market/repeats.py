"""Recognises the records that a live stream brings again, as it does after a reconnection."""

import numpy as np
from xxhash import xxh3_64_intdigest

from foxrl.market.records import F_LAST, F_SNAPSHOT

_REMEMBERED = 1 << 14  # records
_TRADES = (b"T", b"F")


class Repeats:
    """A repeat equals an earlier record byte for byte, or is older than all that are remembered."""

    SAVED = (
        *(("_hashes", np.ndarray), ("_times", np.ndarray), ("_count", int), ("_sequence", int)),
        *(
            ("_of_moment", set[int]),
            ("_trades", set[int]),
            ("_is_repeating", bool),
            ("_is_in_snapshot", bool),
        ),
    )

    def __init__(self) -> None:
        self._hashes, self._times = np.zeros((2, _REMEMBERED), np.uint64)  # rings
        self._hash_view, self._time_view, self._count = self._hashes.data, self._times.data, 0
        self._of_moment: set[int] = set()  # the records of the latest time, but for those trades
        self._trades: set[int] = set()  # since the last finished book. One order can trade twice alike.
        self._is_repeating = False  # since the last finished book
        self._is_in_snapshot, self._sequence = False, 0

    def has_come(self, record: bytes, time_ns: int, action: bytes, flags: int, sequence: int) -> bool:
        """If not, it is remembered from now on."""
        hashed, latest_ns = xxh3_64_intdigest(record), self._time_view[(self._count - 1) % _REMEMBERED]
        if flags & F_SNAPSHOT:  # its times may be old, and a new one may hold orders of the last
            is_repeat = not self._is_in_snapshot and hashed in self._hashes
        elif time_ns < latest_ns or (time_ns == latest_ns and self._is_repeating):
            is_forgotten = time_ns < self._time_view[self._count % _REMEMBERED]
            is_repeat = (is_forgotten and sequence <= self._sequence) or hashed in self._hashes
        else:  # without sequence numbers, two records of one moment can be alike
            is_repeat = bool(sequence) and hashed in self._of_moment
        if is_repeat:
            self._is_repeating = True
            return True
        place, self._count = self._count % _REMEMBERED, self._count + 1
        self._hash_view[place], self._time_view[place] = hashed, max(time_ns, latest_ns)
        self._is_in_snapshot = flags & (F_SNAPSHOT | F_LAST) == F_SNAPSHOT
        self._sequence = sequence
        if time_ns > latest_ns:
            self._of_moment.clear()
        (self._trades if action in _TRADES else self._of_moment).add(hashed)
        if flags & F_LAST:
            self._of_moment |= self._trades
            self._trades.clear()
            self._is_repeating = False
        return False
