"""Where a maker's profit came from, and how it quoted, from the exchange's journal."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.backtest.replaying import replays_of
from foxrl.judge.making import ADVERSE, MARKOUT_SECONDS, MakerSheet
from foxrl.market.records import NANO
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.journal import Kind
from foxrl.sim.simulator import Outcome, VectorSimulator

_POSITION_POINTS = 31


def maker_sheet(
    sim_config: SimConfig, starts: NDArray[Any], outcome: Outcome, rollout_params: RolloutParams
) -> MakerSheet:
    held, row_ns = np.abs(outcome.ledger["position"]), sim_config.market.row_ns
    sums: Counter[str] = Counter()
    sums.update(
        episodes=len(starts),
        steps=held.size,
        lots_held=int(held.sum()),
        ns=int((row_ns[starts + sim_config.horizon] - row_ns[starts]).sum()),
        maker_lots=int(outcome.ledger["maker_lots"].sum()),
        messages=int(outcome.ledger["messages"].sum()),
    )
    largest = 0
    for replay in replays_of(sim_config, starts, outcome, rollout_params):
        entries = replay.journal.written
        sums.update({name: values.sum().item() for name, values in _of_fills(sim_config, replay)})
        sums.update(ns_on_both_sides=_ns_on_both_sides(entries))
        largest = max(largest, int(np.abs(entries["position"]).max(initial=0)))
    times = np.linspace(0, sim_config.horizon, _POSITION_POINTS)
    positions = np.interp(times, range(sim_config.horizon + 1), np.append(0, held.sum(0)))
    return MakerSheet(dict(sums), positions.tolist(), largest)


def _of_fills(sim_config: SimConfig, replay: VectorSimulator) -> Iterator[tuple[str, NDArray[Any]]]:
    entries, units = replay.journal.written, sim_config.market.units_a_tick
    fills = entries[entries["kind"] >= Kind.ACTIVE_FILL]
    is_maker, bought = fills["kind"] == Kind.PASSIVE_FILL, fills["side"] * fills["lots"].astype(np.int64)
    made, mid = fills[is_maker], fills["mid_half_ticks"] / (2 * units)
    captured = bought * (mid - fills["price"] / units)
    yield from {"spread_captured": captured[is_maker], "spread_paid": captured[~is_maker]}.items()

    later = (replay.mids_at(made["episode"], made["ns"] + int(NANO * wait)) for wait in MARKOUT_SECONDS)
    mids = [mid[is_maker], *later]
    for name, (before, after) in zip(ADVERSE, pairwise(mids), strict=True):
        yield name, bought[is_maker] * (after - before)
    # Episodes end flat, so all that the position made is minus what the lots cost at their mids.
    mid[is_maker] = mids[-1]
    yield "other_drift", -bought * mid

    yield "impact", -fills["impact_ticks"]
    yield "fees", -fills["fee_ticks"].clip(min=0)
    yield "rebates", -fills["fee_ticks"].clip(max=0)
    yield "maker_fees", made["fee_ticks"]
    yield "maker_value", made["lots"] * np.abs(made["price"] / units)
    yield "fills", fills["kind"] < Kind.CLOSING_FILL


def _ns_on_both_sides(entries: NDArray[Any]) -> int:
    """Every order's lots are filled or cancelled by its episode's end, so the sums run on across episodes."""
    opened = np.where(entries["kind"] <= Kind.CLOSING_ORDER, 1, -1) * entries["lots"]
    has_bid, has_ask = ((opened * (entries["side"] == side)).cumsum()[:-1] > 0 for side in (1, -1))
    return int(np.diff(entries["ns"])[has_bid & has_ask].sum())
