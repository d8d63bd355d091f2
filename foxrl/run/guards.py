"""What surrounds a job: its warnings are kept for the verdict, and a lack of memory is explained."""

import gc
import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from foxrl.errors import FoxrlError


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Of this thread. Another may be running a live policy."""
    messages: list[str] = []
    thread = threading.get_ident()

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread and not hasattr(record, "is_doubt"):  # the verdict lists those apart
                messages.append(record.getMessage())

    handler = Collector(logging.WARNING)
    logging.getLogger("foxrl").addHandler(handler)
    try:
        yield messages
    finally:
        logging.getLogger("foxrl").removeHandler(handler)


@contextmanager
def memory_errors_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On the CPU, and outside its allocator, torch reports it as a plain RuntimeError.
        if not isinstance(error, MemoryError) and not re.search("allocate memory|out of memory", str(error)):
            raise
        where = "GPU memory" if "out of memory" in str(error) else "memory"  # the words are CUDA's
        raise FoxrlError(
            f"Out of {where}. The replay buffer usually takes the most. To shrink it, lower seeds, horizon "
            "or agent.replay_episodes (for the flow map, agent.demonstrations or agent.replay_steps). If "
            "that does not help, lower agent.episodes_per_round, agent.batch_size or test_episodes."
        ) from error


@contextmanager
def memory_returned() -> Iterator[None]:
    """Lightning's objects form cycles, which would hold GPU memory into the next job."""
    try:
        yield
    finally:
        gc.collect()
