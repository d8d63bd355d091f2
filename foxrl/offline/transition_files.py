"""Reads a user's own transitions, from Parquet or .npz. docs/flowmap.md gives the layout."""

import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.offline.transitions import Transitions

MOST_BYTES = 8 << 30
_NEEDED = ("observations", "actions", "rewards", "next_observations", "terminated")
_OPTIONAL = ("truncated", "time_ns")
# What D4RL and Minari call them.
_ALIASES = {
    "terminals": "terminated",
    "terminations": "terminated",
    "timeouts": "truncated",
    "truncations": "truncated",
}
_ROUNDING = 1e-6  # of the box's width


class Layout(NamedTuple):
    """What the task expects."""

    inputs: int
    low: NDArray[Any]  # of the actions
    high: NDArray[Any]
    scaled: Callable[[NDArray[Any]], NDArray[np.float32]]  # observations, as a network sees them


def read_transitions(path: Path, layout: Layout) -> tuple[Transitions, NDArray[np.int64] | None]:
    """And their times, if the file has them."""
    arrays = _arrays_in(path, layout)
    if missing := [name for name in _NEEDED if name not in arrays]:
        raise FoxrlError(f"{path} has no {', '.join(missing)}. A dataset needs {', '.join(_NEEDED)}.")
    rows = len(arrays["observations"])
    if not rows:
        raise FoxrlError(f"{path} holds no transitions.")
    widths = {"observations": layout.inputs, "next_observations": layout.inputs, "actions": len(layout.low)}
    arrays = {
        name: _checked(path, name, values, rows, widths.get(name, 1)) for name, values in arrays.items()
    }

    actions, width = arrays["actions"], layout.high - layout.low
    is_outside = (actions < layout.low - _ROUNDING * width) | (actions > layout.high + _ROUNDING * width)
    for row, column in np.argwhere(is_outside)[:1]:
        raise FoxrlError(
            f"{path}: actions[{row}] has {actions[row, column]:g}, which is outside the action box, from "
            f"{layout.low[column]:g} to {layout.high[column]:g}. "
            "Give the actions as they were sent, after any clipping."
        )
    ended, cut = (
        _flags(path, name, arrays.get(name, np.zeros((rows, 1)))) for name in ("terminated", "truncated")
    )
    seen, following = arrays["observations"], arrays["next_observations"]
    goes_on = np.append(np.isclose(following[:-1], seen[1:], rtol=_ROUNDING, atol=0).all(1), False)
    last = np.flatnonzero(ended | cut | ~goes_on)
    in_box = (2 * (actions - layout.low) / np.where(width > 0, width, 1) - 1).clip(-1, 1)
    transitions = Transitions(
        observations=layout.scaled(np.insert(seen.astype(np.float64), last + 1, following[last], 0)),
        actions=np.insert(in_box, last + 1, 0, 0).astype(np.float32),
        rewards=np.insert(arrays["rewards"][:, 0], last + 1, 0).astype(np.float32),
        lengths=np.diff(last, prepend=-1),
        cut_short=~ended[last],
    )
    return transitions, arrays["time_ns"][:, 0].astype(np.int64) if "time_ns" in arrays else None


def _arrays_in(path: Path, layout: Layout) -> dict[str, NDArray[Any]]:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1":
            return _from_parquet(path, layout)
        if magic.startswith(b"PK"):
            return _from_npz(path)
    except FoxrlError:
        raise
    except Exception as error:  # zipfile, zlib, NumPy and Arrow each have their own
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise FoxrlError(f"{path} cannot be read: {cause}") from error
    raise FoxrlError(
        f"{path} is neither Parquet nor .npz. Save the transitions with numpy.savez, or as Parquet."
    )


def _known_name(name: str) -> str | None:
    canonical = _ALIASES.get(name, name)
    return canonical if canonical in (*_NEEDED, *_OPTIONAL) else None


def _refuse_large(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise FoxrlError(
            f"{path} unpacks to more than the limit of {MOST_BYTES >> 30} GB. Give a part of it."
        )


def _from_npz(path: Path) -> dict[str, NDArray[Any]]:
    with zipfile.ZipFile(path) as archive:
        _refuse_large(
            path,
            sum(entry.file_size for entry in archive.infolist() if _known_name(Path(entry.filename).stem)),
        )
    with np.load(path, allow_pickle=False) as stored:
        return {
            canonical: np.atleast_1d(stored[name])
            for name in stored.files
            if (canonical := _known_name(name))
        }


def _from_parquet(path: Path, layout: Layout) -> dict[str, NDArray[Any]]:
    """A vector is a column of lists, or a column for each entry, such as `actions_0`."""
    file = pyarrow.parquet.ParquetFile(path)
    _refuse_large(path, 8 * file.metadata.num_rows * (2 * layout.inputs + len(layout.low)))
    parts: dict[str, dict[int, str]] = {}
    for column in file.schema_arrow.names:
        match = re.fullmatch(r"(.*?)(?:_(\d+))?", column, re.DOTALL)
        if match and (name := _known_name(match[1])):
            parts.setdefault(name, {})[int(match[2] or 0)] = column
    table = file.read([column for columns in parts.values() for column in columns.values()])
    return {
        name: np.column_stack(
            [_column(path, columns[index], table[columns[index]]) for index in sorted(columns)]
        )
        for name, columns in parts.items()
    }


def _column(path: Path, name: str, column: Any) -> NDArray[Any]:
    rows = len(column)
    while not column.null_count and hasattr(column.type, "value_field"):
        lengths = np.unique(pc.list_value_length(column).to_numpy())
        if len(lengths) > 1:
            raise FoxrlError(
                f"{path}: the lists in {name} have from {lengths[0]} to {lengths[-1]} numbers. "
                "Give each as many."
            )
        column = pc.list_flatten(column)
    if column.null_count:
        row = pc.index(pc.is_null(column), True).as_py() * rows // len(column)
        raise FoxrlError(
            f"{path}: {name}[{row}] has a missing value (null or NaN). Drop or repair that transition."
        )
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("ns", column.type.tz))
    values: NDArray[Any] = column.to_numpy()
    return values.reshape(rows, len(values) // max(rows, 1))


def _checked(path: Path, name: str, values: NDArray[Any], rows: int, width: int) -> NDArray[Any]:
    if name == "time_ns" and values.dtype.kind == "M":
        values = values.astype("datetime64[ns]").astype(np.int64)
    if values.dtype.kind not in "biuf":
        raise FoxrlError(f"{path}: {name} should hold numbers.")
    if len(values) != rows or values.size != rows * width:
        raise FoxrlError(
            f"{path}: {name} has the shape {list(values.shape)}, and this task needs [{rows}, {width}]: "
            "a row for each of the observations."
        )
    values = values.reshape(rows, width)
    for row in np.flatnonzero(~(np.abs(values.astype(np.float64)) <= np.finfo(np.float32).max).all(1))[:1]:
        raise FoxrlError(f"{path}: {name}[{row}] is NaN or infinite. Drop or repair that transition.")
    return values


def _flags(path: Path, name: str, values: NDArray[Any]) -> NDArray[np.bool_]:
    for row in np.flatnonzero(~np.isin(values, (0, 1)))[:1]:
        raise FoxrlError(f"{path}: {name}[{row}] is {values[row, 0]}, and should be true or false.")
    return values[:, 0].astype(bool)
