"""A user's own strategy: a function of observations, or an object like a baseline plugin."""

import contextlib
import gc
import hashlib
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.play import Rule
from foxrl.errors import FoxrlError
from foxrl.sim.config import SimConfig
from foxrl.sim.simulator import VectorSimulator

_OF_A_BASELINE = ("choices", "orders", "quote", "trade", "action")
_NOT_THEIRS = (str(Path(__file__).parents[1]), contextlib.__file__, "<frozen")
_MOST_PARTS = 10_000  # that a hash covers


class Strategy(NamedTuple):
    code: Any
    name: str
    sha256: str

    @classmethod
    def of(cls, given: Any, name: str | None = None, sha256: str | None = None) -> "Strategy":
        """A class stands for its object."""
        named = given.func if isinstance(given, partial) else given
        name = name or getattr(named, "__name__", type(named).__name__)
        with raised_by(name):
            code = given() if isinstance(given, type) else given
        strategy = cls(code, name, sha256 or hashlib.sha256(b"".join(_contents(code))).hexdigest())
        if strategy.is_function and not callable(code):
            way_out = " Give a function that calls its `predict`." * hasattr(code, "predict")
            raise FoxrlError(
                f"{name} is no strategy. That is a function from observations to actions, an object with a "
                f"method `orders`, `quote`, `trade` or `action`, or the folder of a run.{way_out}"
            )
        return strategy

    @property
    def is_function(self) -> bool:
        return not any(callable(getattr(self.code, method, None)) for method in _OF_A_BASELINE)

    def as_rule(self, sim_config: SimConfig) -> Rule:
        """Of a function."""

        def commands(episodes: VectorSimulator, rows: NDArray[Any]) -> NDArray[Any]:
            episodes.observe()
            with raised_by(self.name):
                answer = self.code(episodes.observations.copy())  # the buffer is the simulator's
            actions = self._checked(answer, len(episodes.observations), sim_config)
            return episodes.commands_for(actions) if sim_config.continuous else sim_config.commands[actions]

        return commands

    def _checked(self, answer: Any, count: int, sim_config: SimConfig) -> NDArray[Any]:
        actions, width = np.array(None), sim_config.actions
        with suppress(ValueError):  # of parts with unlike shapes
            actions = np.asarray(answer)
        if actions.dtype.kind not in "iubf":
            raise FoxrlError(f"{self.name} should give an array of actions, and gave {answer!r:.80}.")
        shape = (count, width) if sim_config.continuous else (count,)
        if actions.shape != shape:
            raise FoxrlError(
                f"{self.name} gave the wrong shape for {count} observations: {actions.shape}, not {shape}."
            )
        numbers = actions.ravel().tolist()  # few, as a rule, and so quicker than NumPy's checks
        if sim_config.continuous:
            unknown, known = [number for number in numbers if not -1 <= number <= 1], "numbers from -1 to 1"
        else:
            unknown, known = (
                list(set(numbers).difference(range(width))),
                f"whole numbers from 0 to {width - 1}",
            )
        if unknown:
            what = "NaN" if np.isnan(unknown).any() else f"the unknown action {unknown[0]}"
            raise FoxrlError(f"{self.name} gave {what}. With these settings, actions are {known}.")
        return actions if sim_config.continuous else actions.astype(np.intp)


@contextmanager
def raised_by(name: str) -> Iterator[None]:
    """An error in a user's code is bad input."""
    try:
        yield
    except (FoxrlError, MemoryError):
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(_NOT_THEIRS)]
        where = f", at line {theirs[0].lineno} of {theirs[0].filename}" if theirs else ""
        raise FoxrlError(f"{name} raised {type(error).__name__}{where}: {error}") from error


def _contents(code: Any) -> Iterator[bytes]:
    """Of its code, and of what that holds or names, the nearest first. A pickle would differ between runs."""
    found, met = [code], set[int]()
    for value in islice(found, _MOST_PARTS):
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield value.tobytes()
        elif isinstance(value, int | float | str | bytes | np.generic | None):
            yield repr(value).encode()
        elif id(value) not in met:
            met.add(id(value))
            found += islice(_parts_of(value), _MOST_PARTS)


def _parts_of(value: Any) -> Iterable[Any]:
    if isinstance(value, CodeType):
        return value.co_code, *value.co_names, *value.co_consts
    if isinstance(value, FunctionType):
        named = map(value.__globals__.get, value.__code__.co_names)
        return value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__, *named
    if isinstance(value, CellType):
        return gc.get_referents(value)  # it may be empty
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, list | tuple | dict):
        return value.values() if isinstance(value, dict) else value
    if isinstance(value, type | ModuleType):
        return ()
    return *getattr(value, "__dict__", {}).values(), *vars(type(value)).values()
