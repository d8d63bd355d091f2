from pathlib import Path

import pytest

import foxrl
from tests.support.command import TINY, python, train, verdict_in


def test_training_from_python_is_the_command(capsys):
    settings = dict(setting.split("=") for setting in TINY) | {
        "head": "c51",
        "agent.gamma": [0.9],
        "stop_at": None,
    }
    run = foxrl.train(settings, quiet=True)
    assert capsys.readouterr() == ("", "") and run.folder.is_relative_to(Path("outputs").absolute())
    assert (
        verdict_in(run) == train("run", *TINY, "head=c51", "agent.gamma=0.9")
        and foxrl.Run(run.folder).verdict == run.verdict
    )
    assert run.verdict["reason"] in repr(run) and "&lt;h1&gt;" in run._repr_html_()
    with pytest.raises(foxrl.FoxrlError, match="Did you mean horizon"):
        foxrl.train("horizn=5")
    with pytest.raises(foxrl.FoxrlError, match="already holds a run"):
        foxrl.train(TINY, "run")
    assert python("-c", "import sys, foxrl; assert 'torch' not in sys.modules").status == 0
