"""The task and the agent choose the defaults, and nothing else does."""

import pytest

from foxrl.launch.overrides import config_of
from foxrl.registry import SLOTS
from tests.support.command import TINY, foxrl, install_plugin

PAIRS = [
    [f"task={task}", f"agent={agent}"]
    for task in ("trade", "execute", "quote", "gym")
    for agent in ("dqn", "ppo", "flowmap")
]


@pytest.mark.parametrize("pair", PAIRS, ids=" ".join)
def test_neither_the_loader_nor_a_typed_default_changes_a_setting(pair):
    usual = config_of([*pair, "loader=mbo", "loader.path=x"])
    typed = [f"{slot}={name}" for slot in (*SLOTS, "preset") if (name := usual["plugins"][slot])]
    assert config_of([*typed, "loader.path=x"]) == usual
    other = config_of(pair)
    assert other | {"loader": usual["loader"], "plugins": other["plugins"] | {"loader": "mbo"}} == usual


def test_a_plugin_s_task_and_agent_get_the_preset_of_the_task(site):
    task = "from foxrl.slots import MarketTask\n\nclass Plugin(MarketTask):\n    like = 'execute'"
    install_plugin(site, "own_task", "task", "mine", task)
    install_plugin(site, "own_agent", "agent", "mine", "class Plugin: ...")
    for agent, preset in (("ppo", "execute_ppo"), ("mine", "execute")):
        plugins = config_of(["task=mine", f"agent={agent}"])["plugins"]
        assert (plugins["preset"], plugins["actions"]) == (preset, "desk")


@pytest.mark.slow
def test_a_run_names_its_preset_and_says_if_it_was_too_short_to_copy_its_teacher():
    result = foxrl(*TINY, "task=execute", "agent=dqn", "task.lots=20", "agent.lr=1e-6", "stress_episodes=0")
    assert "Preset: execute_dqn" in result.err and "has not learnt to copy its teacher" in result.out
