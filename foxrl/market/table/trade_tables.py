"""Trades in tables of their own, whose files need not begin and end where those of the books do."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from foxrl.market.records import END_OF_TIME_NS, NANO
from foxrl.market.table.layout import Layout
from foxrl.market.table.parsing import ParsedTable, Rows, chosen, joined
from foxrl.market.table.spool import Spool

Span = tuple[int, int]  # in ns; both ends are included
Spans = Mapping[str, Span]  # by symbol
ALWAYS: Span = 0, END_OF_TIME_NS
_FEWEST_FOR_A_CLOCK = 20


class Piece(NamedTuple):
    first_ns: int
    last_ns: int
    place: int  # in the spool
    trades: int
    in_whole_seconds: bool


class TradeTables:
    """Each file is parsed once, however many files of books draw on it."""

    def __init__(self, layout_of: Callable[[Path], Layout]) -> None:
        self._layout_of, self._spool = layout_of, Spool()
        self._pieces: dict[Path, dict[str, list[Piece]]] = {}
        self._locks: dict[Path, threading.Lock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy parses the files again, if it needs them."""
        return TradeTables, (self._layout_of,)

    def spans(self, path: Path) -> Spans:
        return {symbol: (each[0].first_ns, each[-1].last_ns) for symbol, each in self.pieces(path).items()}

    def pieces(self, path: Path) -> dict[str, list[Piece]]:
        with self._locks.setdefault(path, threading.Lock()):
            if path not in self._pieces:
                pieces: dict[str, list[Piece]] = {}
                for symbol, rows in ParsedTable(path, self._layout_of(path)):
                    rows = chosen(rows, rows["is_trade"])
                    if len(times_ns := rows["ns"]):
                        ends, place = times_ns[[0, -1]].tolist(), self._spool.put(rows)
                        piece = Piece(ends[0], ends[1], place, len(times_ns), not (times_ns % NANO).any())
                        pieces.setdefault(symbol, []).append(piece)
                self._pieces[path] = pieces
        return self._pieces[path]

    def queue(self, pieces: Iterable[Piece], span: Span) -> "TradeQueue":
        return TradeQueue(self._spool, pieces, span)


class TradeQueue:
    """One instrument's trades within a span, in order of time."""

    def __init__(self, spool: Spool, pieces: Iterable[Piece], span: Span) -> None:
        self._spool, self._span = spool, span
        within = (piece for piece in pieces if piece.first_ns <= span[1] and span[0] <= piece.last_ns)
        self._pieces = deque(sorted(within, key=lambda piece: piece.first_ns))
        self._held: Rows | None = None
        self.in_whole_seconds = sum(piece.trades for piece in self._pieces) >= _FEWEST_FOR_A_CLOCK and all(
            piece.in_whole_seconds for piece in self._pieces
        )

    @property
    def next_end_ns(self) -> int | None:
        """A time up to which one more piece holds the trades."""
        return self._pieces[0].last_ns if self._pieces else None

    def until(self, last_ns: int) -> Rows | None:
        parts = [self._held] if self._held else []
        while self._pieces and self._pieces[0].first_ns <= last_ns:
            rows = self._spool.get(self._pieces.popleft().place)
            parts.append(chosen(rows, (self._span[0] <= rows["ns"]) & (rows["ns"] <= self._span[1])))
        if not parts:
            return None
        rows = parts[0]
        if len(parts) > 1:
            rows = joined(parts)
            rows = chosen(rows, np.argsort(rows["ns"], kind="stable"))
        stop = np.searchsorted(rows["ns"], last_ns, "right")
        self._held = chosen(rows, slice(stop, None))
        return chosen(rows, slice(stop))


def shares_of(spans: Mapping[Path, Spans]) -> dict[Path, dict[str, Span]]:
    """The trades that go with each file of books: those since the file before it, and for the last the rest.

    Files that overlap get the same trades there, so that they can be seen to repeat each other.
    """
    shares: dict[tuple[str, Span], Span] = {}
    for symbol in {symbol for of_file in spans.values() for symbol in of_file}:
        ordered = sorted({of_file[symbol] for of_file in spans.values() if symbol in of_file})
        done_ns, end_ns = -1, max(last_ns for _, last_ns in ordered)
        for first_ns, last_ns in ordered:
            from_ns = done_ns + 1 if done_ns <= first_ns else first_ns
            shares[symbol, (first_ns, last_ns)] = from_ns, END_OF_TIME_NS if last_ns == end_ns else last_ns
            done_ns = max(done_ns, last_ns)
    return {
        path: {symbol: shares[symbol, span] for symbol, span in of_file.items()}
        for path, of_file in spans.items()
    }
