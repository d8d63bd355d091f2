"""The log, as the user sees it."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        print(label + self.format(record), file=sys.stderr)


@contextmanager
def logging_to_stderr(level: int = logging.INFO) -> Iterator[None]:
    logger = logging.getLogger("foxrl")
    handlers, propagates, earlier_level = logger.handlers, logger.propagate, logger.level
    logger.handlers, logger.propagate = [_Messages()], False
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.handlers, logger.propagate = handlers, propagates
        logger.setLevel(earlier_level)
