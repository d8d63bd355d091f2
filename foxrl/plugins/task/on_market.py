"""What the tasks on a market share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Annotated, Any, ClassVar, Literal

from numpy.typing import NDArray
from pydantic import Field

from foxrl.baselines.play import Rule, random_orders, stay_flat
from foxrl.baselines.plugged import PluggedRule, study
from foxrl.config.schema import BEST, Costs
from foxrl.config.sizes import Size, SizeOrShare, is_share, size_of, size_text
from foxrl.contracts.commands import Action
from foxrl.contracts.data import Actions, is_continuous
from foxrl.cores import DoAll, all_in_threads
from foxrl.errors import FoxrlError
from foxrl.fills.queues import as_simulated
from foxrl.market.rows import ALPHA_INPUTS, Market
from foxrl.market.sampling import FEATURES
from foxrl.market.scaler import Scaler
from foxrl.messages import bar_if_long
from foxrl.registry import BASELINE, find
from foxrl.sim.commands import any_limit_order, command_table, row_of
from foxrl.sim.config import SimConfig
from foxrl.sim.fill import SimulatedFill
from foxrl.sim.inputs import AccountInputs
from foxrl.sim.mandate import Mandate
from foxrl.sim.sizing import Sizes, in_lots

_MOST_ACTIONS = 256  # the engines keep each in a byte


@dataclass(frozen=True)
class OnMarket:
    close_penalty_ticks: Annotated[int, Field(ge=0, le=1_000_000)]
    spread_in: Literal["ticks", "bps"]
    benchmark: str
    baselines: list[str]
    lots: SizeOrShare | None
    min_order: Size | None = field(default=None, kw_only=True)

    rule_kind: ClassVar[type[PluggedRule]]
    has_parent: ClassVar[bool] = False
    # Pairs of its sizes. The first may not exceed the second.
    size_order: ClassVar[tuple[tuple[str, str], ...]]

    def __post_init__(self) -> None:
        self._check_order({key: float(size) for key, size in self.sizes.items() if not is_share(size)})
        for name in self.plugged:
            self.rule_kind.require_method(name, find(BASELINE, name).load())
        if self.benchmark not in (BEST, *self.rule_names):
            raise FoxrlError(
                f"task.benchmark={self.benchmark} is no baseline of this task. Choose {BEST}, or one of "
                f"{', '.join(self.rule_names)}."
            )

    @property
    def plugged(self) -> Sequence[str]:
        """The baselines that are plugins."""
        return [name for name in dict.fromkeys(self.baselines) if name not in ("flat", "random")]

    @property
    def rule_names(self) -> tuple[str, ...]:
        """Of all that `rules` can give."""
        return (*["flat"] * (not self.has_parent), *self.plugged, "random")

    def tune(
        self, sim_config: SimConfig, train_starts: NDArray[Any], do_all: DoAll = all_in_threads
    ) -> dict[str, Any]:
        studied = study(sim_config, train_starts) | self._study(sim_config, train_starts)
        playing = self._playing(sim_config, studied, self._known(sim_config, studied))

        def tuned(rule: PluggedRule) -> dict[str, Any]:
            settings = rule.tuned_on(train_starts)
            bar.update(rule.tries)
            return settings

        with (
            bar_if_long("tuning the rules", sum(rule.tries for rule in playing), "setting") as bar,
            sim_config.data_loader.workers_for(train_starts),
        ):
            return studied | {"settings": do_all({rule.name: partial(tuned, rule) for rule in playing})}

    def rules(self, sim_config: SimConfig, tuned: Mapping[str, Any]) -> dict[str, Rule]:
        rules = self._tuned_rules(sim_config, tuned, self._known(sim_config, tuned))
        flat = {"flat": stay_flat} if "flat" in self.rule_names else {}
        return {**flat, **rules, "random": random_orders(sim_config.commands)}

    def own_rule(
        self, sim_config: SimConfig, tuned: Mapping[str, Any], name: str, baseline: Any
    ) -> PluggedRule:
        self.rule_kind.require_method(name, baseline)
        return self.rule_kind(name, sim_config, self._known(sim_config, tuned), tuned, baseline)

    def _study(self, sim_config: SimConfig, train_starts: NDArray[Any]) -> dict[str, Any]:
        """What only this task's rules learn from the training span."""
        raise NotImplementedError

    def _known(self, sim_config: SimConfig, studied: Mapping[str, Any]) -> Any:
        """What its rules are told before the first step."""
        raise NotImplementedError

    def _playing(self, sim_config: SimConfig, studied: Mapping[str, Any], known: Any) -> list[PluggedRule]:
        rules = (self.rule_kind(name, sim_config, known, studied) for name in self.plugged)
        return [rule for rule in rules if rule.choices is not None]

    def _tuned_rules(self, sim_config: SimConfig, tuned: Mapping[str, Any], known: Any) -> dict[str, Rule]:
        settings = tuned.get("settings", {})
        return {
            rule.name: rule.at(settings.get(rule.name, {}))
            for rule in self._playing(sim_config, tuned, known)
        }

    @property
    def sizes(self) -> Sizes:
        keys = dict.fromkeys(key for pair in self.size_order for key in pair)
        return {key: size for key in keys if (size := getattr(self, key)) is not None}

    def mandate(self, lots: Mapping[str, int], market: Market, horizon: int) -> Mandate:
        """`lots` are its `sizes`, in whole lots."""
        lots = {"min_order": 1, "lots": lots.get("min_order", 1), **lots}
        self._check_order({key: size_of(count, market.feed.lot_size) for key, count in lots.items()})
        return self._mandate(lots, horizon, market.feed.snapshot_interval)._replace(
            min_order=lots["min_order"]
        )

    def _mandate(self, lots: Mapping[str, int], horizon: int, interval: int | str) -> Mandate:
        raise NotImplementedError

    def _check_order(self, sizes: Mapping[str, float]) -> None:
        def named(key: str) -> str:
            given, size = self.sizes.get(key), size_text(sizes[key])
            return f"task.{key}={given} ({size})" if is_share(given) else f"task.{key}={size}"

        for smaller, larger in self.size_order:
            if smaller in sizes and larger in sizes and sizes[smaller] > sizes[larger]:
                raise FoxrlError(
                    f"{named(smaller)} is more than {named(larger)}. Lower the first, or raise the second."
                )

    def market_inputs(self, features: Sequence[str]) -> Sequence[str]:
        other_spread = "spread_bps" if self.spread_in == "ticks" else "spread_ticks"
        return (*ALPHA_INPUTS, *(name for name in features if name != other_spread))

    def orders(self, actions: Actions) -> tuple[Action, ...]:
        orders = tuple(
            int(action) if isinstance(action, Integral) else row_of(action) for action in actions.orders
        )
        if not orders:
            raise FoxrlError("The actions have no orders. Give them some, such as numbers from 0 to 8.")
        if len(orders) > _MOST_ACTIONS:
            raise FoxrlError(
                f"There are {len(orders):,} actions, and the limit is {_MOST_ACTIONS}. List fewer."
            )
        legs = 2 if "two quotes" in getattr(actions, "provides", ()) else 1
        if command_table(orders).shape[1] != legs and is_continuous(actions):  # it refuses unknown orders
            raise FoxrlError(
                "The adapter of continuous actions has one leg, or two for quotes, and these orders differ."
            )
        return orders

    def inputs(self, actions: Actions) -> tuple[str, ...]:
        """With the basic features alone."""
        return (*self.market_inputs(FEATURES), *self._account_inputs(actions).names)

    def sim_config(
        self,
        market: Market,
        scale: range | Scaler,
        horizon: int,
        costs: Costs,
        actions: Actions,
        fill: SimulatedFill,
        lots: Mapping[str, int] | None = None,
    ) -> SimConfig:
        if lots is None:
            lots = in_lots(self.sizes, market, horizon, scale if isinstance(scale, range) else None)
        # A reader's names may be of a subclass, and a checkpoint holds only plain text.
        user_columns, has_two_sides = list(map(str, market.signals.columns)), self.has_parent
        # Nobody can mirror a column whose direction is unknown, so the policy is told the side.
        account_inputs = self._account_inputs(actions)._replace(has_side=has_two_sides and bool(user_columns))
        market_inputs = self.market_inputs(market.inputs)
        if taken := set(user_columns) & {*FEATURES, *market_inputs, *account_inputs.names}:
            raise FoxrlError(f"The column {min(taken)} has the name of one of foxrl's own inputs. Rename it.")
        if isinstance(scale, range):
            scale = Scaler.fit(market, [*user_columns, *market_inputs], scale, symmetric=has_two_sides)
        mandate = self.mandate(lots, market, horizon)
        fill = fill.on(market) if hasattr(fill, "on") else fill
        return SimConfig(
            market, scale, account_inputs, self.orders(actions), as_simulated(fill), costs, horizon, mandate
        )

    def _account_inputs(self, actions: Actions) -> AccountInputs:
        orders = self.orders(actions)
        working = command_table(orders).shape[1] * any_limit_order(orders)
        return AccountInputs(is_continuous(actions), working, has_parent=self.has_parent)


@dataclass(frozen=True)
class WithinLimit(OnMarket):
    """It starts and ends flat, and may hold a position of either sign."""

    max_position: Size | None

    unit = "ticks an episode"
    usual_orders_held = 1  # without a `max_position`
    size_order = (("min_order", "lots"), ("lots", "max_position"))

    def _mandate(self, lots: Mapping[str, int], horizon: int, interval: int | str) -> Mandate:
        limit = lots.get("max_position", self.usual_orders_held * lots["lots"])
        return Mandate(lots["lots"], limit, self.close_penalty_ticks)
