"""PPO gets all that a DQN's run does. tests/config/test_combinations.py trains it on every task."""

import pytest

from tests.support.command import TINY_PPO, assert_same_run, foxrl, killed, train, verdict_in

ENGINES = ["cpu", *(pytest.param(engine, marks=pytest.mark.gpu) for engine in ("fused", "step"))]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("plugins", [["encoder=mamba2"], ["task=execute", "task.lots=20"]], ids=str)
def test_a_resumed_run_equals_an_unbroken_one(engine, plugins):
    settings = [*TINY_PPO, *plugins, "agent.rounds=4", "checkpoint_every_s=0", f"engine={engine}"]
    is_fused = engine == "fused" and "encoder=mamba2" not in plugins
    learner = "torch" if engine == "cpu" else "fused" if is_fused else "graphs"
    assert train("whole", *settings)["learner"] == learner
    with killed(after_writes=1):
        foxrl(*settings, "hydra.run.dir=broken")
    assert "Resuming after round 2" in foxrl("resume", "broken").err
    assert_same_run("broken", "whole")


def test_a_member_equals_a_lone_run():
    settings = [*TINY_PPO, "explain=false"]
    train("all", *settings, "seeds=2", "agent.lr=[0.1,0.01]")
    assert verdict_in("all/members/3") == train("lone", *settings, "seed=1", "agent.lr=0.01")


@pytest.mark.slow
def test_it_is_evaluated_and_exported():
    verdict = train("run", *TINY_PPO, "engine=cpu")
    assert foxrl("evaluate", "run", "hydra.run.dir=again").status == 0
    assert verdict_in("again")["test"]["policy"] == verdict["test"]["policy"]
    assert foxrl("export", "run").status == 0


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("agent.minibatches=3", "does not divide"), ("selector=epsilon", "softmax"), ("head=c51", "head")],
)
def test_what_cannot_work_is_refused(setting, cause):
    result = foxrl(*TINY_PPO, setting)
    assert result.status == 2 and cause in result.err
