"""The instruments of a run, each with its spans and its scales. None of this needs torch."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from foxrl.backtest.leakage import is_new_instrument
from foxrl.config.run import RunConfig
from foxrl.envs.market import MarketPlugins
from foxrl.errors import FoxrlError, naming, suggest
from foxrl.judge.intervals import ENOUGH_DAYS, Grid
from foxrl.market.cuts import Cuts, day_starts, row_times, shared_cuts
from foxrl.market.folds import AllSeen
from foxrl.market.opening import split_at
from foxrl.market.records import utc
from foxrl.market.rows import Market
from foxrl.market.splits import Span, Splits
from foxrl.messages import in_turn
from foxrl.problems.prepared import Placement, PreparedMarket

log = logging.getLogger(__name__)

_KEPT_BYTES = 1 << 31  # of unpacked market data. The instruments beyond it are unpacked as they are needed.

Stored = Mapping[str, Any]
Prepared = dict[str, PreparedMarket]


def prepare(
    config: RunConfig,
    markets: Mapping[str, Market],
    trained: Stored | None = None,
    plugins: MarketPlugins | None = None,
) -> Prepared:
    """By symbol. With `trained`, they are only for judging that policy, and so all have a test span."""
    unseen = [] if trained else config.settings.splits.unseen_symbols
    cuts = _cuts_of_policy(config, markets, trained) if trained else _cuts_of_run(config, markets, unseen)
    if not cuts:
        ((symbol, market),) = markets.items()
        return {symbol: PreparedMarket(config.of_symbol(symbol), market, trained, plugins)}
    splits = {symbol: _split(config, market, cuts) for symbol, market in markets.items()}
    if trained:
        splits = {symbol: own for symbol, own in splits.items() if len(own.test.starts)}
    if config.settings.splits.seen_until and not any(len(own.test.starts) for own in splits.values()):
        raise AllSeen(config.settings.splits)
    _check_spans(splits, markets, cuts, unseen, trained)
    grids = {
        name: _grid(
            config,
            {symbol: getattr(own, name) for symbol, own in splits.items() if symbol not in left_out},
            markets,
        )
        for name, left_out in (("validation", unseen), ("test", ()))
    }
    prepared, room = Prepared(), _KEPT_BYTES
    for symbol, own in in_turn(splits.items(), "fitting the scales"):
        stored, market = trained and scales_for(trained, symbol, markets[symbol]), markets[symbol]
        has_other_rows = stored and stored["scaler"] and stored["seen"]["sha256"] != market.sha256
        placement = Placement(own.test if has_other_rows else own, cuts, grids, symbol in unseen, room > 0)
        with naming(symbol):
            prepared[symbol] = PreparedMarket(config.of_symbol(symbol), market, stored, placement=placement)
        room -= prepared[symbol].sim_config.data_loader.kept_bytes
    _check_alike(prepared)
    return prepared


def scales_for(trained: Stored, symbol: str, market: Market) -> Stored:
    """The policy as it is stored for that instrument. For a new one it has no scaler yet."""
    if "instruments" in trained and symbol in trained["instruments"]:
        return {**trained, **trained["instruments"][symbol]}
    is_new = "instruments" in trained or is_new_instrument(market, trained["seen"])
    return {**trained, "scaler": None} if is_new else trained


def _cuts_of_run(config: RunConfig, markets: Mapping[str, Market], unseen: Sequence[str]) -> Cuts | None:
    for symbol in unseen:
        if symbol not in markets:
            raise FoxrlError(
                f"unseen_symbols names {symbol}, which loader.symbol lacks. {suggest(symbol, markets)}"
            )
    if not (taught := [market for symbol, market in markets.items() if symbol not in unseen]):
        raise FoxrlError("unseen_symbols leaves no instrument to learn from.")
    return shared_cuts(taught, config.settings.splits) if len(markets) > 1 else None


def _cuts_of_policy(config: RunConfig, markets: Mapping[str, Market], trained: Stored) -> Cuts | None:
    """No test begins before the policy's own. A policy of one instrument needs none on that instrument."""
    stored = {symbol: scales_for(trained, symbol, market) for symbol, market in markets.items()}
    new, shares = (
        [markets[symbol] for symbol in stored if not stored[symbol]["scaler"]],
        config.settings.splits,
    )
    first_ns, last_ns = (trained["seen"]["ns"][end] for end in (0, -1))
    validation_ns = last_ns - int((last_ns - first_ns) * shares.validation_share / (1 - shares.test_share))
    cuts = Cuts(*trained.get("cuts", (0, validation_ns, last_ns + 1)))
    if any(own["seen"]["sha256"] != markets[symbol].sha256 for symbol, own in stored.items()):
        cuts = Cuts(*cuts[:3])  # a fold's test ends early only on its own data
    spans = [_split(config, market, cuts) for market in new]
    if "instruments" not in trained and len(markets) == 1:
        # A name that was not typed may be that of a file, with more days of the same instrument.
        is_named = config.symbols is not None or config.choices["loader"].settings.get("symbol")
        if not any(len(own.test.starts) and (is_named or len(own.train.starts)) for own in spans):
            return None
    if all(len(own.train.starts) for own in spans):
        return cuts
    later = shared_cuts(new, shares.by_shares)
    return later._replace(test_ns=max(later.test_ns, cuts.test_ns))


