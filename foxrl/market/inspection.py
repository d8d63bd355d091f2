"""What `foxrl inspect` finds."""

from collections.abc import Mapping
from typing import Any

from foxrl.config.choices import choose
from foxrl.config.schema import RunSettings
from foxrl.errors import FoxrlError
from foxrl.market.alpha.signals import with_signals
from foxrl.market.dataset.request import Request
from foxrl.market.dataset.summary import summarise_book, summarise_files
from foxrl.market.opening import open_market, split_as
from foxrl.market.records import NANO
from foxrl.market.rows import Market
from foxrl.market.splits import count_episodes

INSPECT_FORMAT = 1


def inspect(config: Mapping[str, Any]) -> dict[str, Any]:
    """Bad files are errors. Settings that give nothing to train on are only reported."""
    settings, loader = RunSettings.of(config), choose(config, "loader").build()
    report: dict[str, Any] = {"format": INSPECT_FORMAT, "instruments": []}
    if not isinstance(loader, Request):
        return report | {"run": _prospect(open_market(loader, settings), settings)}
    folder, books = loader.read()
    report["instruments"] = [summarise_book(book, loader, settings.horizon) for book in books]
    report |= summarise_files(folder)
    try:
        market = loader.market(folder, books)
    except FoxrlError as error:
        if loader.symbol or loader.tick or settings.alpha.path or settings.features.path:
            raise
        return report | {"run": {"problem": str(error)}}
    return report | {"run": _prospect(with_signals(market, settings.alpha, settings.features), settings)}


def _prospect(market: Market, settings: RunSettings) -> dict[str, Any]:
    prospect: dict[str, Any] = {
        "name": market.feed.name,
        "contracts": [{"symbol": symbol, "from": since} for symbol, since in market.feed.contracts],
        "tick": market.feed.tick_nano / NANO,
        "rows": len(market),
        "segments": len(market.segments),
        "horizon": settings.horizon,
        "snapshot_interval": market.feed.snapshot_interval,
    }
    try:
        splits = split_as(market, settings)[0]
    except FoxrlError as error:
        return prospect | {"problem": str(error)}
    for name, span in splits._asdict().items():
        segment_rows = market.segment_rows(span.rows)
        prospect[name] = {"rows": len(span.rows), **count_episodes(segment_rows, settings.horizon)}
    return prospect | {"problem": None}
