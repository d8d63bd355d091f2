"""A prepared market, as agents and the backtest use it."""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any

from numpy.typing import NDArray

from foxrl.backtest.explaining import DECISIONS, explain
from foxrl.backtest.networks import Candidate, Networks
from foxrl.baselines.play import Rule, best_rule, play_rule, random_orders
from foxrl.config.schema import BEST
from foxrl.judge.evidence import Evidence
from foxrl.judge.intervals import Blocks
from foxrl.learn.agent import Policy, TrainingData, TrainingMarket
from foxrl.learn.engines.base import MarketEngine
from foxrl.learn.engines.choice import MARKET_ENGINES
from foxrl.learn.network import Network
from foxrl.learn.plan import Plan
from foxrl.learn.reward_scale import typical_return
from foxrl.offline.dataset import OfflineData
from foxrl.offline.demonstrations import at_random, record_on_market, rule_demonstrator
from foxrl.problems.market_datasets import open_dataset
from foxrl.problems.prepared import PreparedMarket
from foxrl.problems.testing import evidence_of, facts_of, origins_of
from foxrl.seeds import BASELINES_KEY
from foxrl.sim.commands import row_of
from foxrl.sim.simulator import Outcome
from foxrl.store.provenance import METHOD_VERSION

_RANDOM_EPISODES = 256


