"""The market data on the device: whole, or a window at a time in buffers that seldom move."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foxrl.sim.market_data import MarketData, MarketDataLoader

_SPARE = 1.25


class DeviceMarketData(NamedTuple):
    """`MarketData` of sim/core/book.h."""

    levels: Tensor
    events: Tensor
    rows: Tensor
    features: Tensor
    fill_ages: Tensor
    event_ns: Tensor
    row_ns: Tensor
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
        lengths = [events, events, rows, rows, rows, events, rows, rows, *queues, len(arrays[-1])]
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
