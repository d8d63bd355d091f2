"""From a loader and the settings to markets, and the splits of one."""

from dataclasses import replace
from typing import Any

import numpy as np

from foxrl.config.run import RunConfig
from foxrl.config.schema import EpisodeSettings, SignalSettings, SplitSettings
from foxrl.contracts.data import Feed, Loader
from foxrl.errors import FoxrlError, naming
from foxrl.files import user_path
from foxrl.market.alpha.alpha_cache import is_alpha_cache
from foxrl.market.alpha.signals import with_signals
from foxrl.market.alpha.timed_table import TimedTable
from foxrl.market.cuts import Cuts
from foxrl.market.dataset.choice import symbols_in
from foxrl.market.dataset.file_loader import FileLoader
from foxrl.market.features.computing import with_features
from foxrl.market.folds import AllSeen, Fold, split_by_date, walk_forward, without_seen
from foxrl.market.rows import Market, build_market
from foxrl.market.splits import Splits, split_market
from foxrl.messages import in_turn


def open_market(loader: Loader, signals: SignalSettings) -> Market:
    return with_signals(_as_market(loader.open()), signals.alpha, signals.features)


def _as_market(opened: Feed | Market) -> Market:
    return opened if isinstance(opened, Market) else build_market(opened)


def load_market(config: RunConfig) -> Market:
    """With all that a policy sees."""
    if config.symbols is not None:
        raise FoxrlError("This takes one instrument. Name it with loader.symbol=...")
    signals = config.settings.signals
    return with_features(open_market(config.choices["loader"].build(), signals), signals.features.use)


def load_markets(config: RunConfig) -> dict[str, Market]:
    """By symbol. The files are read once, however many instruments they hold."""
    if config.symbols is None:
        market = load_market(config)
        return {config.choices["loader"].settings.get("symbol") or market.feed.name: market}
    loader, signals, markets = config.choices["loader"].build(), config.settings.signals, {}
    files = loader.read() if isinstance(loader, FileLoader) else None
    if not (config.symbols or files or hasattr(loader, "instruments")):
        raise FoxrlError(
            f"{config.choices['loader']} cannot list its instruments. Give them: loader.symbol=[A,B]"
        )
    symbols = config.symbols or (
        symbols_in(files.books, loader.publisher_id) if files else loader.instruments()
    )
    if not symbols:
        raise FoxrlError("loader.symbol=all finds no instrument. foxrl inspect shows what the files hold.")
    for symbol in in_turn(symbols, "reading the data"):
        with naming(symbol):
            own = config.of_symbol(symbol).choices["loader"].build()
            market = _as_market(own.market(files) if files else own.open())
            market = market.changed(feed=replace(market.feed, name=symbol))
            market = with_signals(
                market, *(_of_symbol(each, symbol) for each in (signals.alpha, signals.features))
            )
            markets[symbol] = with_features(market, signals.features.use)
    return markets


def _of_symbol(settings: Any, symbol: str) -> Any:
    """Each instrument takes its own rows of a table that names symbols. All share any other."""
    path = settings.path and user_path(settings.path)
    if not path or settings.symbol or is_alpha_cache(path):
        return settings
    return (
        replace(settings, symbol=symbol) if TimedTable(path, settings, "features").names_symbols else settings
    )


def split_by_settings(market: Market, splits: SplitSettings, episode: EpisodeSettings) -> Fold:
    """Without `folds`, no test days are marked. Without `fold`, it is the last."""
    whole, test_days = _whole_fold(market, splits, episode)
    if not len((kept := without_seen(whole, market, splits)).test.starts):
        raise AllSeen(splits)
    return Fold(kept, test_days[np.searchsorted(test_days[1:], kept.test.rows.start, "right") :])


def _whole_fold(market: Market, splits: SplitSettings, episode: EpisodeSettings) -> Fold:
    horizon, latency_ns = episode.steps(market.feed.snapshot_interval), episode.costs.longest_latency_ns
    if splits.validation_from or splits.test_from:
        return Fold(split_by_date(market, horizon, latency_ns, splits), np.arange(0))
    if not splits.folds:
        shares = splits.validation_share, splits.test_share
        return Fold(split_market(market, horizon, shares, latency_ns), np.arange(0))
    folds = walk_forward(market, horizon, latency_ns, splits.folds, splits.fold_days)
    return folds[-1 if splits.fold is None else splits.fold]


def split_at(cuts: Cuts, market: Market, splits: SplitSettings, episode: EpisodeSettings) -> Splits:
    """Of one among several instruments."""
    horizon = episode.steps(market.feed.snapshot_interval)
    return without_seen(cuts.split(market, horizon, episode.costs.longest_latency_ns), market, splits)
