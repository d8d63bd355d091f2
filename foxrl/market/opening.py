"""The data that a config names, and the commands that work on it without training."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from foxrl.config.choices import RunSettings, choose
from foxrl.errors import FoxrlError
from foxrl.files import write_whole
from foxrl.market.alpha.alpha_cache import sidecar_path, write_alpha_cache
from foxrl.market.alpha.signals import with_signals
from foxrl.market.dataset.request import Request
from foxrl.market.dataset.summary import summarise_book, summarise_files
from foxrl.market.folds import Fold, walk_forward
from foxrl.market.fxcache import write_fxcache
from foxrl.market.records import NANO
from foxrl.market.rows import Market, build_market
from foxrl.market.splits import count_episodes, split_market
from foxrl.slots import DrawnFill, Loader

INSPECT_FORMAT = 1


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


def make_features(config: Mapping[str, Any], out: Path) -> tuple[int, list[str]]:
    """Returns the count of bars, and the columns."""
    market = _market_for(config, out)
    return len(market), write_fxcache(out, market)


def make_alpha(
    config: Mapping[str, Any], out: Path, label_horizon: int, blocks: int, shuffle: bool
) -> dict[str, Any]:
    from foxrl.market.alpha.stacker import stack  # scikit-learn is slow to import

    market = _market_for(config, out, sidecar_path(out))
    signals, report = stack(market, label_horizon, blocks, shuffle, RunSettings.of(config).seed)
    write_alpha_cache(out, signals, market, report)
    return report | {"label_horizon": label_horizon, "first_honest_row": signals.first_row}


def make_fill(config: Mapping[str, Any], out: Path) -> dict[str, Any]:
    from foxrl.fills.hazard_fit import Fitter  # torch is slow to import

    settings, task, queue = (
        RunSettings.of(config),
        choose(config, "task").build(),
        choose(config, "fill").build(),
    )
    if isinstance(queue, DrawnFill) or not hasattr(task, "sizes"):
        raise FoxrlError("fit-fill needs a task on a market, and the queue model to fit to: fill=queue.")
    market = _market_for(config, out)
    splits = split_as(market, settings)[0]
    fitted = Fitter(market, queue, task.sizes[0], settings.horizon).fit(splits.train, splits.validation)
    write_whole(out, fitted.text())
    return fitted.model_dump()


def _market_for(config: Mapping[str, Any], *outputs: Path) -> Market:
    settings = RunSettings.of(config)
    if settings.alpha.path:
        raise FoxrlError(
            "alpha.path has no effect here. Give it to the run, or give its columns as features.path."
        )
    for path in outputs:
        if path.exists():
            raise FoxrlError(
                f"{path} exists, and foxrl never overwrites. Remove it, or choose another with --out."
            )
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FoxrlError(
                f"Cannot make {path.parent}: {error.strerror}. Choose another with --out."
            ) from error
    market = open_market(choose(config, "loader").build(), settings)
    if len(market) < 2:
        raise FoxrlError(f"{market.feed.name} gives {len(market)} rows. Lower loader.snapshot_interval.")
    return market
