"""The jobs of a sweep, ranked on validation with their seeds pooled, and whether the leader is a winner."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from foxrl.judge.evidence import Evidence
from foxrl.judge.result import Interval, Judgement
from foxrl.judge.sharpe import adjusted_p_value, chance_above, expected_best_sharpe, sharpe
from foxrl.judge.verdict import judge

CONFIDENCE, BEYOND_DOUBT = 0.95, 0.001
_SEEDS = ("seed", "seeds", "loader.seed", "fill.seed")
_IDLE = ("strict", "threads", "checkpoint_every_s", "loader.workers", "loader.cache", "loader.cache_gb")
# These change the question and not only the answer.
_TERMS = (
    *("data", "loader", "task", "fill", "horizon", "fee_ticks", "latency_us", "feed_latency_us", "reaction"),
    *("fee_bps", "maker_fee_bps", "taker_fee_bps"),
    *("validation_share", "test_share", "folds", "fold", "fold_days", "unseen_symbols"),
    *(
        "reward",
        "impact",
        "maker_fee_ticks",
        "taker_fee_ticks",
        "validation_from",
        "test_from",
        "seen_until",
        "min_test_days",
    ),
)
_NOT_TERMS = ("task.learn_from", "task.spread_in", "task.child_lots")


class Trial(NamedTuple):
    folder: str
    config: Mapping[str, Any]
    validation_mean: float
    evidence: Evidence
    tries: int = 1  # policies behind it: the folds of a population pick among several
    is_synthetic: bool = False
    data_sha256: str | None = None


class Contender(NamedTuple):
    """One combination of settings."""

    settings: Mapping[str, Any]  # those that differ within the sweep
    folders: Sequence[str]  # of its seeds, the best on validation first
    validation_mean: float
    verdict: Judgement  # on the mean of its seeds
    sharpe: float  # this and the next two are of the first folder's test blocks, against the benchmark
    deflated_sharpe: float
    adjusted_p_value: float

    @property
    def edge(self) -> Interval:
        return self.verdict.lead


class Leaderboard(NamedTuple):
    entries: Sequence[Contender]
    trials: int
    hurdle: float
    has_winner: bool
    reason: str
    unlike_terms: Sequence[str]
    is_synthetic: bool


def rank(trials: Sequence[Trial], others: int = 0) -> Leaderboard:
    """`others` were tried too, and left no result."""
    count = sum(trial.tries for trial in trials) + others
    hurdle = expected_best_sharpe([sharpe(_edges(trial)) for trial in trials], count)
    settings = [_settings(trial) for trial in trials]
    varied = _varied(settings)
    if any(key.startswith("loader") for key in varied):  # that says enough of why the data differs
        varied = [key for key in varied if key != "data"]
    groups: dict[str, dict[str, Trial]] = {}
    for trial, trial_settings in zip(trials, settings, strict=True):
        blocks = trial.evidence.blocks
        alike = (
            [trial_settings.get(key) for key in (*varied, "data")],
            blocks.weights.tolist(),
            list(trial.evidence.tallies),
            trial.evidence.benchmark,
            trial.evidence.edge.pieces.shape[1],
        )
        groups.setdefault(repr(alike), {}).setdefault(
            repr([trial_settings.get(key) for key in _SEEDS]), trial
        )
    entries = [_entry(list(group.values()), varied, hurdle, count) for group in groups.values()]
    entries.sort(key=lambda entry: -entry.validation_mean)
    terms = [key for key in varied if key.partition(".")[0] in _TERMS and key not in _NOT_TERMS]
    return Leaderboard(
        entries, count, hurdle, *_decide(entries, count), terms, any(trial.is_synthetic for trial in trials)
    )


def _entry(seeds: list[Trial], varied: Sequence[str], hurdle: float, trials: int) -> Contender:
    seeds.sort(key=lambda trial: -trial.validation_mean)
    settings, edges = _settings(seeds[0]), _edges(seeds[0])
    return Contender(
        {key: settings[key] for key in varied if key in settings},
        [trial.folder for trial in seeds],
        fmean(trial.validation_mean for trial in seeds),
        judge(Evidence.pooled([trial.evidence for trial in seeds])),
        sharpe(edges),
        chance_above(edges, hurdle),
        adjusted_p_value(edges, trials),
    )


def _decide(entries: Sequence[Contender], trials: int) -> tuple[bool, str]:
    if not entries:
        return False, "No job has finished."
    if len({entry.verdict.unit for entry in entries}) > 1:
        return False, "The jobs' results are in different units, so they cannot be ranked against each other."
    leader = entries[0]
    reason = f"Only the settings that did best on validation can win. {leader.verdict.reason}"
    if leader.verdict.verdict != "pass":
        return False, reason
    deflated = (
        f"the deflated Sharpe ratio, which corrects for picking the best of {trials:,} "
        f"trial{'s' * (trials > 1)}, is {leader.deflated_sharpe:.3f}"
    )
    if leader.deflated_sharpe >= CONFIDENCE:
        return True, f"{reason} And {deflated}, where a winner needs {CONFIDENCE}."
    # Deflation takes all the trials' spread for luck, so many bad settings can sink a good one.
    if leader.adjusted_p_value <= BEYOND_DOUBT:
        return True, (
            f"{reason} But {deflated}, below the usual {CONFIDENCE}. Deflation is too strict when trials "
            "differ widely, so these settings win on a second test: their t-test's p-value, multiplied by "
            f"the number of trials (Bonferroni), is below {BEYOND_DOUBT}."
        )
    return False, f"{reason} But {deflated}, and a winner needs {CONFIDENCE}."


def _edges(trial: Trial) -> Any:
    return trial.evidence.blocks.results(trial.evidence.edge)


def _settings(trial: Trial) -> dict[str, Any]:
    """Files can change between two jobs. Synthetic markets follow from their settings."""
    is_of_files = trial.data_sha256 and not trial.is_synthetic
    return settings_that_matter(trial.config) | ({"data": str(trial.data_sha256)[:8]} if is_of_files else {})


def settings_that_matter(config: Mapping[str, Any]) -> dict[str, Any]:
    """To the result, by their dotted names."""
    return {key: value for key, value in _flat(config) if key not in _IDLE}


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _flat(value, "" if key == "plugins" else f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _varied(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """A setting that only goes along with the choice of a plugin is left out."""
    keys = [key for key in dict.fromkeys(key for flat in settings for key in flat) if key not in _SEEDS]

    def differs(key: str) -> bool:
        seen: dict[Any, set[str]] = {}
        for trial_settings in settings:
            if key in trial_settings:
                plugin = trial_settings.get(key.partition(".")[0]) if "." in key else None
                seen.setdefault(plugin, set()).add(repr(trial_settings[key]))
        return any(len(values) > 1 for values in seen.values())

    return list(filter(differs, keys))
