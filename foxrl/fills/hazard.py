"""The fitted fill model: the chance that a resting order fills in one step, at its own price.

That chance is 1 - exp(-exp(w . f)). A price that runs through the order fills it whatever the draw.
"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationError,
    model_validator,
)

from foxrl.config.durations import Interval
from foxrl.errors import FoxrlError, check_format
from foxrl.market.events import PRICE
from foxrl.market.records import ASK, BID, NANO
from foxrl.market.rows import Market
from foxrl.sim.market_data import NEVER, ORDER_DEPTHS
from foxrl.sim.rng import draws_of

FORMAT = 1
SIDES = (1, -1)
FEATURES = ("spread_bps", "l1_imbalance", "ofi_sum_5", "log_tau", "log_event_rate")
BLIND_TERMS = ("intercept", *FEATURES)
# Without the step's own move, fills would come as often when the price is about to leave as when it is
# about to run the order over, and passive orders would seem to earn the spread. The names are a buyer's.
TERMS = (*BLIND_TERMS, "traded", "touch_fell", "touch_rose", "next_imbalance", "log_age")
MOST_REST_STEPS = 20
_MOST_BYTES = 1 << 20

_Weights = Annotated[list[float], Field(min_length=len(TERMS), max_length=len(TERMS))]
_ByDepth = Annotated[list[_Weights], Field(min_length=ORDER_DEPTHS, max_length=ORDER_DEPTHS)]
_ByFeature = Annotated[list[float], Field(min_length=len(FEATURES), max_length=len(FEATURES))]


class Coefficients(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    format: int = FORMAT
    terms: tuple[str, ...] = TERMS
    buy: _ByDepth
    sell: _ByDepth
    lowest: _ByFeature  # features are held to what the fit saw
    highest: _ByFeature
    lots: Annotated[int, Field(ge=1, le=1_000_000)]
    rest_steps: Annotated[int, Field(ge=1, le=MOST_REST_STEPS)]  # older orders count as this old
    snapshot_interval: Interval
    latency_us: NonNegativeFloat = 0
    tick: PositiveFloat
    data: str
    from_ns: int
    to_ns: int
    held_out: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _check(self) -> "Coefficients":
        if self.terms != TERMS:
            raise ValueError(f"the terms should be {', '.join(TERMS)}")
        if self.weights[..., -1].min() < 0:
            raise ValueError("the weight of log_age should not be negative")
        return self

    @property
    def weights(self) -> NDArray[np.float64]:
        """[side, depth, term]"""
        return np.array([self.buy, self.sell])

    @property
    def flattery_ticks(self) -> float:
        """By how much the mark-out of a drawn fill beat that of the queue's, as far as the report tells."""
        with suppress(KeyError, TypeError):
            outcomes = (self.held_out or {})["at_the_touch"]
            return float(outcomes["fitted"]["markout_ticks"] - outcomes["queue"]["markout_ticks"])
        return 0.0

    def text(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

    @classmethod
    def read(cls, path: Path) -> "Coefficients":
        try:
            with path.open("rb") as file:
                content = file.read(_MOST_BYTES).removeprefix(b"\xef\xbb\xbf")
            coefficients = cls.model_validate_json(content)
        except OSError as error:
            raise FoxrlError(f"{path} cannot be read: {error.strerror}. Check fill.path.") from error
        except ValidationError as error:
            fault = error.errors()[0]
            cause = ": ".join([*map(str, fault["loc"][:1]), fault["msg"]])
            raise FoxrlError(f"{path} holds no fill coefficients ({cause}). Run foxrl fit-fill.") from None
        check_format(path, coefficients.format, FORMAT)
        return coefficients

    def fill_ages(self, market: Market, rows: NDArray[Any], key: int) -> NDArray[np.int8]:
        """Each row has one draw for each side, so every episode and engine meets the same market."""
        ages = np.empty((len(rows), len(SIDES), ORDER_DEPTHS), np.int8)
        log_ages = np.log1p(np.arange(self.rest_steps))
        draws = draws_of(key, rows, 0, len(SIDES), normals=False)
        for index, side in enumerate(SIDES):
            terms = term_values(market, rows, side, 0, self.lowest, self.highest)
            needed = np.log(-np.log1p(-np.maximum(draws[:, index].astype(np.float64), 1e-12)))
            for depth, weights in enumerate(self.weights[index]):
                youngest = np.searchsorted(weights[-1] * log_ages, needed - (terms * weights).sum(1))
                ages[:, index, depth] = np.where(youngest < self.rest_steps, youngest, NEVER)
        return ages


def term_values(
    market: Market, rows: NDArray[Any], side: int, ages: Any, lowest: list[float], highest: list[float]
) -> NDArray[np.float64]:
    """[rows, terms]"""
    features = np.column_stack([market.feature(name, rows) for name in FEATURES]).clip(lowest, highest)
    after, book_side = np.minimum(rows + 1, len(market) - 1), BID if side > 0 else ASK
    move = side * (market.touch[after, book_side, PRICE] - market.touch[rows, book_side, PRICE])
    step_s = (market.row_ns[after] - market.row_ns[rows]) / NANO
    traded = market.feature("log_tau", after) < np.log1p(np.maximum(step_s, 1 / NANO))
    imbalance, ones = side * (market.feature("l1_imbalance", after) - 0.5), np.ones(len(rows))
    # Once the touch has moved, the imbalance is that of other levels.
    step = [traded, move < 0, move > 0, imbalance * (move == 0)]
    return np.column_stack([ones, features, *step, np.log1p(ages) * ones])


def chance(log_hazard: NDArray[Any]) -> NDArray[Any]:
    return -np.expm1(-np.exp(log_hazard.clip(-60, 6)))
