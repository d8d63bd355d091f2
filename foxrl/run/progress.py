"""What training writes as it goes: the best policies, the metrics, and all that it needs to go on."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from foxrl.errors import FoxrlError
from foxrl.learn.agent import LightningAgent, MemberContext
from foxrl.learn.checkpoint import Stored, save_policy, stored_policy
from foxrl.learn.stored import read_tensors, write_tensors
from foxrl.store.folder import CHECKPOINT, PROGRESS
from foxrl.store.metrics import MetricsFiles

FORMAT = 1
_WAITS_A_WRITE = 20  # it waits so many times as long as the last write took
_SECONDS_A_MEMBER = 0.015  # that the first write is taken to need
_MOST_OPEN_FILES = 64  # a process is often allowed 1,024


class Progress:
    """`metadata` is what each member's checkpoint holds beside the policy."""

    def __init__(
        self,
        folder: Path,
        member_dirs: Sequence[Path],
        contexts: Sequence[MemberContext],
        metadata: Sequence[Stored],
    ) -> None:
        self._path, self._member_dirs = folder / PROGRESS, member_dirs
        self._contexts, self._metadata = contexts, metadata
        self._agent: LightningAgent = contexts[0].agent
        self._device = contexts[0].engine.device
        self._metrics = list(map(MetricsFiles, member_dirs))
        self._best: list[Stored | None] = [None] * len(contexts)
        self._written_at, self._took = time.monotonic(), _SECONDS_A_MEMBER * len(contexts)
        self.intervals, self.seconds = 0, [0.0] * len(contexts)  # done so far
        self.summaries: list[dict[str, Any]] | None = None  # once training has ended

    def is_due(self, every_s: float) -> bool:
        return not every_s or time.monotonic() - self._written_at > max(every_s, _WAITS_A_WRITE * self._took)

    def write(self) -> None:
        """Only between intervals is the state whole."""
        began = time.monotonic()
        self.write_results()
        if self.summaries:
            write_tensors(self._path, {"format": FORMAT, "summaries": self.summaries})
        elif (learnt := self._agent.state()) is not None:
            generators = [torch.get_rng_state()]  # a plugin's, as for dropout
            generators += [torch.cuda.get_rng_state(self._device)] if self._device.type == "cuda" else []
            state = {
                "format": FORMAT,
                "summaries": None,
                "learner": self._learner,
                "periods": self.intervals,
                "seconds": self.seconds,
                "best": self._best,
                "members": [ctx.state() for ctx in self._contexts],
                "agent": learnt,
                "generators": generators,
            }
            write_tensors(self._path, state)
        self._written_at = time.monotonic()
        self._took = self._written_at - began

    def write_results(self) -> None:
        for member in range(len(self._contexts)):
            self._write_member(member)

    def read(self) -> None:
        """Goes on from the last write, if there was one."""
        if not self._path.exists():
            return
        way_out = f"To train again from the start, delete {self._path} and resume."
        try:
            state = read_tensors(self._path, FORMAT, "checkpoint", "summaries")
        except FoxrlError as error:
            raise FoxrlError(f"{error} {way_out}") from error
        self.summaries = state["summaries"]
        if self.summaries:
            return
        if state["learner"] != self._learner:
            raise FoxrlError(
                f"This run was training with {state['learner']}, and here it would have {self._learner}. "
                f"Resume it on a machine like the first. {way_out}"
            )
        self.intervals, self.seconds = state["periods"], state["seconds"]
        for member, (ctx, member_state) in enumerate(zip(self._contexts, state["members"], strict=True)):
            ctx.restore(member_state)
            if best := state["best"][member]:
                self._keep(member, best)
        self._agent.restore(state["agent"])
        torch.set_rng_state(state["generators"][0])
        if self._device.type == "cuda":
            torch.cuda.set_rng_state(state["generators"][1], self._device)

    def close(self) -> None:
        for files in self._metrics:
            files.close()

    @property
    def _learner(self) -> str:
        return f"the {self._agent.learner} learner on {'a GPU' if self._device.type == 'cuda' else 'the CPU'}"

    def _write_member(self, member: int) -> None:
        ctx = self._contexts[member]
        if best := ctx.validation.unsaved:
            self._keep(member, stored_policy(best()))
            ctx.validation.unsaved = None
        self._metrics[member].write(ctx.metrics)
        if len(self._contexts) > _MOST_OPEN_FILES:
            self._metrics[member].close()

    def _keep(self, member: int, policy: Stored) -> None:
        save_policy(self._member_dirs[member] / CHECKPOINT, policy, self._metadata[member])
        self._best[member] = policy
