"""Runs an agent's rounds under Lightning, with a progress bar and metrics."""

import csv
import io
import logging
import signal
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment
from tqdm import tqdm

from foxrl.files import write_whole
from foxrl.learn.agent import Agent

_SECONDS_BETWEEN_WRITES = 10


def fit(agent: Agent, device: torch.device, folder: Path) -> None:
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
            callbacks=[_Metrics(folder), _Progress()],
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            plugins=[LightningEnvironment()],  # one process, even under Slurm or MPI
        )
        torch.set_flush_denormal(True)  # C51's tails reach denormal floats, which CPUs are slow with
        try:
            trainer.fit(agent, range(agent.rounds))
        except SystemExit:
            # Lightning exits with 1 on Ctrl-C and with 0 on SIGTERM, which would read as a finished run.
            raise SystemExit(128 + (signal.SIGTERM if trainer.received_sigterm else signal.SIGINT)) from None
        finally:
            torch.set_flush_denormal(False)


class _Metrics(Callback):
    """One row for each round, in metrics.csv and for TensorBoard."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "metrics.csv"
        self._tensorboard = TensorBoardLogger(folder, "tensorboard", version="", default_hp_metric=False)
        self._rows: list[dict[str, float]] = []
        self._written_at = time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, agent: Any, metrics: Any, batch: Any, index: int) -> None:
        values = {name: float(value) for name, value in metrics.items()}
        self._tensorboard.log_metrics(values, agent.steps)
        self._rows.append({"round": index + 1, "steps": agent.steps} | values)
        if time.monotonic() - self._written_at > _SECONDS_BETWEEN_WRITES:
            self._write()

    def on_train_end(self, *_: Any) -> None:
        self._write()
        self._tensorboard.experiment.close()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()

    def _write(self) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, list(dict.fromkeys(name for row in self._rows for name in row)))
        writer.writeheader()
        writer.writerows(self._rows)
        write_whole(self._path, text.getvalue())
        self._written_at = time.monotonic()


class _Progress(Callback):
    _bar: "tqdm[Any] | None" = None

    def on_train_start(self, trainer: Trainer, agent: Any) -> None:
        pause = 0.1 if sys.stderr.isatty() else _SECONDS_BETWEEN_WRITES  # a log file keeps every redraw
        self._bar = tqdm(total=agent.rounds, desc="Training", unit="round", mininterval=pause)

    def on_train_batch_end(self, trainer: Trainer, agent: Any, metrics: Any, batch: Any, index: int) -> None:
        assert self._bar is not None
        if "validation/mean" in metrics:
            self._bar.set_postfix_str(f"validation {metrics['validation/mean']:+.2f}", refresh=False)
        self._bar.update()

    def on_train_end(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
