"""One policy's rounds: label some states of every instrument, and move the network towards the labels."""

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from foxrl.baselines.play import constant_order, play_rules
from foxrl.cores import workers
from foxrl.learn.agent import MemberContext, TrainingMarket
from foxrl.learn.all_actions.branching import HostTrees, Trees
from foxrl.learn.all_actions.fitting import Fitter
from foxrl.learn.all_actions.fused import FusedTrees
from foxrl.learn.all_actions.labels import Labels
from foxrl.learn.all_actions.settings import AllActionsSettings
from foxrl.learn.engines.fused import FusedEngine
from foxrl.learn.network import Network
from foxrl.learn.state import plain
from foxrl.market.splits import evenly_spaced
from foxrl.messages import in_turn
from foxrl.sim.config import RolloutParams
from foxrl.sim.market_data import Window

_USUAL_TRUNKS, _PILOT_TRUNKS = 6144, 16
_CONSTANT_STARTS, _CONSTANT_LOGIT = 128, 4.0
_FORKED_STEPS = 40  # the work grows with the square of an episode's length, so longer ones are thinned


class _Job(NamedTuple):
    instrument: int
    window: Window
    drawn: RolloutParams
    forks: NDArray[np.bool_]


class _Grown(NamedTuple):
    instrument: int
    labels: Labels
    returns: NDArray[np.float64]  # of the trunks
    steps: int


class Learner:
    def __init__(self, ctx: MemberContext, settings: AllActionsSettings) -> None:
        self._ctx, self._settings, self._markets = ctx, settings, ctx.training_data.markets
        self.network = ctx.network.to(ctx.engine.device)
        self._has_memory = self.network.encoder.context > 1
        self._trees: list[Trees] = [
            FusedTrees(engine, self.network)
            if isinstance(engine, FusedEngine) and engine.sim_config.kernels_know_reward
            else HostTrees(engine, self.network)
            for engine in (ctx.engine.on(market.sim_config) for market in self._markets)
        ]
        engine = self._trees[0].engine
        gpu = engine.gpu if isinstance(engine, FusedEngine) else None
        self._fitter_of = partial(Fitter, settings=settings, gpu=gpu, float32=ctx.float32)
        self.fitter = self._fitter_of(self.network, clones=False)
        self._replay: list[Labels] = []

    @torch.no_grad()
    def start_from_best_constant(self) -> None:
        """A random network ends its episodes at once, and so would never meet the later states."""

        def earned(market: TrainingMarket) -> NDArray[Any]:
            sim_config = market.sim_config
            starts = sim_config.episodes_from(evenly_spaced(market.starts, _CONSTANT_STARTS))
            outcomes = play_rules(sim_config, list(map(constant_order, sim_config.commands)), starts)
            return market.scale * np.array([outcome.returns.mean() for outcome in outcomes])

        layer = self.network.head.linear
        layer.weight.zero_()
        layer.bias[np.sum(list(map(earned, self._markets)), 0).argmax()] = _CONSTANT_LOGIT

    def round(self, start_key: int, learning_key: int) -> dict[str, float]:
        """Gives its metrics."""
        settings, grown = self._settings, list(self._grown(np.random.default_rng(start_key)))
        by_instrument = groupby(grown, lambda each: each.instrument)
        latest = Labels.joined(
            Labels.joined(each.labels for each in own).standardised() for _, own in by_instrument
        )
        self._replay = [*self._replay, latest.to(self._ctx.engine.device)][-settings.replay_rounds :]
        lr = settings.lr * settings.final_lr_share ** (len(self._ctx.metrics) / settings.rounds)
        loss = self.fitter.fit(self._replay, lr, learning_key)
        return {
            "episodes": sum(len(each.returns) for each in grown),
            "steps": sum(each.steps for each in grown),
            "train/mean": float(np.concatenate([each.returns for each in grown]).mean()),
            "train/labels": int(latest.is_labelled.sum()),
            "learn/loss": loss,
        }

    def clones_of_benchmark(self, key: int) -> tuple[Network, tuple[tuple[str, Network], ...]]:
        """One for any instrument, and where there are several, one for each: their rules differ."""
        lessons = [
            Labels.of(seen, -distances, is_open, self._has_memory).standardised()
            for seen, distances, is_open in (
                map(torch.from_numpy, market.lessons()) for market in self._markets
            )
        ]

        fitter = self._fitter_of(deepcopy(self.network), clones=True)

        def clone(labels: Sequence[Labels]) -> Network:
            fitter.network.load_state_dict(self.network.state_dict())
            fitter.network.head.linear.reset_parameters()
            fitter.fit(labels, self._settings.lr, key)
            return deepcopy(fitter.network)

        pairs = list(zip(self._markets, lessons, strict=True)) if lessons[1:] else []
        each = in_turn(pairs, "copying the best rules")
        return clone(lessons), tuple((market.symbol, clone([labels])) for market, labels in each)

    def state(self) -> dict[str, Any]:
        return plain({"network": dict(self.network.state_dict()), "replay": list(map(tuple, self._replay))})

    def restore(self, state: Mapping[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self._replay = [Labels(*labels).to(self._ctx.engine.device) for labels in state["replay"]]

    def _grown(self, random: np.random.Generator) -> Iterator[_Grown]:
        """On a GPU, or on all cores. The jobs do not depend on their number, so neither does the result."""
        network, move_decay = (
            deepcopy(self.network).to(self._trees[0].engine.device),
            self._settings.move_decay,
        )

        def work(job: _Job) -> _Grown:
            tree = self._trees[job.instrument].grow(network, job.window, job.drawn, job.forks, move_decay)
            labels = Labels.of(tree.observations, tree.values, tree.is_fork, self._has_memory)
            return _Grown(
                job.instrument, labels, self._markets[job.instrument].scale * tree.returns, tree.steps
            )

        jobs = self._jobs(network, random)
        if isinstance(self._trees[0], FusedTrees):
            yield from map(work, jobs)
            return
        with ThreadPoolExecutor(workers()) as pool:
            while some := list(islice(jobs, 8 * workers())):  # each may hold a window of its own
                yield from pool.map(work, some)

    def _jobs(self, network: Network, random: np.random.Generator) -> Iterator[_Job]:
        settings, horizon = self._settings, self._ctx.training_data.steps
        all_starts = sum(len(market.starts) for market in self._markets)
        episodes = settings.episodes_per_round or _USUAL_TRUNKS * math.sqrt(len(self._markets))
        for instrument, (market, trees) in enumerate(zip(self._markets, self._trees, strict=True)):
            drawn = RolloutParams(int(random.integers(1 << 62)), exploration=0)
            thinning = _thinning(market, trees, network, random) if horizon > _FORKED_STEPS else 1.0
            pairs = max(round(episodes * len(market.starts) / all_starts * thinning / 2), 1)
            for window in trees.windows(random.choice(market.starts, 2 * pairs), thinning):
                forks = random.random((len(window.accounts), horizon)) < settings.fork_share * thinning
                yield _Job(instrument, window, drawn, forks)


def _thinning(market: TrainingMarket, trees: Trees, network: Network, random: np.random.Generator) -> float:
    """The share of the episodes that are played, and of their steps that fork."""
    outcome, _ = trees.engine.play(network, random.choice(market.starts, _PILOT_TRUNKS), RolloutParams())
    return min(_FORKED_STEPS / float(outcome.lengths.mean()), 1.0)
