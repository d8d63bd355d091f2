from typing import Annotated, Any, Literal

from numpy.typing import NDArray
from pydantic import Field

from foxrl.errors import FoxrlError
from foxrl.market.rows import Market
from foxrl.market.scaler import Scaler
from foxrl.market.thinning import FEATURES
from foxrl.sim import rules
from foxrl.sim.environment import Costs, Environment
from foxrl.sim.episode import OWN_INPUTS, WORKING_ORDER_INPUTS
from foxrl.sim.orders import any_limit_order
from foxrl.slots import Actions, Fill

Lots = Annotated[int, Field(ge=1, le=1_000_000)]


class Trade:
    """Earn ticks within the horizon, starting and ending flat."""

    benchmark = "flat"
    unit = "ticks an episode"

    def __init__(
        self,
        lots: Lots,
        max_position: Lots | None,
        close_penalty_ticks: Annotated[int, Field(ge=0, le=1_000_000)],
        spread_in: Literal["ticks", "bps"],
    ) -> None:
        self.lots = lots
        self.max_position = max_position or lots
        if self.max_position < lots:
            raise FoxrlError(
                f"task.lots={lots} is more than task.max_position={max_position}, so no order could fill. "
                "Raise the limit or lower the size."
            )
        self.close_penalty_ticks = close_penalty_ticks
        self.market_inputs = [
            "alpha_logit",
            "alpha_confidence",
            f"spread_{spread_in}",
            "l1_imbalance",
            "ofi_sum_5",
            "mid_drift_5",
            "log_tau",
            "log_event_rate",
        ]

    def inputs(self, actions: Actions) -> tuple[str, ...]:
        working_order = WORKING_ORDER_INPUTS if any_limit_order(actions.orders) else ()
        return (*self.market_inputs, *OWN_INPUTS, *working_order)

    def environment(
        self, market: Market, train: range, horizon: int, costs: Costs, actions: Actions, fill: Fill
    ) -> Environment:
        own_columns = list(market.signals.columns)
        if taken := set(own_columns) & {*FEATURES, *self.inputs(actions)}:
            raise FoxrlError(f"The column {min(taken)} has the name of one of foxrl's own inputs. Rename it.")
        return Environment(
            market=market,
            scaler=Scaler.fit(market, [*own_columns, *self.market_inputs], train),
            inputs=(*own_columns, *self.inputs(actions)),
            orders=tuple(map(int, actions.orders)),
            fill=fill,
            costs=costs,
            horizon=horizon,
            lots=self.lots,
            max_position=self.max_position,
            close_penalty_ticks=self.close_penalty_ticks,
        )

    def baselines(self, environment: Environment, train_starts: NDArray[Any]) -> dict[str, rules.Rule]:
        market = environment.market
        signal = market.feature("alpha_logit") if market.has_alpha else market.feature("l1_imbalance") - 0.5
        return {
            "flat": rules.stay_flat,
            "random": rules.random_orders(environment.orders),
            "long": rules.stay_long,
            "rule": rules.tuned_signal_rule(environment, signal, train_starts),
        }
