"""One policy's rounds: label some states of every instrument, and move the network towards the labels."""

import math
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foxrl.baselines.play import constant_order, play_rules
from foxrl.cores import workers
from foxrl.learn.agent import MemberContext, TrainingMarket
from foxrl.learn.all_actions.branching import Script, grow
from foxrl.learn.all_actions.labels import Labels
from foxrl.learn.all_actions.losses import cloning, mirror_descent
from foxrl.learn.all_actions.settings import AllActionsSettings
from foxrl.learn.engines.base import Diverged
from foxrl.learn.network import Network
from foxrl.learn.state import plain
from foxrl.market.splits import evenly_spaced
from foxrl.sim.market_data import Window

_USUAL_TRUNKS, _TRUNKS_A_TREE, _PILOT_TRUNKS = 4096, 256, 16
_CONSTANT_STARTS, _CONSTANT_LOGIT = 128, 4.0
_FIRST_STEPS_AHEAD, _ROUNDS_TO_LOOK_AHEAD = 3, 16
_DROWNS_LOGITS = 1e9
_FORKED_STEPS = 40  # the work grows with the square of an episode's length, so longer ones are thinned
_FINAL_LR_SHARE = 0.02
_TIMES_THE_UPDATES_TO_CLONE = 6


_Loss = Callable[[Tensor, Tensor, Tensor], Tensor]  # of the logits, those before the fit, and the advantages


class _Job(NamedTuple):
    market: TrainingMarket
    window: Window
    script: Script


class _Grown(NamedTuple):
    market: TrainingMarket
    labels: Labels
    returns: NDArray[np.float64]  # of the trunks
    steps: int


