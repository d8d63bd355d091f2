"""The kernels' rounds against torch's."""

import numpy as np
import pytest
import torch

from foxrl.learn.engines.base import Diverged
from tests.support.parts import FAINT, training_of

SHORT = [
    "agent=ppo",
    "engine=fused",
    "loader.events=3000",
    "horizon=21",
    "precision=float32",
    "agent.rounds=3",
]
SHORT += ["agent.episodes_per_round=10", "agent.minibatches=2", "agent.epochs=2", "agent.clip=0.02"]
TAUGHT = ["task=execute", "task.lots=8", "task.baselines=[twap]", "task.learn_from=rule", "encoder.width=24"]
CASES = {"trading": [*FAINT, "encoder=identity", "agent.weight_decay=0.3"], "taught parents": TAUGHT}


def agent_of(*settings):
    return training_of(*SHORT, *settings).agent


def learnt_by(member):
    return [torch.cat([part.detach().cpu().flatten() for part in own]) for own in member.learner.tensors()]


@pytest.mark.parametrize("case", CASES)
def test_rounds_equal_those_in_torch(case, device):
    agent, (reference,) = agent_of(*CASES[case]), agent_of(*CASES[case]).members
    (member,), before = agent.members, learnt_by(reference)[0]
    for rounds in (range(1), range(1, 2)):  # the second begins from what the first stored
        agent.fused.play(rounds)
        reference.round(rounds.start)
    assert reference.returns[0].has_control_variate
    for row, wanted in zip(member.ctx.metrics, reference.ctx.metrics, strict=True):
        assert row == pytest.approx({name: wanted[name] for name in row}, rel=2e-3, abs=1e-4)
    (weights, *moments), (wanted, *wanted_moments) = learnt_by(member), learnt_by(reference)
    assert (weights - wanted).norm() < 0.002 * (wanted - before).norm()
    for own, theirs in zip(moments, wanted_moments, strict=True):
        assert (own - theirs).norm() < 0.002 * theirs.norm()


def test_members_learn_together_as_they_do_alone(device):
    together, alone = agent_of(*TAUGHT, "seeds=2", "agent.lr=[0.1,0.01]"), agent_of(*TAUGHT, "seed=1")
    ended = together.members[0]
    before, ended.ctx.has_ended = learnt_by(ended)[0], True
    for agent in (together, alone):
        agent.fused.play(range(1))
    assert together.members[3].ctx.metrics == alone.members[0].ctx.metrics and not ended.ctx.metrics
    np.testing.assert_array_equal(learnt_by(together.members[3])[0], learnt_by(alone.members[0])[0])
    np.testing.assert_array_equal(learnt_by(ended)[0], before)


def test_a_critic_that_diverges_is_reported(device):
    agent = agent_of(*TAUGHT)
    agent.members[0].learner.critic.bias.data.fill_(torch.inf)
    with pytest.raises(Diverged, match="the loss"):
        agent.fused.play(range(1))