class MarketProblem:
    def __init__(self, plan: Plan, prepared: PreparedMarket) -> None:
        self._plan, self._trained, self._settings = plan, prepared.trained, plan.config.settings
        self.prepared = prepared
        self.sim_config, self.spans = prepared.sim_config, prepared.spans
        self.inputs, self.actions = self.sim_config.inputs, self.sim_config.actions
        self.provides, self.files = prepared.provides, prepared.files

    @property
    def rules(self) -> dict[str, Rule]:
        return self.prepared.rules

    def engine(self, network: Network, selector: str | None = None) -> MarketEngine:
        name, part = self._plan.acting(selector)
        keep_resident = self.sim_config.data_loader.is_small if selector else self._trained is None
        return MARKET_ENGINES[name](
            self.sim_config, network, part, keep_resident, self._settings.compute.threads or 2
        )

    def training_data(self, has_teacher: bool = True) -> TrainingData:
        sim_config, train = self.sim_config, self.spans["train"]
        starts = train.spread_starts(_RANDOM_EPISODES)
        confidence = partial(sim_config.market.feature, "alpha_confidence")
        # A maker's position changes by chance, and a return that stopped short of each fill would be biased.
        trades_at_will = not (sim_config.mandate.reduces_only or sim_config.makes_a_market)
        return TrainingData(
            starts=train.starts,
            steps=sim_config.horizon,
            distinct_states=len(train.rows),
            typical_return=cache(partial(typical_return, sim_config, train.rows)),
            random_returns=lambda: (
                play_rule(sim_config, random_orders(sim_config.commands), starts, BASELINES_KEY).returns
            ),
            confidence=confidence if "an alpha" in self.provides else None,
            teacher=self.prepared.teacher if has_teacher else None,
            demonstrations=self._offline,
            position_input=self.inputs.index("position") if trades_at_will else None,
            forecast=lambda: self.prepared.forecast,
            one_tick=1 if sim_config.mandate.opening_lots else sim_config.mandate.order_lots,
            must_hold=bool(sim_config.mandate.opening_lots),
            markets=[TrainingMarket(sim_config, train.starts, self.prepared.benchmark_lessons)],
            lead=lambda rewards: Blocks.estimate(*self.prepared.lead_on_validation(rewards)),
        )

    def validation(self) -> tuple[NDArray[Any], Callable[[NDArray[Any]], float] | None]:
        """Some checkpoint will beat the safe rule by luck, so a gain counts less a margin."""
        sim_config, starts = self.sim_config, self.prepared.validation_starts()
        if not (outcome := self._safe_outcome):
            return starts, None
        blocks = Blocks(starts, sim_config.horizon, sim_config.market.row_ns)
        safe = blocks.add_up(outcome.rewards)

        share = 0.5 if self.prepared.teacher else 1  # of the way to the interval's lower end

        def margin(rewards: NDArray[Any]) -> float:
            gain = blocks.estimate(blocks.add_up(rewards) - safe)
            # A single block shows nothing, so then the policy that is most like the rule wins.
            return gain.mean + abs(gain.mean) if gain.low is None else share * (gain.mean - gain.low)

        return starts, margin

    def for_checkpoint(self) -> dict[str, Any]:
        orders = [
            order if isinstance(order, int) else list(map(list, row_of(order)))
            for order in self.sim_config.orders
        ]
        return {
            "orders": orders,
            "rules": METHOD_VERSION,
            "tuned": self.prepared.tuned,
            **self.prepared.scales,
        }

    def origins(self) -> dict[str, Any]:
        origins = origins_of({"": self.prepared})
        return origins | {"files": origins["files"] | (self._offline.files if self._offline else {})}

    def test_starts(self, decisions: int) -> NDArray[Any]:
        test, sim_config = self.spans["test"], self.sim_config
        # A parent order has two sides, and is often filled early. Other episodes need not overlap.
        steps = decisions / 2 if sim_config.mandate.opening_lots else min(decisions, len(test.rows))
        return sim_config.episodes_from(test.spread_starts(math.ceil(steps / sim_config.horizon)))

    def backtest(self, engine: MarketEngine, candidates: Sequence[Candidate]) -> list[Evidence]:
        blotters = [candidate.blotter for candidate in candidates]
        return evidence_of({"": self.prepared}, lambda _: Networks(engine, candidates), blotters)

    def explain(self, policy: Policy) -> dict[str, Any]:
        sim_config, settings, (name, selector) = self.sim_config, self._settings, self._plan.acting(None)
        engine = MARKET_ENGINES[name](
            sim_config, policy.network, selector, False, settings.compute.threads or 2
        )
        episodes = min(math.ceil(DECISIONS / sim_config.horizon), settings.training.validation_episodes)
        return explain(
            engine, policy, sim_config.episodes_from(self.spans["validation"].spread_starts(episodes))
        )

    def close(self) -> None:
        """It holds nothing open."""

    @cached_property
    def _safe_outcome(self) -> Outcome | None:
        """On validation: the teacher's; or flat's, where the budget is left to data that shows no signal."""
        starts = self.prepared.validation_starts()
        if self.prepared.teacher:
            return self.prepared.teacher.play(self.sim_config, starts)
        if getattr(self._plan.agent, "rounds", 0) is None and "flat" in self.rules:
            has_signal = self.prepared.forecast and self.prepared.forecast.pays
            return None if has_signal else play_rule(self.sim_config, self.rules["flat"], starts)
        return None

    @cached_property
    def _offline(self) -> OfflineData | None:
        sim_config, task, sources = self.sim_config, self.prepared.task, self._plan.agent.sources
        if self._trained or not sources:
            return None
        demonstrators = {name: rule_demonstrator(rule) for name, rule in self.rules.items()}
        demonstrators["random"] = at_random
        if BEST in (sources.demonstrators or ()):
            demonstrators[BEST] = demonstrators[
                best_rule(sim_config, self.rules, self.prepared.tuning_starts(), BASELINES_KEY)
            ]
        if hasattr(task, "demonstrators"):
            demonstrators |= task.demonstrators(sim_config)
        return OfflineData(
            sources,
            self.spans["train"].starts,
            {
                name: partial(record_on_market, sim_config, demonstrator)
                for name, demonstrator in demonstrators.items()
            },
            task.usual_demonstrators,
            partial(
                open_dataset, self._plan.config.name_in("task"), sim_config, self.spans, self.prepared.doubts
            ),
        )

    def facts(self) -> dict[str, Any]:
        is_taught = not (self._trained or self.prepared.placement) and self.prepared.teacher
        taught = self._safe_outcome if is_taught else None
        of_teacher = (
            {} if taught is None else {"teacher_validation_mean": float(taught.rewards.sum(1).mean())}
        )
        return of_teacher | facts_of({"": self.prepared})
