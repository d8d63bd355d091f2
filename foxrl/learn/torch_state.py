"""torch's random state and threads belong to the whole process, and a run only borrows them."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from foxrl.config.schema import ComputeSettings
from foxrl.kernels.driver import why_no_gpu


@contextmanager
def callers_torch_kept(compute: ComputeSettings) -> Iterator[None]:
    threads, may_use_gpu = torch.get_num_threads(), compute.engine != "cpu" and not why_no_gpu()
    torch.set_num_threads(compute.threads or 1)
    try:
        with torch.random.fork_rng([torch.cuda.current_device()] if may_use_gpu else []):
            yield
    finally:
        torch.set_num_threads(threads)


def seed_torch(key: int, on_gpu: bool) -> None:
    """`torch.manual_seed` would also seed cards that the run does not use."""
    torch.default_generator.manual_seed(key)
    if on_gpu:
        torch.cuda.manual_seed(key)
