"""From a loader and the settings to a market, and its splits."""

import numpy as np

from foxrl.config.run import RunConfig
from foxrl.config.schema import EpisodeSettings, SignalSettings, SplitSettings
from foxrl.contracts.data import Feed, Loader
from foxrl.market.alpha.signals import with_signals
from foxrl.market.features.computing import with_features
from foxrl.market.folds import Fold, split_by_date, walk_forward
from foxrl.market.rows import Market, build_market
from foxrl.market.splits import split_market


def open_market(loader: Loader, signals: SignalSettings) -> Market:
    opened: Feed | Market = loader.open()
    market = opened if isinstance(opened, Market) else build_market(opened)
    return with_signals(market, signals.alpha, signals.features)


def load_market(config: RunConfig) -> Market:
    """With all that a policy sees."""
    signals = config.settings.signals
    return with_features(open_market(config.choices["loader"].build(), signals), signals.features.use)


def split_by_settings(market: Market, splits: SplitSettings, episode: EpisodeSettings) -> Fold:
    """Without `folds`, no test days are marked. Without `fold`, it is the last."""
    horizon, latency_ns = episode.steps(market.feed.snapshot_interval), episode.costs.longest_latency_ns
    if splits.validation_from or splits.test_from:
        return Fold(split_by_date(market, horizon, latency_ns, splits), np.arange(0))
    if not splits.folds:
        shares = splits.validation_share, splits.test_share
        return Fold(split_market(market, horizon, shares, latency_ns), np.arange(0))
    folds = walk_forward(market, horizon, latency_ns, splits.folds, splits.fold_days)
    return folds[-1 if splits.fold is None else splits.fold]
