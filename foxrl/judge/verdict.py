"""Whether a policy is any good, from its test episodes and those of the baselines."""

from collections.abc import Mapping
from typing import Any

from foxrl.judge import result_split
from foxrl.judge.evidence import Evidence, Trading
from foxrl.judge.intervals import ENOUGH_BLOCKS, Estimate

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
        pass_q_spread pass_entropy pass_rvr pass_early all_pass kc_log kc_floors flowmap
        """.split()  # noqa: SIM905
    ),
}

# Keys that only a task on a market fills in.
MARKET_KEYS = dict.fromkeys(
    """
    optimum test_trade_rate test_lots_per_episode result_split limit_orders break_even_fee_ticks stress
    test_completion_rate fee_ticks latency_us pruned_actions
    """.split()  # noqa: SIM905
)


def judge(evidence: Evidence) -> dict[str, Any]:
    blocks, block_sums, benchmark, plain_rules, unit, trading, doubt = evidence
    policy = block_sums["policy"]
    test = {name: blocks.estimate(sums) for name, sums in block_sums.items()}
    versus = {name: blocks.estimate(policy - sums) for name, sums in block_sums.items() if name != "policy"}
    conclusive = blocks.count >= ENOUGH_BLOCKS and not doubt
    best_rule = max(plain_rules, key=lambda name: test[name].mean)
    who = "the policy" if len(policy.sums) == 1 else f"the mean of {len(policy.sums)} seeds"
    verdict, reason = (
        ("inconclusive", doubt) if doubt else _decide(versus[benchmark], blocks.count, who, benchmark, unit)
    )
    return {
        "format": FORMAT,
        "verdict": verdict,
        "reason": reason,
        "unit": unit,
        "benchmark": benchmark,
        "test": {name: estimate._asdict() for name, estimate in test.items()},
        "policy_minus": {name: estimate._asdict() for name, estimate in versus.items()},
        "best_rule": best_rule,
        "beats_best_rule": conclusive and versus[best_rule].above_zero,
        "test_episodes": blocks.episodes,
        "test_blocks": blocks.count,
        "test_blocks_are_days": blocks.are_days,
    } | (_on_market(trading, test, blocks.episodes * len(policy.sums)) if trading else MARKET_KEYS)


def _on_market(trading: Trading, test: Mapping[str, Estimate], episodes: int) -> dict[str, Any]:
    counts, mean, optimum = trading.counts, test["policy"].mean, None
    if trading.optimum is not None:
        best = test["optimum"].mean
        optimum = {"expected": trading.optimum, "share": mean / best if best > 0 else None}
    lots = counts["lots_traded"] / episodes
    return {
        "optimum": optimum,
        "test_trade_rate": counts["orders_acted"] / counts["decisions"],
        "test_lots_per_episode": lots,
        **result_split.summary(counts, episodes * trading.lots_a_result),
        # The policy does not see the fee, so its result is linear in it.
        "break_even_fee_ticks": trading.fee_ticks + mean * trading.lots_a_result / lots if lots else None,
        "stress": [
            {
                "case": case,
                "policy": blocks.estimate(policy)._asdict(),
                "minus_benchmark": blocks.estimate(policy - benchmark)._asdict(),
            }
            for case, (blocks, policy, benchmark) in trading.stress.items()
        ],
    }


def digits_for(*values: float | None) -> int:
    """Costs a lot are fractions of a tick."""
    return 3 if max(abs(value or 0) for value in values) < 2 else 2


def _decide(edge: Estimate, blocks: int, who: str, benchmark: str, unit: str) -> tuple[str, str]:
    if blocks < ENOUGH_BLOCKS:
        return "inconclusive", (
            f"The test span holds {blocks} of the {ENOUGH_BLOCKS} independent blocks that a verdict needs, "
            "so give it more data or a shorter horizon."
        )
    mean, low, high = (f"{value:+.{digits_for(*edge)}f}" for value in edge)
    interval = f"{mean} {unit} (95% interval {low} to {high})"
    if edge.above_zero:
        return "pass", f"On held-out data {who} beats {benchmark} by {interval}."
    if edge.low == edge.high == 0:
        return "fail", f"On held-out data {who} earns exactly what {benchmark} does."
    return "fail", f"On held-out data {who} is not shown to beat {benchmark}: it differs by {interval}."
