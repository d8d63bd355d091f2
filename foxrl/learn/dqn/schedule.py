"""What the two ways of running rounds have in common."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from foxrl.kernels import SOURCES
from foxrl.native.declarations import Declarations

SCHEDULE, ROUND_METRICS = map(Declarations(SOURCES / "training.cuh").struct, ("Schedule", "RoundMetrics"))


class DqnConfig(NamedTuple):
    """What all members share. The rest is in their schedule, an array of `SCHEDULE`."""

    episodes: int  # a round
    updates: int  # a round
    sequences: int  # an update
    length: int  # of a sequence
    entries: int  # of the replay
    n_step: int
    position_input: int | None  # see `Replay`
    double_q: bool
    terminal_reward: bool
    has_control_variate: bool  # in some round
    optimizer: str  # "adamw" or "sgd"
    longest_interval: int  # rounds that are asked for at once


class RoundMetrics(NamedTuple):
    """Of one round of one member."""

    steps: int
    mean: float
    trade_rate: float
    threshold: float
    attenuation: float
    learning: Mapping[str, float]  # "loss", and the head's own
    action_counts: NDArray[Any]
    # These two hold only if the schedule `measures`.
    value_spread: float
    distance: float  # of the weights from their start


class Rounds(Protocol):
    @property
    def learner(self) -> str:
        """For the verdict."""

    def run(self, schedule: NDArray[Any]) -> list[list[RoundMetrics]]:
        """`schedule` is [members, rounds], and so are the metrics. An idle member has none."""

    def validate(self, members: Sequence[int]) -> list[float]:
        """Offers their averaged weights to their validations, and returns the means."""

    def state(self) -> Any:
        """Weights, optimisers and replays, as tensors and plain values."""

    def restore(self, state: Any) -> None: ...
