"""The defaults learn. benchmarks/markets.py does the same on more markets."""

import pytest

from benchmarks.known_schedules import CASES, gap_closed
from tests.support.command import foxrl, train

pytestmark = pytest.mark.slow

LIGHT = ["stress_episodes=0", "test_episodes=512", "explain=false"]
SLOW_AND_NOISY = ["loader.flip_rate=0.002", "loader.tilt=0.1", "loader.clarity=0.12"]

TERMS = ["task=execute", "loader=mbp10", "loader.snapshot_interval=10", "horizon=60", "fee_ticks=0"]
TERMS += ["latency_us=0", "stress_episodes=0", "min_test_days=1"]


@pytest.mark.parametrize(
    ("overrides", "share"),
    [
        pytest.param(
            ["loader.market=noisy", "head=c51", "encoder=mamba2", "actions=pruned"],
            0.85,
            marks=pytest.mark.long,
        ),
        pytest.param(
            ["head=quantile", "selector=noisy", "agent.rounds=6", "actions=pruned"],
            0.9,
            marks=pytest.mark.long,
        ),
        pytest.param(["head=quantile", "head.cvar=0.25", "actions=pruned"], 0.9, marks=pytest.mark.long),
        pytest.param([], 0.95),
        pytest.param(["agent=ppo", "agent.rounds=30"], 0.9),
        pytest.param(["agent=ppo", "loader.market=noisy"], 0.85, marks=pytest.mark.long),
        pytest.param([*SLOW_AND_NOISY, "loader.events=2000000"], 0.85, marks=pytest.mark.long),
        pytest.param(["experiment=scale_up", "actions=pruned"], 0.9, marks=pytest.mark.long),
    ],
    ids=str,
)
def test_the_policy_comes_close_to_the_optimum(overrides, share):
    verdict = train("run", "strict=true", *LIGHT, *overrides)
    assert verdict["test"]["policy"]["mean"] >= share * verdict["test"]["optimum"]["mean"] > 5


@pytest.mark.long
@pytest.mark.parametrize("agent", ["dqn", "ppo"])
def test_without_noise_a_parent_order_finds_the_best_schedule(agent):
    assert gap_closed(*CASES[1], [f"agent={agent}"]) >= 0.9


def test_a_parent_order_uses_a_planted_signal():
    parents = ["task=execute", "actions=desk", "task.min_lots=5", "task.lots=20", "horizon=30"]
    brief = ["loader.events=60000", "task.baselines=[twap,follow_all]", "agent=ppo", "agent.rounds=30"]
    assert train("run", *parents, *brief, *LIGHT)["beats_best_rule"]


def test_no_pass_without_a_signal():
    assert (
        train("run", "actions=pruned", "loader.market=nosignal", "loader.events=60000", *LIGHT)["verdict"]
        == "fail"
    )


@pytest.mark.long
@pytest.mark.parametrize("folder", ["es", "soun"])
def test_a_pupil_of_follow_beats_twap_and_keeps_up_with_follow(real_data, folder):
    taught = ["actions=full", "task.learn_from=follow", "stress_episodes=0"]
    verdict = train("run", *TERMS, *taught, f"loader.path={real_data / folder}")
    assert verdict["policy_minus"]["twap"]["low"] > 0 and verdict["policy_minus"]["follow"]["mean"] >= -0.03


@pytest.mark.long
def test_the_stackers_alpha_lets_a_policy_without_memory_near_the_optimum():
    assert foxrl("stack", "loader.market=noisy").status == 0
    verdict = train(
        "run", "loader.market=noisy", "actions=pruned", "alpha.path=alpha.bin", "stress_episodes=0"
    )
    assert verdict["optimum"]["share"] >= 0.8


@pytest.mark.long
def test_a_parent_order_leaves_its_teacher_where_waiting_clearly_pays():
    """`rule` costs 0.5 here. To wait while the regime moves the price our way earns about 2."""
    assert train("run", "task=execute", "stress_episodes=0")["test"]["policy"]["mean"] > 1.5
