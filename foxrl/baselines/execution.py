"""Plays and tunes the baseline plugins of a parent order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.baselines.plugged import PluggedRule
from foxrl.baselines.volume_curve import VolumeCurve
from foxrl.contracts.baseline import Parent, Situation
from foxrl.errors import FoxrlError
from foxrl.market.events import PRICE
from foxrl.market.records import ASK, BID
from foxrl.sim.commands import Send, priced, sized
from foxrl.sim.config import SimConfig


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
    def _commands(
        self,
        settings: Mapping[str, Any],
        accounts: NDArray[Any],
        rows: NDArray[Any],
        _: Any,
        volume: NDArray[Any],
    ) -> NDArray[Any]:
        own: dict[str, Any] = {
            key: accounts["parent"][key].astype(np.int64) for key in ("lots", "child_lots", "steps")
        }
        parent, now = self._known._replace(**own), self._situation(accounts, rows, volume)
        orders = [np.asarray(part) for part in self._plugin.orders(parent, now, **settings)]
        if any(part.dtype.kind not in "iu" or part.shape not in ((), rows.shape) for part in orders):
            raise FoxrlError(
                f"The baseline {self.name} should give Orders of whole numbers, "
                "one for all episodes or one for each."
            )
        cross, rest, ticks, depth = orders
        resting = sized(priced(Send.BUY_AT_BEST, depth, ticks), np.minimum(rest, now.lots_left))
        return np.where(cross > 0, sized(Send.BUY, np.minimum(cross, now.lots_left)), resting)

    def _situation(self, accounts: NDArray[Any], rows: NDArray[Any], volume: NDArray[Any]) -> Situation:
        market, side, working = self._sim_config.market, accounts["side"], accounts["orders"][:, 0]
        step, quotes = int(accounts["step"][0]), market.touch[rows, :, PRICE]
        # Prices are times the side, so that higher is nearer to the far side.
        own, far = np.where(side > 0, quotes[:, [BID, ASK]].T, -quotes[:, [ASK, BID]].T)
        price_step = self._sim_config.mandate.price_step
        tick = price_step * market.units_a_tick
        own = own - own % tick if price_step > 1 else own
        return Situation(
            step,
            market.row_ns[rows - step],
            np.abs(accounts["position"]).astype(np.int64),
            working["lots"].astype(np.int64),
            (working["lots"] > 0) * (own - side * working["price"]) / tick,
            accounts["orders_in_flight"] > 0,
            (far - own) / tick,
            0.5 + side * (market.feature("l1_imbalance", rows) - 0.5),
            volume,
        )
