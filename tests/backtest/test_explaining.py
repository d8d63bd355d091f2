"""A policy that is written by hand, so that the right explanation is known."""

import pytest
import torch

from foxrl.backtest.explaining import explain
from foxrl.learn.agent import Policy
from foxrl.learn.engines.cpu import CpuEngine
from tests.support.command import TINY, train
from tests.support.parts import training_of


def explained(weight):
    """It buys where the imbalance is high, and sells where it is low."""
    training = training_of(
        *("loader.events=20000", "horizon=100", "actions=pruned", "encoder=identity", "engine=cpu")
    )
    ctx, sim_config = training.contexts[0], training.engine.sim_config
    with torch.no_grad():
        linear = ctx.network.head.linear
        linear.weight.zero_(), linear.bias.zero_()
        linear.weight[1:3, sim_config.inputs.index("l1_imbalance")] = torch.tensor([weight, -weight])
    engine = CpuEngine(sim_config, ctx.network, training.engine.selector, keep_resident=False)
    return explain(engine, Policy(ctx.network, 0.5, 1.0), ctx.validation.starts)


def test_only_the_input_that_it_reads_matters_and_the_map_shows_how():
    explanation = explained(1.0)
    (name, loss), *others = explanation["losses"].items()
    assert name == "l1_imbalance" and loss["low"] > 0
    assert len(others) > 20 and all(other["mean"] == 0 for _, other in others)
    assert explanation["map"]["inputs"][0] == name and all(
        None not in row for row in explanation["map"]["cells"]
    )
    lowest, *_, highest = ([cell for cell in row if cell is not None] for row in explanation["map"]["cells"])
    assert max(lowest) < -0.7 and min(highest) > 0.7


def test_a_policy_that_never_trades_has_no_map():
    assert explained(0.0)["map"] is None


@pytest.mark.parametrize("is_wanted", [True, False])
def test_a_run_reports_it_unless_told_not_to(tmp_path, is_wanted):
    verdict = train(tmp_path, *TINY, "stress_episodes=0", f"explain={is_wanted}")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert bool(verdict["explanation"]) == ('id="reliance"' in page) == is_wanted
