"""Builds and calls launch_per_step.cu. It needs nvcc on the PATH."""

import ctypes
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers.recipe import Market

EPISODE = np.dtype([("observations", "f4", (600, 14)), ("result", "f4"), ("actions", "i4", 600)])


class LaunchPerStep:
    def __init__(self, market: Market) -> None:
        self._market = market
        with tempfile.TemporaryDirectory() as folder:
            flags = ["-O3", "-arch=native", "--shared", "-Xcompiler=-fPIC", f"-o={folder}/peer.so"]
            subprocess.run(["nvcc", *flags, Path(__file__).with_suffix(".cu")], check=True)
            self._train = ctypes.CDLL(f"{folder}/peer.so").train

    def train(self, weights: Any, episodes: int) -> tuple[Any, Any]:
        """The trained weights, and the last episode."""
        market, weights, last = self._market, weights.copy(), np.zeros(1, EPISODE)
        starts = np.random.default_rng(0).choice(market.starts, episodes).astype(np.int32)
        arrays = (market.features, market.moves, market.after.astype(np.int32), starts, weights, last)
        addresses = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
        if error := self._train(*addresses[:4], episodes, *addresses[4:]):
            raise RuntimeError(f"CUDA error {error}")
        return weights, last[0]
