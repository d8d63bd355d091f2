"""Finds a user's own strategy, and judges it."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from foxrl.baselines.strategy import Strategy, raised_by
from foxrl.errors import FoxrlError, suggest
from foxrl.files import user_path
from foxrl.judge.result import Verdict
from foxrl.launch.overrides import config_of, keys_of
from foxrl.run.job import start_job
from foxrl.store.folder import RunFolder

_IN_A_FILE = re.compile(r"(.+\.py)(?::(\w*))?", re.DOTALL)
_MODULE = "_foxrl_strategy"


def is_a_run(given: Any) -> bool:
    """Or else a strategy."""
    if not isinstance(given, str | os.PathLike):
        return False
    return user_path(text := os.fspath(given)).is_dir() or not _IN_A_FILE.fullmatch(text)


def evaluate_strategy(given: Any, lines: Sequence[str], out: Path, records: Mapping[str, str]) -> Verdict:
    """`given` is the strategy itself, or FILE.py:NAME. `records` are as for `RunFolder`."""
    config = config_of(lines)
    with _opened(given) as strategy:
        return start_job(config, RunFolder(out, records), keys_of(lines), strategy)


@contextmanager
def _opened(given: Any) -> Iterator[Strategy]:
    if not isinstance(given, str | Path):
        yield Strategy.of(given)
        return
    named = _IN_A_FILE.fullmatch(str(given))
    assert named
    path, name = user_path(named[1]).absolute(), named[2]
    if not path.is_file():
        raise FoxrlError(f"{path} does not exist. Give a strategy as FILE.py:NAME.")
    source, module, search_path = path.read_bytes(), ModuleType(_MODULE), sys.path
    # As for a script, which may import its neighbours.
    module.__file__, sys.modules[_MODULE], sys.path = str(path), module, [str(path.parent), *sys.path]
    try:
        with raised_by(path.name):
            exec(compile(source, path, "exec"), vars(module))
        if not hasattr(module, name or ""):
            own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == _MODULE]
            lacks = f"has no {name}" if name else "needs the name of its strategy, as in FILE.py:NAME"
            raise FoxrlError(f"{path} {lacks}. {suggest(name or '', own)}")
        yield Strategy.of(getattr(module, name), f"{path.name}:{name}", hashlib.sha256(source).hexdigest())
    finally:
        sys.path = search_path
        del sys.modules[_MODULE]
