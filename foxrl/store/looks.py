"""How often a span of a market has been judged on this machine. Each look makes a lucky pass likelier."""

import json
import logging
from collections.abc import Collection
from contextlib import suppress

from foxrl.files import cache_home

log = logging.getLogger(__name__)


def add_look(names: Collection[str], first_ns: int, last_ns: int) -> int | None:
    """Returns how many earlier ones overlap it, on a market with one of these names."""
    path = cache_home() / "looks.jsonl"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(0)
            lines = file.readlines()
            # One write in append mode, so that the jobs of a sweep need no lock.
            file.write(b"\n" + json.dumps([sorted(names), first_ns, last_ns]).encode())
    except OSError as error:
        log.warning("Cannot count the earlier looks at this test span, in %s: %s.", path, error.strerror)
        return None
    earlier = 0
    for line in lines:
        with suppress(ValueError, TypeError):  # a line that was cut short counts for nothing
            theirs, first, last = json.loads(line)
            earlier += not set(names).isdisjoint(theirs) and first <= last_ns and first_ns <= last
    return earlier
