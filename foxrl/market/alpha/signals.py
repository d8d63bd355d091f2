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
from foxrl.market.alpha.look_ahead import look_ahead_doubts
from foxrl.market.alpha.timed_table import TimedTable
from foxrl.market.dataset.shards import sha256
from foxrl.market.formats.numbers import trimmed
from foxrl.market.formats.streams import BadFile
from foxrl.market.formats.tables import batches
from foxrl.market.rows import ALPHA_INPUTS, Market, Signals
from foxrl.market.updates import Updates

log = logging.getLogger(__name__)

_ALPHA_NAMES = ("alpha_logit", "alpha", "logit")


def with_signals(market: Market, alpha: AlphaSettings, features: FeatureSettings) -> Market:
    parts, paths = [market.signals], []
    if alpha.path:
        paths.append(user_path(alpha.path))
        parts.append(_alpha(paths[-1], alpha, market))
    elif market.feed.alpha:
        logits = np.asarray(market.feed.alpha(market.row_ns), np.float64)
        if logits.shape != (len(market),) or not np.isfinite(logits).all():
            raise FoxrlError(f"The alpha of {market.feed.name} must give one finite logit for each row time.")
        parts.append(Signals(logits, vouched_for=ALPHA_INPUTS))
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
    of_tables = {name: each for part in parts for name, each in part.updates.items()}
    updates = {
        name: of_tables.get(name)
        or Updates.of(market.row_ns[signals.first_row :], values[signals.first_row :])
        for name, values in signals.by_name.items()
    }
    market = market.changed(signals=replace(signals, updates=updates), feed=feed)
    doubts = look_ahead_doubts(market, {name for part in parts for name in part.vouched_for})
    return market.changed(doubts=(*market.doubts, *(doubt.logged() for doubt in doubts)))


def _alpha(path: Path, settings: AlphaSettings, market: Market) -> Signals:
    if is_alpha_cache(path):
        cached = read_alpha_cache(path, market)
        is_ours = cached.label_horizon > 0  # `foxrl stack` made it, walking forward
        return replace(cached, vouched_for=ALPHA_INPUTS * (is_ours or settings.known_after == 0))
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
    (updates,) = joined.updates.values()
    vouched_for = ALPHA_INPUTS * bool(joined.vouched_for)
    return Signals(logits, {}, joined.first_row, updates={ALPHA_INPUTS[0]: updates}, vouched_for=vouched_for)
