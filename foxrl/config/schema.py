"""The settings that belong to no plugin, by the part that takes them. conf/config.yaml explains each."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from foxrl.config.validate import Text, checked_settings
from foxrl.errors import FoxrlError, suggest
from foxrl.registry import SLOTS

EngineName = Literal["auto", "fused", "step", "cpu"]
_SpanShare = Annotated[float, Field(gt=0, lt=1)]


class Costs(NamedTuple):
    fee_ticks: float
    latency_ns: int


@dataclass(frozen=True)
class EpisodeSettings:
    horizon: Annotated[int, Field(ge=1, le=1_000_000)]
    fee_ticks: Annotated[float, Field(ge=0, le=1e6)]
    latency_us: Annotated[float, Field(ge=0, le=1e12)]

    @property
    def costs(self) -> Costs:
        return Costs(self.fee_ticks, round(1000 * self.latency_us))


@dataclass(frozen=True)
class AlphaSettings:
    path: Text | None
    column: Text | None

    def __post_init__(self) -> None:
        _require_path("alpha", self.path, self.column)


@dataclass(frozen=True)
class FeatureSettings:
    path: Text | None
    columns: list[Text] | Text | None

    def __post_init__(self) -> None:
        _require_path("features", self.path, self.columns)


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
    folds: Annotated[int, Field(ge=1, le=1000)] | None
    fold: NonNegativeInt | None
    fold_days: FoldDays

    def __post_init__(self) -> None:
        if self.validation_share + self.test_share >= 1:
            raise FoxrlError("validation_share and test_share leave no rows to train on. Lower one of them.")
        if not self.folds and (self.fold is not None or any(vars(self.fold_days).values())):
            raise FoxrlError("folds has no value, and fold and fold_days need it.")
        if self.folds and (self.fold or 0) >= self.folds:
            raise FoxrlError(f"fold={self.fold} is not possible. They count from 0 to {self.folds - 1}.")


@dataclass(frozen=True)
class TrainingSettings:
    seed: NonNegativeInt
    seeds: PositiveInt
    precision: Literal["tf32", "float32"]
    stop_at: Annotated[float | None, BeforeValidator(lambda value: None if value == "none" else value)]
    validation_episodes: PositiveInt
    checkpoint_every_s: NonNegativeFloat


@dataclass(frozen=True)
class BacktestSettings:
    test_episodes: PositiveInt
    stress_episodes: NonNegativeInt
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
        owners = {field.name: name for name, kind in parts.items() for field in fields(kind)}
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
    for field in fields(kind):
        if is_dataclass(field.type):
            name = prefix + field.name
            if not isinstance(values.get(field.name), Mapping):
                example = f"{name}.{fields(field.type)[0].name}"
                raise FoxrlError(f"{name} holds settings of its own. Give them as in {example}=...")
            groups[field.name] = _frozen(field.type, values[field.name], f"{name}.")
    single = {key: value for key, value in values.items() if key not in groups}
    return kind(**checked_settings(kind, single, prefix, wired=groups), **groups)


def _require_path(group: str, path: str | None, other: Any) -> None:
    if not path and other is not None:
        raise FoxrlError(f"{group}.path has no value, and the other {group} settings need it.")
