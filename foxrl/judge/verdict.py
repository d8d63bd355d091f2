"""Whether a policy is any good, from its test episodes and those of the baselines."""

from collections.abc import Collection, Mapping
from typing import Any

from foxrl.judge.intervals import ENOUGH_BLOCKS, Blocks, Estimate
from foxrl.sim.environment import Outcome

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


def judge(
    outcomes: Mapping[str, Outcome], blocks: Blocks, benchmark: str, plain_rules: Collection[str], unit: str
) -> dict[str, Any]:
    """`outcomes` holds "policy" and everything that played the same episodes."""
    policy = outcomes["policy"]
    test = {name: blocks.estimate(outcome.rewards) for name, outcome in outcomes.items()}
    versus = {
        name: blocks.estimate(policy.rewards - outcome.rewards)
        for name, outcome in outcomes.items()
        if name != "policy"
    }
    conclusive = blocks.count >= ENOUGH_BLOCKS
    best_rule = max(plain_rules, key=lambda name: test[name].mean)
    verdict, reason = _decide(versus[benchmark], blocks.count, benchmark, unit)
    return {
        "verdict": verdict,
        "reason": reason,
        "unit": unit,
        "test": {name: estimate._asdict() for name, estimate in test.items()},
        "policy_minus": {name: estimate._asdict() for name, estimate in versus.items()},
        "best_rule": best_rule,
        "beats_best_rule": conclusive and versus[best_rule].above_zero,
        "test_episodes": len(policy.rewards),
        "test_blocks": blocks.count,
        "test_blocks_are_days": blocks.are_days,
        "test_trade_rate": policy.trade_rate,
        "test_lots_per_episode": float(policy.accounts["lots_traded"].mean()),
    }


def _decide(edge: Estimate, blocks: int, benchmark: str, unit: str) -> tuple[str, str]:
    if blocks < ENOUGH_BLOCKS:
        return "inconclusive", (
            f"The test span holds {blocks} of the {ENOUGH_BLOCKS} independent blocks that a verdict needs, "
            "so give it more data or a shorter horizon."
        )
    interval = f"{edge.mean:+.2f} {unit} (95% interval {edge.low:+.2f} to {edge.high:+.2f})"
    if edge.above_zero:
        return "pass", f"On held-out data the policy beats {benchmark} by {interval}."
    if edge.low == edge.high == 0:
        return "fail", f"On held-out data the policy earns exactly what {benchmark} does."
    return "fail", f"On held-out data the policy is not shown to beat {benchmark}: it differs by {interval}."
