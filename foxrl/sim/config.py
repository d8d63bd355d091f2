"""A market with the terms of trading on it: all that the simulator needs to play episodes."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foxrl.config.schema import BPS, Costs, Reaction
from foxrl.contracts.commands import Action
from foxrl.contracts.reward import Reward
from foxrl.errors import FoxrlError
from foxrl.market.records import NANO
from foxrl.market.rows import Market
from foxrl.market.scaler import Scaler
from foxrl.native.structs import copy_of
from foxrl.sim.commands import any_limit_order, command_table, row_of
from foxrl.sim.core.library import DECLARED, call
from foxrl.sim.fill import DrawnFill, SimulatedFill, is_exact, require_order_ids
from foxrl.sim.inputs import AccountInputs
from foxrl.sim.mandate import Mandate
from foxrl.sim.market_data import MarketDataLoader
from foxrl.sim.reward import ChargedMoney

SIM_PARAMS = DECLARED.struct("SimParams")
POINT_WIDTH, _MOST_MARKET_INPUTS = DECLARED.constant("POINT_WIDTH"), 32 * DECLARED.constant("MIRROR_WORDS")
_SHORT_LADDER, _DESK_LADDER = map(DECLARED.constant, ("SHORT_LADDER", "DESK_LADDER"))
_CERTAIN = DECLARED.constant("CERTAIN")
REFILL_NS = 60 * NANO


class RolloutParams(NamedTuple):
    """What may change from one batch of episodes to the next."""

    key: int = 0
    exploration: float | None = None  # None plays greedily
    threshold: float = 0.0
    attenuation: float = 1.0


class Shape(NamedTuple):
    """`Shape` of core/params.h."""

    legs: int
    has_limit_orders: bool
    has_impact: bool
    draws_fills: bool
    has_exact_queues: bool
    has_fee_rate: bool
    has_reaction: bool


def reaction_record(reaction: Reaction | None) -> NDArray[Any]:
    record = np.zeros(1, SIM_PARAMS["reaction"])
    if reaction:
        record[0] = (
            reaction.from_lots,
            np.rint(np.multiply(reaction.lost, _CERTAIN)),
            reaction.retreat_spreads,
        )
    return record


@dataclass(frozen=True)
class SimConfig:
    market: Market
    scaler: Scaler
    account_inputs: AccountInputs
    orders: tuple[Action, ...]
    fill: SimulatedFill
    costs: Costs
    horizon: int
    mandate: Mandate
    reward: Reward = field(default_factory=ChargedMoney)
    keeps_whole: bool = True  # a small market, unpacked; not worth it for a few episodes

    def __post_init__(self) -> None:
        if len(self.scaler.names) > _MOST_MARKET_INPUTS:
            raise FoxrlError(
                f"The market has {len(self.scaler.names)} inputs, and the limit is {_MOST_MARKET_INPUTS}. "
                "Choose fewer with features.use or features.columns."
            )
        require_order_ids(self.fill, self.market)
        if self.mandate.max_participation < 1 and not self.market.has_queues:
            raise FoxrlError("task.max_participation needs the volume that others trade, and bars show none.")

    def without(self, groups: Collection[str]) -> "SimConfig":
        """Some of the account's inputs."""
        return replace(self, account_inputs=self.account_inputs.without(groups))

    @property
    def continuous(self) -> bool:
        """Whether a network's actions are points for the adapter. `orders` are then the rules' alone."""
        return self.account_inputs.has_adapter

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return (*self.scaler.names, *self.account_inputs.names)

    @cached_property
    def commands(self) -> NDArray[np.int64]:
        """[orders, legs]"""
        return command_table(self.orders)

    @cached_property
    def shape(self) -> Shape:
        """What a network's actions need. Rules may send limit orders whatever it says."""
        return Shape(
            self.commands.shape[1],
            any_limit_order(self.orders),
            self.costs.impact.ticks_per_lot > 0,
            isinstance(self.fill, DrawnFill),
            is_exact(self.fill),
            bool(self.costs.maker_fee_bps or self.costs.taker_fee_bps),
            self.costs.reaction is not None,
        )

    @cached_property
    def data_loader(self) -> MarketDataLoader:
        ages = partial(self.fill.fill_ages, self.market) if isinstance(self.fill, DrawnFill) else None
        return MarketDataLoader(
            self.market, self.scaler, self._base_params, self.costs, ages, self.keeps_whole
        )

    @property
    def actions(self) -> int:
        """How many there are, or how many numbers one has."""
        return POINT_WIDTH if self.continuous else len(self.orders)

    @property
    def can_rest(self) -> bool:
        """Whether limit orders mean anything here."""
        return self.market.has_queues or isinstance(self.fill, DrawnFill)

    @property
    def command_bytes(self) -> int:
        """That each of a network's commands fits in. An adapter's orders have their own sizes."""
        largest = int(self.commands.max())
        return 8 if self.continuous or largest >= 1 << 32 else 4 if largest >= 1 << 8 else 1

    @property
    def rungs(self) -> int:
        """How many prices the adapter can rest at."""
        goes_inside = any(command.spread_percent for order in self.orders for command in row_of(order))
        return self.shape.has_limit_orders * (_DESK_LADDER if goes_inside else _SHORT_LADDER)

    @property
    def makes_a_market(self) -> bool:
        """Whether it can rest orders on both sides at once."""
        return self.shape.legs > 1 and self.shape.has_limit_orders and not self.mandate.reduces_only

    @property
    def kernels_know_reward(self) -> bool:
        return type(self.reward).rewards is ChargedMoney.rewards

    def rewards(self, ledger: NDArray[Any]) -> NDArray[np.float32]:
        shown = ledger.view()
        shown.flags.writeable = False  # the verdict reads it later
        rewards = np.array(self.reward.rewards(shown, self.mandate.max_position), np.float32)
        if rewards.shape != ledger.shape or not np.isfinite(rewards).all():
            raise FoxrlError(
                f"The reward {type(self.reward).__name__} should give one finite number for each line of "
                "the ledger."
            )
        return rewards

    @property
    def parent_ranges(self) -> dict[str, tuple[int, int]]:
        """The fewest and the most lots and steps of a parent order, if the task has one."""
        mandate = self.mandate
        ends = {"lots": (mandate.min_lots, mandate.opening_lots), "steps": (mandate.min_steps, self.horizon)}
        return {key: (fewest or most, most) for key, (fewest, most) in ends.items() if mandate.opening_lots}

    def steps_of(self, accounts: NDArray[Any]) -> NDArray[Any]:
        """Until each episode's close."""
        return np.where(accounts["parent"]["lots"], accounts["parent"]["steps"], self.horizon)

    def price_step_at(self, rows: NDArray[Any]) -> Any:
        """In ticks, at the bid. Reference: `price_step_at` in core/parent.h."""
        tick = self.market.row_tick[rows] if self.market.instrument.ticks.by_day else 1
        return -(-self.mandate.price_step // tick) * tick

    def usual_fees(self, rows: Any) -> tuple[float, float]:
        """A maker's and a taker's, in ticks a lot, at the median price of these rows."""
        return self.costs.fees_at(float(np.median(self.market.mid_ticks[rows])))

    def lots_an_order(self, attenuation: float) -> int:
        return call("lots_an_order", self._base_params, float(attenuation))

    def episodes_from(self, rows: NDArray[Any]) -> NDArray[Any]:
        """The starts that judge these rows. A parent order without a side is bought and sold from each."""
        return rows.repeat(2) if self.mandate.opening_lots and not self.mandate.side else rows

    def params(self, rollout_params: RolloutParams, first_episode: int) -> NDArray[Any]:
        params = copy_of(self._base_params)
        params["key"] = rollout_params.key
        params["first_episode"] = first_episode
        params["lots"] = self.lots_an_order(rollout_params.attenuation)
        params["threshold"] = rollout_params.threshold if self.market.has_alpha else 0
        params["exploration"] = rollout_params.exploration or 0
        params["explore"] = rollout_params.exploration is not None
        return params

    @cached_property
    def _base_params(self) -> NDArray[Any]:
        params, market, costs = np.zeros(1, SIM_PARAMS), self.market, self.costs
        params["reaction"] = reaction_record(costs.reaction)
        params["refill_ns"] = REFILL_NS if market.has_queues else 0  # each bar's book is made afresh
        params["maker_fee_ticks"], params["taker_fee_ticks"] = costs.maker_fee_ticks, costs.taker_fee_ticks
        params["maker_fee_rate"] = costs.maker_fee_bps / (BPS * market.units_a_tick)
        params["taker_fee_rate"] = costs.taker_fee_bps / (BPS * market.units_a_tick)
        params["impact_ticks_per_lot"] = costs.impact.ticks_per_lot
        params["half_lives_a_ns"] = 1 / costs.impact.half_life_ns
        params["units_a_tick"], params["unit_ticks"] = market.units_a_tick, 1 / market.units_a_tick
        params["result_scale"] = 1 / self.mandate.lots_a_result
        params["mandate"] = tuple(getattr(self.mandate, name) for name in SIM_PARAMS["mandate"].names or ())
        params["has_queues"], params["depths"] = market.has_queues, market.instrument.depth
        params["horizon"] = self.horizon
        params["lots"] = self.mandate.order_lots
        params["rungs"] = self.rungs
        if isinstance(self.reward, ChargedMoney):
            params["holding_charge"] = self.reward.holding / self.mandate.max_position**2
            params["message_charge"] = self.reward.message
        bits = np.array([*self.scaler.is_mirrored, *[False] * _MOST_MARKET_INPUTS][:_MOST_MARKET_INPUTS])
        params["mirrored"] = np.packbits(bits, bitorder="little").view("<i4")
        params["queue_setting"] = self.fill.queue_setting
        params["drawn_lots"] = self.fill.drawn_lots if isinstance(self.fill, DrawnFill) else 0
        return params