def _split(config: RunConfig, market: Market, cuts: Cuts) -> Splits:
    return split_at(cuts, market, config.settings.splits, config.settings.episode)


def _check_spans(
    splits: Mapping[str, Splits],
    markets: Mapping[str, Market],
    cuts: Cuts,
    unseen: Sequence[str],
    trained: Stored | None,
) -> None:
    if not any(len(own.test.starts) for own in splits.values()):
        cause = "and what came before shaped the policy" if trained else "where the test begins"
        raise FoxrlError(
            f"There is no unbroken episode of {', '.join(markets)} from {utc(cuts.test_ns)} on, {cause}. "
            "Give later days, or lower horizon."
        )
    for symbol, own in splits.items():
        has_scales = trained and scales_for(trained, symbol, markets[symbol])["scaler"]
        if not (has_scales or len(own.train.starts)):
            raise FoxrlError(
                f"{symbol} has no unbroken episode before {utc(cuts.validation_ns)}, where validation begins "
                "for all instruments, so nothing gives its scales. Leave it out of loader.symbol, or set a "
                "later validation_from."
            )
        if symbol in unseen and not len(own.test.starts):
            raise FoxrlError(f"{symbol} is unseen, and has no episode to test from {utc(cuts.test_ns)} on.")
    if not (
        trained or any(len(own.validation.starts) for symbol, own in splits.items() if symbol not in unseen)
    ):
        raise FoxrlError(
            f"No instrument has an unbroken episode from {utc(cuts.validation_ns)} to {utc(cuts.test_ns)}, "
            "for validation. Set validation_from and test_from, or lower horizon."
        )
    for symbol in markets:
        if symbol not in splits or not len(splits[symbol].test.starts):
            log.warning("%s has no episode from %s on, so it is not tested.", symbol, utc(cuts.test_ns))


def _grid(config: RunConfig, spans: Mapping[str, Span], markets: Mapping[str, Market]) -> Grid | None:
    if not (met := [(markets[symbol], span.rows) for symbol, span in spans.items() if len(span.starts)]):
        return None
    (own, rows), settings = zip(*met, strict=True), config.settings
    days = day_starts(own, rows)
    horizons = min(len(each) // settings.episode.steps(market.feed.snapshot_interval) for market, each in met)
    are_enough = (settings.splits.folds or 1) * len(days) >= ENOUGH_DAYS
    return Grid.of(row_times(own, rows), days if are_enough else None, horizons)


def _check_alike(prepared: Prepared) -> None:
    (first, usual), *others = ((symbol, own.sim_config) for symbol, own in prepared.items())
    for symbol, own in others:
        if differing := set(own.inputs) ^ set(usual.inputs):
            raise FoxrlError(
                f"Only one of {first} and {symbol} has the input {min(differing)}, so they cannot share "
                "a policy."
            )
