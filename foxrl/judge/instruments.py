"""The evidence of several instruments as one, in basis points."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from foxrl.config.schema import BEST, BPS
from foxrl.doubts import Doubt
from foxrl.errors import FoxrlError
from foxrl.judge.doubts import MOST_PARTICIPATION, is_beyond_replay, is_relevant
from foxrl.judge.evidence import Days, Evidence, Stressed, SymbolResult, combined
from foxrl.judge.intervals import shared_blocks, shared_sums
from foxrl.judge.result_split import PARTS
from foxrl.judge.worth import IN_BPS, Worth

_EVENTS = ("decisions", "orders_acted", "limit_orders", "parents_over_participation")


def across(instruments: Mapping[str, Evidence]) -> Evidence:
    """Each episode counts alike, and is set against its own instrument's benchmark."""
    parts = {symbol: _in_bps(symbol, evidence) for symbol, evidence in instruments.items()}
    whole = combined(list(parts.values()), shared_blocks, shared_sums)
    assert whole.trading
    days = [part.trading.days for part in parts.values() if part.trading and part.trading.days]
    longest = max(days, default=None)
    if longest and whole.blocks.are_days:
        longest = Days(whole.blocks.count, longest.needed, longest.covered_ns)
    return whole._replace(
        trading=whole.trading._replace(days=longest),
        by_symbol={
            symbol: SymbolResult(part.blocks, part.tallies, part.benchmark) for symbol, part in parts.items()
        },
    )


def _in_bps(symbol: str, evidence: Evidence) -> Evidence:
    """It keeps what can be added across instruments. Lots count as shares of a mean parent."""
    trading, episodes = evidence.trading, evidence.blocks.episodes
    assert trading and trading.worth
    if not trading.worth.at_stake:
        raise FoxrlError(f"{symbol} has a price of zero, and so no result in basis points. Leave it out.")
    a_tick, lots = BPS * episodes / trading.worth.at_stake, trading.lots_a_result
    counts = {
        key: count * (a_tick if key in PARTS else 1 if key in _EVENTS else 1 / lots)
        for key, count in trading.counts.items()
        if not key.startswith(("markout_", "lots_")) or key == "lots_traded"
    }
    in_ticks = Stressed(evidence.blocks, evidence.tallies["policy"], evidence.tallies[evidence.benchmark])
    tick_value = trading.worth.tick_value
    worth = Worth(BPS * episodes, trading.worth.traded * a_tick, None)
    scaled = evidence.times(
        a_tick * lots,
        counts=counts,
        worth=worth,
        lots_a_result=1,
        optimum=None,
        sample={**trading.sample, "symbol": symbol, "result": a_tick * lots * trading.sample["result"]},
        in_money=in_ticks.times(lots * tick_value) if tick_value else None,
        costs=None,
        making=None,
    )
    tallies = {**scaled.tallies, BEST: scaled.tallies[scaled.benchmark]}
    return scaled._replace(tallies=tallies, unit=IN_BPS, doubts=list(_doubts(symbol, evidence)))


def _doubts(symbol: str, evidence: Evidence) -> Iterator[Doubt]:
    """One flattered instrument flatters the mean, so its doubts hold for all."""
    for doubt in evidence.doubts:
        if is_relevant(doubt, evidence):
            yield doubt if symbol in doubt.text else replace(doubt, text=f"{symbol}: {doubt.text}")
    if evidence.trading and is_beyond_replay(evidence.trading.counts):
        yield Doubt(
            "participation",
            f"In {symbol}, the policy's lots are over {MOST_PARTICIPATION:.0%} of the visible volume. Give "
            "task.lots as a share of the volume, such as 5%, or leave it out.",
        )
