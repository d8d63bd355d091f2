"""The contract of an agent."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from foxrl.contracts.agent import Episodes
from foxrl.learn.agent import LightningAgent
from foxrl.learn.network import Network
from foxrl.learn.own_agent import OwnAgent
from foxrl.learn.state import learning_state, restore, restore_learning, state_of
from foxrl.testing.parts import Build, built_in, require, stored

_INPUTS, _ACTIONS, _PAYING = 4, 3, 1
_EPISODES, _STEPS, _ROUNDS = 64, 3, 150


class _Learner:
    def __init__(self, build: Build) -> None:
        self.agent = build()
        encoder = built_in("encoder", "mlp", inputs=_INPUTS)
        self.network = Network(
            encoder, built_in("head", "scalar", inputs=encoder.width, actions=_ACTIONS), _INPUTS
        )
        self.optimizer = self.agent.optimizer(self.network)

    def learn(self, index: int, after_the_end: float = 0) -> Tensor:
        """On a game in which one action pays. It gives the weights."""
        torch.manual_seed(index)
        observations = torch.randn(_EPISODES, _STEPS, _INPUTS)
        actions = torch.randint(_ACTIONS, (_EPISODES, _STEPS))
        is_played = torch.arange(_STEPS) < torch.randint(1, _STEPS + 1, (_EPISODES, 1))
        observations[~is_played] += after_the_end
        rewards = ((actions == _PAYING).float() - 1 / _ACTIONS) * is_played
        learnt: Any = self.agent.learn(
            self.network, self.optimizer, Episodes(observations, actions, rewards, is_played)
        )
        require(hasattr(learnt, "items"), "`learn` should give a mapping of numbers to log")
        return parameters_to_vector(self.network.parameters()).detach()


def check_agent(build: Build) -> None:
    if isinstance(agent := build(), LightningAgent):
        require(
            type(agent).training_step is not LightningAgent.training_step, "It should have `training_step`"
        )
        return
    OwnAgent(agent)
    require(hasattr(agent, "optimizer") and hasattr(agent, "learn"), "It should have `optimizer` and `learn`")
    require(
        torch.allclose(_Learner(build).learn(0), _Learner(build).learn(0, after_the_end=9), atol=1e-6),
        "It should repeat, and ignore the steps that were not played",
    )
    unbroken, resumed = _Learner(build), _Learner(build)
    for index in range(_ROUNDS):
        weights = unbroken.learn(index)
    require(weights.isfinite().all(), "The weights should stay finite")
    chosen = unbroken.network.head.values(unbroken.network(torch.randn(100, _STEPS, _INPUTS))).argmax(-1)
    require(
        (chosen == _PAYING).float().mean() > 0.8,
        f"In {_ROUNDS} rounds it should learn which of three actions pays",
    )
    learning, own = stored(
        (learning_state(unbroken.optimizer, network=unbroken.network), state_of(unbroken.agent))
    )
    restore_learning(learning, resumed.optimizer, network=resumed.network)
    restore(resumed.agent, own)
    require(
        torch.equal(unbroken.learn(_ROUNDS), resumed.learn(_ROUNDS)),
        "A resumed run should go on alike: keep its state in plain attributes, or add `state` and `restore`",
    )
