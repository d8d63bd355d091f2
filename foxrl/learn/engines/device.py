"""What the two GPU engines share: the market data on the device, the params and a batch's buffers."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foxrl.kernels.driver import gpu
from foxrl.learn.engines.base import Diverged, Experience, MarketEngine, blank_actions
from foxrl.learn.network import Network
from foxrl.sim.config import SIM_PARAMS, RolloutParams, SimConfig
from foxrl.sim.market_data import ACCOUNT, MarketData, MarketDataLoader, Window
from foxrl.sim.simulator import LEDGER_LINE, Outcome

_RESIDENT_SHARE = 0.5  # of the free memory; larger market data comes a window at a time
_SPARE = 1.25
COMMAND_TYPES = {1: torch.uint8, 4: torch.uint32, 8: torch.int64}  # by their bytes


class DeviceMarketData(NamedTuple):
    """`MarketData` of sim/core/book.h: whole, or a window at a time in buffers that seldom move."""

    levels: Tensor
    events: Tensor
    rows: Tensor
    features: Tensor
    fill_ages: Tensor
    event_ns: Tensor
    row_ns: Tensor
    due_ns: Tensor
    row_volume: Tensor
    removals: Tensor
    queue_news: Tensor
    tick_bands: Tensor


def upload_whole(data_loader: MarketDataLoader, rows: int, device: torch.device) -> DeviceMarketData:
    """In parts, since the host may have less memory than the device."""
    market_data, done = None, [0] * len(DeviceMarketData._fields)
    events = data_loader.most_events()
    for arrays in map(_arrays, data_loader.whole_in_parts()):
        queues = data_loader.most_removals, events if data_loader.has_order_ids else 0
        lengths = [events, events, rows, rows, rows, events, rows, rows, rows, *queues, len(arrays[-1])]
        market_data = market_data or _buffers(arrays, lengths, device)
        for index, array in enumerate(arrays):
            market_data[index][done[index] :][: len(array)].copy_(array)
            done[index] += len(array)
    assert market_data is not None
    return market_data


def upload(part: MarketData, held: DeviceMarketData | None, device: torch.device) -> DeviceMarketData:
    """Into `held`, unless that is too short. It is then emptied first, to make room."""
    arrays = _arrays(part)
    if held is None or any(len(array) > len(buffer) for array, buffer in zip(arrays, held, strict=True)):
        lengths = [int(_SPARE * len(array)) for array in arrays]
        for index, buffer in enumerate(held or ()):
            lengths[index] = max(lengths[index], len(buffer))
            buffer.set_(torch.UntypedStorage(device=device))
        held = _buffers(arrays, lengths, device)
    for array, buffer in zip(arrays, held, strict=True):
        buffer[: len(array)].copy_(array)
    return held


def _arrays(part: MarketData) -> list[Tensor]:
    return [
        torch.from_numpy(array.view(np.uint8).reshape(-1, array.itemsize) if array.dtype.names else array)
        for array in part
    ]


def _buffers(like: Sequence[Tensor], lengths: Sequence[int], device: torch.device) -> DeviceMarketData:
    return DeviceMarketData._make(
        torch.empty((length, *array.shape[1:]), dtype=array.dtype, device=device)
        for array, length in zip(like, lengths, strict=True)
    )


class Batch(NamedTuple):
    """`Batch` of kernels/cuda/batch.cuh."""

    accounts: Tensor
    sent: Tensor
    ledger: Tensor  # without elements, and so at address zero, where only the rewards are needed
    actions: Tensor
    rewards: Tensor
    observations: Tensor  # likewise, unless they are recorded
    episodes: int
    entries: int

    @classmethod
    def allocate(
        cls,
        sim_config: SimConfig,
        episodes: int,
        record: bool,
        device: torch.device,
        members: int = 1,
        entries: int = 0,
        has_ledger: bool = False,
    ) -> "Batch":
        steps = (members * (entries or episodes), sim_config.horizon)
        action = torch.from_numpy(blank_actions((), sim_config.actions, sim_config.continuous))
        command_type = COMMAND_TYPES[sim_config.command_bytes]
        played = (members * episodes, sim_config.horizon)
        return cls(
            accounts=torch.empty(members * episodes * ACCOUNT.itemsize, dtype=torch.uint8, device=device),
            sent=torch.empty((*played, sim_config.shape.legs), dtype=command_type, device=device),
            ledger=torch.empty(
                (*played, LEDGER_LINE.itemsize) if has_ledger else 0, dtype=torch.uint8, device=device
            ),
            actions=torch.empty((*steps, *action.shape), dtype=action.dtype, device=device),
            rewards=torch.zeros(steps, device=device),  # an idle member's are added up too
            observations=torch.empty((*steps, len(sim_config.inputs)) if record else 0, device=device),
            episodes=episodes,
            entries=entries or episodes,
        )


def simulator_sizes(sim_config: SimConfig, draws: int) -> dict[str, int]:
    shape, account_inputs = sim_config.shape, sim_config.account_inputs
    return {
        "LEGS": shape.legs,
        "HAS_LIMIT_ORDERS": shape.has_limit_orders,
        "HAS_IMPACT": shape.has_impact,
        "DRAWS_FILLS": shape.draws_fills,
        "HAS_EXACT_QUEUES": shape.has_exact_queues,
        "HAS_FEE_RATE": shape.has_fee_rate,
        "HAS_REACTION": shape.has_reaction,
        "MARKET_INPUTS": len(sim_config.scaler.names),
        "ORDERS_SHOWN": account_inputs.orders,
        "HAS_SIDE_INPUT": account_inputs.has_side,
        "HAS_COUNTDOWN": account_inputs.has_countdown,
        "HAS_PARENT": bool(sim_config.mandate.opening_lots),
        "SHOWS_PARENT": account_inputs.has_parent,
        "SCALES_ORDERS": account_inputs.scales_orders,
        "INPUTS": len(sim_config.inputs),
        "ACTIONS": sim_config.actions,
        "DRAWS": draws,
    }


def on_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """Records become bytes, in one more dimension."""
    plain = np.ascontiguousarray(array)
    return torch.from_numpy(plain[..., None].view(np.uint8) if array.dtype.names else plain).to(device)


def on_host(tensor: Tensor) -> NDArray[Any]:
    return tensor.to("cpu", copy=True).numpy()


class DeviceEngine(MarketEngine):
    def _set_up(self, network: Network, keep_resident: bool) -> None:
        sim_config = self.sim_config
        self.gpu = gpu()
        self.device = self.gpu.device
        self.is_resident = (
            keep_resident and sim_config.data_loader.whole_bytes <= _RESIDENT_SHARE * self.gpu.free_bytes()
        )
        self.market_data: Any = (
            upload_whole(sim_config.data_loader, len(sim_config.market), self.device)
            if self.is_resident
            else None
        )
        self.params, self.params_address = self.gpu.mapped(SIM_PARAMS)
        self._brought: MarketData | None = None  # only if the host keeps it anyway
        self._batches: dict[tuple[int, bool], Batch] = {}

    def windows(self, starts: NDArray[Any]) -> Iterator[Window]:
        if self.is_resident:
            return iter([Window(self.market_data, self.sim_config.data_loader.accounts_on_whole(starts))])
        return super().windows(starts)

    def play_window(
        self, network: Network, window: Window, rollout_params: RolloutParams, record: bool
    ) -> tuple[Outcome, Experience | None]:
        batch = self.launch(network, window, rollout_params, record)
        # These copies wait for the device, so the params are free for the next call.
        ledger = on_host(batch.ledger).view(LEDGER_LINE)[..., 0]
        rewards = self.sim_config.rewards(ledger)
        outcome = Outcome(on_host(batch.accounts).view(ACCOUNT), ledger, on_host(batch.sent), rewards)
        if not self.sim_config.kernels_know_reward:
            batch.rewards.copy_(torch.from_numpy(rewards))
        if self.params["non_finite"][0]:
            raise Diverged("the network's output")
        return outcome, Experience(batch.observations, batch.actions, batch.rewards) if record else None

    @torch.no_grad()
    def launch(self, network: Network, window: Window, rollout_params: RolloutParams, record: bool) -> Batch:
        """Starts the episodes, and leaves their results on the device."""
        self._bring(window)
        shape = (len(window.accounts), record)
        if shape not in self._batches:
            self._batches[shape] = Batch.allocate(self.sim_config, *shape, self.device, has_ledger=True)
        batch = self._batches[shape]
        self.params[:] = self.sim_config.params(rollout_params, window.first_episode)
        batch.accounts.copy_(torch.from_numpy(window.accounts.view(np.uint8)))
        self.run(network, batch, explore=rollout_params.exploration is not None)
        return batch

    def _bring(self, window: Window) -> None:
        if not self.is_resident and window.market_data is not self._brought:
            self.market_data = upload(window.market_data, self.market_data, self.device)
            self._brought = window.market_data if self.sim_config.data_loader.is_small else None

    @abstractmethod
    def run(self, network: Network, batch: Batch, explore: bool) -> None:
        """Queues the work that plays the batch's opened accounts to their end."""
