"""The settings that belong to no plugin."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from foxrl.config.validate import Text, checked_settings
from foxrl.errors import FoxrlError
from foxrl.registry import SLOTS

_T = TypeVar("_T")
_SpanShare = Annotated[float, Field(gt=0, lt=1)]


EngineName = Literal["auto", "fused", "step", "cpu"]


@dataclass(frozen=True)
class AlphaSettings:
    path: Text | None
    column: Text | None


@dataclass(frozen=True)
class FeatureSettings:
    path: Text | None
    columns: list[Text] | Text | None


@dataclass(frozen=True)
class FoldDays:
    train: PositiveInt | None
    validation: PositiveInt | None
    test: PositiveInt | None


class Costs(NamedTuple):
    fee_ticks: float
    latency_ns: int


@dataclass(frozen=True)
class RunSettings:
    """The top-level keys of conf/config.yaml."""

    seed: NonNegativeInt
    seeds: PositiveInt
    engine: EngineName
    precision: Literal["tf32", "float32"]
    strict: bool
    horizon: Annotated[int, Field(ge=1, le=1_000_000)]
    fee_ticks: Annotated[float, Field(ge=0, le=1e6)]
    latency_us: Annotated[float, Field(ge=0, le=1e12)]
    stop_at: Annotated[float | None, BeforeValidator(lambda value: None if value == "none" else value)]
    validation_share: _SpanShare
    test_share: _SpanShare
    folds: Annotated[int, Field(ge=1, le=1000)] | None
    fold: NonNegativeInt | None
    fold_days: Any
    validation_episodes: PositiveInt
    test_episodes: PositiveInt
    stress_episodes: NonNegativeInt
    checkpoint_every_s: NonNegativeFloat
    threads: Annotated[int, Field(ge=1, le=256)] | None
    alpha: Any
    features: Any

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "RunSettings":
        top_level = {key: value for key, value in config.items() if key not in (*SLOTS, "plugins")}
        groups: dict[str, Any] = {
            "alpha": _group(config, "alpha", AlphaSettings),
            "features": _group(config, "features", FeatureSettings),
            "fold_days": _group(config, "fold_days", FoldDays),
        }
        return cls(**checked_settings(cls, top_level) | groups)

    def __post_init__(self) -> None:
        if self.validation_share + self.test_share >= 1:
            raise FoxrlError("validation_share and test_share leave no rows to train on. Lower one of them.")
        if not self.folds and (self.fold is not None or any(vars(self.fold_days).values())):
            raise FoxrlError("folds has no value, and fold and fold_days need it.")
        if self.folds and (self.fold or 0) >= self.folds:
            raise FoxrlError(f"fold={self.fold} is not possible. They count from 0 to {self.folds - 1}.")

    @property
    def costs(self) -> Costs:
        return Costs(self.fee_ticks, round(1000 * self.latency_us))

    @property
    def shares(self) -> tuple[float, float]:
        return self.validation_share, self.test_share


def _group(config: Mapping[str, Any], name: str, kind: type[_T]) -> _T:
    settings = config.get(name)
    if not isinstance(settings, Mapping):
        first = next(iter(kind.__annotations__))
        raise FoxrlError(f"{name} holds settings of its own. Give them as in {name}.{first}=...")
    if (
        "path" in kind.__annotations__
        and not settings.get("path")
        and any(value is not None for value in settings.values())
    ):
        raise FoxrlError(f"{name}.path has no value, and the other {name} settings need it.")
    return kind(**checked_settings(kind, settings, f"{name}."))
