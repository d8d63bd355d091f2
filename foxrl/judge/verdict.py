"""Whether a policy is any good, from its test episodes and those of the baselines."""

from collections.abc import Mapping
from typing import Any

from foxrl.judge import result_split
from foxrl.judge.doubts import doubts, participation
from foxrl.judge.evidence import Evidence, Trading
from foxrl.judge.finding import find, short_span
from foxrl.judge.intervals import Estimate

FORMAT = 1

# Keys that every verdict.json has. The plugins to which they apply fill them in.
PLUGIN_KEYS: dict[str, Any] = {
    "c51": False,
    "c51_n_atoms": 0,
    "c51_vmin": 0,
    "c51_vmax": 0,
    **dict.fromkeys(
        """
        learner n_episodes lr eps_start eps_end gamma alpha_m tau reward_scale target_update_every grad_clip
        trade_rate_target final_stacker_threshold final_trade_rate_observed_ema
        final_stacker_kelly_attenuation q_init_norm
        q_spread_ema action_entropy_ema return_vs_random_ema early_q_movement_ema
        pass_q_spread pass_entropy pass_rvr pass_early all_pass kc_log kc_floors flowmap budget
        """.split()  # noqa: SIM905
    ),
}

# Keys that only a task on a market fills in.
MARKET_KEYS = dict.fromkeys(
    """
    optimum test_trade_rate test_lots_per_episode result_split limit_orders break_even_fee_ticks stress
    test_completion_rate test_unfilled_share fee_ticks latency_us pruned_actions
    maker_fee_ticks taker_fee_ticks impact participation test_days earlier_looks rules cost_analysis
    maker_analysis
    """.split()  # noqa: SIM905
)


def judge(evidence: Evidence) -> dict[str, Any]:
    blocks, block_sums, benchmark, plain_rules, unit, trading, _ = evidence
    policy = block_sums["policy"]
    test = {name: blocks.estimate(sums) for name, sums in block_sums.items()}
    versus = {name: blocks.estimate(policy - sums) for name, sums in block_sums.items() if name != "policy"}
    best_rule = max(plain_rules, key=lambda name: test[name].mean)
    verdict, reason = _decide(evidence, best_rule)
    return {
        "format": FORMAT,
        "verdict": verdict,
        "reason": reason,
        "unit": unit,
        "benchmark": benchmark,
        "test": {name: estimate._asdict() for name, estimate in test.items()},
        "policy_minus": {name: estimate._asdict() for name, estimate in versus.items()},
        "best_rule": best_rule,
        "beats_best_rule": verdict != "inconclusive" and versus[best_rule].above_zero,
        "test_episodes": blocks.episodes,
        "test_blocks": blocks.count,
        "test_blocks_are_days": blocks.are_days,
    } | (_on_market(trading, test, blocks.episodes * len(policy.sums)) if trading else MARKET_KEYS)


def _decide(evidence: Evidence, best_rule: str) -> tuple[str, str]:
    if evidence.doubt:
        return "inconclusive", evidence.doubt
    passes, text = find(evidence, best_rule)
    if causes := list(doubts(evidence)):
        return "inconclusive", " ".join([text, "This test cannot give a pass or a fail.", *causes])
    if passes:
        return "pass", text + short_span(evidence.trading.days if evidence.trading else None)
    return "fail", text


def _on_market(trading: Trading, test: Mapping[str, Estimate], episodes: int) -> dict[str, Any]:
    counts, mean, optimum = trading.counts, test["policy"].mean, None
    if trading.optimum is not None:
        best = test["optimum"].mean
        optimum = {"expected": trading.optimum, "share": mean / best if best > 0 else None}
    lots, before_fees = (
        counts["lots_traded"] / episodes,
        mean * trading.lots_a_result - counts.get("fees", 0) / episodes,
    )
    return {
        "optimum": optimum,
        "test_trade_rate": counts["orders_acted"] / counts["decisions"],
        "test_lots_per_episode": lots - counts.get("unfilled_lots", 0) / episodes,
        **result_split.summary(counts, episodes * trading.lots_a_result),
        # The policy does not see the fee, so its result is linear in it.
        "break_even_fee_ticks": before_fees / lots if lots else None,
        "participation": participation(counts),
        "test_days": trading.days and trading.days.held,
        "cost_analysis": trading.costs and {name: sheet.summary() for name, sheet in trading.costs.items()},
        "maker_analysis": trading.making and {name: own.summary() for name, own in trading.making.items()},
        "stress": [
            {
                "case": case,
                "policy": blocks.estimate(policy)._asdict(),
                "minus_benchmark": blocks.estimate(policy - benchmark)._asdict(),
            }
            for case, (blocks, policy, benchmark) in trading.stress.items()
        ],
    }
