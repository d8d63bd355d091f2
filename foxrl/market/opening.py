"""From a loader and the settings to a market, and its splits."""

import numpy as np

from foxrl.config.schema import RunSettings
from foxrl.contracts.data import Loader
from foxrl.market.alpha.signals import with_signals
from foxrl.market.folds import Fold, walk_forward
from foxrl.market.rows import Market, build_market
from foxrl.market.splits import split_market


def open_market(loader: Loader, settings: RunSettings) -> Market:
    opened = loader.open()
    market = opened if isinstance(opened, Market) else build_market(opened)
    return with_signals(market, settings.alpha, settings.features)


def split_as(market: Market, settings: RunSettings) -> Fold:
    """Without `folds`, no test days are marked. Without `fold`, it is the last."""
    horizon, latency_ns = settings.horizon, settings.costs.latency_ns
    if not settings.folds:
        return Fold(split_market(market, horizon, settings.shares, latency_ns), np.arange(0))
    folds = walk_forward(market, horizon, latency_ns, settings.folds, settings.fold_days)
    return folds[-1 if settings.fold is None else settings.fold]
