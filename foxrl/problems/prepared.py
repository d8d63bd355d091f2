"""The data of a run, made ready to trade on, and what plain rules make of it. None of this needs torch."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray
from pydantic import TypeAdapter

from foxrl.backtest.baselines import Baselines, play_baselines
from foxrl.backtest.episodes import HeldOut, enough_days
from foxrl.backtest.leakage import check_inputs, doubt_of_span, fingerprint, unseen_span
from foxrl.baselines.play import Rule, best_rule, play_rule
from foxrl.baselines.teacher import Teacher
from foxrl.baselines.teaching import Lessons, lessons_of
from foxrl.config.run import RunConfig
from foxrl.config.schema import BEST, BPS
from foxrl.envs.market import MarketPlugins, set_up_task
from foxrl.errors import FoxrlError
from foxrl.fills.impact_fit import CannotFit, usual_and_highest
from foxrl.fills.reaction_fit import check_twins
from foxrl.judge.evidence import plain_values
from foxrl.judge.intervals import Blocks, BlockSums, Grid
from foxrl.learn.forecast import Forecast, fit_forecast
from foxrl.market.cuts import Cuts
from foxrl.market.opening import split_by_settings
from foxrl.market.rows import Market
from foxrl.market.splits import Span, Splits
from foxrl.messages import now_doing
from foxrl.problems.rule_cache import RuleCache
from foxrl.seeds import BASELINES_KEY
from foxrl.store.provenance import CORRECTED, METHOD_VERSION

log = logging.getLogger(__name__)

_TUNING_EPISODES = 512


class Placement(NamedTuple):
    """Of an instrument whose spans are cut at the times of others."""

    spans: Splits | Span
    cuts: Cuts
    grids: Mapping[str, Grid | None]  # of validation and test
    is_unseen: bool
    keeps_whole: bool


class PreparedMarket:
    """With `trained`, it is only for judging that policy. `spans` are those that hold an episode."""

    def __init__(
        self,
        config: RunConfig,
        market: Market,
        trained: Mapping[str, Any] | None = None,
        plugins: MarketPlugins | None = None,
        placement: Placement | None = None,
    ) -> None:
        self.config, self.trained, self.placement, settings = config, trained, placement, config.settings
        self.plugins = plugins or MarketPlugins.of(config)
        self.task = self.plugins.task
        spans, self._block_rows = (placement.spans, None) if placement else self._own_spans(market)
        named = spans._asdict() if isinstance(spans, Splits) else {"test": spans}
        self.spans: dict[str, Span] = {name: span for name, span in named.items() if len(span.starts)}
        if trained:
            check_inputs(market, trained)
            if trained["rules"] != METHOD_VERSION:
                log.warning("This policy was trained %s", CORRECTED)
        sim_config, self.files, self.doubts, self.sizes = set_up_task(
            self.plugins, settings, market, spans, trained
        )
        if (
            trained
            and not placement
            and (doubt := doubt_of_span(market, trained["seen"], self.spans["test"].rows))
        ):
            self.doubts.append(doubt)
        self.sim_config = replace(sim_config, keeps_whole=placement.keeps_whole) if placement else sim_config
        if trained and not trained["scaler"]:
            log.info(
                "%s is new to the policy, so its scales are fitted to its earlier days", market.feed.name
            )
            self.trained = {**trained, **self.scales}
        if trained and tuple(trained["inputs"]) != sim_config.inputs:
            raise FoxrlError(
                "With these settings of the task a policy has other inputs than this one was trained on. "
                "Train again with them."
            )
        adds_risk = not sim_config.mandate.reduces_only
        facts = {
            "an alpha": market.has_alpha and adds_risk,
            "orders of several lots": sim_config.mandate.order_lots > 1 and adds_risk,
            "rules with limit orders": not adds_risk and sim_config.can_rest,
        }
        self.provides = {name for name, holds in facts.items() if holds}

    @property
    def is_unseen(self) -> bool:
        return bool(self.placement and self.placement.is_unseen)

    def _own_spans(self, market: Market) -> tuple[Splits | Span, NDArray[Any] | None]:
        """With the first rows of the test's days, where other folds bring those up to enough blocks."""
        settings, trained = self.config.settings, self.trained
        if trained and trained["seen"]["sha256"] != market.sha256:
            return unseen_span(
                market, trained["seen"], settings.episode.steps(market.feed.snapshot_interval)
            ), None
        splits, days = split_by_settings(market, settings.splits, settings.episode)
        return splits, days if (settings.splits.folds or 0) * len(days) >= enough_days(market) else None

    @cached_property
    def held_out(self) -> HeldOut:
        backtest, grid = (
            self.config.settings.backtest,
            self.placement.grids["test"] if self.placement else None,
        )
        return HeldOut(
            self.sim_config, self.spans["test"], backtest, self._block_rows, self._impact_fits(), grid
        )

    @property
    def scales(self) -> dict[str, Any]:
        """All of a checkpoint that belongs to the instrument."""
        sim_config, market = self.sim_config, self.sim_config.market
        stop = self.spans["test"].rows.start if "test" in self.spans else len(market)
        return {
            "exact_queues": sim_config.shape.has_exact_queues,
            "impact": list(sim_config.costs.impact),
            "reaction": sim_config.costs.reaction and tuple(sim_config.costs.reaction),
            "scaler": asdict(sim_config.scaler),
            "tick_nano": int(market.feed.tick_nano),
            "lot_size": float(market.feed.lot_size),
            "sizes": self.sizes,
            "seen": fingerprint(market, range(self.spans["train"].rows.start, stop))
            | {"is_venue_known": True},
        }

    @cached_property
    def bps_a_result(self) -> float:
        """At the usual price of the training span."""
        sim_config, mandate = self.sim_config, self.sim_config.mandate
        price = np.abs(sim_config.market.mid_ticks[self.tuning_span.starts]).mean()
        return float(BPS / max(price, 1) / (1 if mandate.opening_lots else mandate.max_position))

    def tune_rules(self) -> None:
        """Before training, so that a benchmark that cannot play is refused early."""
        if self.task.benchmark not in (BEST, *self.rules):
            raise FoxrlError(
                f"task.benchmark={self.task.benchmark} does not play with these sizes and this data. Choose "
                f"{BEST}, or one of {', '.join(self.rules)}."
            )

    def work_out_rules(self, helper: int) -> None:
        """All that is cached. A second helper leaves the teacher to the first."""
        _ = self.tuned, helper or self.placement or self.trained or self.teacher, self.baselines, self.twins

    def detached(self) -> "PreparedMarket":
        """A copy for another process, which unpacks only the rows that it plays."""
        other, sim_config = copy(self), self.sim_config
        other.sim_config = replace(sim_config, market=sim_config.market.changed(), keeps_whole=False)
        return other

    def _impact_fits(self) -> tuple[float, float] | None:
        """The usual one and the highest, for the stress cases."""
        market = self.sim_config.market
        with suppress(CannotFit):
            if not market.feed.synthetic:
                return usual_and_highest(market, self.tuning_span.rows)
        return None

    @cached_property
    def twins(self) -> dict[str, Any] | None:
        """How true the simulator is on the validation span."""
        market, reaction = self.sim_config.market, self.sim_config.costs.reaction
        if not market.has_order_ids or "validation" not in self.spans:
            return None
        return self.rule_cache.get(
            "twins", lambda: check_twins(market, self.spans["validation"].rows, reaction)
        )

    @property
    def tuning_span(self) -> Span:
        """Other data has none for training. The rules then get the test's own rows, which helps them."""
        return self.spans.get("train") or self.spans["test"]

    def tuning_starts(self) -> NDArray[Any]:
        return self.sim_config.episodes_from(self.tuning_span.spread_starts(_TUNING_EPISODES))

    def validation_starts(self) -> NDArray[Any]:
        episodes = self.config.settings.training.validation_episodes
        return self.sim_config.episodes_from(self.spans["validation"].spread_starts(episodes))

    @cached_property
    def forecast(self) -> Forecast | None:
        train = self.spans["train"]
        return fit_forecast(self.sim_config, train.rows, self.spans.get("validation", train).rows)

    @cached_property
    def inputs_xxh3(self) -> str:
        """A loader need not name its files, so this covers all that the policy sees."""
        digest, market = xxhash.xxh3_128(), self.sim_config.market
        own = market.signals.alpha_logit, *market.signals.columns.values()
        for array in (market.rows, *own, *map(market.computed.get, market.inputs)):
            if array is not None:
                digest.update(np.ascontiguousarray(array).view(np.uint8).data)
        return digest.hexdigest()

    @cached_property
    def tuned(self) -> dict[str, Any]:
        """The rules' settings. Those stored with a policy may not suit another fee, size or stock."""
        return self.rule_cache.get("tuned", self._tune, is_shared=True)

    def _tune(self) -> dict[str, Any]:
        return self.task.tune(self.sim_config, self.tuning_starts(), self.rule_cache.get_all)

    @cached_property
    def rules(self) -> dict[str, Rule]:
        return dict(self.task.rules(self.sim_config, self.tuned))

    @cached_property
    def teacher(self) -> Teacher | None:
        if not (fit := getattr(self.task, "teacher", None)):
            return None
        name = f"teacher {getattr(self.task, 'learn_from', None)}"
        found = self.rule_cache.get(name, lambda: fit(self.sim_config, self.tuned, self.tuning_starts()))
        teacher = TypeAdapter(Teacher).validate_python(found) if found else None
        if teacher and teacher.imitates:
            log.info("The policy first learns to imitate the baseline %s.", teacher.imitates)
        return teacher

    @cached_property
    def baselines(self) -> Baselines:
        now_doing("playing the rules")

        def play() -> Any:
            return plain_values(
                play_baselines(self.held_out, self.task, self.tuned, self.benchmark, self.tuning_span.rows)
            )

        return TypeAdapter(Baselines).validate_python(self.rule_cache.get("played", play))

    @cached_property
    def benchmark(self) -> str | None:
        if self.task.benchmark != BEST:
            return self.task.benchmark
        if "validation" in self.spans:
            choose = partial(best_rule, self.sim_config, self.rules, self.validation_starts(), BASELINES_KEY)
            return str(self.rule_cache.get("benchmark", choose))
        return None  # without a validation span, the policy must beat every rule

    def benchmark_lessons(self) -> Lessons:
        starts = self.tuning_starts()
        name = self.benchmark or best_rule(self.sim_config, self.rules, starts, BASELINES_KEY)
        return lessons_of(self.sim_config, self.rules[name], starts)

    def lead_on_validation(self, rewards: NDArray[Any], scale: float = 1) -> tuple[Blocks, BlockSums]:
        """Over the benchmark, whose rewards the `scale` brings to the same unit."""
        sim_config, starts = self.sim_config, self.validation_starts()
        market, grid = sim_config.market, self.placement.grids["validation"] if self.placement else None
        blocks = Blocks(
            starts, sim_config.horizon, market.row_ns, None, enough_days(market), market.calendar, grid
        )
        theirs = play_rule(sim_config, self.rules[str(self.benchmark)], starts, BASELINES_KEY).rewards
        return blocks, blocks.add_up(rewards - scale * theirs)

    @cached_property
    def rule_cache(self) -> RuleCache:
        sim_config = self.sim_config
        spans = {name: (span.rows, len(span.starts)) for name, span in self.spans.items()}
        data = self.inputs_xxh3, sorted(sim_config.market.feed.sources.values()), self.files
        grid = self.placement and self.placement.grids["test"]
        terms = sim_config.mandate, sim_config.costs, grid  # in lots, which the settings alone do not tell
        return RuleCache(self.config, (data, spans, sim_config.scaler, sim_config.inputs, terms))
