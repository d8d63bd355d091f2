import pytest
import torch

from tests.learn.flow.oracle import gaussian_flow, normal
from tests.support.parts import plugin

MEAN, DEVIATION = -0.1, 0.2  # more than four deviations inside the box, so clipping hardly shows
ORACLE = gaussian_flow(MEAN, DEVIATION)


def own_value(actions):
    return actions[..., 0]


def select(name, flow=ORACLE, score=own_value, **settings):
    selector = plugin("selector", name, **settings)
    return selector.select(flow, score, normal(20_000, selector.samples, 1))


@pytest.mark.parametrize(("samples", "expected_maximum"), [(1, 0), (4, 1.029), (32, 2.070)])
def test_best_of_n_reaches_the_expected_maximum(samples, expected_maximum):
    mean = select("best_of_n", samples=samples).mean()
    assert mean == pytest.approx(MEAN + expected_maximum * DEVIATION, abs=0.004)


@pytest.mark.parametrize(("settings", "rows"), [({}, 20), ({"beams": 3, "branches": 2, "rounds": 2}, 15)])
def test_qgbs_counts_its_actor_evaluations(settings, rows):
    counted = []

    def flow(x, r, t):
        counted.append(x.shape[1])
        return ORACLE(x, r, t)

    select("qgbs", flow, **settings)
    assert sum(counted) == rows


def test_qgbs_without_rounds_is_best_of_n():
    for eta in (0, 0.3):
        assert torch.equal(select("qgbs", beams=7, rounds=0, eta=eta), select("best_of_n", samples=7))
    assert torch.equal(select("one_step"), select("best_of_n", samples=1))


@pytest.mark.parametrize(("completion", "spread"), [("jump", 0.2), ("diagonal", 0.0575)])
def test_only_a_jump_keeps_the_spread(completion, spread):
    actions = select("qgbs", beams=1, branches=1, eta=0, completion=completion)
    assert actions.std() == pytest.approx(spread, rel=0.02)


def test_qgbs_keeps_the_best_children_and_steps_up_the_slope_once():
    plain = select("qgbs", eta=0)
    assert plain.mean() > select("best_of_n", samples=4).mean() + 0.1
    torch.testing.assert_close(select("qgbs", score=lambda a: 7 * a[..., 0]), (plain + 0.3).clamp(max=1))
