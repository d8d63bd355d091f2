"""A run in a Gymnasium environment. Its spans are sets of seeds."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from foxrl.backtest.networks import Candidate
from foxrl.envs.external import ExternalRule, in_batches
from foxrl.envs.task import ExternalTask
from foxrl.errors import FoxrlError
from foxrl.judge.evidence import Evidence
from foxrl.judge.intervals import Blocks, BlockSums
from foxrl.learn.agent import Policy, TrainingData
from foxrl.learn.checkpoint import Stored
from foxrl.learn.engines.base import Engine
from foxrl.learn.engines.choice import EXTERNAL_ENGINES
from foxrl.learn.network import Network
from foxrl.learn.plan import Plan
from foxrl.market.splits import evenly_spaced
from foxrl.offline.dataset import OfflineData
from foxrl.offline.demonstrations import record_external
from foxrl.offline.transition_files import Layout, read_transitions
from foxrl.offline.transitions import Transitions
from foxrl.seeds import BASELINES_KEY

log = logging.getLogger(__name__)

_SEEDS_A_SPAN = 1_000_000
_TRAIN, _VALIDATION, _TEST = range(3)
_RANDOM_EPISODES = 32


class ExternalProblem:
    def __init__(self, plan: Plan, trained: Stored | None) -> None:
        self._plan, self._settings = plan, plan.config.settings
        self._task = task = cast(ExternalTask, plan.on_market.task)
        self._external = task.open(int(self._settings.episode.horizon), plan.config.is_continuous)
        external = self._external
        self.inputs, self.actions = external.inputs, external.space.size
        self.provides = {"its own time limit"} if external.max_episode_steps else set()
        self.files: Mapping[str, str] = {}
        self._rules: dict[str, ExternalRule] = {
            "random": external.space.at_random,
            **getattr(task, "rules", task.baselines)(),
        }
        self._is_trained = trained is not None
        log.info("Environment: %s, for up to %d steps an episode", external.name, external.horizon)
        if trained is None:
            external.survey(self._seeds(_TRAIN), BASELINES_KEY)
        elif (len(trained["inputs"]), trained["actions"]) != (len(self.inputs), self.actions):
            raise FoxrlError(
                f"{external.name} has other observations or actions than the policy was trained on."
            )
        else:
            external.mean, external.gain = (np.array(trained["scaler"][key]) for key in ("mean", "gain"))

    def engine(self, network: Network, selector: str | None = None) -> Engine:
        name, part = self._plan.acting(selector)
        return EXTERNAL_ENGINES[name](self._external, network, part)

    def training_data(self) -> TrainingData:
        external, seeds = self._external, self._seeds(_TRAIN)
        return TrainingData(
            starts=seeds,
            steps=external.horizon + 1,
            distinct_states=len(seeds),
            typical_return=external.typical_return,
            random_returns=lambda: (
                external.play(
                    external.space.at_random, evenly_spaced(seeds, _RANDOM_EPISODES), BASELINES_KEY
                ).returns
            ),
            demonstrations=self._offline,
        )

    def validation(self) -> tuple[NDArray[Any], None]:
        return self._seeds(_VALIDATION)[: self._settings.training.validation_episodes], None

    def for_checkpoint(self) -> dict[str, Any]:
        mean, gain = self._external.mean.tolist(), self._external.gain.tolist()
        return {"scaler": {"names": list(self.inputs), "mean": mean, "gain": gain}}

    def origins(self) -> dict[str, Any]:
        return {
            "data_sha256": None,
            "inputs_xxh3": None,
            "files": self._offline.files if self._offline else {},
        }

    def test_starts(self, decisions: int) -> NDArray[Any]:
        episodes = min(-(-decisions // self._external.horizon), self._settings.backtest.test_episodes)
        return in_batches(self._seeds(_TEST)[:episodes])[0]

    def backtest(self, engine: Engine, candidates: Sequence[Candidate]) -> list[Evidence]:
        task, seeds = self._task, self._seeds(_TEST)[: self._settings.backtest.test_episodes]
        # The episodes are independent, so each is like one step of a market.
        places, batches = np.arange(len(seeds)), in_batches(seeds)
        blocks = Blocks(places, 1, places)

        def tallies(play: Callable[[NDArray[Any]], Mapping[str, Any]]) -> dict[str, BlockSums]:
            played = list(map(play, batches))
            return {
                name: blocks.add_up(np.concatenate([batch[name].returns for batch in played])[:, None])
                for name in played[0]
            }

        baselines = tallies(
            lambda seed_batch: {
                name: self._external.play(rule, seed_batch, BASELINES_KEY ^ int(seed_batch[0]))
                for name, rule in self._rules.items()
            }
        )
        plain_rules = [name for name in baselines if name != "optimum"]
        return [
            Evidence(
                blocks,
                tallies(partial(candidate.play, engine)) | baselines,
                task.benchmark,
                plain_rules,
                task.unit,
            )
            for candidate in candidates
        ]

    def explain(self, policy: Policy) -> None:
        """An environment's inputs come only as it is played, so none can be taken from another time."""

    def facts(self) -> dict[str, Any]:
        return {
            "horizon": self._external.horizon,
            "n_allowed_actions": None if self._external.continuous else self.actions,
            "data": {"name": self._external.name},
        }

    def close(self) -> None:
        self._external.close()

    @cached_property
    def _offline(self) -> OfflineData | None:
        sources, task = self._plan.agent.sources, self._task
        if self._is_trained or not sources:
            return None
        recorders = {
            name: partial(record_external, self._external, rule) for name, rule in self._rules.items()
        }
        return OfflineData(sources, self._seeds(_TRAIN), recorders, task.usual_demonstrators, self._read)

    def _read(self, path: Path) -> Transitions:
        if path.is_dir() or path.suffix == ".ckpt":
            raise FoxrlError(
                f"agent.dataset: {path} should be a Parquet or .npz file. A run is cloned only on a market."
            )
        space: Any = self._external.space
        layout = Layout(len(self.inputs), space.low, space.high, self._external.scaled)
        return read_transitions(path, layout)[0]

    def _seeds(self, span: int) -> NDArray[Any]:
        return _SEEDS_A_SPAN * span + np.arange(_SEEDS_A_SPAN)
