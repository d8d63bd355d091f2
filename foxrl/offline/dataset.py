"""The data that an agent clones: a user's file, and recordings of rules or of a trained DQN."""

import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.errors import FoxrlError, suggest
from foxrl.files import user_path
from foxrl.offline.transitions import Transitions
from foxrl.seeds import Stream
from foxrl.sim.rng import below, round_keys
from foxrl.store.folder import CHECKPOINT

log = logging.getLogger(__name__)

Recorder = Callable[[NDArray[Any], int, float], Transitions]  # from starts, with a key and the noise


class OfflineSources(NamedTuple):
    """Of an agent's offline data."""

    dataset: str | None
    demonstrators: Sequence[str] | None
    episodes: int
    noise: float


class OfflineData:
    """Making it reads and checks the sources. Calling it records, for a seed."""

    def __init__(
        self,
        sources: OfflineSources,
        starts: NDArray[Any],
        recorders: Mapping[str, Recorder],
        usual: Sequence[str],
        open_dataset: Callable[[Path], Transitions | Recorder],
    ) -> None:
        self._sources, self._starts = sources, starts
        names = sources.demonstrators
        if names is None:
            names = [] if sources.dataset else [name for name in usual if name in recorders]
        for name in names:
            if name not in recorders:
                raise FoxrlError(
                    f"agent.demonstrators: this task has no '{name}' here. {suggest(name, recorders)}"
                )
        self._recorders = [recorders[name] for name in names]
        self._given: list[Transitions] = []
        self.files: dict[str, str] = {}
        if sources.dataset:
            path = user_path(sources.dataset)
            if not path.exists():
                raise FoxrlError(f"agent.dataset: {path} does not exist.")
            opened = open_dataset(path)
            if isinstance(opened, Transitions):
                self._given.append(opened)
            else:
                self._recorders.append(opened)
            with (path / CHECKPOINT if path.is_dir() else path).open("rb") as file:
                self.files[file.name] = hashlib.file_digest(file, "sha256").hexdigest()
        log.info("Cloning: %s", ", ".join([*names, *filter(None, [sources.dataset])]))

    def __call__(self, seed: int) -> Transitions:
        """The recorders take equal shares of the episodes."""
        parts, count = list(self._given), len(self._recorders)
        keys = round_keys(seed, Stream.DEMONSTRATIONS, 2 * count).reshape(count, 2).tolist()
        for record, (start_key, key) in zip(self._recorders, keys, strict=True):
            places = below(start_key, len(self._starts), 1, -(-self._sources.episodes // count))[0]
            parts.append(record(np.asarray(self._starts[places]), key, self._sources.noise))
        return Transitions.joined(parts)
