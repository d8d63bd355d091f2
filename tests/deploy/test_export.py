import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from tests.support.command import BRIEF_FLOW, TINY, TINY_FLOW, foxrl, train, with_alpha

pytestmark = pytest.mark.slow

LIVELY = [*TINY, "stress_episodes=0", "head.init_gain=3", "agent.lr=1e-5"]


def exported(folder="run"):
    result = foxrl("export", folder)
    assert result.status == 0, result.err
    session = onnxruntime.InferenceSession(f"{folder}/policy.onnx")
    return session, json.loads(session.get_modelmeta().custom_metadata_map["foxrl"])


def test_the_file_holds_the_scaler_the_memory_the_table_and_the_gate():
    gated = ["controller=threshold_kelly", "controller.trade_rate_target=0.1", *with_alpha(2000)]
    train("run", *LIVELY, *gated, "head=c51", "head.cvar=0.5", "encoder=mamba2", "actions=pruned")
    session, about = exported()
    assert about["check"]["decisions"] == 400 and about["check"]["differences"] == 0
    assert about["orders"] == {"0": "wait", "1": "buy", "4": "sell", "7": "flatten"}
    assert str(Path(__file__).parents[2]).encode() not in Path("run/policy.onnx").read_bytes()

    (memory,) = (np.zeros(port.shape, np.float32) for port in session.get_inputs() if port.name == "memory")
    orders = {0.5: set(), 1.0: set()}
    for state in np.random.default_rng(0).normal(0.5, 3, (100, len(about["state"]))):
        for confidence, seen in orders.items():
            state[[about["state"].index(name) for name in ("alpha_confidence", "position")]] = confidence, 0
            seen.add(int(session.run(["order"], {"state": state, "memory": memory})[0][0]))
    assert orders[0.5] <= {0, 7} and orders[1.0] & {1, 4}


@pytest.mark.parametrize(
    ("settings", "inputs"),
    [
        (
            [*TINY_FLOW, "task=execute", "task.lots=20", "selector=qgbs", "agent.chunk=2"],
            ["state", "memory", "side", "noise"],
        ),
        (
            [*BRIEF_FLOW, "task=goal", "test_episodes=4", "encoder=mlp", "encoder.stack=2"],
            ["state", "memory", "noise"],
        ),
    ],
    ids=["search", "no market"],
)
def test_a_flow_map_exports(settings, inputs):
    train("run", *settings)
    session, about = exported()
    assert [port.name for port in session.get_inputs()] == inputs and about["check"]["decisions"] > 100


def test_nothing_is_written_that_acts_otherwise_and_no_file_is_lost(monkeypatch):
    train("run", *LIVELY, "task=execute", "task.lots=20")
    Path("mine.onnx").write_text("mine")
    assert "is no export of foxrl's" in foxrl("export", "run", "--out", "mine.onnx").err
    monkeypatch.setattr(
        "foxrl.deploy.graph.Scaler", lambda names, **_: SimpleNamespace(is_mirrored=[False] * len(names))
    )  # a seller's market is no longer mirrored
    result = foxrl("export", "run")
    assert result.status == 2 and "does not act as" in result.err and not Path("run/policy.onnx").exists()
    monkeypatch.setattr("foxrl.deploy.export.find_spec", lambda name: None)
    assert "'.[export]'" in foxrl("export", "run").err
