"""A member's rows of metrics, in metrics.csv and for TensorBoard."""

import csv
import io
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary

from foxrl.files import write_whole
from foxrl.store.folder import METRICS, TENSORBOARD

_AXES = ("round", "steps", "updates")


class MetricsFiles:
    """It writes events itself, since a `SummaryWriter` for each member would cost a thread and a pipe."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._written = folder, 0
        self._events: EventsWriter | None = None

    def write(self, rows: Sequence[Mapping[str, float]]) -> None:
        """`rows` are all so far."""
        if len(rows) == self._written:
            return
        text = io.StringIO()
        writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
        write_whole(self._folder / METRICS, text.getvalue())

        if not self._written:
            (self._folder / TENSORBOARD).mkdir(exist_ok=True)
            for earlier in (self._folder / TENSORBOARD).glob("events.*"):  # a resumed run writes them again
                earlier.unlink()
        if self._events is None:
            self._events = EventsWriter(str(self._folder / TENSORBOARD / "events"), f".{self._written}")
        for row in rows[self._written :]:
            values = [Summary.Value(tag=name, simple_value=row[name]) for name in row if name not in _AXES]
            step = row.get("updates", row["steps"])  # an agent that learns offline takes no steps meanwhile
            self._events.write_event(Event(wall_time=time.time(), step=step, summary=Summary(value=values)))
        self._events.flush()
        self._written = len(rows)

    def close(self) -> None:
        if self._events is not None:
            self._events.close()
            self._events = None
