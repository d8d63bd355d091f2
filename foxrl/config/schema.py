"""The settings that belong to no plugin, by the part that takes them. conf/config.yaml explains each."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from foxrl.config.durations import Duration, Horizon, steps_in
from foxrl.config.validate import Moment, Names, Text, checked_settings
from foxrl.errors import FoxrlError, suggest
from foxrl.registry import FEATURE, SLOTS, find

BEST = "best"  # as a benchmark: the best plain rule on validation
BPS = 10_000  # basis points in a whole
USUAL_FEE_TICKS = 0.25
EngineName = Literal["auto", "fused", "step", "cpu"]
_SpanShare = Annotated[float, Field(gt=0, lt=1)]
_FeeOrRebate = Annotated[float, Field(ge=-1e6, le=1e6)]
_BpsOrRebate = Annotated[float, Field(ge=-1000, le=1000)]
_Latency = Annotated[  # samples, of which a constant is the only one
    list[Annotated[float, Field(ge=0, le=1e12)]],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    Field(min_length=1, max_length=10_000),
]


class ImpactTerms(NamedTuple):
    ticks_per_lot: float = 0.0
    half_life_ns: int = 1


class Reaction(NamedTuple):
    """`Reaction` of sim/core/params.h. Its tables are [place][size], and `lost` holds shares."""

    from_lots: tuple[int, ...]
    lost: tuple[tuple[float, ...], ...]
    retreat_spreads: tuple[tuple[float, ...], ...]


class Costs(NamedTuple):
    maker_fee_ticks: float = 0.0
    taker_fee_ticks: float = 0.0
    latency_ns: int = 0  # of the feed and of an order together; the mean, if they vary
    impact: ImpactTerms = ImpactTerms()
    maker_fee_bps: float = 0.0
    taker_fee_bps: float = 0.0
    jitter_ns: tuple[tuple[int, ...], ...] = ()  # an order's latency gains one draw from each of these
    reaction: Reaction | None = None

    @property
    def longest_latency_ns(self) -> int:
        return self.latency_ns + sum(map(max, self.jitter_ns))

    def fees_at(self, price_ticks: Any) -> tuple[Any, Any]:
        """A maker's and a taker's whole fee, in ticks a lot. Reference: `fill` in sim/core/exchange.h."""
        point = abs(price_ticks) / BPS
        return (
            self.maker_fee_ticks + self.maker_fee_bps * point,
            self.taker_fee_ticks + self.taker_fee_bps * point,
        )


@dataclass(frozen=True)
class EpisodeSettings:
    horizon: Horizon
    fee_ticks: Annotated[float, Field(ge=0, le=1e6)] | None
    maker_fee_ticks: _FeeOrRebate | None
    taker_fee_ticks: _FeeOrRebate | None
    latency_us: _Latency
    fee_bps: Annotated[float, Field(ge=0, le=1000)] | None = None
    maker_fee_bps: _BpsOrRebate | None = None
    taker_fee_bps: _BpsOrRebate | None = None
    feed_latency_us: _Latency = field(default_factory=lambda: [0.0])
    reaction: Literal["fitted", "none"] = "fitted"

    def __post_init__(self) -> None:
        for unit in ("ticks", "bps"):
            maker, taker = (getattr(self.costs, f"{role}_fee_{unit}") for role in ("maker", "taker"))
            if maker + taker < 0:
                raise FoxrlError(
                    f"maker_fee_{unit}={maker:g} plus taker_fee_{unit}={taker:g} is below zero, so the "
                    "exchange would pay out on every trade. A rebate is negative, and no larger than the "
                    "other side's fee."
                )

    @property
    def usual_fee_ticks(self) -> float:
        """For a side without its own."""
        has_bps = (self.fee_bps, self.maker_fee_bps, self.taker_fee_bps) != (None,) * 3
        return (0.0 if has_bps else USUAL_FEE_TICKS) if self.fee_ticks is None else self.fee_ticks

    @property
    def costs(self) -> Costs:
        """Without impact and reaction, which depend on the market."""
        maker, taker = (
            self.usual_fee_ticks if fee is None else fee
            for fee in (self.maker_fee_ticks, self.taker_fee_ticks)
        )
        maker_bps, taker_bps = (
            (self.fee_bps or 0.0) if fee is None else fee for fee in (self.maker_fee_bps, self.taker_fee_bps)
        )
        delays = [[round(1000 * us) for us in samples] for samples in (self.latency_us, self.feed_latency_us)]
        means = [sum(samples) // len(samples) for samples in delays]
        jitter = (tuple(ns - mean for ns in samples) for samples, mean in zip(delays, means, strict=True))
        return Costs(
            maker, taker, sum(means), ImpactTerms(), maker_bps, taker_bps, tuple(filter(any, jitter))
        )

    def steps(self, interval: int | str) -> int:
        return steps_in(self.horizon, interval)


@dataclass(frozen=True, kw_only=True)
class TableSettings:
    """How to read a table of bars or signals."""

    time_column: Text | None = None
    timezone: Text | None = None
    known_after: Duration | Literal[0] | None = None
    instrument_column: Text | None = None
    symbol: Text | None = None
    trust: bool = False


@dataclass(frozen=True)
class AlphaSettings(TableSettings):
    path: Text | None
    column: Text | None

    def __post_init__(self) -> None:
        _require_path("alpha", self)


@dataclass(frozen=True)
class FeatureSettings(TableSettings):
    path: Text | None
    columns: list[Text] | Text | None
    use: Names = field(default_factory=list)
    without: list[Literal["countdown", "parent", "order_scales"]] = field(default_factory=list)

    def __post_init__(self) -> None:
        _require_path("features", self)
        for name in self.use:
            find(FEATURE, name)
            if self.use.count(name) > 1:
                raise FoxrlError(f"features.use lists {name} twice.")


@dataclass(frozen=True)
class SignalSettings:
    alpha: AlphaSettings
    features: FeatureSettings


@dataclass(frozen=True)
class FoldDays:
    train: PositiveInt | None
    validation: PositiveInt | None
    test: PositiveInt | None


@dataclass(frozen=True)
class SplitSettings:
    validation_share: _SpanShare
    test_share: _SpanShare
    validation_from: Moment | None
    test_from: Moment | None
    folds: Annotated[int, Field(ge=1, le=1000)] | None
    fold: NonNegativeInt | None
    fold_days: FoldDays
    unseen_symbols: Names = field(default_factory=list)
    seen_until: Moment | None = None

    def __post_init__(self) -> None:
        if self.validation_share + self.test_share >= 1:
            raise FoxrlError("validation_share and test_share leave no rows to train on. Lower one of them.")
        if self.folds and (self.validation_from or self.test_from):
            raise FoxrlError(
                "folds choose their own days. Leave out validation_from and test_from, or folds."
            )
        if not self.folds and (self.fold is not None or any(vars(self.fold_days).values())):
            raise FoxrlError("folds has no value, and fold and fold_days need it.")
        if self.folds and (self.fold or 0) >= self.folds:
            raise FoxrlError(f"fold={self.fold} is not possible. They count from 0 to {self.folds - 1}.")

    @property
    def by_shares(self) -> "SplitSettings":
        """For data of other days."""
        return SplitSettings(
            self.validation_share, self.test_share, None, None, None, None, FoldDays(None, None, None)
        )


@dataclass(frozen=True)
class TrainingSettings:
    seed: NonNegativeInt
    seeds: PositiveInt
    precision: Literal["tf32", "float32"]
    stop_at: float | None
    max_train_time: Duration | None
    validation_episodes: PositiveInt
    checkpoint_every_s: NonNegativeFloat


@dataclass(frozen=True)
class BacktestSettings:
    test_episodes: PositiveInt
    stress_episodes: NonNegativeInt | None
    explain: bool
    member_blotters: bool
    min_test_days: NonNegativeInt
    strict: bool


@dataclass(frozen=True)
class ComputeSettings:
    engine: EngineName
    threads: Annotated[int, Field(ge=1, le=256)] | None


@dataclass(frozen=True)
class Settings:
    """Each field of a part is the top-level key of its name."""

    episode: EpisodeSettings
    signals: SignalSettings
    splits: SplitSettings
    training: TrainingSettings
    backtest: BacktestSettings
    compute: ComputeSettings

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "Settings":
        parts: dict[str, Any] = {part.name: part.type for part in fields(cls)}
        owners = {key.name: name for name, kind in parts.items() for key in fields(kind)}
        given: dict[str, dict[str, Any]] = {name: {} for name in parts}
        for key, value in config.items():
            if key in owners:
                given[owners[key]][key] = value
            elif key not in (*SLOTS, "plugins"):
                raise FoxrlError(f"There is no setting {key}. {suggest(key, owners)}")
        return cls(**{name: _frozen(kind, given[name]) for name, kind in parts.items()})


def _frozen(kind: Any, values: Mapping[str, Any], prefix: str = "") -> Any:
    """A field that is itself a dataclass is a group of settings, such as alpha.path."""
    groups = {}
    for member in fields(kind):
        if is_dataclass(member.type):
            name = prefix + member.name
            if not isinstance(values.get(member.name), Mapping):
                example = f"{name}.{fields(member.type)[0].name}"
                raise FoxrlError(f"{name} holds settings of its own. Give them as in {example}=...")
            groups[member.name] = _frozen(member.type, values[member.name], f"{name}.")
    single = {key: value for key, value in values.items() if key not in groups}
    return kind(**checked_settings(kind, single, prefix, wired=groups), **groups)


def _require_path(group: str, settings: Any) -> None:
    if not settings.path and any(
        value not in (None, False) for key, value in vars(settings).items() if key not in ("use", "without")
    ):
        raise FoxrlError(f"{group}.path has no value, and the other {group} settings need it.")
