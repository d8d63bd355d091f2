"""The data of a run, made ready to trade on, and what plain rules make of it. None of this needs torch."""

import hashlib
import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from foxrl.backtest.baselines import Baselines, play_baselines
from foxrl.backtest.episodes import HeldOut, enough_days
from foxrl.backtest.leakage import check_inputs, doubt_of_span, unseen_span
from foxrl.baselines.play import Rule, best_rule
from foxrl.baselines.teacher import Teacher
from foxrl.config.run import RunConfig
from foxrl.config.schema import BEST, Impact
from foxrl.envs.market import set_up_task
from foxrl.errors import FoxrlError
from foxrl.fills.impact_fit import USUAL_HALF_LIFE_NS, CannotFit, fit_ticks_per_lot
from foxrl.forking import Forked
from foxrl.learn.forecast import Forecast, fit_forecast
from foxrl.market.features.computing import with_features
from foxrl.market.opening import open_market, split_by_settings
from foxrl.market.scaler import Scaler
from foxrl.market.splits import Span, Splits
from foxrl.seeds import BASELINES_KEY
from foxrl.store.provenance import CORRECTED, RULES

log = logging.getLogger(__name__)

MARKET_SLOTS = ("loader", "task", "actions", "fill", "impact", "reward")
_TUNING_EPISODES = 512
_Study = tuple[dict[str, Any], Teacher | None, Baselines]


class PreparedMarket:
    """`parts` has the plugins of the `MARKET_SLOTS`. With `trained`, it is only for judging that policy."""

    def __init__(
        self, config: RunConfig, parts: Mapping[str, Any], trained: Mapping[str, Any] | None = None
    ) -> None:
        settings = self._settings = config.settings
        self.parts, self.task, self._trained = parts, parts["task"], trained
        self._task_settings = {**config.choices["task"].settings, "benchmark": None}
        self._study: Forked[_Study] | None = None
        self._fit: Forked[Forecast | None] | None = None
        market = with_features(open_market(parts["loader"], settings.signals), settings.signals.features.use)
        spans: Splits | Span
        block_rows = None
        if trained is None or trained["seen"]["sha256"] == market.sha256:
            spans, test_days = split_by_settings(market, settings.splits, settings.episode)
            if (settings.splits.folds or 0) * len(test_days) >= enough_days(market):
                block_rows = test_days
            self.spans: dict[str, Span] = spans._asdict()
        else:
            horizon = settings.episode.steps(market.feed.snapshot_interval)
            spans = unseen_span(market, trained["seen"], horizon)
            self.spans = {"test": spans}
        if trained:
            check_inputs(market, trained)
            if trained.get("rules") != RULES:
                log.warning("This policy was trained %s", CORRECTED)
        scaler = Scaler(**trained["scaler"]) if trained else None
        sim_config, self.files, self.doubts = set_up_task(parts, settings.episode, market, spans, scaler)
        if trained and (doubt := doubt_of_span(market, trained["seen"], self.spans["test"].rows)):
            self.doubts.append(doubt)
        self.sim_config = sim_config
        self.held_out = HeldOut(
            sim_config, self.spans["test"], settings.backtest, block_rows, self._uncharged_impact()
        )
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
        if sim_config.mandate.opening_lots > 1 and not trained and config.name_in("actions") == "full":
            log.info("Try actions=desk: actions=full lacks orders that the best baselines send.")

    def unpack(self) -> None:
        """What all later work needs, so that copies of the process share it."""
        self.sim_config.data_loader.windows(self.held_out.trial.starts)

    def work_ahead(self) -> None:
        """On other cores, while this process does something else."""
        self._study = Forked(self._study_rules)
        self._fit = Forked(self._fit_forecast)

    def close(self) -> None:
        for work in (self._study, self._fit):
            if work:
                work.close()

    def catch_up(self) -> None:
        """Takes what was worked out ahead about the rules."""
        study, self._study = self._study, None
        if study:
            self.tuned, self.teacher, self.baselines = study.result()
        if not self._trained:  # an export has no use for the rules
            self._require_benchmark()

    def _uncharged_impact(self) -> Impact | None:
        market = self.sim_config.market
        if not (self.sim_config.shape.has_impact or market.feed.synthetic):
            with suppress(CannotFit):
                return Impact(fit_ticks_per_lot(market, self._tuning_span.rows), USUAL_HALF_LIFE_NS)
        return None

    @property
    def _tuning_span(self) -> Span:
        """Other data has none for training. The rules then get the test's own rows, which helps them."""
        return self.spans.get("train", self.spans["test"])

    def _study_rules(self) -> _Study:
        self._require_benchmark()
        return self.tuned, self.teacher, self.baselines

    def _require_benchmark(self) -> None:
        if self.task.benchmark != BEST and self.task.benchmark not in self.rules:
            raise FoxrlError(
                f"task.benchmark={self.task.benchmark} does not play with these sizes and this data. Choose "
                f"{BEST}, or one of {', '.join(self.rules)}."
            )

    def tuning_starts(self) -> NDArray[Any]:
        return self.sim_config.episodes_from(self._tuning_span.spread_starts(_TUNING_EPISODES))

    def validation_starts(self) -> NDArray[Any]:
        episodes = self._settings.training.validation_episodes
        return self.sim_config.episodes_from(self.spans["validation"].spread_starts(episodes))

    @cached_property
    def forecast(self) -> Forecast | None:
        return self._fit.result() if self._fit else self._fit_forecast()

    @cached_property
    def tuned(self) -> dict[str, Any]:
        """The rules' settings. Those stored with a policy may not suit another fee, size or stock."""
        sim_config, starts = self.sim_config, self.tuning_starts()
        market, queue = (
            sim_config.market,
            (type(sim_config.fill), sim_config.fill.queue_setting, sim_config.shape),
        )
        data = market.sha256, sorted(market.feed.sources.values()), market.instrument.depth, starts.tolist()
        terms = (
            RULES,
            data,
            sim_config.costs,
            sim_config.mandate,
            sim_config.horizon,
            queue,
            self._task_settings,
        )
        key = hashlib.sha256(repr(terms).encode()).hexdigest()
        if self._trained and self._trained["tuned"].get("terms_sha256") == key:
            return dict(self._trained["tuned"])
        return {**self.task.tune(sim_config, starts), "terms_sha256": key}

    @cached_property
    def rules(self) -> dict[str, Rule]:
        return dict(self.task.rules(self.sim_config, self.tuned))

    @cached_property
    def teacher(self) -> Teacher | None:
        teacher = getattr(self.task, "teacher", None)
        return teacher(self.sim_config, self.tuned, self.tuning_starts()) if teacher else None

    @cached_property
    def baselines(self) -> Baselines:
        return play_baselines(self.held_out, self.task, self.tuned, self._benchmark())

    def _benchmark(self) -> str | None:
        self._require_benchmark()
        if self.task.benchmark != BEST:
            return str(self.task.benchmark)
        if "validation" in self.spans:
            return best_rule(self.sim_config, self.rules, self.validation_starts(), BASELINES_KEY)
        return None  # other data has no validation span, so the policy must beat every rule

    def _fit_forecast(self) -> Forecast | None:
        return fit_forecast(self.sim_config, self.spans["train"].rows, self.spans["validation"].rows)
