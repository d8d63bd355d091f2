"""Gives a market its alpha and the user's features."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from foxrl.config.schema import AlphaSettings, FeatureSettings
from foxrl.errors import FoxrlError
from foxrl.files import user_path
from foxrl.market.alpha.alpha_cache import is_alpha_cache, read_alpha_cache
from foxrl.market.alpha.columns import MAX_FEATURES, join_columns, value_columns
from foxrl.market.alpha.timed_table import TimedTable
from foxrl.market.dataset.shards import sha256
from foxrl.market.formats.numbers import trimmed
from foxrl.market.formats.streams import BadFile
from foxrl.market.formats.tables import batches
from foxrl.market.rows import Market, Signals

log = logging.getLogger(__name__)

_ALPHA_NAMES = ("alpha_logit", "alpha", "logit")
_SUSPECT_CORRELATION, _FEWEST_MOVES = 0.8, 100
_HORIZONS = (1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 500)
_MOST_ROWS_CHECKED = 20_000


def with_signals(market: Market, alpha: AlphaSettings, features: FeatureSettings) -> Market:
    parts, paths = [market.signals], []
    if alpha.path:
        paths.append(user_path(alpha.path))
        parts.append(_alpha(paths[-1], alpha, market))
    elif market.feed.alpha:
        logits = np.asarray(market.feed.alpha(market.row_ns), np.float64)
        if logits.shape != (len(market),) or not np.isfinite(logits).all():
            raise FoxrlError(f"The alpha of {market.feed.name} must give one finite logit for each row time.")
        parts.append(Signals(logits))
    if features.path:
        paths.append(user_path(features.path))
        chosen = [features.columns] if isinstance(features.columns, str) else features.columns
        table = TimedTable(paths[-1], features, "features")
        pick = partial(value_columns, table.path, chosen=chosen, others=table.named)
        parts.append(join_columns(table, market, pick, is_chosen=chosen is not None))
        if twice := parts[-1].columns.keys() & market.signals.columns.keys():
            raise BadFile(
                table.path, f"has the column {min(twice)}, and so do the bars. Rename it, or leave one out."
            )

    columns = {name: values for part in parts for name, values in part.columns.items()}
    if len(columns) > MAX_FEATURES:
        raise FoxrlError(
            f"There are {len(columns)} feature columns, and the limit is {MAX_FEATURES}. Choose some."
        )
    signals = Signals(
        next((part.alpha_logit for part in reversed(parts) if part.alpha_logit is not None), None),
        columns,
        max(part.first_row for part in parts),
        max(part.label_horizon for part in parts),
    )
    if signals.first_row:
        log.info(
            "The first %s rows come before the alpha or a feature, and are left out", f"{signals.first_row:,}"
        )
    feed = replace(
        market.feed, sources={**market.feed.sources, **{str(path): sha256(path) for path in paths}}
    )
    _warn_of_look_ahead(market, signals)
    return market.changed(signals=signals, feed=feed)


def _alpha(path: Path, settings: AlphaSettings, market: Market) -> Signals:
    if is_alpha_cache(path):
        return read_alpha_cache(path, market)
    table, column = TimedTable(path, settings, "alpha"), settings.column

    def pick(names: list[str]) -> list[str]:
        chosen = [column] if column else [name for name in _ALPHA_NAMES if name in names][:1]
        values = value_columns(path, names, chosen or None, table.named)
        if len(values) > 1:
            first = next(batches(path, lambda _: values), None)
            values = [name for name in values if not first or trimmed(first, name).null_count < len(first)]
        if len(values) > 1:
            raise BadFile(
                path, f"has several columns. Choose one with alpha.column=...: {', '.join(values)}."
            )
        return values

    joined = join_columns(table, market, pick, is_chosen=True)
    (logits,) = joined.columns.values()
    known = logits[joined.first_row :]
    if 0 <= known.min() < known.max() <= 1:
        log.warning(
            "The alpha in %s is never negative. If it is a probability p, give ln(p / (1 - p)).", path
        )
    return Signals(logits, first_row=joined.first_row)


def _warn_of_look_ahead(market: Market, signals: Signals) -> None:
    """A label left among the features is the commonest leak. A subtler one cannot be seen from here."""
    columns = dict(signals.columns) | (
        {} if signals.alpha_logit is None else {"The alpha": signals.alpha_logit}
    )
    for horizon in _HORIZONS if columns else ():
        step = max(horizon, len(market) // _MOST_ROWS_CHECKED)
        rows = np.arange(signals.first_row, len(market) - horizon, step)
        rows = rows[market.row_segment[rows] == market.row_segment[rows + horizon]]
        moves = market.mid_ticks[rows + horizon] - market.mid_ticks[rows]
        if np.count_nonzero(moves) < _FEWEST_MOVES:
            continue
        for name, values in list(columns.items()):
            with np.errstate(all="ignore"):
                correlation = np.corrcoef(values[rows], [moves, np.sign(moves), moves > 0])[0, 1:]
            if (np.abs(correlation) > _SUSPECT_CORRELATION).any():
                del columns[name]
                log.warning(
                    "%s has a correlation of %.2f with the move of the next %d rows. It very likely "
                    "looks ahead, "
                    "and then no result with it means anything.",
                    name,
                    np.nanmax(np.abs(correlation)),
                    horizon,
                )
