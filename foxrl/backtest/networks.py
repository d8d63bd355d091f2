"""Trained networks as the players of a backtest."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from foxrl.backtest.episodes import Scenario
from foxrl.backtest.players import Tally
from foxrl.backtest.tallying import Policies
from foxrl.judge.evidence import AS_TESTED
from foxrl.judge.intervals import BlockSums
from foxrl.learn.agent import Policy
from foxrl.learn.engines.base import Engine, MarketEngine
from foxrl.sim.commands import name_of
from foxrl.sim.config import SimConfig
from foxrl.sim.market_data import Window
from foxrl.sim.simulator import VectorSimulator

_LEVELS = 50


class Candidate(NamedTuple):
    """Its networks are on the CPU."""

    policy: Policy
    untrained: Policy
    variants: Mapping[str, tuple[Policy, Any]]  # each with its engine
    blotter: Path | None

    def players(self, engine: Engine) -> dict[str, tuple[Policy, Any]]:
        return {"policy": (self.policy, engine), **self.variants, "untrained": (self.untrained, engine)}

    def play(self, engine: Engine, starts: NDArray[Any]) -> dict[str, Any]:
        players = self.players(engine)
        played = {player: player[0].play(player[1], starts) for player in dict.fromkeys(players.values())}
        return {name: played[player] for name, player in players.items()}


class Networks:
    def __init__(self, engine: MarketEngine, candidates: Sequence[Candidate]) -> None:
        self._engine, self._candidates = engine, candidates
        self._trained = Policies([candidate.policy for candidate in candidates])
        self.rollout_params = [candidate.policy.rollout_params for candidate in candidates]

    def tallies(self, trial: Scenario, keeps_orders: bool = False) -> Iterator[Tally]:
        engine, network = self._engine, self._candidates[0].policy.network
        if trial.sim_config is not engine.sim_config:
            engine = type(engine)(trial.sim_config, network, engine.selector, False, engine.threads)
        return self._trained.tallies(engine, trial, keeps_orders)

    def relatives(self, trial: Scenario, own: list[BlockSums]) -> dict[str, list[BlockSums]]:
        players, sums = [candidate.players(self._engine) for candidate in self._candidates], {}
        for name, player in players[0].items():
            if player == players[0]["policy"]:
                sums[name] = own
            else:
                played = Policies([each[name][0] for each in players]).tallies(player[1], trial)
                sums[name] = [tally.sums[AS_TESTED] for tally in played]
        return sums

    def predicted(self, player: int, window: Window, sent: NDArray[Any]) -> dict[str, Any] | None:
        return _returns(self._engine.sim_config, self._candidates[player].policy, window, sent)


@torch.no_grad()
def _returns(
    sim_config: SimConfig, policy: Policy, window: Window, sent: NDArray[Any]
) -> dict[str, Any] | None:
    """At the last of these steps: each action's quantiles at even levels, in units of the reward scale."""
    network = policy.network
    if "a distribution" not in getattr(network.head, "provides", ()):
        return None
    simulator = VectorSimulator(sim_config, window, policy.rollout_params)
    observations = np.empty((len(sent), len(sim_config.inputs)), np.float32)
    for step, commands in enumerate(sent):
        simulator.observe()
        observations[step] = simulator.observations[0]
        simulator.send(commands[None])
    device, side = next(network.parameters()).device, window.accounts["side"][0]
    outputs = network(torch.from_numpy(observations)[None].to(device))[0, -1].expand(_LEVELS, -1, -1)
    levels = (torch.arange(_LEVELS, device=device)[:, None] + 0.5) / _LEVELS
    quantiles = network.head.quantile(outputs, levels.expand(-1, sim_config.actions)).sort(0).values
    names = [name_of(order).replace("buy", "buy" if side > 0 else "sell") for order in sim_config.orders]
    return {"step": len(observations) - 1, "quantiles": dict(zip(names, quantiles.T.tolist(), strict=True))}
