"""What the engines have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foxrl.errors import FoxrlError
from foxrl.learn.network import Network
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import Outcome


class Experience(NamedTuple):
    """What an engine records of the episodes that it plays."""

    observations: Tensor  # [episodes, horizon, inputs]
    actions: Tensor  # [episodes, horizon], as selected, before the gate
    rewards: Tensor  # [episodes, horizon]


class Diverged(FoxrlError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"Training diverged: {what} became NaN or infinite. Lower agent.lr, and check "
            "agent.reward_scale and any plugin of your own."
        )


class Results(Protocol):
    """Of a batch of episodes."""

    @property
    def returns(self) -> NDArray[Any]: ...

    @property
    def lengths(self) -> NDArray[Any]: ...

    @property
    def cut_short(self) -> NDArray[Any]: ...

    @property
    def trade_rate(self) -> float: ...


class Engine(ABC):
    device: torch.device

    def __init__(self, actions: int, network: Network, selector: Any, threads: int = 1) -> None:
        """`network` gives the shape of those that will play. `threads` are for the CPU's compiled ones."""
        self.actions, self.selector, self.threads = actions, selector, threads
        self.draws = network.draws(selector, actions)

    @abstractmethod
    def play(
        self, network: Network, starts: NDArray[Any], rollout_params: RolloutParams, record: bool = False
    ) -> tuple[Results, Experience | None]:
        """Plays an episode from each start. The experience is for `record`, and holds until the next call."""

    def warm_up(self, network: Network) -> None:  # noqa: B027
        """Compiles what playing needs."""

    def on(self, sim_config: SimConfig) -> "MarketEngine":
        """The part of it that plays this market."""
        assert isinstance(self, MarketEngine) and self.sim_config is sim_config
        return self


def blank_actions(steps: tuple[int, ...], actions: int, continuous: bool) -> NDArray[Any]:
    return np.zeros((*steps, actions), np.float32) if continuous else np.zeros(steps, np.uint8)


def joined(parts: Sequence[tuple[Outcome, Experience | None]]) -> tuple[Outcome, Experience | None]:
    if len(parts) == 1:
        return parts[0]
    outcomes, experiences = zip(*parts, strict=True)
    experience = Experience(*map(torch.cat, zip(*experiences, strict=True))) if experiences[0] else None
    return Outcome.joined(outcomes), experience


class MarketEngine(Engine):
    def __init__(
        self,
        sim_config: SimConfig,
        network: Network,
        selector: Any,
        keep_resident: bool = True,
        threads: int = 1,
    ) -> None:
        super().__init__(sim_config.actions, network, selector, threads)
        self.sim_config = sim_config
        self._set_up(network, keep_resident)

    def _set_up(self, network: Network, keep_resident: bool) -> None:
        """`keep_resident` lets it hold all the market data."""

    def play(
        self, network: Network, starts: NDArray[Any], rollout_params: RolloutParams, record: bool = False
    ) -> tuple[Outcome, Experience | None]:
        def play_part(window: Window) -> tuple[Outcome, Experience | None]:
            outcome, experience = self.play_window(network, window, rollout_params, record)
            if experience and len(window.accounts) < len(starts):
                experience = Experience(*(tensor.clone() for tensor in experience))
            return outcome, experience

        # With map, a window is let go before the next is unpacked.
        return joined(list(map(play_part, self.windows(starts))))

    def windows(self, starts: NDArray[Any]) -> Iterator[Window]:
        return self.sim_config.data_loader.windows(starts)

    @abstractmethod
    def play_window(
        self, network: Network, window: Window, rollout_params: RolloutParams, record: bool
    ) -> tuple[Outcome, Experience | None]: ...
