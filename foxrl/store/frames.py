"""The DataFrames that a run was given. It keeps each as a Parquet file, which is then read like any other."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from foxrl.errors import FoxrlError
from foxrl.files import whole_file
from foxrl.store.folder import CONFIG, FOLDS, FRAMES, MEMBERS, RunFolder, Taken, make_folder

FRAME_NAMES = {
    "loader.path": "books",
    "loader.trades": "trades",
    "alpha.path": "alpha",
    "features.path": "features",
}
ORDERS = "orders"  # the log of a calibration, which is no setting


def frames_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of pandas, or of any library that gives its tables to Arrow."""
    frames = {
        key.lstrip("+"): value
        for key, value in settings.items()
        if hasattr(value, "__arrow_c_stream__") or hasattr(value, "iloc")
    }
    if other := next((key for key in frames if key not in FRAME_NAMES), None):
        raise FoxrlError(f"{other} cannot be a DataFrame. Only {', '.join(FRAME_NAMES)} can.")
    return frames


def frame_path(run: Path, key: str) -> Path:
    return run.absolute() / FRAMES / f"{FRAME_NAMES.get(key, key)}.parquet"


@contextmanager
def frames_saved(frames: Mapping[str, Any], run: Path) -> Iterator[None]:
    """They stay only if the run begins, and until then messages call them by their settings."""
    if not frames:
        yield
        return
    paths = {key: frame_path(run, key) for key in frames}
    with RunFolder(run, {}):  # it refuses the folder of another run
        if held := next((path for path in paths.values() if path.exists()), None):
            raise Taken(f"{held} exists, and foxrl never overwrites it. Remove it, or choose another folder.")
        try:
            for key, frame in frames.items():
                _save(frame, key, paths[key])
            yield
        except FoxrlError as error:
            for key, path in paths.items():
                error.args = (str(error).replace(str(path), f"the DataFrame in {key}"),)
            raise
        finally:
            if not (run / CONFIG).exists():
                for path in paths.values():
                    path.unlink(missing_ok=True)
                with suppress(OSError):
                    (run / FRAMES).rmdir()


def own_frames(config: Mapping[str, Any], run: Path) -> dict[str, str]:
    """The settings that name the run's frames, wherever it now lies. A member or a fold has its run's."""
    while run.parent.name in (MEMBERS, FOLDS) and not (run / FRAMES).is_dir():
        run = run.parents[1]
    found = {}
    for key in FRAME_NAMES:
        (group, name), path = key.split("."), frame_path(run, key)
        if Path(str(config.get(group, {}).get(name))).parts[-2:] == path.parts[-2:] and path.is_file():
            found[key] = str(path)
    return found


def _save(frame: Any, key: str, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    try:
        table = pa.Table.from_pandas(_named(frame), nthreads=1) if hasattr(frame, "iloc") else pa.table(frame)
        make_folder(path.parent)
        with whole_file(path) as file:
            pyarrow.parquet.write_table(table, file, row_group_size=1 << 17, write_page_checksum=True)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        cause = ". ".join(map(str, error.args))
        raise FoxrlError(
            f"The DataFrame in {key} cannot be saved with the run: {cause}. Give each column its own name, "
            "and values of one type."
        ) from error


def _named(frame: Any) -> Any:
    """A Series is one column, and an index of times without a name is the column `time`."""
    frame = frame.to_frame(frame.name or "value") if frame.ndim == 1 else frame
    frame = frame.set_axis(list(map(str, frame.columns)), axis="columns")
    is_time = frame.index.dtype.kind == "M" and frame.index.name is None and "time" not in frame.columns
    return frame.rename_axis("time") if is_time else frame
