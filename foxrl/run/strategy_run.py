"""The steps of a run that judges a user's own strategy. None needs torch."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from foxrl.backtest.strategies import (
    OwnPlayer,
    checksums_alone,
    checksums_in,
    doubt_of_batch,
    play_in_batches,
)
from foxrl.backtest.time_order import play_in_time_order
from foxrl.baselines.play import Rule, play_rule
from foxrl.baselines.strategy import Strategy, raised_by
from foxrl.config.idle import warn_of_idle_settings, warn_of_learning_settings
from foxrl.config.job import JobConfig
from foxrl.errors import FoxrlError
from foxrl.judge.pooling import JudgedRun
from foxrl.judge.verdict import verdict_on
from foxrl.market.splits import span_of
from foxrl.messages import in_turn
from foxrl.problems.instruments import Prepared
from foxrl.problems.testing import evidence_of, facts_of, origins_of, tested
from foxrl.run.writing import terms_of, write_beginning
from foxrl.sim.config import SimConfig
from foxrl.store.folder import BLOTTER, RunFolder
from foxrl.store.provenance import provenance

_TRIAL_EPISODES = 5


class StrategyRun:
    """It plays the test before the folder is claimed, so that a strategy that is refused leaves nothing."""

    def __init__(self, job: JobConfig, folder: Path, prepared: Prepared, strategy: Strategy) -> None:
        if job.config.is_external:
            raise FoxrlError(
                "A strategy is judged on a market. Choose task=trade, task=execute or task=quote."
            )
        self._job, self._folder, self._prepared, self._strategy = job, folder, prepared, strategy
        self._settings: dict[str, dict[str, Any]] = {symbol: {} for symbol in prepared}
        self._players: dict[str, OwnPlayer] = {}
        if strategy.is_function:  # on the very first rows, so that a fault shows before any long work
            sim_config = next(iter(prepared.values())).sim_config
            market, horizon = sim_config.market, sim_config.horizon
            starts = span_of(market, range(market.signals.first_row, len(market)), horizon).starts
            play_rule(sim_config, strategy.as_rule(sim_config), starts[:_TRIAL_EPISODES])
        if not job.folds:
            self._players = self._functions() if strategy.is_function else self._objects()

    def begin(self, folder: RunFolder) -> None:
        config, first = self._job.config, next(iter(self._prepared.values()))
        warn_of_idle_settings(config, self._job.overridden - {"precision"}, "cpu", first.provides)
        warn_of_learning_settings(self._job.overridden)
        origins = provenance(config, origins_of(self._prepared), is_evaluation=True, has_network=False)
        folder.claim()
        named = {"strategy": {"name": self._strategy.name, "sha256": self._strategy.sha256}}
        write_beginning(folder.path, self._job.to_store(), origins | named, first.files)

    def judged(self, load_seconds: float) -> list[JudgedRun]:
        (_, name, sha256), config = self._strategy, self._job.config
        (evidence,) = evidence_of(self._prepared, self._players.__getitem__, [self._folder / BLOTTER])
        seen_until = config.settings.splits.seen_until
        chosen = {
            symbol: {key: _plain(value) for key, value in own.items()}
            for symbol, own in self._settings.items()
        }
        about = {
            "name": name,
            "sha256": sha256,
            "kind": "function" if self._strategy.is_function else "baseline",
            "settings": chosen if len(chosen) > 1 else next(iter(chosen.values())),
            "seen_until": seen_until and seen_until.isoformat(),
        }
        keys = facts_of(self._prepared) | terms_of(config, "cpu", load_seconds)
        return [
            JudgedRun(
                ".", {}, verdict_on(evidence, keys | {"evaluation_of": name, "strategy": about}), evidence
            )
        ]

    def close(self) -> None:
        """It holds nothing open."""

    def _rule(self, symbol: str, sim_config: SimConfig) -> Rule:
        strategy, own = self._strategy, self._prepared[symbol]
        if strategy.is_function:
            return strategy.as_rule(sim_config)
        with raised_by(strategy.name):
            plugged = own.task.own_rule(sim_config, own.tuned, strategy.name, strategy.code)
        return raised_by(strategy.name)(plugged.at(self._settings[symbol]))

    def _functions(self) -> dict[str, OwnPlayer]:
        games = {
            symbol: (own.held_out.trial, self._rule(symbol, own.sim_config))
            for symbol, own in tested(self._prepared).items()
        }
        players = {}
        for symbol, tally in play_in_time_order(games).items():
            is_pure = np.array_equal(checksums_in(tally), checksums_in(play_in_batches(*games[symbol])))
            players[symbol] = OwnPlayer(partial(self._rule, symbol), tally, plays_batches=is_pure)
        return players

    def _objects(self) -> dict[str, OwnPlayer]:
        (code, name, _), players = self._strategy, {}
        for symbol, own in in_turn(tested(self._prepared).items(), "tuning your strategy"):
            studied = own.tuned
            with raised_by(name):
                plugged = own.task.own_rule(own.sim_config, studied, name, code)
                if plugged.choices is None:
                    raise FoxrlError(f"The choices of {name} are None: it cannot play with these settings.")
                self._settings[symbol] = plugged.tuned_on(own.tuning_starts())
        for symbol, own in tested(self._prepared).items():
            trial, rule = own.held_out.trial, self._rule(symbol, own.sim_config)
            alone, tally = checksums_alone(trial, rule), play_in_batches(trial, rule)
            if checksums_in(tally)[list(alone)].tolist() != list(alone.values()):
                own.doubts.append(doubt_of_batch(name).logged())
            players[symbol] = OwnPlayer(partial(self._rule, symbol), tally, plays_batches=True)
        return players


def _plain(value: Any) -> Any:
    """A choice may be any object, and JSON has no infinity."""
    value = value.item() if isinstance(value, np.generic) else value
    is_plain = isinstance(value, int | str | None) or (isinstance(value, float) and np.isfinite(value))
    return value if is_plain else repr(value)[:80]
