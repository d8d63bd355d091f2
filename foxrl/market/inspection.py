"""What `foxrl inspect` finds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from foxrl.config.schema import EpisodeSettings, SignalSettings, SplitSettings
from foxrl.contracts.data import Loader
from foxrl.errors import FoxrlError
from foxrl.market.alpha.signals import with_signals
from foxrl.market.cuts import shared_cuts
from foxrl.market.dataset.file_loader import FileLoader
from foxrl.market.dataset.summary import summarise_book, summarise_feed, summarise_files
from foxrl.market.opening import open_market, split_at, split_by_settings
from foxrl.market.records import NANO
from foxrl.market.rows import Market
from foxrl.market.splits import count_episodes, stretch_rows

INSPECT_FORMAT = 1


def inspect(
    loader: Loader,
    signals: SignalSettings,
    splits: SplitSettings,
    episode: EpisodeSettings,
    several: Mapping[str, Market] | None = None,
) -> dict[str, Any]:
    """Bad files are errors. Settings that give nothing to train on are only reported.

    `several` are the instruments of a run that names more than one.
    """
    report: dict[str, Any] = {"format": INSPECT_FORMAT, "instruments": []}
    if not isinstance(loader, FileLoader):
        markets = [*several.values()] if several else [open_market(loader, signals)]
        run = _run_summary(markets, splits, episode)
        files = {"files": list({name: None for market in markets for name in market.feed.sources})}
        books = [book for market in markets for book in summarise_feed(market, run["horizon"])]
        return report | files | {"instruments": books, "run": run}
    horizon = episode.steps(loader.snapshot_interval)
    folder, books = found = loader.read()
    report["instruments"] = [summarise_book(book, loader, horizon) for book in books]
    report |= summarise_files(folder)
    if several:
        return report | {"run": _run_summary([*several.values()], splits, episode)}
    try:
        market = loader.market(found)
    except FoxrlError as error:
        if loader.symbol or loader.tick or signals.alpha.path or signals.features.path:
            raise
        return report | {"run": {"problem": str(error)}}
    return report | {
        "run": _run_summary([with_signals(market, signals.alpha, signals.features)], splits, episode)
    }


def _run_summary(
    markets: Sequence[Market], splits: SplitSettings, episode: EpisodeSettings
) -> dict[str, Any]:
    feeds = [market.feed for market in markets]
    horizon, ticks = episode.steps(feeds[0].snapshot_interval), {feed.tick_nano / NANO for feed in feeds}
    prospect: dict[str, Any] = {
        "name": ", ".join(feed.name for feed in feeds),
        "contracts": [
            {"symbol": symbol, "from": since} for feed in feeds for symbol, since in feed.contracts
        ],
        "tick": ticks.pop() if len(ticks) == 1 else None,
        "rows": sum(map(len, markets)),
        "segments": sum(len(market.segments) for market in markets),
        "horizon": horizon,
        "snapshot_interval": feeds[0].snapshot_interval,
    }
    try:
        if markets[1:]:
            cuts = shared_cuts(
                [market for market in markets if market.feed.name not in splits.unseen_symbols] or markets,
                splits,
            )
            all_spans = [split_at(cuts, market, splits, episode) for market in markets]
        else:
            all_spans = [split_by_settings(markets[0], splits, episode).splits]
    except FoxrlError as error:
        return prospect | {"problem": str(error)}
    for market, spans in zip(markets, all_spans, strict=True):
        for name, span in spans._asdict().items():
            counts = count_episodes(stretch_rows(market, span.rows), horizon)
            prospect.setdefault(name, Counter()).update(rows=len(span.rows), **counts)
    return prospect | {"problem": None}
