"""Plays and tunes the baseline plugins of a parent order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.plugged import PluggedRule
from foxrl.baselines.seeing import SeenInputs, SeenPrices
from foxrl.baselines.volume_curve import VolumeCurve
from foxrl.contracts.baseline import Parent, Situation
from foxrl.sim.commands import Send, priced, sized
from foxrl.sim.config import SimConfig
from foxrl.sim.simulator import VectorSimulator


def parent_of(sim_config: SimConfig, urgency: float, curve: VolumeCurve) -> Parent:
    mandate, step_ns = sim_config.mandate, sim_config.market.usual_row_ns
    has_impact, half_life_ns = sim_config.shape.has_impact, sim_config.costs.impact.half_life_ns
    return Parent(
        np.array([mandate.opening_lots]),
        np.array([mandate.order_lots]),
        np.array([sim_config.horizon]),
        mandate.has_limits,
        sim_config.can_rest,
        sim_config.market.has_queues,
        0.5 ** (step_ns / half_life_ns) if has_impact else 0.0,
        urgency,
        lambda start_ns, done, steps: curve.share(start_ns, done * step_ns, steps * step_ns),
    )


class PlainRule(PluggedRule):
    method = "orders"

    def _commands(self, known: Parent, now: Situation, settings: Mapping[str, Any]) -> NDArray[Any]:
        orders = self._plugin.orders(known, now, **settings)
        cross, rest, ticks, depth = self._whole_numbers(orders, len(now.lots_left), "Orders of whole numbers")
        resting = sized(priced(Send.BUY_AT_BEST, depth, ticks), np.minimum(rest, now.lots_left))
        return np.where(cross > 0, sized(Send.BUY, np.minimum(cross, now.lots_left)), resting)

    def _situation(
        self, episodes: VectorSimulator, rows: NDArray[Any], inputs: SeenInputs, prices: SeenPrices
    ) -> tuple[Parent, Situation]:
        whole, ticks = np.empty((9, len(rows)), np.int64), np.empty((2, len(rows)))
        episodes.call("describe_parents", whole, ticks)
        lots, child_lots, steps, start_ns, lots_left, lots_resting, orders_in_flight, volume, side = whole
        ticks_behind, spread_ticks = ticks
        return self._known._replace(lots=lots, child_lots=child_lots, steps=steps), Situation(
            int(episodes.accounts["step"][0]),
            start_ns,
            lots_left,
            lots_resting,
            ticks_behind,
            orders_in_flight > 0,
            spread_ticks,
            0.5 + side * (self._sim_config.market.feature("l1_imbalance", rows) - 0.5),
            volume,
            inputs,
            prices,
        )
