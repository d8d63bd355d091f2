"""Spreads a launcher's processes over this machine's GPUs."""

import os
import socket
from contextlib import suppress
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from omegaconf import OmegaConf

from foxrl.cores import usable_cores

_WORKERS_A_GPU = 2  # one loads and judges on the host while the other trains
_held: list[BaseFileLock] = []


def visible_gpus() -> list[str]:
    """Asking makes no CUDA context."""
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in named.split(",") if name.strip() not in ("", "-1")]
    import torch

    return list(map(str, range(torch.cuda.device_count())))


def usual_workers() -> int:
    return min(_WORKERS_A_GPU * len(visible_gpus()), usable_cores()) or usable_cores()


def register_resolvers() -> None:
    """For conf/hydra/for_launcher."""
    OmegaConf.register_new_resolver("foxrl_workers", usual_workers, replace=True)
    OmegaConf.register_new_resolver("foxrl_gpus", lambda: len(visible_gpus()), replace=True)


def take_a_gpu(sweep: Path) -> None:
    """For the life of this process, since CUDA reads its devices once. Seats go round the GPUs."""
    if _held or len(gpus := visible_gpus()) < 2:
        return
    for seat in count():
        lock = FileLock(sweep / ".seats" / f"{socket.gethostname()}-{seat}", blocking=False)
        with suppress(Timeout):
            lock.acquire()
            _held.append(lock)
            os.environ["CUDA_VISIBLE_DEVICES"] = gpus[seat % len(gpus)]
            return
