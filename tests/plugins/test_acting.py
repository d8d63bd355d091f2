"""Selectors, the controller and the kill criteria."""

import math

import numpy as np
import pytest
import torch

from foxrl.learn.dqn.kill_criteria import KillCriteria, flat_weights, value_spread
from foxrl.learn.dqn.schedule import RoundMetrics
from foxrl.learn.network import Network
from foxrl.learn.smoothing import WienerEma
from tests.support.parts import plugin


def shares(selector, head, outputs, exploration=0.0):
    torch.manual_seed(0)
    draws = torch.rand(20_000, len(outputs) + 2)
    actions = plugin("selector", selector).select(
        head, outputs.expand(20_000, -1, -1), draws, torch.tensor(exploration)
    )
    return (actions.bincount(minlength=len(outputs)) / 20_000).tolist()


def test_epsilon_spreads_its_share_evenly():
    head, outputs = plugin("head", "scalar", inputs=1, actions=4), torch.tensor([[0.0], [0.0], [1.0], [0.0]])
    assert shares("epsilon", head, outputs, 0.4) == pytest.approx([0.1, 0.1, 0.7, 0.1], abs=0.01)
    assert shares("greedy", head, outputs, 0.4) == [0, 0, 1, 0]
    schedule = plugin("selector", "epsilon", start=0.5, end=0.05)
    assert [schedule.exploration(at) for at in (0, 0.5, 1)] == pytest.approx([0.5, 0.275, 0.05])


def test_thompson_draws_from_each_distribution_and_gives_ties_to_the_higher_mean():
    """The first always draws 0. The second has the higher mean, so it wins when it draws 0 or 1."""
    head = plugin("head", "c51", inputs=1, actions=2, atoms=3, vmin=-1, vmax=1)
    outputs = torch.tensor([[0.0, 1.0, 0.0], [0.2, 0.3, 0.5]]).log()
    assert shares("thompson", head, outputs) == pytest.approx([0.2, 0.8], abs=0.01)


def test_the_wiener_average():
    smoother = WienerEma(rate=0.1, floor=0.1)
    assert [smoother.update(value) for value in (1, 2, 4, 4)] == pytest.approx(
        [1, 1.5, 3.143, 3.737], abs=1e-3
    )


def test_the_controller_steps_by_its_gains_within_its_bounds():
    controller = plugin("controller", "threshold_kelly")
    controller.update(0.58, [-1.0, 0.0, 1.0])  # a rate 0.5 too high, and a Sharpe ratio 0.5 too low
    assert (controller.threshold, controller.attenuation) == pytest.approx((0.505, 0.9975))
    for rate, returns, bounds in ((1.0, [-1.0, -2.0], (1, 0.1)), (0.0, [1.0, 2.0], (0.5, 1))):
        for _ in range(1000):
            controller.update(rate, returns)
        assert (controller.threshold, controller.attenuation) == bounds


def test_each_kill_criterion_can_fail_and_pass():
    head = plugin("head", "scalar", inputs=1, actions=4)
    network = Network(plugin("encoder", "identity", inputs=1), head, 1)
    head.linear.weight.data.fill_(1)
    criteria, start = KillCriteria(network, 4, 1, np.array([-12.0, -8.0])), flat_weights(network)

    def check(actions, returns):
        spread = value_spread(network, torch.ones(1, 4, 1), torch.ones(1, 4, dtype=bool))
        distance = float((flat_weights(network) - start).norm())
        criteria.unchecked.append(
            RoundMetrics(
                4, np.mean(returns), 0, 0, 1, {}, np.bincount(actions, minlength=4), spread, distance
            )
        )
        criteria.check()

    check([0, 0, 0, 0], [-11.0])
    assert not any(criteria.passes().values())
    head.linear.weight.data[0] = 3
    check([0, 1, 2, 3], [-4.0])
    measured = {"episode": 2, "q_spread": 2, "entropy": math.log(4), "rvr": 3, "early_mvmt": 1}
    assert criteria.log[-1] == pytest.approx(measured) and criteria.summary()["all_pass"]


@pytest.mark.parametrize("spread", [0.01, 0.4], ids=["weak alpha", "strong alpha"])
@pytest.mark.parametrize(("target", "expected"), [(0.05, 0.05), (0.5, 0.2)])
def test_the_controller_settles_on_the_lowest_gate_that_meets_its_target(spread, target, expected):
    confidence = 0.5 + spread * np.linspace(0, 1, 10_000) ** 2

    def rate_at(threshold):
        return 0.2 * np.mean(confidence >= threshold)

    controller = plugin("controller", "threshold_kelly", trade_rate_target=target)
    controller.settle(rate_at, confidence)
    controller.update(0.9, [0.0])  # exploration trades far more, and must not move the gate
    assert expected - 0.002 < rate_at(controller.threshold) <= expected
