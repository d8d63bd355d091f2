"""Plays the test span with the chosen policies, and everything that they are compared with."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from foxrl.backtest.blotter import Blotter
from foxrl.backtest.cost_sheet import cost_sheet
from foxrl.backtest.maker_sheet import maker_sheet
from foxrl.backtest.replaying import journal_of
from foxrl.backtest.sample import sample_episode
from foxrl.backtest.stress import harder_cases
from foxrl.backtest.volume import traded_by_others
from foxrl.baselines.play import play_rule, play_rules
from foxrl.config.schema import BacktestSettings
from foxrl.cores import usable_cores
from foxrl.envs.task import Task
from foxrl.files import whole_file
from foxrl.judge.costs import CostSheet
from foxrl.judge.evidence import Days, Evidence, Stressed, Trading
from foxrl.judge.intervals import ENOUGH_BLOCKS, ENOUGH_DAYS, Blocks, BlockSums
from foxrl.learn.agent import Policy
from foxrl.learn.engines.base import Engine, MarketEngine
from foxrl.market.rows import Market
from foxrl.market.splits import Span
from foxrl.seeds import BASELINES_KEY
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.simulator import Outcome
from foxrl.store.folder import BLOTTER

_MOST_THREADS = 8

_Case = tuple[str, Sequence[Stressed]]


def enough_days(market: Market) -> int:
    """To be the blocks. A synthetic market's days are alike, and so no better than other blocks."""
    return ENOUGH_BLOCKS if market.feed.synthetic else ENOUGH_DAYS


class Candidate(NamedTuple):
    policy: Policy
    untrained: Policy
    variants: Mapping[str, tuple[Policy, Engine]]
    folder: Path

    def play(self, engine: Engine, starts: NDArray[Any]) -> dict[str, Any]:
        """The results of "policy", of each variant, and of "untrained"."""
        players = {"policy": (self.policy, engine), **self.variants, "untrained": (self.untrained, engine)}
        played = {
            (policy, its_engine): policy.play(its_engine, starts)
            for policy, its_engine in dict.fromkeys(players.values())
        }
        return {name: played[player] for name, player in players.items()}


