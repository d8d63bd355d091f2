"""Warns of settings that were typed, and have no effect in this run."""

import logging
from collections.abc import Collection

from foxrl.config.run import RunConfig

log = logging.getLogger(__name__)

_OF_A_MARKET = {
    *(
        "loader",
        "fill",
        "actions",
        "alpha",
        "features",
        "fee_ticks",
        "latency_us",
        "feed_latency_us",
        "reaction",
    ),
    *("impact", "maker_fee_ticks", "taker_fee_ticks", "min_test_days", "validation_from", "test_from"),
    *("validation_share", "test_share", "stress_episodes", "explain", "member_blotters", "reward"),
    *("fee_bps", "maker_fee_bps", "taker_fee_bps", "unseen_symbols", "seen_until"),
}
_OF_LEARNING = {
    *("agent", "encoder", "head", "selector", "controller", "reward", "seed", "seeds", "engine", "precision"),
    *("stop_at", "max_train_time", "member_blotters", "checkpoint_every_s"),
}


def warn_of_idle_settings(
    config: RunConfig, overridden: Collection[str], engine: str, provided_by_data: Collection[str]
) -> None:
    provided = config.provided | set(provided_by_data)
    typed = {key.partition(".")[0] for key in overridden}
    unused = _OF_A_MARKET | ({"horizon"} if "its own time limit" in provided else set())
    for key in sorted(typed & unused) if config.is_external else ():
        log.warning("%s has no effect with %s.", key, config.choices["task"])
    splits, episode = config.settings.splits, config.settings.episode
    for key in sorted(typed & {"validation_share", "test_share"}):
        if splits.folds:
            log.warning("%s has no effect with folds. Set fold_days instead.", key)
        elif splits.validation_from and splits.test_from:
            log.warning("%s has no effect with both validation_from and test_from.", key)
    for fee in sorted(typed & {"fee_ticks", "fee_bps"}):
        if None not in (getattr(episode, f"maker_{fee}"), getattr(episode, f"taker_{fee}")):
            log.warning("%s has no effect with both maker_%s and taker_%s.", fee, fee, fee)
    for given, other in (("maker", "taker"), ("taker", "maker")):
        keys = "fee_ticks", "fee_bps", f"{other}_fee_ticks", f"{other}_fee_bps"
        if f"{given}_fee_bps" in typed and all(getattr(episode, key) is None for key in keys):
            log.warning("With only %s_fee_bps, a %s pays no fee. Set %s_fee_bps too.", given, other, other)
    if "precision" in typed and (engine != "fused" or config.is_continuous):
        cause = config.choices["agent"] if config.is_continuous else f"engine={engine}"
        log.warning("precision has no effect with %s, which computes in float32.", cause)
    for slot, choice in config.choices.items():
        acts_on = choice.declared("acts_on")
        if slot in typed and acts_on and not acts_on & provided:
            log.warning(
                "%s and its settings have no effect without %s.", choice, " or ".join(sorted(acts_on))
            )


def warn_of_learning_settings(overridden: Collection[str]) -> None:
    """For a user's own strategy. `agent` itself counts, since its preset chooses the inputs and actions."""
    for key in sorted(overridden):
        if key != "agent" and key.partition(".")[0] in _OF_LEARNING:
            log.warning("%s has no effect on your own strategy, since nothing is trained.", key)