class Learner:
    def __init__(self, ctx: MemberContext, settings: AllActionsSettings) -> None:
        self._ctx, self._settings, self._markets = ctx, settings, ctx.training_data.markets
        self.network = ctx.network.to(ctx.engine.device)
        self._has_memory = self.network.encoder.context > 1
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
        by_market = ([each.labels for each in grown if each.market is market] for market in self._markets)
        latest = Labels.joined(Labels.joined(parts).standardised() for parts in by_market if parts)
        self._replay = [*self._replay, latest][-settings.replay_rounds :]
        replay = Labels.joined(self._replay)
        loss_of = partial(mirror_descent, step=settings.step, kept=settings.kept)
        loss = self._fit(self.network, replay, loss_of, settings.updates_per_round, learning_key)
        return {
            "episodes": sum(len(each.returns) for each in grown),
            "steps": sum(each.steps for each in grown),
            "train/mean": float(np.concatenate([each.returns for each in grown]).mean()),
            "train/labels": int(latest.is_labelled.sum()),
            "learn/loss": loss,
        }

    def clone_of_benchmark(self, key: int) -> Network:
        """It comes as near to each instrument's best rule as its actions and inputs allow."""
        labels = Labels.joined(
            Labels.of(seen, -distances, is_open, self._has_memory).standardised()
            for seen, distances, is_open in (market.lessons() for market in self._markets)
        )
        clone = deepcopy(self.network)
        clone.head.linear.reset_parameters()
        updates = _TIMES_THE_UPDATES_TO_CLONE * self._settings.updates_per_round
        self._fit(clone, labels, lambda logits, _, advantages: cloning(logits, advantages), updates, key)
        return clone

    def state(self) -> dict[str, Any]:
        return plain({"network": dict(self.network.state_dict()), "replay": list(map(tuple, self._replay))})

    def restore(self, state: Mapping[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self._replay = list(map(Labels._make, state["replay"]))

    def _grown(self, random: np.random.Generator) -> Iterator[_Grown]:
        """On all cores. The jobs do not depend on their number, so neither does the result."""
        network = deepcopy(self.network).cpu()
        move_decay = self._move_decay()

        def work(job: _Job) -> _Grown:
            tree = grow(job.market.sim_config, job.window, network, job.script, move_decay)
            labels = Labels.of(tree.observations, tree.values, tree.is_fork, self._has_memory)
            return _Grown(job.market, labels, job.market.scale * tree.rewards.sum(1), tree.steps)

        jobs = self._jobs(network, random)
        with ThreadPoolExecutor(workers()) as pool:
            while some := list(islice(jobs, 4 * workers())):  # each may hold a window of its own
                yield from pool.map(work, some)

    def _move_decay(self) -> float:
        """It looks further ahead round by round, so that validation can stop it where days are few."""
        progress, last = min(len(self._ctx.metrics) / _ROUNDS_TO_LOOK_AHEAD, 1), self._settings.move_decay
        return float(min(1 - (1 - last) ** progress / _FIRST_STEPS_AHEAD ** (1 - progress), last))

    def _jobs(self, network: Network, random: np.random.Generator) -> Iterator[_Job]:
        settings, horizon = self._settings, self._ctx.training_data.steps
        all_starts = sum(len(market.starts) for market in self._markets)
        episodes = settings.episodes_per_round or _USUAL_TRUNKS * math.sqrt(len(self._markets))
        for market in self._markets:
            sim_config, share = market.sim_config, len(market.starts) / all_starts
            thinning = self._thinning(market, network, random) if horizon > _FORKED_STEPS else 1.0
            pairs = max(round(episodes * share * thinning / 2), 1)
            for window in sim_config.data_loader.windows(random.choice(market.starts, 2 * pairs)):
                trees = -(-len(window.accounts) // max(round(_TRUNKS_A_TREE * thinning), 1))
                for accounts in np.array_split(window.accounts, trees):
                    script = self._script((len(accounts), horizon), thinning, random)
                    yield _Job(market, Window(window.market_data, accounts), script)

    def _script(self, shape: tuple[int, int], thinning: float, random: np.random.Generator) -> Script:
        """Gumbel noise makes a trunk draw its actions by the policy's chances."""
        settings, noise = self._settings, random.gumbel(size=(*shape, self._ctx.engine.actions))
        noise[random.random(shape) < settings.exploration] *= _DROWNS_LOGITS
        return Script(random.random(shape) < settings.fork_share * thinning, noise)

    def _thinning(self, market: TrainingMarket, network: Network, random: np.random.Generator) -> float:
        """The share of the episodes that are played, and of their steps that fork."""
        sim_config = market.sim_config
        window = next(sim_config.data_loader.windows(random.choice(market.starts, _PILOT_TRUNKS)))
        shape = len(window.accounts), sim_config.horizon
        no_forks = Script(np.zeros(shape, bool), np.zeros((*shape, 1)))
        lengths = grow(sim_config, window, network, no_forks, 0).lengths
        return min(_FORKED_STEPS / float(lengths.mean()), 1.0)

    def _fit(self, network: Network, labels: Labels, loss_of: _Loss, updates: int, key: int) -> float:
        """Gives the mean loss."""
        settings, device = self._settings, self._ctx.engine.device
        if not len(labels.observations):
            return 0.0
        observations, advantages, is_labelled = (part.to(device) for part in labels)
        sequences = max(settings.batch_size // observations.shape[1], 1)
        with torch.no_grad():
            old = torch.cat([network.head.values(network(some)) for some in observations.split(sequences)])
        generator = torch.Generator().manual_seed(key)
        batches = torch.randint(len(observations), (updates, sequences), generator=generator).to(device)
        optimizer = torch.optim.AdamW(
            network.train().parameters(), settings.lr, weight_decay=settings.weight_decay, fused=True
        )
        rates = torch.optim.lr_scheduler.LinearLR(optimizer, 1, _FINAL_LR_SHARE, updates)
        total = torch.zeros((), device=device)
        for batch in batches:
            logits, counts = network.head.values(network(observations[batch])), is_labelled[batch]
            loss = (loss_of(logits, old[batch], advantages[batch]) * counts).sum() / counts.sum()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            rates.step()
            total += loss.detach()
        network.eval()
        if not np.isfinite(mean := float(total) / updates):
            raise Diverged("the loss")
        return mean
