"""A run in a Gymnasium environment. Its spans are sets of seeds."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foxrl.errors import FoxrlError
from foxrl.judge.intervals import Blocks, Tally
from foxrl.judge.verdict import Evidence
from foxrl.learn.agent import Course
from foxrl.learn.engines.base import Engine
from foxrl.learn.engines.choice import FOREIGN_ENGINES
from foxrl.learn.network import Network
from foxrl.market.splits import spread
from foxrl.run.checkpoint import Stored
from foxrl.run.held_out import Candidate
from foxrl.run.plan import Plan
from foxrl.sim.draws import BASELINES_KEY, BOOTSTRAP_KEY
from foxrl.sim.foreign import Foreign

log = logging.getLogger(__name__)

_SEEDS_A_SPAN = 1_000_000
_TRAIN, _VALIDATION, _TEST = range(3)
_RANDOM_EPISODES = 32
_AT_ONCE = 128  # each needs an instance of the environment


class ForeignWorld:
    def __init__(self, plan: Plan, trained: Stored | None) -> None:
        self._plan = plan
        self._foreign: Foreign = plan.parts["task"].open(plan.settings.horizon)
        foreign = self._foreign
        self.inputs, self.actions = foreign.inputs, len(foreign.actions)
        self.provides = {"its own time limit"} if foreign.own_limit else set()
        self.files: Mapping[str, str] = {}
        log.info("Environment: %s, for up to %d steps an episode", foreign.name, foreign.horizon)
        if trained is None:
            foreign.survey(self._seeds(_TRAIN), BASELINES_KEY)
        elif (len(trained["inputs"]), trained["actions"]) != (len(self.inputs), self.actions):
            raise FoxrlError(
                f"{foreign.name} has other observations or actions than the policy was trained on."
            )
        else:
            foreign.mean, foreign.gain = (np.array(trained["scaler"][key]) for key in ("mean", "gain"))

    def engine(self, network: Network) -> Engine:
        return FOREIGN_ENGINES[self._plan.engine](self._foreign, network, self._plan.parts["selector"])

    def course(self) -> Course:
        foreign, seeds = self._foreign, self._seeds(_TRAIN)
        return Course(
            starts=seeds,
            steps=foreign.horizon + 1,
            distinct_states=len(seeds),
            typical_return=foreign.typical_return,
            random_returns=lambda: (
                foreign.play_at_random(spread(seeds, _RANDOM_EPISODES), BASELINES_KEY).returns
            ),
        )

    def validation(self) -> tuple[NDArray[Any], None]:
        return self._seeds(_VALIDATION)[: self._plan.settings.validation_episodes], None

    def for_checkpoint(self) -> dict[str, Any]:
        mean, gain = self._foreign.mean.tolist(), self._foreign.gain.tolist()
        return {"scaler": {"names": list(self.inputs), "mean": mean, "gain": gain}}

    def origins(self) -> dict[str, Any]:
        return {"data_sha256": None, "files": {}}

    def examine(self, engine: Engine, candidates: Sequence[Candidate]) -> list[Evidence]:
        task, seeds = self._plan.parts["task"], self._seeds(_TEST)[: self._plan.settings.test_episodes]
        # The episodes are independent, so each is like one step of a market.
        places, batches = np.arange(len(seeds)), np.split(seeds, range(_AT_ONCE, len(seeds), _AT_ONCE))
        blocks = Blocks(places, 1, places, BOOTSTRAP_KEY)

        def tally(play: Callable[[NDArray[Any]], Any]) -> Tally:
            return blocks.tally(np.concatenate([play(some).returns for some in batches])[:, None])

        random = tally(lambda some: self._foreign.play_at_random(some, BASELINES_KEY ^ int(some[0])))
        played = (
            [tally(partial(each.play, engine)) for each in (own.policy, own.untrained)] for own in candidates
        )
        return [
            Evidence(
                blocks,
                {"policy": policy, "random": random, "untrained": untrained},
                task.benchmark,
                ["random"],
                task.unit,
            )
            for policy, untrained in played
        ]

    def facts(self) -> dict[str, Any]:
        return {
            "horizon": self._foreign.horizon,
            "n_allowed_actions": self.actions,
            "data": {"name": self._foreign.name},
        }

    def close(self) -> None:
        self._foreign.close()

    def _seeds(self, span: int) -> NDArray[Any]:
        return _SEEDS_A_SPAN * span + np.arange(_SEEDS_A_SPAN)
