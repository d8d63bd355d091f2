"""Plays a trial with many policies and adds up their results: on the GPU, where that has them all at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foxrl.backtest.episodes import Scenario
from foxrl.backtest.players import Tally
from foxrl.backtest.replaying import SentOrders
from foxrl.judge.intervals import Blocks, BlockSums
from foxrl.learn.agent import Policy
from foxrl.learn.engines.base import MarketEngine
from foxrl.learn.engines.fused import FusedEngine
from foxrl.learn.packing import pack
from foxrl.sim.simulator import money_checksums

_BYTES_A_STEP = 48  # on the device: its commands, its money, and the copies that add that up
_SHARE_OF_MEMORY, _MOST_STEPS = 0.5, 1 << 26


@dataclass(frozen=True)
class Policies:
    """They play the same trials."""

    members: Sequence[Policy]

    @cached_property
    def weights(self) -> Tensor:
        return torch.stack([pack(policy.network) for policy in self.members])

    def tallies(self, engine: MarketEngine, trial: Scenario, keeps_orders: bool = False) -> Iterator[Tally]:
        if isinstance(engine, FusedEngine):
            yield from _on_device(engine, trial, self, keeps_orders)
            return
        for policy in self.members:
            outcome, _ = engine.play(policy.network, trial.starts, policy.held_out_params(trial.starts))
            yield Tally.of(trial, outcome, keeps_orders)


def _on_device(
    engine: FusedEngine, trial: Scenario, policies: Policies, keeps_orders: bool
) -> Iterator[Tally]:
    room = min(_SHARE_OF_MEMORY * engine.gpu.free_bytes() / _BYTES_A_STEP, _MOST_STEPS)
    at_once = max(1, int(room / (len(trial.starts) * trial.sim_config.horizon)))
    adders = {case: DeviceBlocks(view.blocks, engine.device) for case, view in trial.views.items()}
    for first in range(0, len(policies.members), at_once):
        some = policies.members[first : first + at_once]
        money, sent = engine.play_together(
            some[0].network,
            policies.weights[first : first + at_once],
            [policy.held_out_params(trial.starts) for policy in some],
            trial.starts,
        )
        sums = {case: adders[case].add_up(money[:, view.episodes]) for case, view in trial.views.items()}
        orders: Sequence[SentOrders | None] = [None] * len(some)
        if keeps_orders:
            weights = torch.arange(1, money.shape[-1] + 1, device=money.device)
            checksums = money_checksums((money + 0).view(torch.int32), weights)
            orders = list(map(SentOrders, sent.cpu().numpy(), checksums.cpu().numpy()))
        for member, own_orders in enumerate(orders):
            yield Tally({case: of_all[member] for case, of_all in sums.items()}, own_orders)


class DeviceBlocks:
    """`Blocks.add_up` for many members at once. Each sum is taken in the same order, and so is equal."""

    def __init__(self, blocks: Blocks, device: torch.device) -> None:
        self._blocks, self._pieces = (_Groups(labels, device) for labels in (blocks.block, blocks.piece))

    def add_up(self, rewards: Tensor) -> list[BlockSums]:
        """`rewards` are [members, episodes, horizon]."""
        members, episodes, _ = rewards.shape
        by_member = rewards.permute(1, 2, 0).to(torch.float64, memory_format=torch.contiguous_format)
        count = torch.tensor([episodes], device=rewards.device)
        means = _sums(by_member.flatten(1), count).view(-1, members) / count
        sums = self._blocks.add_up(by_member)
        excess = by_member.sub_(means)
        parts = sums, self._blocks.add_up(excess), self._pieces.add_up(excess)
        return list(map(BlockSums, *parts))


class _Groups:
    def __init__(self, labels: NDArray[Any], device: torch.device) -> None:
        self._order = torch.from_numpy(np.argsort(labels, kind="stable")).to(device)
        self._sizes = torch.from_numpy(np.bincount(labels)).to(device)

    def add_up(self, values: Tensor) -> NDArray[np.float64]:
        """[episodes, horizon, members] to [members, 1, groups]."""
        sums = _sums(values.flatten(0, 1).index_select(0, self._order), self._sizes)
        return np.ascontiguousarray(sums.cpu().numpy().T[:, None])


def _sums(rows: Tensor, sizes: Tensor) -> Tensor:
    """Of consecutive rows, one after another. Atomic additions would not repeat bit for bit."""
    return torch.segment_reduce(rows, "sum", lengths=sizes, unsafe=True)
