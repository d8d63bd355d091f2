"""Plays the test span with the chosen policy, and everything that it is compared with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.files import whole_file
from foxrl.judge.blotter import Blotter
from foxrl.judge.intervals import Blocks
from foxrl.judge.verdict import judge
from foxrl.learn.agent import Policy
from foxrl.learn.engines.base import MarketEngine
from foxrl.market.splits import Span
from foxrl.run.folder import BLOTTER
from foxrl.run.plan import Plan
from foxrl.sim.draws import Stream, stream_key
from foxrl.sim.environment import Environment, Outcome
from foxrl.sim.orders import any_limit_order
from foxrl.sim.replaying import journal_of
from foxrl.sim.rules import play_rule, play_rules
from foxrl.sim.trading_rules import follow_optimum

_MORE_FEE_TICKS, _MORE_LATENCY_NS, _TIMES_THE_SIZE = 0.25, 5_000_000, 5


@dataclass(frozen=True)
class Examination:
    plan: Plan
    engine: MarketEngine
    policy: Policy
    tuned: Mapping[str, Any]
    span: Span

    def verdict(self, untrained: Policy, folder: Path) -> dict[str, Any]:
        """Writes the blotter too."""
        environment, settings, task = self.engine.environment, self.plan.settings, self.plan.parts["task"]
        market, starts = environment.market, self._starts(settings.test_episodes)
        key = stream_key(settings.seed, Stream.BASELINES)
        played = _play(self.engine, self.policy, starts)
        rules = task.baselines(environment, self.tuned)
        outcomes = {
            "policy": played,
            **dict(zip(rules, play_rules(environment, list(rules.values()), starts, key), strict=True)),
            "untrained": _play(self.engine, untrained, starts),
        }

        optimum = None
        if market.feed.optimum and environment.max_position == 1 and not environment.executes:
            known = market.feed.optimum(market, environment.horizon, settings.fee_ticks)
            outcomes["optimum"] = play_rule(environment, follow_optimum(known), starts)
            reached, best = (outcomes[name].returns.mean() for name in ("policy", "optimum"))
            optimum = {"expected": known.expected_ticks, "share": float(reached / best) if best > 0 else None}

        blotter = Blotter(environment, starts)
        with whole_file(folder / BLOTTER) as file:
            blotter.write(file, journal_of(environment, starts, played, self.policy.steering))
        lots = float(played.accounts["lots_traded"].mean())
        # The policy does not see the fee, so its result is linear in it.
        spare_fee = float(played.returns.mean()) * environment.lots_a_result / lots if lots else None
        rewards = {name: outcome.rewards for name, outcome in outcomes.items()}
        return judge(rewards, self._blocks(starts), task.benchmark, rules, task.unit) | {
            "optimum": optimum,
            "test_trade_rate": played.trade_rate,
            "test_lots_per_episode": lots,
            **blotter.summary(),
            "break_even_fee_ticks": None if spare_fee is None else settings.fee_ticks + spare_fee,
            "stress": list(self._stress()),
        }

    def _stress(self) -> Iterator[dict[str, Any]]:
        settings, task, usual = self.plan.settings, self.plan.parts["task"], self.engine.environment
        if not settings.stress_episodes:
            return
        starts = self._starts(min(settings.stress_episodes, settings.test_episodes))

        def play(environment: Environment) -> NDArray[Any]:
            engine = self.engine
            if environment is not usual:
                engine = type(engine)(environment, self.policy.network, engine.selector, for_long=False)
            benchmark = play_rule(
                environment, task.baselines(environment, self.tuned)[task.benchmark], starts
            )
            return np.array([_play(engine, self.policy, starts).rewards, benchmark.rewards])

        def row(case: str, rewards: NDArray[Any], blocks: Blocks) -> dict[str, Any]:
            policy, benchmark = rewards
            estimates = {
                "policy": blocks.estimate(policy),
                "minus_benchmark": blocks.estimate(policy - benchmark),
            }
            return {"case": case} | {name: estimate._asdict() for name, estimate in estimates.items()}

        as_tested, is_early = play(usual), starts < starts[len(starts) // 2]
        whole = self._blocks(starts)
        yield row("as tested", as_tested, whole)
        if is_early.any():
            for case, half in (("first half", is_early), ("second half", ~is_early)):
                yield row(case, as_tested[:, half], self._blocks(starts[half]))
        for case, changes in _harder_cases(usual):
            yield row(case, play(replace(usual, **changes)), whole)

    def _starts(self, most: int) -> NDArray[Any]:
        return self.engine.environment.episodes_from(self.span.spread_starts(most))

    def _blocks(self, starts: NDArray[Any]) -> Blocks:
        environment, key = self.engine.environment, stream_key(self.plan.settings.seed, Stream.BOOTSTRAP)
        return Blocks(starts, environment.horizon, environment.market.row_ns, key)


def _play(engine: MarketEngine, policy: Policy, starts: NDArray[Any]) -> Outcome:
    return engine.play(policy.network, starts, policy.steering)[0]


def _harder_cases(usual: Environment) -> Iterator[tuple[str, dict[str, Any]]]:
    fee_ticks = max(2 * usual.costs.fee_ticks, _MORE_FEE_TICKS)
    yield f"fee_ticks={fee_ticks:g}", {"costs": usual.costs._replace(fee_ticks=fee_ticks)}
    latency_ns = max(2 * usual.costs.latency_ns, _MORE_LATENCY_NS)
    yield f"latency_us={latency_ns / 1000:g}", {"costs": usual.costs._replace(latency_ns=latency_ns)}
    sizes = {"lots": _TIMES_THE_SIZE * usual.lots, "max_position": _TIMES_THE_SIZE * usual.max_position}
    yield f"{_TIMES_THE_SIZE} times the size", sizes
    if any_limit_order(usual.orders) and usual.market.has_queues:
        for name, fill in getattr(usual.fill, "alternatives", dict)().items():
            yield f"{name} queue", {"fill": fill}
