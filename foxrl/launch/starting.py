"""Starts a job from a plain config. Settings are checked first, since torch takes seconds to import."""

from collections.abc import Collection, Mapping
from contextlib import nullcontext
from typing import Any

from foxrl.config.job import JobConfig
from foxrl.cores import workers_limited_to
from foxrl.judge.result import Verdict
from foxrl.messages import heartbeat, now_doing
from foxrl.store.folder import RunFolder


def start_job(
    config: Mapping[str, Any],
    folder: RunFolder,
    overridden: Collection[str],
    trained: Mapping[str, Any] | None = None,
    ends_process: bool = False,
) -> Verdict:
    """Gives the verdict. With `trained`, a checkpoint, it only judges."""
    with folder, heartbeat():
        job = JobConfig.of(config, overridden)

        from foxrl.run.guards import memory_returned
        from foxrl.run.head_start import head_start

        threads = job.variants[0].config.settings.compute.threads
        with workers_limited_to(threads), head_start(job, trains=not trained) as early:
            now_doing("importing torch and Lightning")

            from foxrl.run.job import run_job

            with nullcontext() if ends_process else memory_returned():
                return run_job(job, folder, trained, early)
