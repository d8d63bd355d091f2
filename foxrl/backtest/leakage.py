"""Whether a trained policy can play on other data, and which of its rows are new to it."""

import logging
from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

import numpy as np

from foxrl.doubts import Doubt
from foxrl.errors import FoxrlError
from foxrl.market.dataset.catalog import product_of
from foxrl.market.records import NANO, utc
from foxrl.market.rows import ALPHA_INPUTS, Market
from foxrl.market.splits import Span, evenly_spaced, span_of

log = logging.getLogger(__name__)

_PROBES, _FEWEST_PROBES = 512, 100
_RELATED_CORRELATION, _LAG_ROWS = 0.3, 2


def fingerprint(market: Market, seen: range) -> dict[str, Any]:
    """Enough of the rows that shaped a policy to know them again in another file, or in a related market."""
    rows = evenly_spaced(np.arange(seen.start, seen.stop), _PROBES)
    instrument = market.instrument
    exchange = instrument.sessions and instrument.sessions.exchange
    return {
        "sha256": market.sha256,
        "symbols": sorted(symbols_of(market)),
        "snapshot_interval": market.feed.snapshot_interval if market.has_queues else None,
        "max_gap_s": market.feed.max_gap_s,
        "usual_row_ns": market.usual_row_ns,
        "day_start": market.feed.day_start,
        "exchange": list(astuple(exchange)) if exchange else None,
        "ticks": list(map(list, instrument.ticks.latest)),
        "depth": instrument.depth,
        "has_alpha": market.has_alpha,
        "ns": market.row_ns[rows].tolist(),
        "mid_ticks": market.mid_ticks[rows].tolist(),
    }


def symbols_of(market: Market) -> set[str]:
    """Synthetic markets of one name differ by their seed."""
    feed = market.feed
    return set() if feed.synthetic else {feed.name, *(symbol for symbol, _ in feed.contracts)}


def is_new_instrument(market: Market, seen: Mapping[str, Any]) -> bool:
    """Another month of the same future is none."""
    ours, theirs = (set(map(product_of, symbols)) for symbols in (symbols_of(market), seen["symbols"]))
    return bool(ours and theirs) and not ours & theirs and market.sha256 != seen["sha256"]


def unseen_span(market: Market, seen: Mapping[str, Any], horizon: int) -> Span:
    """The rows to judge on: those that the policy has not seen, or else all."""
    everything = span_of(market, range(market.signals.first_row, len(market)), horizon)
    if not len(everything.starts):
        raise FoxrlError(
            f"{market.feed.name} gives {len(market):,} rows, and no unbroken episode of {horizon:,} steps."
        )
    first, stop = (int(np.searchsorted(market.row_ns, ns)) for ns in (seen["ns"][0], seen["ns"][-1] + 1))
    if first == stop or not _may_be_related(market, seen):
        return everything
    earlier, later = (
        span_of(market, rows, horizon)
        for rows in (
            range(everything.rows.start, first),
            range(max(stop, everything.rows.start), len(market)),
        )
    )
    if not len(earlier.starts) and not len(later.starts):
        return everything
    times = f"{utc(seen['ns'][0])} to {utc(seen['ns'][-1])}"
    log.info("The policy was trained and chosen on %s, so those times are left out", times)
    return later if len(later.starts) else earlier


def doubt_of_span(market: Market, seen: Mapping[str, Any], rows: range) -> Doubt | None:
    """Unless a trained policy could have been traded on these rows."""
    first_ns, last_ns = seen["ns"][0], seen["ns"][-1]
    if market.sha256 != seen["sha256"] and not market.feed.has_times:
        cause = f"{market.feed.name} has no times, so foxrl cannot tell whether the policy has seen it."
    elif market.sha256 != seen["sha256"] and market.row_ns[rows[-1]] < first_ns and not market.feed.synthetic:
        cause = "This data is older than the training span, so nobody could have traded the policy on it."
    elif market.row_ns[rows[0]] < last_ns and has_seen(market, seen, rows):
        cause = "The policy was trained or chosen on these times, so the result is not held out."
    else:
        return None
    return Doubt("not_held_out", f"{cause} Judge it on times after {utc(last_ns)}.").logged()


def has_seen(market: Market, seen: Mapping[str, Any], rows: range) -> bool:
    """Whether any of these rows shaped a policy."""
    overlaps = seen["ns"][0] <= market.row_ns[rows[-1]] and market.row_ns[rows[0]] <= seen["ns"][-1]
    return bool(overlaps) and _may_be_related(market, seen)


def check_inputs(market: Market, trained: Mapping[str, Any]) -> None:
    seen, feed, columns = trained["seen"], market.feed, list(market.signals.columns)
    wanted = list(trained["inputs"][: trained["inputs"].index(ALPHA_INPUTS[0])])
    if columns != wanted:
        raise FoxrlError(
            f"The policy takes the columns [{','.join(wanted)}], and this data has [{','.join(columns)}]. "
            "Give the same, in that order, with features.columns or loader.columns."
        )
    if seen["has_alpha"] != market.has_alpha:
        raise FoxrlError(
            f"The policy was trained with{'out' * market.has_alpha} an alpha. Set alpha.path to suit."
        )
    if trained["scaler"] and feed.tick_nano != trained["tick_nano"]:
        log.warning(
            "The policy was trained at a tick of %g, not %g.",
            trained["tick_nano"] / NANO,
            feed.tick_nano / NANO,
        )
    if market.has_queues and seen["snapshot_interval"] not in (None, feed.snapshot_interval):
        log.warning("The policy was trained at loader.snapshot_interval=%s.", seen["snapshot_interval"])


def _may_be_related(market: Market, seen: Mapping[str, Any]) -> bool:
    """Yes, unless it is another instrument, whose prices over the same times clearly moved otherwise."""
    if symbols_of(market) & set(seen["symbols"]):
        return True
    probe_ns = np.array(seen["ns"])
    shared = (probe_ns >= market.row_ns[0]) & (probe_ns <= market.row_ns[-1])
    if shared.sum() < _FEWEST_PROBES:
        return True
    rows = np.searchsorted(market.row_ns, probe_ns[shared], side="right") - 1
    ours, theirs = market.mid_ticks[rows], np.array(seen["mid_ticks"])[shared]
    # Coarser rows of the same prices lag the probes, and so move otherwise, but stay near them.
    if (
        np.abs(ours - theirs).mean()
        <= np.abs(np.diff(market.mid_ticks[rows[0] : rows[-1] + 2])).mean() * _LAG_ROWS
    ):
        return True
    with np.errstate(all="ignore"):
        return not abs(np.corrcoef(np.diff(ours), np.diff(theirs))[0, 1]) < _RELATED_CORRELATION
