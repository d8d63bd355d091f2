"""What `foxrl inspect` finds."""

from typing import Any

from foxrl.config.schema import EpisodeSettings, SignalSettings, SplitSettings
from foxrl.contracts.data import Loader
from foxrl.errors import FoxrlError
from foxrl.market.alpha.signals import with_signals
from foxrl.market.dataset.file_loader import FileLoader
from foxrl.market.dataset.summary import summarise_book, summarise_feed, summarise_files
from foxrl.market.opening import open_market, split_by_settings
from foxrl.market.records import NANO
from foxrl.market.rows import Market
from foxrl.market.splits import count_episodes, stretch_rows

INSPECT_FORMAT = 1


def inspect(
    loader: Loader, signals: SignalSettings, splits: SplitSettings, episode: EpisodeSettings
) -> dict[str, Any]:
    """Bad files are errors. Settings that give nothing to train on are only reported."""
    report: dict[str, Any] = {"format": INSPECT_FORMAT, "instruments": []}
    if not isinstance(loader, FileLoader):
        market = open_market(loader, signals)
        run = _run_summary(market, splits, episode)
        files = {"files": list(market.feed.sources)}
        return report | files | {"instruments": summarise_feed(market, run["horizon"]), "run": run}
    horizon = episode.steps(loader.snapshot_interval)
    folder, books = found = loader.read()
    report["instruments"] = [summarise_book(book, loader, horizon) for book in books]
    report |= summarise_files(folder)
    try:
        market = loader.market(found)
    except FoxrlError as error:
        if loader.symbol or loader.tick or signals.alpha.path or signals.features.path:
            raise
        return report | {"run": {"problem": str(error)}}
    return report | {
        "run": _run_summary(with_signals(market, signals.alpha, signals.features), splits, episode)
    }


def _run_summary(market: Market, splits: SplitSettings, episode: EpisodeSettings) -> dict[str, Any]:
    horizon = episode.steps(market.feed.snapshot_interval)
    prospect: dict[str, Any] = {
        "name": market.feed.name,
        "contracts": [{"symbol": symbol, "from": since} for symbol, since in market.feed.contracts],
        "tick": market.feed.tick_nano / NANO,
        "rows": len(market),
        "segments": len(market.segments),
        "horizon": horizon,
        "snapshot_interval": market.feed.snapshot_interval,
    }
    try:
        spans = split_by_settings(market, splits, episode).splits
    except FoxrlError as error:
        return prospect | {"problem": str(error)}
    for name, span in spans._asdict().items():
        prospect[name] = {"rows": len(span.rows), **count_episodes(stretch_rows(market, span.rows), horizon)}
    return prospect | {"problem": None}
