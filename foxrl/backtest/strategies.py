"""A user's strategy as the player of a backtest."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.backtest.episodes import Scenario
from foxrl.backtest.players import Tally
from foxrl.backtest.time_order import play_in_time_order
from foxrl.baselines.play import Rule, play_rule, play_window
from foxrl.doubts import Doubt
from foxrl.judge.intervals import BlockSums
from foxrl.market.splits import evenly_spaced
from foxrl.sim.config import RolloutParams, SimConfig
from foxrl.sim.market_data import Window

_EPISODES_ALONE, _STEPS_ALONE = 32, 6000


class OwnPlayer:
    """`tested` is its play of the trial that the verdict rests on. The stress cases may use batches."""

    rollout_params = (RolloutParams(),)

    def __init__(self, rule_on: Callable[[SimConfig], Rule], tested: Tally, plays_batches: bool) -> None:
        self._rule_on, self._tested, self._plays_batches = rule_on, tested, plays_batches

    def tallies(self, trial: Scenario, keeps_orders: bool = False) -> Iterator[Tally]:
        rule = self._rule_on(trial.sim_config)
        if keeps_orders:
            yield self._tested
        elif self._plays_batches:
            yield play_in_batches(trial, rule)
        else:
            yield play_in_time_order({"": (trial, rule)})[""]

    def relatives(self, trial: Scenario, own: list[BlockSums]) -> dict[str, list[BlockSums]]:
        return {}

    def predicted(self, player: int, window: Window, sent: NDArray[Any]) -> None:
        """It foresees no returns."""


def play_in_batches(trial: Scenario, rule: Rule) -> Tally:
    return Tally.of(trial, play_rule(trial.sim_config, rule, trial.starts), keeps_orders=True)


def checksums_in(tally: Tally) -> NDArray[Any]:
    assert tally.orders
    return tally.orders.checksums


def checksums_alone(trial: Scenario, rule: Rule) -> dict[int, int]:
    """Of some episodes, each played in a batch of its own, by their places."""
    (sim_config, starts, *_), found = trial, {}
    parents = sim_config.data_loader.accounts_on_whole(starts)["parent"]
    count = min(_EPISODES_ALONE, -(-_STEPS_ALONE // sim_config.horizon))
    for place in evenly_spaced(np.arange(len(starts)), count).tolist():
        one = slice(place, place + 1)
        (window,) = sim_config.data_loader.windows(starts[one], parents[one])
        found[place] = int(play_window(sim_config, window, rule, starts[one], 0).outcome().checksums[0])
    return found


def doubt_of_batch(name: str) -> Doubt:
    return Doubt(
        "look_ahead",
        f"{name} acts otherwise on an episode alone than among the others, and those show later times. Make "
        "each order depend on its own episode only. If it draws at random, hand it in as a function, which "
        "is played in the order of time.",
    )
