"""Trains a population under Lightning, with a progress bar, metrics and checkpoints."""

import json
import logging
import signal
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from statistics import fmean
from types import FrameType
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment

from foxrl.config.durations import duration_ns
from foxrl.config.schema import TrainingSettings
from foxrl.errors import FoxrlError
from foxrl.learn.agent import LightningAgent, MemberContext, Policy, Validation
from foxrl.learn.checkpoint import stored_policy
from foxrl.learn.plan import Plan
from foxrl.learn.torch_state import seed_torch
from foxrl.messages import ProgressBar, now_doing, silenced
from foxrl.problems.base import Problem
from foxrl.run.progress import Progress
from foxrl.seeds import Stream, stream_key
from foxrl.signals import Stopped, signals_to

log = logging.getLogger(__name__)


class Training:
    """Setting it up compiles. `fit` then trains."""

    def __init__(self, plans: Sequence[Plan], problem: Problem) -> None:
        self._began, self._plans = time.perf_counter(), plans
        on_cpu = plans[0].engine == "cpu"
        now_doing("setting up" if on_cpu else "setting up; a first run compiles the GPU's kernels")
        networks, settings = [], plans[0].config.settings.training
        self._settings = settings
        for plan in plans:
            seed_torch(stream_key(plan.config.settings.training.seed, Stream.WEIGHTS), not on_cpu)
            networks.append(plan.network(len(problem.inputs), problem.actions).eval())
        self.engine = problem.engine(networks[0])
        training_data = problem.training_data()
        validation = problem.validation()
        self.contexts = [
            MemberContext(
                self.engine,
                training_data,
                Validation(*validation, settings.stop_at),
                plan.config.settings.training.seed,
                float32=settings.precision == "float32",
                network=network,
                agent=plan.agent,
                selector=plan.selector,
                controller=plan.controller,
            )
            for plan, network in zip(plans, networks, strict=True)
        ]
        common = {"started_in": str(Path.cwd()), "inputs": list(problem.inputs), "actions": problem.actions}
        common |= problem.for_checkpoint()
        self._metadata = [
            common
            | {
                "config": plan.config.to_store(),
                "untrained": stored_policy(
                    Policy(ctx.network, ctx.controller.threshold, ctx.controller.attenuation)
                ),
            }
            for plan, ctx in zip(plans, self.contexts, strict=True)
        ]
        self.agent: LightningAgent = self.contexts[0].agent
        self.agent.prepare(self.contexts)

    def fit(self, folder: Path, member_dirs: Sequence[Path]) -> list[dict[str, Any]]:
        """Leaves each member's checkpoint and metrics in its folder, and gives its keys for verdict.json."""
        with closing(Progress(folder, member_dirs, self.contexts, self._metadata)) as progress:
            progress.read()
            if progress.summaries:
                return progress.summaries
            if progress.intervals:
                log.info("Resuming after round %d", self.agent.intervals[progress.intervals - 1].stop)
            callback = _ProgressCallback(self.contexts, progress, self._settings)
            with signals_to(callback.on_signal) as callback.take_signals:
                _fit(
                    self.agent,
                    self.engine.device,
                    progress.intervals,
                    [callback, _Bar(self.contexts, progress)],
                )
            if all(ctx.has_ended for ctx in self.contexts) or progress.intervals == len(self.agent.intervals):
                progress.summaries = [
                    self._summary(member)
                    | {"compile_seconds": callback.began - self._began, "train_seconds": seconds}
                    for member, seconds in enumerate(progress.seconds)
                ]
                progress.write()
        if callback.signal or not progress.summaries:
            raise Stopped(callback.signal)
        return progress.summaries

    def _summary(self, member: int) -> dict[str, Any]:
        ctx = self.contexts[member]
        summary: dict[str, Any] = {
            "validation_mean": ctx.validation.best_mean,
            "steps": ctx.metrics[-1]["steps"],
        }
        summary |= {"learner": self.agent.learner} | self.agent.summary_of(member)
        for part in (*self._plans[member].plugins.values(), ctx.network.encoder, ctx.network.head):
            summary |= getattr(part, "summary", dict)()
        plain: dict[str, Any] = json.loads(json.dumps(summary))  # a checkpoint takes no NumPy floats
        return plain


