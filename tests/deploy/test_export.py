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
    sides = {0.5: set(), 1.0: set()}
    for state in np.random.default_rng(0).normal(0.5, 3, (100, len(about["state"]))):
        for confidence, seen in sides.items():
            state[[about["state"].index(name) for name in ("position", "lots_in_flight")]] = 0
            state[about["state"].index("alpha_confidence")] = confidence
            seen.add(int(session.run(["commands"], {"state": state, "memory": memory})[0][0, 1]))
    assert sides[0.5] == {0} and sides[1.0] & {1, -1}


@pytest.mark.parametrize(
    ("settings", "inputs"),
    [
        pytest.param(
            [*TINY_FLOW, "task=execute", "task.lots=20", "selector=qgbs", "agent.chunk=2"],
            ["state", "memory", "side", "noise"],
            marks=pytest.mark.long,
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


WIDE = ["agent.lr=0.05", "stress_episodes=0"]
RANGED = ["task=execute", "task.lots=60", "task.min_lots=9", "task.min_horizon=8", "latency_us=150000"]


@pytest.mark.parametrize(
    "settings",
    [
        [*LIVELY, *RANGED, "actions=desk", "task.max_participation=0.3", "task.min_order=4"],
        pytest.param(
            [*LIVELY, "task=quote", "task.baselines=[join_both]", "agent.imitation=0", "task.max_position=2"],
            marks=pytest.mark.long,
        ),
        [*TINY_FLOW, *WIDE, *RANGED, "actions=continuous_desk", "task.min_order=3"],
        pytest.param(
            [*TINY_FLOW, *WIDE, "task.lots=3", "task.max_position=7", "task.min_order=2"],
            marks=pytest.mark.long,
        ),
        [*TINY_FLOW, *WIDE, "task=quote", "task.baselines=[join_both]", "task.spread_in=bps"],
    ],
    ids=["desk", "quotes", "flow parent", "flow trade", "flow quotes"],
)
def test_the_commands_are_the_simulator_s_and_keep_to_the_limit(settings):
    train("run", *settings, "explain=false")
    session, about = exported()
    assert about["check"]["decisions"] > 300 and about["check"]["differences"] == 0
    random, limit, sizes = np.random.default_rng(0), about["max_position"], set()
    for _ in range(300):
        inputs = {
            port.name: random.normal(0, 3, port.shape).astype(np.float32) for port in session.get_inputs()
        }
        state, is_parent = dict.fromkeys(about["state"], 0.0), "side" in inputs
        position = int(random.integers(-limit * (not is_parent), limit + 1))
        state |= {
            name: random.normal(0, 3)
            for name in about["state"][2 : about["state"].index("position")]
            if "lot" not in name
        } | {"position": position / limit}
        state |= {name: 1.0 for name in ("parent_lots", "parent_steps", "lots_allowed") if name in state}
        inputs |= (
            {"state": np.array(list(state.values()))} | {"side": -np.ones(1, np.float32)}
            if is_parent
            else {"state": np.array(list(state.values()))}
        )
        for _, side, lots, *_ in session.run(["commands"], inputs)[0].tolist():
            assert side in (0, -1) and lots <= position if is_parent else abs(position + side * lots) <= limit
            sizes.add(lots)
    assert len(sizes) > 1


def test_a_parent_of_another_size_is_an_optional_input():
    train("run", *LIVELY, "task=execute", "task.lots=20", "actions=pruned")
    session, about = exported()
    assert [port.name for port in session.get_inputs()] == ["state", "memory", "side"]
    inputs = {port.name: np.ones(port.shape, np.float32) for port in session.get_inputs()}
    sizes = []
    for state in np.random.default_rng(0).normal(0, 3, (50, len(about["state"]))):
        state[[about["state"].index(name) for name in ("position", "lots_in_flight", "parent_lots")]] = (
            1,
            0,
            1,
        )
        usual, large = (
            session.run(["commands"], inputs | {"state": state} | more)[0][0, 2]
            for more in ({}, {"parent": np.array([200.0, 20])})
        )
        sizes.append((usual, large))
    assert all(large == 10 * usual for usual, large in sizes) and max(sizes)[0]


def test_nothing_is_written_that_acts_otherwise_and_no_file_is_lost(monkeypatch):
    train("run", *LIVELY, "task=execute", "task.lots=20")
    Path("mine.onnx").write_text("mine")
    assert "is no export of foxrl's" in foxrl("export", "run", "--out", "mine.onnx").err
    with monkeypatch.context() as patch:
        patch.setattr("foxrl.deploy.commands_graph._CANCEL", 2.0)
        assert "does not act as" in foxrl("export", "run").err
    monkeypatch.setattr(
        "foxrl.deploy.graph.Scaler", lambda names, **_: SimpleNamespace(is_mirrored=[False] * len(names))
    )  # a seller's market is no longer mirrored
    result = foxrl("export", "run")
    assert result.status == 2 and "does not act as" in result.err and not Path("run/policy.onnx").exists()
    monkeypatch.setattr("foxrl.deploy.export.find_spec", lambda name: None)
    assert "'.[export]'" in foxrl("export", "run").err
