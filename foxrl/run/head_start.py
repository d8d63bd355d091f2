"""Importing torch and Lightning takes seconds. A run reads its data and plays its baselines meanwhile."""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from importlib import import_module
from typing import NamedTuple

from foxrl.config.job import JobConfig
from foxrl.forking import can_fork
from foxrl.messages import now_doing
from foxrl.problems.prepared import MARKET_SLOTS, PreparedMarket
from foxrl.run.guards import collected_warnings, memory_errors_explained


class HeadStart(NamedTuple):
    market: PreparedMarket | None = None
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0


@contextmanager
def head_start(job: JobConfig, trains: bool) -> Iterator[HeadStart]:
    config = job.variants[0].config
    splits = config.settings.splits
    walks_forward = splits.folds and splits.fold is None
    if "lightning" in sys.modules or not trains or config.is_external or walks_forward:
        yield HeadStart()
        return
    began = time.perf_counter()
    now_doing("reading the data")
    with collected_warnings() as warnings, memory_errors_explained(), ThreadPoolExecutor(1) as importer:
        parts = {slot: config.choices[slot].build() for slot in MARKET_SLOTS}
        importer.submit(import_module, "torch")
        market = PreparedMarket(config, parts)
        market.unpack()
        seconds = time.perf_counter() - began
        now_doing("importing torch and Lightning")
    with closing(market):
        # Only now, since a copy that is made during an import finds that module half done.
        if can_fork():
            market.work_ahead()
        with ThreadPoolExecutor(1) as waker:
            if config.settings.compute.engine != "cpu":
                waker.submit(_wake_gpu)  # any error shows again when the engine is made
            import_module("lightning")
        yield HeadStart(market, tuple(warnings), seconds)


def _wake_gpu() -> None:
    from foxrl.kernels.driver import gpu, why_no_gpu

    if not why_no_gpu():
        gpu()
