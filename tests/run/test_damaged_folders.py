"""Run folders that were edited, or left before they began."""

import json
import shutil
from pathlib import Path
from unittest import mock

import pytest
import yaml

from tests.support.command import TINY, Killed, assert_same_run, foxrl, killed, train

QUICK = [*TINY, "stress_episodes=2", "test_episodes=8", "checkpoint_every_s=0"]


@pytest.mark.parametrize("more", [[], ["seeds=2"]], ids=["one", "population"])
def test_after_a_kill_before_the_config_the_same_command_works(more):
    with mock.patch("foxrl.run.writing.write_whole", side_effect=Killed), pytest.raises(Killed):
        foxrl(*QUICK, *more, "hydra.run.dir=run")
    assert any(Path("run").rglob("provenance.json")) and "start the run again" in foxrl("resume", "run").err
    for folder in ("run", "whole"):
        train(folder, *QUICK, *more)
    assert_same_run("run", "whole")


def test_another_programs_hydra_folder_is_left_alone():
    Path("run/.hydra").mkdir(parents=True)
    Path("run/.hydra/config.yaml").write_text("model: theirs\n")
    assert "never overwrites" in foxrl(*QUICK, "hydra.run.dir=run").err


def test_an_edited_config_is_not_resumed_but_a_tidied_one_is():
    with killed(after_writes=1):
        foxrl(*QUICK, "hydra.run.dir=run")
    config = yaml.safe_load((path := Path("run/config.yaml")).read_text())
    path.write_text(yaml.safe_dump(config | {"fee_ticks": 0}))
    refused = foxrl("resume", "run")
    assert refused.status == 2 and "config.yaml was edited" in refused.err
    path.write_text("# mine\n" + yaml.safe_dump(config, indent=4))
    assert foxrl("resume", "run").status == 0


@pytest.mark.parametrize(
    ("command", "name"),
    [("report", "verdict.json"), ("report", "evidence.json"), ("resume", "provenance.json")],
)
def test_a_missing_key_is_named_or_not_needed(command, name):
    with killed(after_writes=1 if command == "resume" else None):
        foxrl(*QUICK, "hydra.run.dir=sound")
    content, refusals = json.loads(Path("sound", name).read_text()), 0
    for key in list(content)[::3]:
        shutil.copytree("sound", key)
        Path(key, name).write_text(json.dumps({other: content[other] for other in content if other != key}))
        result = foxrl(command, key)
        assert result.status == 0 or (result.status == 2 and name in result.err), result.err
        refusals += result.status == 2
    assert refusals
