"""Trains a population under Lightning, with a progress bar, metrics and checkpoints."""

import logging
import signal
import sys
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from tqdm import tqdm

from foxrl.learn.agent import Agent, Policy, Validation, Workbench
from foxrl.run.checkpoint import Stored, save_policy, stored_policy
from foxrl.run.folder import CHECKPOINT
from foxrl.run.metrics import MetricsFiles
from foxrl.run.plan import Plan
from foxrl.run.world import World
from foxrl.sim.draws import Stream, stream_key

_SECONDS_BETWEEN_WRITES = 10


class Training:
    """Setting it up compiles. `fit` then trains."""

    def __init__(self, plans: Sequence[Plan], world: World) -> None:
        self._began = time.perf_counter()
        networks, settings = [], plans[0].settings
        for plan in plans:
            torch.manual_seed(stream_key(plan.settings.seed, Stream.WEIGHTS))
            networks.append(plan.network(len(world.inputs), world.actions).eval())
        self.engine, course, validation = world.engine(networks[0]), world.course(), world.validation()
        self.benches = [
            Workbench(
                self.engine,
                course,
                Validation(*validation, settings.stop_at),
                plan.settings.seed,
                float32=settings.precision == "float32",
                network=network,
                **{slot: plan.parts[slot] for slot in ("agent", "selector", "controller")},
            )
            for plan, network in zip(plans, networks, strict=True)
        ]
        common = {"started_in": str(Path.cwd()), "inputs": list(world.inputs), "actions": world.actions}
        common |= world.for_checkpoint()
        self._abouts = [
            common
            | {
                "config": dict(plan.config),
                "untrained": stored_policy(
                    Policy(bench.network, bench.controller.threshold, bench.controller.attenuation)
                ),
            }
            for plan, bench in zip(plans, self.benches, strict=True)
        ]
        self.agent: Agent = self.benches[0].agent
        self.agent.prepare(self.benches)

    def fit(self, folders: Sequence[Path]) -> list[dict[str, Any]]:
        """Leaves each member's checkpoint and metrics in its folder, and gives its keys for verdict.json."""
        clock, records = _Clock(self.benches), _Records(self.benches, folders, self._abouts)
        _fit(self.agent, self.engine.device, [clock, records, _Progress(self.benches)])
        return [
            {
                "validation_mean": bench.validation.best_mean,
                "steps": bench.metrics[-1]["steps"],
                "compile_seconds": clock.began - self._began,
                "train_seconds": clock.ended[member] - clock.began,
            }
            | self.agent.summary_of(member)
            for member, bench in enumerate(self.benches)
        ]


def _fit(agent: Agent, device: torch.device, callbacks: list[Callback]) -> None:
    # Lightning's notices are about its data loaders, hardware and cloud, none of which apply.
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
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
            plugins=[LightningEnvironment()],  # one process, even under Slurm or MPI
        )
        torch.set_flush_denormal(True)  # C51's tails reach denormal floats, which CPUs are slow with
        try:
            trainer.fit(agent, range(len(agent.periods)))
        except SystemExit:
            # Lightning exits with 1 on Ctrl-C and with 0 on SIGTERM, which would read as a finished run.
            raise SystemExit(128 + (signal.SIGTERM if trainer.received_sigterm else signal.SIGINT)) from None
        finally:
            torch.set_flush_denormal(False)


class _Clock(Callback):
    def __init__(self, benches: Sequence[Workbench]) -> None:
        self._benches = benches
        self.began, self.ended = 0.0, [0.0] * len(benches)

    def on_train_batch_start(self, *_: Any) -> None:
        self.began = self.began or time.perf_counter()
        self._active = [member for member, bench in enumerate(self._benches) if not bench.has_ended]

    def on_train_batch_end(self, *_: Any) -> None:
        for member in self._active:
            self.ended[member] = time.perf_counter()


class _Records(Callback):
    """Writes now and then, and however training ends. A write can take longer than a step."""

    def __init__(
        self, benches: Sequence[Workbench], folders: Sequence[Path], abouts: Sequence[Stored]
    ) -> None:
        self._members = list(zip(benches, folders, abouts, strict=True))
        self._metrics = list(map(MetricsFiles, folders))
        self._written_at = time.monotonic()

    def on_train_batch_end(self, *_: Any) -> None:
        if time.monotonic() - self._written_at > _SECONDS_BETWEEN_WRITES:
            self._write()

    def on_train_end(self, *_: Any) -> None:
        self._write()
        for files in self._metrics:
            files.close()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()

    def _write(self) -> None:
        for (bench, folder, about), files in zip(self._members, self._metrics, strict=True):
            if best := bench.validation.unsaved:
                save_policy(folder / CHECKPOINT, best(), about)
                bench.validation.unsaved = None
            files.write(bench.metrics)
        self._written_at = time.monotonic()


class _Progress(Callback):
    def __init__(self, benches: Sequence[Workbench]) -> None:
        self._benches = benches
        self._bar: tqdm[Any] | None = None

    def on_train_start(self, trainer: Trainer, agent: Any) -> None:
        pause = 0.1 if sys.stderr.isatty() else _SECONDS_BETWEEN_WRITES  # a log file keeps every redraw
        self._bar = tqdm(total=agent.periods[-1].stop, desc="Training", unit="round", mininterval=pause)

    def on_train_batch_end(self, trainer: Trainer, agent: Any, outputs: Any, batch: Any, index: int) -> None:
        assert self._bar is not None
        if means := [
            row["validation/mean"]
            for bench in self._benches
            if "validation/mean" in (row := bench.metrics[-1])
        ]:
            self._bar.set_postfix_str(f"validation {fmean(means):+.2f}", refresh=False)
        self._bar.update(len(agent.periods[index]))

    def on_train_end(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
