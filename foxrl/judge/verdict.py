"""Whether a policy is any good, from its test episodes and those of the baselines."""

from collections.abc import Collection, Mapping
from typing import Any

from numpy.typing import NDArray

from foxrl.judge.intervals import ENOUGH_BLOCKS, Blocks, Estimate

FORMAT = 1

# Keys that every verdict.json has. The plugins to which they apply fill them in.
PLUGIN_KEYS: dict[str, Any] = {
    "c51": False,
    "c51_n_atoms": 0,
    "c51_vmin": 0,
    "c51_vmax": 0,
    **dict.fromkeys(
        """
        n_episodes lr eps_start eps_end gamma alpha_m tau reward_scale target_update_every grad_clip
        trade_rate_target final_stacker_threshold final_trade_rate_observed_ema
        final_stacker_kelly_attenuation q_init_norm
        q_spread_ema action_entropy_ema return_vs_random_ema early_q_movement_ema
        pass_q_spread pass_entropy pass_rvr pass_early all_pass kc_log
        """.split()  # noqa: SIM905
    ),
}

# Keys that only a task on a market fills in.
MARKET_KEYS = dict.fromkeys(
    """
    optimum test_trade_rate test_lots_per_episode result_split limit_orders break_even_fee_ticks stress
    fee_ticks latency_us pruned_actions
    """.split()  # noqa: SIM905
)


def judge(
    rewards: Mapping[str, NDArray[Any]],
    blocks: Blocks,
    benchmark: str,
    plain_rules: Collection[str],
    unit: str,
) -> dict[str, Any]:
    """`rewards` holds "policy" and everything that played the same episodes."""
    policy = rewards["policy"]
    test = {name: blocks.estimate(own) for name, own in rewards.items()}
    versus = {name: blocks.estimate(policy - own) for name, own in rewards.items() if name != "policy"}
    conclusive = blocks.count >= ENOUGH_BLOCKS
    best_rule = max(plain_rules, key=lambda name: test[name].mean)
    verdict, reason = _decide(versus[benchmark], blocks.count, benchmark, unit)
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
        "test_episodes": len(policy),
        "test_blocks": blocks.count,
        "test_blocks_are_days": blocks.are_days,
    } | MARKET_KEYS


def digits_for(*values: float | None) -> int:
    """Costs a lot are fractions of a tick."""
    return 3 if max(abs(value or 0) for value in values) < 2 else 2


def _decide(edge: Estimate, blocks: int, benchmark: str, unit: str) -> tuple[str, str]:
    if blocks < ENOUGH_BLOCKS:
        return "inconclusive", (
            f"The test span holds {blocks} of the {ENOUGH_BLOCKS} independent blocks that a verdict needs, "
            "so give it more data or a shorter horizon."
        )
    mean, low, high = (f"{value:+.{digits_for(*edge)}f}" for value in edge)
    interval = f"{mean} {unit} (95% interval {low} to {high})"
    if edge.above_zero:
        return "pass", f"On held-out data the policy beats {benchmark} by {interval}."
    if edge.low == edge.high == 0:
        return "fail", f"On held-out data the policy earns exactly what {benchmark} does."
    return "fail", f"On held-out data the policy is not shown to beat {benchmark}: it differs by {interval}."
