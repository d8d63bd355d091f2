import pytest

import foxrl as api
from benchmarks.known_schedules import CASES, gap_closed
from foxrl.judge.intervals import Estimate
from foxrl.launch.compose import compose_config
from foxrl.plugins.agent.all_actions import is_safer
from tests.support.command import TINY, assert_same_run, foxrl, killed, train, verdict_in

PARENTS = [
    *TINY,
    "task=execute",
    "task.lots=20",
    "task.baselines=[twap,follow]",
    "stress_episodes=0",
    "explain=false",
]


@pytest.mark.parametrize(
    ("typed", "agent"),
    [
        ("task=execute", "all_actions"),
        ("task=execute encoder=mamba2 selector=softmax", "all_actions"),
        ("task=execute head=scalar", "dqn"),
        ("task=execute selector=noisy", "dqn"),
        ("task=execute head.tau=0.1", "dqn"),
        ("task=execute agent.n_step=2", "dqn"),
        ("task=execute task.learn_from=peg", "dqn"),
        ("task=execute controller=threshold_kelly", "dqn"),
        ("task=execute controller=none task.learn_from=null agent.lr=0.1", "all_actions"),
        ("task=execute agent=ppo", "ppo"),
        ("task=trade", "dqn"),
    ],
)
def test_naming_a_part_of_the_dqn_means_it(typed, agent):
    config = compose_config(typed.split())
    assert config["plugins"]["agent"] == agent and config == compose_config(
        [*typed.split(), f"agent={agent}"]
    )


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("task=execute agent=all_actions head=c51", "has no head"),
        ("task=execute agent=all_actions task.learn_from=peg", "add agent=dqn"),
        ("task=execute agent=all_actions agent.n_step=2", "goes with agent=dqn"),
        ("task=gym task.env=CartPole-v1 agent=all_actions", "copy the simulator's state"),
    ],
)
def test_what_belongs_to_other_agents_is_refused(typed, cause):
    result = foxrl(*typed.split())
    assert result.status == 2 and cause in result.err


@pytest.mark.parametrize(
    "engine", ["cpu", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("fused", "step"))]
)
def test_cores_seeds_and_a_kill_change_nothing(engine):
    settings = [*PARENTS, "agent.rounds=4", "agent.episodes_per_round=600", "checkpoint_every_s=0"]
    settings.append(f"engine={engine}")
    train("lone", *settings, "seed=1", "threads=1")
    with killed(after_writes=2):
        foxrl(*settings, "seed=1", "threads=1", "hydra.run.dir=resumed")
    assert foxrl("resume", "resumed").status == 0
    assert_same_run("lone", "resumed")
    train("both", *settings, "seeds=2")
    assert verdict_in("both/members/1")["test"] == verdict_in("lone")["test"]


def test_without_evidence_the_user_gets_the_best_rule_and_is_told():
    terms = [*PARENTS, "loader.market=nosignal", "agent.updates_per_round=60", "agent.batch_size=256"]
    terms += ["task.baselines=[twap]", "impact.ticks_per_lot=0.2", "impact.half_life=200ms", "task.lots=10"]
    result = foxrl(*terms, "hydra.run.dir=run")
    verdict = verdict_in("run")
    assert verdict["fallback"]["is_used"] and "So the policy is that copy" in result.out
    assert verdict["fallback"]["learnt"]["low"] < 0 == verdict["policy_minus"]["twap"]["mean"]
    assert api.load_policy("run").position == 0
    learnt = train("learnt", *terms, "agent.fallback=false")
    assert learnt["fallback"] is None and learnt["policy_minus"]["twap"]["mean"] != 0


@pytest.mark.parametrize(
    ("clone", "learnt", "is_used"),
    [
        ((0, -0.1, 0.1), (1, -2, 4), True),
        ((0, -3, 3), (1, -2, 4), False),
        ((-1, -1.5, -0.5), (1, -2, 4), False),
        ((-1, -1.5, -0.5), (-2, -6, 2), True),
        ((-1, None, None), (5, None, None), True),
    ],
)
def test_a_clone_that_is_shown_to_lose_is_no_safe_choice(clone, learnt, is_used):
    assert is_safer(Estimate(*clone), Estimate(*learnt)) == is_used


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize("case", CASES, ids=str)
def test_with_no_teacher_it_finds_the_optimal_schedule(case):
    assert gap_closed(*case, ["agent.fallback=false", "task.baselines=[twap]", "validation_episodes=8"]) > 0.9
