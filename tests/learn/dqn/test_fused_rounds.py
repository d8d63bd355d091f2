"""The fused learner against torch: gradients in float64, and whole rounds in float32."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from foxrl.learn.dqn.kill_criteria import flat_weights
from foxrl.learn.dqn.learner import Learner
from foxrl.learn.dqn.replay import Replay
from foxrl.learn.dqn.rounds.eager import EagerRounds
from foxrl.learn.engines.base import Diverged, Experience
from foxrl.learn.packing import pack
from foxrl.plugins.controller.threshold_kelly import ThresholdKelly
from foxrl.sim.market_data import ACCOUNT
from tests.support.command import assert_same_run, foxrl, killed, train
from tests.support.parts import FAINT, training_of

SHORT = ["engine=fused", "loader.events=3000", "horizon=70", "validation_episodes=5", "precision=float32"]
SHORT += ["agent.rounds=3", "agent.episodes_per_round=5", "agent.batch_size=130", "head.init_gain=1"]
MAMBA = ["head=c51", "encoder=mamba2"]
EXECUTE = ["task=execute", "task.lots=8", "task.learn_from=rule", "agent.replay_episodes=7"]
EXECUTE += ["task.baselines=[twap]"]
RISKY_RANGE = ["task.min_lots=3", "task.min_horizon=20", "reward=inventory"]
NOISY = ["head=quantile", "selector=noisy", "agent.double_q=true"]
ODD_MAMBA = ["encoder=mamba2", "encoder.width=15", "encoder.heads=3", "encoder.state=5", "encoder.window=7"]

CASES = {
    "c51 mamba2": MAMBA,
    "defaults": [],
    "linear": ["encoder=identity", "head=c51", "actions=pruned", "head.loss_knee=0.5", "agent.n_step=3"],
    "odd sizes": [*ODD_MAMBA, "head=c51", "head.atoms=6", "agent.double_q=true", "agent.n_step=30"],
    "stacked": [
        "encoder.stack=5",
        "encoder.layers=3",
        "encoder.width=30",
        "head.bonus_from=online",
        "agent.double_q=true",
    ],
    "one layer": [
        "encoder.layers=1",
        "encoder.width=7",
        "head=c51",
        "head.atoms=64",
        "agent.batch_size=null",
    ],
    "long window": [
        "encoder=mamba2",
        "encoder.window=32",
        "agent.batch_size=null",
        "agent.terminal_reward=true",
    ],
    "taught c51": [*MAMBA, *EXECUTE],
    "taught scalar": [*EXECUTE, "actions=desk", "task.learn_from=twap", "agent.n_step=6"],
    "taught quantile": ["encoder=identity", "head=quantile", "head.quantiles=11", "head.cvar=0.4", *EXECUTE],
    "noisy quantile": NOISY,
}


def gradient_in_float64(agent, online, target):
    """Of the first update, on the episodes that the kernel played."""
    runner, dqn_config, hyperparams, ctx = (
        agent.runner,
        agent.dqn_config,
        agent.schedule[0, 0],
        agent.contexts[0],
    )
    lengths = runner.batch.accounts.cpu().numpy().view(ACCOUNT)["length"]
    seen = (runner.batch.observations, runner.batch.actions, runner.batch.rewards)
    observations, actions, rewards = (part[: dqn_config.episodes].cpu() for part in seen)
    if dqn_config.terminal_reward:
        rewards = torch.nn.functional.pad(rewards.sum(1, keepdim=True), (ctx.training_data.steps - 1, 0))
    sizes = dqn_config.entries, ctx.training_data.steps, online.inputs, dqn_config.n_step
    replay = Replay(*sizes, torch.device("cpu"), dqn_config.position_input)
    experience = Experience(observations, actions, rewards / float(hyperparams["reward_scale"]))
    replay.add(experience, lengths, np.zeros(len(lengths), bool), float(hyperparams["gamma"]))
    (drawn,) = replay.draw(hyperparams["replay_key"], 1, dqn_config.sequences, dqn_config.length)
    batch = replay.sequences(*drawn, dqn_config.length, online.encoder.context)
    batch = batch._make(part.double() if part.is_floating_point() else part for part in batch)

    learner = Learner(deepcopy(online).double(), "sgd", dqn_config.double_q, ctx.training_data.teacher)
    learner.target.load_state_dict(target.state_dict())
    learner.set_hyperparams(agent.schedule.view(np.recarray)[0, 0])
    loss, _ = learner.loss(batch)
    loss.backward()
    return loss.item(), {name: parameter.grad for name, parameter in learner.online.named_parameters()}


@pytest.mark.parametrize(
    ("case", "precision", "tolerance"),
    [*((case, "float32", 1e-4) for case in CASES), ("c51 mamba2", "tf32", 2e-2), ("defaults", "tf32", 2e-2)],
)
def test_gradients_match_float64(device, case, precision, tolerance):
    settings = ["agent.updates_per_round=1", "agent.grad_clip=1e9", f"precision={precision}"]
    agent = training_of(*SHORT, *CASES[case], *settings).agent
    runner, online = agent.runner, agent.contexts[0].network
    assert runner.learner == "fused"
    target = deepcopy(online)
    for network, stored in ((online, runner.weights.online), (target, runner.weights.target)):
        for weight in network.parameters():  # off their start, where some are one and some zero
            weight.data += 0.05 * torch.randn_like(weight)
        stored[0] = pack(network)

    ((report,),) = runner.run(agent.schedule[:, :1])
    loss, expected = gradient_in_float64(agent, online, target)
    assert report.learning["loss"] == pytest.approx(loss, rel=tolerance)
    # After one update, Adam's first moment is a tenth of the gradient.
    for name, got in runner.unpack(10 * runner.weights.first_moment[0], online).named_parameters():
        assert (got - expected[name]).norm() <= tolerance * expected[name].norm() + 1e-8, name
        assert expected[name].any(), name
    trained = pack(runner.unpack(runner.weights.online[0], online))
    assert torch.equal(trained, runner.weights.online[0].cpu()), "the padding must stay zero"


class ControllerWithoutHeader(ThresholdKelly):
    pass


CONTROLLED = [
    "controller=threshold_kelly",
    "task.lots=9",
    "controller.attenuation_gain=0.05",
    "controller.sharpe_episodes=7",
]


@pytest.mark.parametrize(
    ("plugins", "has_header"),
    [
        ([*MAMBA, "agent.replay_episodes=7", "agent.lr=0.001"], True),
        ([*EXECUTE, *RISKY_RANGE, "agent.lr=0.001", "agent.averaging=0.3"], True),
        ([*CONTROLLED, "agent.optimizer=sgd", "agent.grad_clip=0.01", "agent.lr=0.5"], True),
        ([*CONTROLLED, "agent.optimizer=sgd"], False),
        ([*NOISY, "agent.lr=0.001"], True),
        ([*FAINT, "agent.lr=0.001"], True),
        ([*FAINT, *MAMBA, "agent.lr=0.001"], True),
    ],
    ids=["c51 mamba2", "execute", "controller", "controller on the host", "noisy", "faint", "faint c51"],
)
def test_rounds_match_torch(device, plugins, has_header):
    """Random actions keep the two on the same episodes, whatever rounding does to near-ties."""
    settings = [*SHORT, *plugins, "agent.updates_per_round=3", "agent.target_every=2", "agent.check_every=1"]
    settings += ["selector.start=1", "selector.end=1"] * ("selector=noisy" not in plugins)
    agent, reference = training_of(*settings).agent, training_of(*settings, "engine=cpu").agent
    if not has_header:
        agent.contexts[0].controller.__class__ = ControllerWithoutHeader
        agent.prepare(agent.contexts)
    assert agent.runner.learner == "fused" and isinstance(reference.runner, EagerRounds)
    assert agent.budget.with_control_variate == (2 if FAINT[0] in plugins else 3 * (EXECUTE[0] in plugins))

    for rounds in (slice(0, 2), slice(2, 3)):
        (ours,), (theirs,) = (
            trainer.runner.run(trainer.schedule[:, rounds]) for trainer in (agent, reference)
        )
        for got, expected in zip(ours, theirs, strict=True):
            assert got[:5] == pytest.approx(expected[:5], rel=1e-6 if RISKY_RANGE[0] in plugins else 1e-9)
            assert got.action_counts.tolist() == expected.action_counts.tolist()
            assert got.learning["loss"] == pytest.approx(expected.learning["loss"], rel=1e-3)
            assert got[-2:] == pytest.approx(expected[-2:], rel=2e-3)
    learner, start = reference.runner.members[0].learner, flat_weights(agent.contexts[0].network)
    for name in ("online", "target", "average"):
        got = flat_weights(agent.runner.unpack(getattr(agent.runner.weights, name)[0], learner.online))
        expected = flat_weights(getattr(learner, name))
        assert (got - expected).norm() < 5e-3 * (expected - start).norm(), name
    assert agent.runner.validate([0]) == pytest.approx(reference.runner.validate([0]), abs=1e-4)


def test_a_member_equals_a_lone_run_bit_for_bit(device):
    settings = [*SHORT, *MAMBA, "agent.updates_per_round=2", "horizon=25", "precision=tf32"]
    crowd = training_of(*settings, "seeds=2", "agent.gamma=[0.5,0.9]", "head.action_gap=[0.1,0.3]").agent
    crowd.schedule["idle"][2] = True
    reports = crowd.runner.run(crowd.schedule[:, :2])
    assert [len(rounds) for rounds in reports] == [2, 2, 0, 2, 2, 2, 2, 2]
    assert torch.equal(crowd.runner.weights.online[2], crowd.runner.weights.initial[2])

    lone = training_of(*settings, "seed=1", "agent.gamma=0.9", "head.action_gap=0.1").agent
    (lone_reports,) = lone.runner.run(lone.schedule[:, :2])
    assert lone_reports[-1].learning == reports[3][-1].learning
    assert [torch.equal(lone.runner.weights.average[0], row) for row in crowd.runner.weights.average] == [
        member == 3 for member in range(8)
    ]
    assert lone.runner.validate([0]) == crowd.runner.validate([1, 3])[1:]


@pytest.mark.parametrize("plugins", [MAMBA, []], ids=["c51", "scalar"])
def test_nan_shows_in_the_loss_or_the_rollout(device, plugins):
    agent = training_of(*SHORT, *plugins, "agent.updates_per_round=1").agent
    agent.runner.weights.target[0, 0] = torch.nan
    ((report,),) = agent.runner.run(agent.schedule[:, :1])
    assert np.isnan(report.learning["loss"])
    agent.runner.weights.online[0, 0] = torch.nan
    with pytest.raises(Diverged):
        agent.runner.run(agent.schedule[:, 1:2])


def test_too_long_a_context_learns_in_torch_and_says_so(device, said):
    assert isinstance(training_of(*SHORT, "encoder.stack=60").agent.runner, EagerRounds)
    assert "context and agent.n_step" in said()


@pytest.mark.parametrize(
    ("case", "kilobytes"), [pytest.param("c51 mamba2", 99, marks=pytest.mark.long), ("defaults", 12)]
)
def test_less_shared_memory_changes_no_result(device, monkeypatch, case, kilobytes):
    def trained():
        agent = training_of(*SHORT, *CASES[case], "seeds=2", "agent.updates_per_round=2").agent
        assert agent.runner.learner == "fused"
        agent.runner.run(agent.schedule[:, :2])
        return agent

    usual = trained()
    monkeypatch.setattr(usual.contexts[0].engine.gpu, "shared_bytes", kilobytes * 1024)
    capped = trained()
    assert capped.runner._updates._takes_turns and not usual.runner._updates._takes_turns
    assert torch.equal(capped.runner.weights.online, usual.runner.weights.online)


@pytest.mark.long
def test_long_stints_round_differently_but_alike_for_a_member_and_a_lone_run(device, monkeypatch):
    def moments(multiprocessors, *more):
        settings = [
            "agent.batch_size=450",
            "agent.updates_per_round=2",
            "agent.grad_clip=1e9",
            "agent.lr=1e-9",
        ]
        monkeypatch.setattr(gpu, "multiprocessors", multiprocessors)
        agent = training_of(*SHORT, *MAMBA, *settings, *more).agent
        agent.runner.run(agent.schedule[:, :1])
        return agent.runner._updates._stint, agent.runner.weights.first_moment

    gpu = training_of(*SHORT, *MAMBA).engine.gpu
    (one, usual), (several, in_stints) = moments(100, "seed=1"), moments(3, "seed=1")
    assert (one, several) == (1, 7) and usual.abs().max() > 1e-3
    torch.testing.assert_close(in_stints, usual, rtol=1e-4, atol=1e-6)
    assert torch.equal(moments(3, "seeds=2")[1][1:], in_stints)
    monkeypatch.setattr(gpu, "shared_bytes", 99 * 1024)
    assert torch.equal(moments(3, "seeds=2")[1][1:], in_stints)


@pytest.mark.long
def test_a_fused_population_resumes_bit_for_bit(device, tmp_path):
    settings = [
        *SHORT,
        *EXECUTE,
        "seeds=2",
        "agent.rounds=6",
        "agent.updates_per_round=2",
        "checkpoint_every_s=0",
    ]
    settings += ["test_episodes=5", "stress_episodes=0"]
    assert train(tmp_path / "whole", *settings)["learner"] == "fused"
    with killed(after_writes=1):
        foxrl(*settings, f"hydra.run.dir={tmp_path / 'broken'}")
    assert "the fused learner" in foxrl("resume", tmp_path / "broken", "engine=cpu").err
    assert "Resuming after round 2" in foxrl("resume", tmp_path / "broken").err
    assert_same_run(tmp_path / "broken", tmp_path / "whole")
