"""A reward changes what is learnt, and never what is judged."""

import numpy as np
import pandas as pd
import pytest

from foxrl.plugins.reward.inventory import Inventory
from foxrl.sim.simulator import LEDGER_LINE
from tests.support.command import TINY, foxrl, install_plugin, train
from tests.support.parts import training_of

PLUGIN = """
class Plugin:
    def rewards(self, ledger, max_position):
        {body}
"""


def test_half_the_position_pays_a_quarter_of_the_charge():
    ledger = np.array([(3, 10, 0, 0, 0), (3, -5, 0, 0, 0), (3, 0, 0, 0, 4)], LEDGER_LINE)
    assert Inventory(holding=2).rewards(ledger, 10).tolist() == [1, 2.5, 3]
    assert Inventory(holding=2, message=0.25).rewards(ledger, 10).tolist() == [1, 2.5, 2]


def test_a_charge_for_risk_makes_a_parent_order_hurry():
    settings = [*TINY, "task=execute", "task.lots=20", "actions=desk", "task.baselines=[cross,follow_all]"]
    patient, hurried = (
        train(
            name, *settings, "agent.rounds=6", "agent.updates_per_round=20", "loader.market=nosignal", *more
        )
        for name, more in (("patient", []), ("hurried", ["reward=inventory", "reward.holding=5"]))
    )
    seconds = [verdict["cost_analysis"]["policy"]["seconds_to_fill"] for verdict in (patient, hurried)]
    assert seconds[1] < seconds[0] / 5


def test_a_plugin_s_gift_reaches_the_learner_and_not_the_verdict(site):
    install_plugin(site, "gift", "reward", "gift", PLUGIN.format(body="return ledger['money'] + 100"))
    verdict = train("run", *TINY, "reward=gift")
    assert verdict["validation_mean"] > 1900 and verdict["test"]["flat"]["mean"] == 0
    earned = pd.read_csv("run/blotter.csv")["result_ticks"].sum() / verdict["test_episodes"]
    assert verdict["test"]["policy"]["mean"] == pytest.approx(earned, abs=1e-4)


def test_a_plugin_s_reward_is_learnt_from_on_a_gpu_too(site, device):
    install_plugin(site, "gift", "reward", "gift", PLUGIN.format(body="return ledger['money'] + 100"))
    training = training_of(*TINY, "reward=gift", "engine=fused")
    outcome, experience = training.contexts[0].explore(8, 0, 0, 0.5)
    np.testing.assert_array_equal(experience.rewards.cpu(), outcome.money + 100)
    assert training.agent.learner != "fused"


@pytest.mark.parametrize("body", ["return ledger['money'].sum()", "return ledger['money'] * float('nan')"])
def test_a_faulty_reward_is_refused(site, body):
    install_plugin(site, "faulty", "reward", "faulty", PLUGIN.format(body=body))
    refused = foxrl(*TINY, "reward=faulty")
    assert refused.status == 2 and "should give one finite number for each line" in refused.err
