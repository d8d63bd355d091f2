"""Plays the test span, once, with the chosen policy and everything that it is compared with."""

from typing import Any

from foxrl.judge.intervals import Blocks
from foxrl.judge.verdict import judge
from foxrl.learn.agent import Policy
from foxrl.learn.engines.base import Engine
from foxrl.run.plan import Plan
from foxrl.run.world import World
from foxrl.sim.draws import Stream, stream_key
from foxrl.sim.rules import follow_optimum, play_rule, play_rules

_TUNING_EPISODES = 512


def judge_on_test_span(
    plan: Plan, world: World, engine: Engine, policy: Policy, untrained: Policy
) -> dict[str, Any]:
    environment, settings, task = world.environment, plan.settings, plan.parts["task"]
    market, starts = environment.market, world.splits.test.spread_starts(settings.test_episodes)
    rules = task.baselines(environment, world.splits.train.spread_starts(_TUNING_EPISODES))
    key = stream_key(settings.seed, Stream.BASELINES)
    outcomes = {
        "policy": policy.play(engine, starts),
        **dict(zip(rules, play_rules(environment, list(rules.values()), starts, key), strict=True)),
        "untrained": untrained.play(engine, starts),
    }

    optimum = None
    if market.feed.optimum and environment.max_position == 1:
        known = market.feed.optimum(market, environment.horizon, settings.fee_ticks)
        outcomes["optimum"] = play_rule(environment, follow_optimum(known), starts)
        reached, best = (outcomes[name].returns.mean() for name in ("policy", "optimum"))
        optimum = {"expected": known.expected_ticks, "share": float(reached / best) if best > 0 else None}

    blocks = Blocks(starts, environment.horizon, market.row_ns, stream_key(settings.seed, Stream.BOOTSTRAP))
    return judge(outcomes, blocks, task.benchmark, rules, task.unit) | {"optimum": optimum}
