"""An alpha cache: a u32 count, then that many f32 logits, little-endian. A sidecar says whose they are."""

import hashlib
import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, NonNegativeInt, ValidationError

from foxrl.errors import check_format
from foxrl.files import write_whole
from foxrl.market.alpha.upgrade import earlier_market, moved
from foxrl.market.formats.streams import BadFile, open_bytes
from foxrl.market.rows import Market, Signals

log = logging.getLogger(__name__)

FORMAT = 1
_COUNT, _LOGIT = np.dtype("<u4"), np.dtype("<f4")
_WAY_OUT = "Use the data and loader settings that it was made from, or run foxrl stack again."


class Sidecar(BaseModel):
    format: int
    data_sha256: str
    alpha_sha256: str
    label_horizon: NonNegativeInt
    first_honest_row: NonNegativeInt


def sidecar_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def is_alpha_cache(path: Path) -> bool:
    """No text has a NUL or a control character as its fourth byte, apart from UTF-16."""
    with open_bytes(path) as stream:
        head = stream.read(_COUNT.itemsize)
    if len(head) == _COUNT.itemsize and path.stat().st_size == 4 + 4 * int.from_bytes(head, "little"):
        return True
    is_table = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".dbn"} & set(
        map(str.lower, path.suffixes)
    )
    return not is_table and not head.startswith((b"DBN", b"PK")) and b"" < head[3:] < b"\t"


def write_alpha_cache(path: Path, signals: Signals, market: Market, report: Mapping[str, Any]) -> None:
    assert signals.alpha_logit is not None
    content = np.array(len(market), _COUNT).tobytes() + signals.alpha_logit.astype(_LOGIT).tobytes()
    sidecar = Sidecar(
        format=FORMAT,
        data_sha256=market.sha256,
        alpha_sha256=hashlib.sha256(content).hexdigest(),
        label_horizon=signals.label_horizon,
        first_honest_row=signals.first_row,
    )
    # The sidecar first, so that the cache never stands without it.
    write_whole(sidecar_path(path), json.dumps(sidecar.model_dump() | dict(report), indent=2) + "\n")
    write_whole(path, content)


def read_logits(path: Path) -> tuple[NDArray[np.float32], Sidecar | None]:
    with open_bytes(path) as stream:
        count, size = int.from_bytes(stream.read(_COUNT.itemsize), "little"), path.stat().st_size
    if size != _COUNT.itemsize + count * _LOGIT.itemsize:
        raise BadFile(
            path,
            f"is cut short, or is no alpha cache: it declares {count:,} logits, and has {size:,} "
            "bytes. Make it again.",
        )
    content = path.read_bytes()
    logits = np.frombuffer(content, _LOGIT, offset=_COUNT.itemsize)
    sidecar = _read_sidecar(sidecar_path(path))
    if sidecar and sidecar.alpha_sha256 != hashlib.sha256(content).hexdigest():
        raise BadFile(
            path, f"is damaged, or is not the one that {sidecar_path(path).name} describes. Make it again."
        )
    if not np.isfinite(logits).all():
        raise BadFile(
            path, f"has NaN or infinity as logit {np.isfinite(logits).argmin() + 1:,}. Write 0 for no view."
        )
    return logits, sidecar


def read_alpha_cache(path: Path, market: Market) -> Signals:
    logits, sidecar = read_logits(path)

    def fits(rows: Market) -> bool:
        return len(logits) == len(rows) and (sidecar is None or sidecar.data_sha256 == rows.sha256)

    if not fits(market) and (earlier := earlier_market(market)) and fits(earlier):
        log.warning(
            "%s was made for rows that have since been corrected. Each row takes its last earlier value.",
            path,
        )
        return moved(read_alpha_cache(path, earlier), earlier, market)
    if len(logits) != len(market):
        raise BadFile(
            path, f"holds {len(logits):,} logits, but {market.feed.name} has {len(market):,} rows. {_WAY_OUT}"
        )
    if sidecar is None:
        log.warning("%s has no sidecar, so foxrl cannot tell whether it was made for these rows.", path)
        return Signals(logits)
    if sidecar.data_sha256 != market.sha256:
        raise BadFile(path, f"was made for other data than {market.feed.name}. {_WAY_OUT}")
    return Signals(logits, first_row=sidecar.first_honest_row, label_horizon=sidecar.label_horizon)


def _read_sidecar(path: Path) -> Sidecar | None:
    if not path.exists():
        return None
    try:
        sidecar = Sidecar.model_validate(json.loads(path.read_bytes()))
    except (OSError, ValueError, ValidationError, RecursionError):
        raise BadFile(path, "is damaged, or is not a sidecar of foxrl's. Run foxrl stack again.") from None
    check_format(path, sidecar.format, FORMAT)
    return sidecar