@dataclass(frozen=True)
class Backtest:
    """What does not depend on the policy is played once for all candidates."""

    task: Task
    tuned: Mapping[str, Any]  # the baselines' settings
    settings: BacktestSettings
    threads: int | None
    engine: MarketEngine
    span: Span
    benchmark: str | None  # None: whichever plain rule does best on this very span
    days: NDArray[Any] | None = None  # their first rows, where other spans bring them up to enough blocks

    def evidence(self, candidates: Sequence[Candidate]) -> list[Evidence]:
        """Writes the blotters too."""
        sim_config, settings, task = self.engine.sim_config, self.settings, self.task
        market, starts = sim_config.market, self._starts(settings.test_episodes)
        blocks, rules = self._blocks(starts), task.rules(sim_config, self.tuned)
        outcomes = play_rules(sim_config, list(rules.values()), starts, BASELINES_KEY)
        baselines = {
            name: blocks.add_up(outcome.money) for name, outcome in zip(rules, outcomes, strict=True)
        }
        benchmark = self.benchmark or max(baselines, key=lambda name: baselines[name].sums.sum())
        rested = int(outcomes[list(rules).index(benchmark)].ledger["maker_lots"].sum())
        traded = traded_by_others(sim_config, starts)
        volume = {"visible_volume": int(traded.lots.sum())} if market.has_queues else {}
        days = None if market.feed.synthetic else Days(blocks.days, settings.min_test_days, blocks.covered_ns)
        mandate, fee_ticks = sim_config.mandate, sim_config.costs.taker_fee_ticks
        optimum, expected = {}, None
        known = getattr(task, "optimum", None) if not sim_config.shape.has_impact else None
        if best := known and known(sim_config):
            optimum["optimum"], expected = (
                blocks.add_up(play_rule(sim_config, best[0], starts).money),
                best[1],
            )

        def costs_of(outcome: Outcome, rollout_params: RolloutParams) -> CostSheet:
            journal = journal_of(sim_config, starts, outcome, rollout_params)
            return cost_sheet(sim_config, starts, outcome, journal, traded)

        costed = zip(rules, outcomes, strict=True) if mandate.opening_lots else ()
        rules_costs = {name: costs_of(outcome, RolloutParams(BASELINES_KEY)) for name, outcome in costed}
        making = {
            name: maker_sheet(sim_config, starts, outcome, RolloutParams(BASELINES_KEY))
            for name, outcome in zip(rules, outcomes, strict=True)
            if sim_config.makes_a_market
        }

        def evidence_of(index: int, outcomes: Mapping[str, Outcome], sample: Mapping[str, Any]) -> Evidence:
            played = outcomes["policy"]
            candidate, blotter = candidates[index], Blotter(sim_config, starts, played.accounts["parent"])
            stress = {case: stressed[index] for case, stressed in cases.items()}
            with whole_file(candidate.folder / BLOTTER) as file:
                blotter.write(file, journal_of(sim_config, starts, played, candidate.policy.rollout_params))
            learnt = {name: blocks.add_up(outcome.money) for name, outcome in outcomes.items()}
            untrained = {"untrained": learnt.pop("untrained")}
            block_sums = learnt | baselines | untrained | optimum
            counts = (
                blotter.counts()
                | volume
                | {
                    "decisions": int(played.lengths.sum()),
                    "orders_acted": int(played.accounts["orders_acted"].sum()),
                    "lots_traded": int(played.accounts["lots_traded"].sum()),
                    "parent_lots": int(played.accounts["parent"]["lots"].sum()),
                    "resting_lots": int(blotter.counts()["limit_lots"]) + rested,
                }
            )
            trading = Trading(
                counts, mandate.lots_a_result, fee_ticks, expected, stress, sample, days, market.feed.matching
            )
            if rules_costs:
                costs = {"policy": costs_of(played, candidate.policy.rollout_params)} | rules_costs
                trading = trading._replace(costs=costs)
            if making:
                own = maker_sheet(sim_config, starts, played, candidate.policy.rollout_params)
                trading = trading._replace(making={"policy": own} | making)
            return Evidence(blocks, block_sums, benchmark, list(rules), task.unit, trading)

        cases = dict(self._stress([candidate.policy for candidate in candidates], benchmark))
        if self.engine.device.type == "cuda":
            gc.collect()  # the stress cases' engines: PyCUDA frees only on the thread that allocated
        # A blotter takes far longer than a GPU's plays. Large market data would be unpacked for each thread.
        threads = self.threads or min(usable_cores(), _MOST_THREADS) if sim_config.data_loader.is_small else 1
        pending: list[Future[Evidence]] = []
        with ThreadPoolExecutor(threads) as pool:
            for index, candidate in enumerate(candidates):
                if index >= threads:
                    pending[index - threads].result()  # so that outcomes do not pile up
                results = candidate.play(self.engine, starts)
                sample = sample_episode(sim_config, starts, results["policy"], candidate.policy)
                pending.append(pool.submit(evidence_of, index, results, sample))
        return [future.result() for future in pending]

    def _stress(self, policies: Sequence[Policy], benchmark: str) -> Iterator[_Case]:
        """Case by case, each for all policies."""
        settings, task, usual = self.settings, self.task, self.engine.sim_config
        if not settings.stress_episodes:
            return
        starts = self._starts(min(settings.stress_episodes, settings.test_episodes))
        whole, is_early = self._blocks(starts), starts < starts[len(starts) // 2]

        def play(sim_config: SimConfig, *views: tuple[str, Blocks, Any]) -> Iterator[_Case]:
            engine = self.engine
            if sim_config is not usual:
                holds_data = len(policies) > 1 and sim_config.data_loader.is_small
                engine = type(engine)(
                    sim_config, policies[0].network, engine.selector, holds_data, engine.threads
                )

            def tallies(outcome: Any) -> list[BlockSums]:
                return [blocks.add_up(outcome.money[episodes]) for _, blocks, episodes in views]

            rule = task.rules(sim_config, self.tuned)[benchmark]
            ruled = tallies(play_rule(sim_config, rule, starts, BASELINES_KEY))
            played = [tallies(policy.play(engine, starts)) for policy in policies]
            for index, (case, blocks, _) in enumerate(views):
                yield case, [Stressed(blocks, sums[index], ruled[index]) for sums in played]

        halves = (("first half", is_early), ("second half", ~is_early)) if is_early.any() else ()
        yield from play(
            usual,
            ("as tested", whole, ...),
            *((case, self._blocks(starts[in_half]), in_half) for case, in_half in halves),
        )
        for case, harder in harder_cases(usual):
            yield from play(harder, (case, whole, ...))

    def _starts(self, most: int) -> NDArray[Any]:
        return self.engine.sim_config.episodes_from(self.span.spread_starts(most))

    def _blocks(self, starts: NDArray[Any]) -> Blocks:
        sim_config = self.engine.sim_config
        market = sim_config.market
        return Blocks(
            starts, sim_config.horizon, market.row_ns, self.days, enough_days(market), market.calendar
        )