def _fit(agent: LightningAgent, device: torch.device, first_interval: int, callbacks: list[Callback]) -> None:
    # Lightning's notices are about its data loaders, hardware and cloud, none of which apply.
    with silenced("lightning.pytorch", "lightning.fabric"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        trainer = Trainer(
            accelerator=device.type,
            devices=1 if device.type == "cpu" else [device.index],
            max_epochs=1,
            logger=False,
            callbacks=callbacks,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            plugins=[LightningEnvironment()],  # one process, and no requeuing, even under Slurm or MPI
        )
        torch.set_flush_denormal(True)  # C51's tails reach denormal floats, which CPUs are slow with
        try:
            trainer.fit(agent, range(first_interval, len(agent.intervals)))
        finally:
            torch.set_flush_denormal(False)


class _ProgressCallback(Callback):
    """Keeps the time and writes the progress. After a signal it ends training at the next whole state."""

    take_signals: Callable[[], None]

    def __init__(
        self, contexts: Sequence[MemberContext], progress: Progress, settings: TrainingSettings
    ) -> None:
        self._contexts, self._progress, self._settings = contexts, progress, settings
        self.began, self.signal = 0.0, 0

    def on_signal(self, number: int, frame: FrameType | None) -> None:
        # SIGTERM often comes twice, from a parent and to the group.
        if self.signal and number == signal.SIGINT:
            raise Stopped(number)
        self.signal = number
        with suppress(OSError, RuntimeError):  # a pipe's reader may be gone, or a write under way
            log.info("\nSaving at the end of these rounds. Press Ctrl-C again to stop without them.")

    def on_train_start(self, *_: Any) -> None:
        self.take_signals()  # from Lightning, which would exit with 0
        self.began = self._ticked = time.perf_counter()
        if cap := self._settings.max_train_time:
            for ctx, spent in zip(self._contexts, self._progress.seconds, strict=True):
                ctx.deadline = self.began + duration_ns(cap) / 1e9 - spent

    def on_train_batch_start(self, *_: Any) -> None:
        self._active = [member for member, ctx in enumerate(self._contexts) if not ctx.has_ended]

    def on_train_batch_end(self, trainer: Trainer, agent: Any, *_: Any) -> None:
        progress, now = self._progress, time.perf_counter()
        for member in self._active:
            progress.seconds[member] += now - self._ticked
        progress.intervals, self._ticked = progress.intervals + 1, now
        is_over = trainer.should_stop or progress.intervals == len(agent.intervals)
        must_stop = bool(self.signal)
        if not is_over and (must_stop or progress.is_due(self._settings.checkpoint_every_s)):
            progress.write()
        trainer.should_stop |= must_stop

    def on_exception(self, *_: Any) -> None:
        with suppress(FoxrlError, OSError):  # the first error says more
            self._progress.write_results()


class _Bar(Callback):
    def __init__(self, contexts: Sequence[MemberContext], progress: Progress) -> None:
        self._contexts, intervals = contexts, contexts[0].agent.intervals
        self._bar = ProgressBar(
            "Training", contexts[0].agent.planned_rounds, "round", initial=intervals[progress.intervals].start
        )

    def on_train_batch_end(
        self, trainer: Trainer, agent: Any, outputs: Any, interval: Any, index: int
    ) -> None:
        rows = [ctx.metrics[-1] for ctx in self._contexts]
        if means := [row["validation/mean"] for row in rows if "validation/mean" in row]:
            self._bar.set_postfix_str(f"validation mean {fmean(means):+.2f}", refresh=False)
        self._bar.total = max(self._bar.total, agent.intervals[interval].stop)
        self._bar.update(len(agent.intervals[interval]))

    def on_train_end(self, *_: Any) -> None:
        self._bar.close()

    def on_exception(self, *_: Any) -> None:
        self._bar.close()
