"""The files that `foxrl features`, `foxrl stack` and `foxrl fit-fill` make of a market."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from foxrl.config.choices import choose
from foxrl.config.schema import Settings
from foxrl.errors import FoxrlError
from foxrl.files import write_whole
from foxrl.fills.hazard_fit import Fitter
from foxrl.market.alpha.alpha_cache import sidecar_path, write_alpha_cache
from foxrl.market.fxcache import write_fxcache
from foxrl.market.opening import open_market, split_by_settings
from foxrl.market.rows import Market
from foxrl.sim.fill import DrawnFill
from foxrl.sim.sizing import in_lots


def make_features(config: Mapping[str, Any], out: Path) -> tuple[int, list[str]]:
    """Returns the count of bars, and the columns."""
    market = _market_for(config, out)
    return len(market), write_fxcache(out, market)


def make_alpha(
    config: Mapping[str, Any], out: Path, label_horizon: int, blocks: int, shuffle: bool
) -> dict[str, Any]:
    from foxrl.market.alpha.stacker import stack  # scikit-learn is slow to import

    market = _market_for(config, out, sidecar_path(out))
    signals, report = stack(market, label_horizon, blocks, shuffle, Settings.of(config).training.seed)
    write_alpha_cache(out, signals, market, report)
    return report | {"label_horizon": label_horizon, "first_honest_row": signals.first_row}


def make_fill(config: Mapping[str, Any], out: Path) -> dict[str, Any]:
    settings = Settings.of(config)
    task = choose(config, "task").build()
    queue = choose(config, "fill").build()
    if isinstance(queue, DrawnFill) or not hasattr(task, "mandate"):
        raise FoxrlError("fit-fill needs a task on a market, and the queue model to fit to: fill=queue.")
    market = _market_for(config, out)
    splits = split_by_settings(market, settings.splits, settings.episode).splits
    horizon = settings.episode.steps(market.feed.snapshot_interval)
    mandate = task.mandate(in_lots(task.sizes, market, horizon, splits.train.rows), market, horizon)
    fitted = Fitter(market, queue, mandate.order_lots, horizon, settings.episode.costs.latency_ns).fit(
        splits.train, splits.validation
    )
    write_whole(out, fitted.text())
    return fitted.model_dump()


def _market_for(config: Mapping[str, Any], *outputs: Path) -> Market:
    signals = Settings.of(config).signals
    if signals.alpha.path:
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
    market = open_market(choose(config, "loader").build(), signals)
    if len(market) < 2:
        raise FoxrlError(f"{market.feed.name} gives {len(market)} rows. Lower loader.snapshot_interval.")
    return market
