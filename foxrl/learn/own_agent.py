"""Trains with a plugin's agent, which only has to learn from a round of episodes."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from foxrl.contracts import agent as contract
from foxrl.errors import FoxrlError
from foxrl.learn.agent import LightningAgent, MemberByMember, MemberContext
from foxrl.learn.state import learning_state, restore, restore_learning, state_of
from foxrl.learn.torch_state import seed_torch

_TYPICAL_GAMMA = 0.97  # of the return by which rewards are scaled


class OwnAgent(MemberByMember):
    def __init__(self, plugin: contract.Agent) -> None:
        super().__init__()
        for name in ("rounds", "episodes_per_round"):
            if not isinstance(getattr(plugin, name, None), int) or getattr(plugin, name) < 1:
                raise FoxrlError(
                    f"The agent {type(plugin).__name__} must set `{name}` to a positive integer."
                )
        self.plugin = plugin

    def prepare(self, contexts: Sequence[MemberContext]) -> None:
        self.members = [_Member(ctx, ctx.agent.plugin) for ctx in contexts]
        self.intervals = [range(index, index + 1) for index in range(self.plugin.rounds)]


class _Member:
    def __init__(self, ctx: MemberContext, plugin: contract.Agent) -> None:
        self.ctx, self.plugin, self.network = ctx, plugin, ctx.network.to(ctx.engine.device)
        self.optimizer = plugin.optimizer(self.network)
        self._scale = ctx.training_data.typical_return(_TYPICAL_GAMMA)
        self._keys = ctx.round_keys(plugin.rounds)
        ctx.engine.warm_up(self.network)

    def round(self, index: int) -> None:
        ctx, plugin, (start_key, action_key, learning_key) = self.ctx, self.plugin, self._keys[index]
        exploration = ctx.selector.exploration(index / max(plugin.rounds - 1, 1))
        results, (observations, actions, rewards) = ctx.explore(
            plugin.episodes_per_round, start_key, action_key, exploration
        )
        is_played = torch.from_numpy(np.arange(rewards.shape[1]) < results.lengths[:, None]).to(
            rewards.device
        )
        episodes = contract.Episodes(observations.clone(), actions.long(), rewards / self._scale, is_played)
        # So that a run repeats and resumes, whatever the plugin draws.
        seed_torch(learning_key, ctx.engine.device.type == "cuda")
        ctx.record(results, plugin.learn(self.network.train(), self.optimizer, episodes))
        ctx.metrics[-1]["validation/mean"] = ctx.validate(deepcopy(self.network).eval())
        ctx.has_ended = ctx.must_end

    def state(self) -> tuple[Any, Any]:
        return learning_state(self.optimizer, network=self.network), state_of(self.plugin)

    def restore(self, state: Any) -> None:
        restore_learning(state[0], self.optimizer, network=self.network)
        restore(self.plugin, state[1])

    def summary(self) -> dict[str, Any]:
        episodes = len(self.ctx.metrics) * self.plugin.episodes_per_round
        return {"n_episodes": episodes, **getattr(self.plugin, "summary", dict)()}


def as_trained(agent: Any) -> LightningAgent:
    return agent if isinstance(agent, LightningAgent) else OwnAgent(agent)
