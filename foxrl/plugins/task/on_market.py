"""What the tasks on a market share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from foxrl.config.schema import Costs
from foxrl.contracts.data import Actions, is_continuous
from foxrl.errors import FoxrlError
from foxrl.market.rows import Market
from foxrl.market.sampling import FEATURES
from foxrl.market.scaler import Scaler
from foxrl.sim.config import SimConfig
from foxrl.sim.fill import Fill
from foxrl.sim.inputs import ACCOUNT_INPUTS, ADAPTER_INPUTS, SIDE_INPUT, WORKING_ORDER_INPUTS
from foxrl.sim.orders import CANCEL, OrderCode, any_limit_order

Lots = Annotated[int, Field(ge=1, le=1_000_000)]


@dataclass(frozen=True)
class OnMarket:
    close_penalty_ticks: Annotated[int, Field(ge=0, le=1_000_000)]
    spread_in: Literal["ticks", "bps"]

    is_execution: ClassVar[bool]

    @property
    def sizes(self) -> tuple[int, int]:
        """The lots of an order, and of the largest position."""
        raise NotImplementedError

    @property
    def market_inputs(self) -> Sequence[str]:
        return (
            "alpha_logit",
            "alpha_confidence",
            f"spread_{self.spread_in}",
            "l1_imbalance",
            "ofi_sum_5",
            "mid_drift_5",
            "log_tau",
            "log_event_rate",
        )

    def orders(self, actions: Actions) -> tuple[int, ...]:
        orders = tuple(map(int, actions.orders))
        if not orders or not 0 <= min(orders) <= max(orders) <= CANCEL:
            raise FoxrlError(
                f"The actions' orders should be numbers from 0 to {max(OrderCode):d}, not {orders}."
            )
        return orders

    def inputs(self, actions: Actions) -> tuple[str, ...]:
        working_order = WORKING_ORDER_INPUTS if any_limit_order(self.orders(actions)) else ()
        return (
            *self.market_inputs,
            *ADAPTER_INPUTS * is_continuous(actions),
            *ACCOUNT_INPUTS,
            *working_order,
        )

    def sim_config(
        self, market: Market, scale: range | Scaler, horizon: int, costs: Costs, actions: Actions, fill: Fill
    ) -> SimConfig:
        user_columns = list(market.signals.columns)
        # Nobody can mirror a column whose direction is unknown, so the policy is told the side.
        built_in = (*self.inputs(actions), *[SIDE_INPUT] * (self.is_execution and bool(user_columns)))
        if taken := set(user_columns) & {*FEATURES, *built_in}:
            raise FoxrlError(f"The column {min(taken)} has the name of one of foxrl's own inputs. Rename it.")
        if isinstance(scale, range):
            scale = Scaler.fit(
                market, [*user_columns, *self.market_inputs], scale, symmetric=self.is_execution
            )
        lots, max_position = self.sizes
        return SimConfig(
            market=market,
            scaler=scale,
            inputs=(*user_columns, *built_in),
            orders=self.orders(actions),
            fill=fill,
            costs=costs,
            horizon=horizon,
            lots=lots,
            max_position=max_position,
            close_penalty_ticks=self.close_penalty_ticks,
            is_execution=self.is_execution,
            continuous=is_continuous(actions),
        )
