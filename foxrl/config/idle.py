"""Warns of settings that were typed, and have no effect in this run."""

import logging
from collections.abc import Collection

from foxrl.config.run import RunConfig

log = logging.getLogger(__name__)

_OF_A_MARKET = {
    *("loader", "fill", "actions", "alpha", "features", "fee_ticks", "latency_us"),
    *("impact", "maker_fee_ticks", "taker_fee_ticks", "min_test_days", "validation_from", "test_from"),
    *("validation_share", "test_share", "stress_episodes", "explain", "member_blotters", "reward"),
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
    if "fee_ticks" in typed and None not in (episode.maker_fee_ticks, episode.taker_fee_ticks):
        log.warning("fee_ticks has no effect with both maker_fee_ticks and taker_fee_ticks.")
    if "precision" in typed and (engine != "fused" or config.is_continuous):
        cause = config.choices["agent"] if config.is_continuous else f"engine={engine}"
        log.warning("precision has no effect with %s, which computes in float32.", cause)
    for slot, choice in config.choices.items():
        acts_on = choice.declared("acts_on")
        if slot in typed and acts_on and not acts_on & provided:
            log.warning(
                "%s and its settings have no effect without %s.", choice, " or ".join(sorted(acts_on))
            )
