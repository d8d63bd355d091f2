"""Gives a market the columns of `features.use`, from the cache if its loader has one."""

import hashlib
import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.config.choices import Choice
from foxrl.market.cache import Cache, CannotCache, Damaged
from foxrl.market.features.chunks import chunks_of
from foxrl.market.features.compiled import CompiledFeature
from foxrl.market.features.running import RunningFeature
from foxrl.market.rows import Market, refuse_too_many_rows
from foxrl.market.sampling import FEATURES
from foxrl.native.build import RECIPES

_Columns = dict[str, NDArray[np.float32]]


def started(use: Sequence[str]) -> list[RunningFeature]:
    return [RunningFeature(name, Choice.of("feature", name).build) for name in use]


def showing(market: Market, features: Sequence[RunningFeature], columns: Mapping[str, Any]) -> Market:
    return market.changed(
        inputs=tuple(name for feature in features for name in feature.names),
        signed=frozenset(name for feature in features for name in feature.signed),
        computed=columns,
    )


def with_features(market: Market, use: Sequence[str]) -> Market:
    features = started(use)
    due = [feature for feature in features if not set(feature.names) <= set(FEATURES)]  # the rows have those
    count = sum(len(feature.names) for feature in due) + len(market.signals.columns)
    refuse_too_many_rows(market.feed.name, len(market), "Choose fewer features", count)
    if market.stored_as is None:
        return showing(market, features, _computed(market, due))
    cache, rows_key = market.stored_as
    paths = {feature.name: cache.path("feature", [rows_key, _identity(feature.name)]) for feature in due}
    with cache.alone(sorted(path.name for path in paths.values())):
        found = {feature.name: _read(cache, paths[feature.name], feature) for feature in due}
        missing = [feature for feature in due if not found[feature.name]]
        columns = _computed(market, missing)
        with suppress(CannotCache), cache.drafts() as drafts:  # a cache that is shared read-only still serves
            for feature in missing:
                draft = drafts.new(paths[feature.name])
                draft.finish(**{name: draft.append([columns[name]]) for name in feature.names})
                draft.publish()
                found[feature.name] = _read(cache, draft.path, feature)
    cache.trim()
    for stored in found.values():
        columns |= stored
    return showing(market, features, columns)


def _computed(market: Market, features: Sequence[RunningFeature]) -> _Columns:
    tables = [np.empty((len(feature.names), len(market)), np.float32) for feature in features]
    done = 0
    for rows in chunks_of(market) if features and len(market) else ():
        for feature, table in zip(features, tables, strict=True):
            if not done and not Choice.of("feature", feature.name).plugin.is_built_in:
                feature.check_causal(rows)
            table[:, done : done + len(rows.time_ns)] = feature.compute(rows).T
        done += len(rows.time_ns)
    return {
        name: column
        for feature, table in zip(features, tables, strict=True)
        for name, column in zip(feature.names, table, strict=True)
    }


def _read(cache: Cache, path: Path, feature: RunningFeature) -> _Columns:
    with suppress(Damaged):
        entry = cache.entry(path)
        if entry.footer.keys() >= set(feature.names):
            return {name: entry.mapped(name, np.dtype("<f4")) for name in feature.names}
    return {}


def _identity(name: str) -> list[str]:
    """With the text of its code, so that an edit takes effect at once."""
    choice = Choice.of("feature", name)
    source = hashlib.sha256(Path(inspect.getfile(choice.declaration)).read_bytes()).hexdigest()
    library = [RECIPES["market"].file_name("market")] * issubclass(choice.declaration, CompiledFeature)
    plugin = choice.plugin
    return [name, plugin.entry_point.value, plugin.origin, source, repr(dict(choice.settings)), *library]
