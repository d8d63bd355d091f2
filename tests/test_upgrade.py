"""A run that was stored before a key existed still opens. Each test takes a key out of a run of today."""

import json
from copy import deepcopy
from pathlib import Path

import pytest
import torch
import yaml

from foxrl import upgrade
from foxrl.launch.compose import compose_config
from foxrl.upgrade import is_same_run, upgraded_config
from tests.support.command import TINY, assert_same_run, foxrl, killed, train, verdict_in

SHORT = [*TINY, "stress_episodes=0", "checkpoint_every_s=0", "agent.rounds=4"]
LATER_KEYS = ("fee_ticks", "fold_days", "alpha.column", "agent.gamma", "plugins.fill", "fill")


def without(config, keys):
    for *groups, name in (key.split(".") for key in keys):
        del (config[groups[0]] if groups else config)[name]
    return config


def make_older(run, keys=LATER_KEYS):
    path = Path(run, "config.yaml")
    path.write_text(yaml.safe_dump(without(yaml.safe_load(path.read_text()), keys)))
    origins = json.loads((path := Path(run, "provenance.json")).read_text())
    path.write_text(json.dumps(without(origins, ["config_sha256"])))
    for path in Path(run).glob("best.ckpt"):
        stored = torch.load(path)
        torch.save(stored | {"config": without(stored["config"], keys)}, path)


@pytest.mark.parametrize("overrides", [[], ["agent=flowmap", "task=gym"], ["experiment=smoke"]], ids=str)
def test_a_config_of_today_is_left_as_it_is(overrides):
    assert upgraded_config(compose_config(overrides)) == compose_config(overrides)


def test_a_missing_key_gets_its_earlier_value_or_else_its_default(monkeypatch):
    monkeypatch.setattr(upgrade, "EARLIER_VALUES", {"agent.gamma": 1.0, "plugins.fill": "fitted"})
    stored = without(compose_config([]), LATER_KEYS)
    assert upgraded_config(stored) == compose_config(["agent.gamma=1.0", "fill=fitted"])
    assert "gamma" not in stored["agent"]


def test_of_an_older_run_only_what_was_typed_must_be_the_same():
    today = compose_config(["task=execute", "actions=full", "horizon=5"])
    older, composed = (
        without(deepcopy(today), ["features.without"]),
        compose_config(["task=execute", "horizon=5"]),
    )
    assert is_same_run(older, composed, ["task", "horizon"]) and not is_same_run(today, composed, ["task"])
    assert not is_same_run(older, composed, ["actions"])


@pytest.mark.parametrize(
    ("overrides", "withheld"),
    [
        (["actions=full"], ["parent"]),
        (["actions=full", "task.limit_ticks=0", "features.use=[basic]"], ["countdown"]),
        (["actions=desk"], []),
    ],
)
def test_an_older_run_keeps_its_inputs(overrides, withheld):
    older = without(compose_config(["task=execute", *overrides]), ["features.without"])
    assert upgraded_config(older)["features"]["without"] == [*withheld, "order_scales"]


def test_an_older_run_is_judged_reported_and_resumed():
    verdict = train("finished", *SHORT)
    with killed(after_writes=1):
        foxrl(*SHORT, "hydra.run.dir=stopped")
    for run in ("finished", "stopped"):
        make_older(run)
    assert (
        foxrl("evaluate", "finished", "hydra.run.dir=again").status == foxrl("report", "finished").status == 0
    )
    assert verdict_in("again")["test"] == verdict["test"]
    assert "Resuming after" in foxrl("resume", "stopped").err
    assert_same_run("finished", "stopped")


def test_an_older_sweep_goes_on_under_its_own_rules(monkeypatch):
    sweep = ["-m", *SHORT, "hydra.sweep.dir=sweep"]
    with killed(after_writes=1):
        foxrl(*sweep)
    make_older("sweep/0", ["fee_ticks"])
    monkeypatch.setattr(upgrade, "EARLIER_VALUES", {"fee_ticks": 0.0})
    assert foxrl("resume", "sweep").status == 0 and verdict_in("sweep/0")["fee_ticks"] == 0
