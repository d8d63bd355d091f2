"""The branches on a GPU. Each is an episode of its own, so none merge."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foxrl.learn.all_actions.branching import Trees
from foxrl.learn.engines.base import Diverged
from foxrl.learn.engines.device import COMMAND_TYPES
from foxrl.learn.engines.fused import FusedEngine, Rollout
from foxrl.learn.network import Network
from foxrl.learn.packing import pack
from foxrl.sim.config import RolloutParams
from foxrl.sim.market_data import Window

_STEPS_A_LAUNCH = 1 << 26  # each keeps its commands


class _Forks(NamedTuple):
    """`Forks` of kernels/cuda/branches.cu."""

    trunks: Tensor
    taken: Tensor
    places: Tensor
    sent: Tensor
    values: Tensor
    lengths: Tensor
    branches: int
    remembers: int


class BranchKernel(Rollout):
    name = "branches"


class FusedTrees(Trees):
    engine: FusedEngine

    def __init__(self, engine: FusedEngine, network: Network) -> None:
        self.engine = engine
        self._kernel = BranchKernel(
            engine.gpu, engine.sim_config, network, engine.selector, _STEPS_A_LAUNCH, True
        )
        engine.gpu.load(self._kernel.source, engine.rollout.source)

    def _values(
        self, network: Network, window: Window, taken: Tensor, forks: NDArray[Any], move_decay: float
    ) -> tuple[Tensor, int]:
        engine, sim_config, actions = self.engine, self.engine.sim_config, self.engine.actions
        trunks = torch.from_numpy(window.accounts.view(np.uint8)).to(engine.device)
        places = torch.from_numpy(forks).to(engine.device).T.nonzero().int().contiguous()
        values, steps = torch.zeros((*forks.shape, actions), device=engine.device), 0
        weights, remembers = pack(network)[None], int(network.encoder.context > 1)
        engine.params[:] = sim_config.params(RolloutParams(), 0)
        at_once = max(_STEPS_A_LAUNCH // (actions * sim_config.horizon), 1)
        for first in range(0, len(places), at_once):
            some = places[first : first + at_once]
            shape = len(some) * actions, sim_config.horizon, sim_config.shape.legs
            sent = some.new_empty(shape, dtype=COMMAND_TYPES[sim_config.command_bytes])
            found, lengths = values.new_empty(len(some), actions), some.new_empty(len(sent))
            given = _Forks(trunks, taken, some, sent, found, lengths, len(sent), remembers)
            self._kernel.run(len(sent), weights, engine.market_data, given, move_decay, engine.params_address)
            values[some[:, 1], some[:, 0]] = found
            steps += int(lengths.sum())  # it waits for the device, so the params are free for the next call
        if engine.params["non_finite"][0]:
            raise Diverged("the network's output")
        return values, steps
