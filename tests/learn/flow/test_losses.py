"""Identities and small cases with known answers."""

import numpy as np
import pytest
import torch
from scipy import stats
from torch.func import jvp

from foxrl.learn.flow import losses
from foxrl.sim.rng import draws_of
from tests.learn.flow.oracle import gaussian_flow, normal, uniform

ORACLE = gaussian_flow(0.3, 0.2)


def points(count=1000):
    """x, r, t and a split. The oracle divides by t - r, so they are kept apart."""
    p, q, split = uniform(3, count, 1)
    return normal(count, 1), 0.9 * p.minimum(q), 0.1 + 0.9 * p.maximum(q), 0.1 + 0.8 * split


@pytest.mark.parametrize("name", losses.OFF_DIAGONAL)
def test_the_exact_map_has_no_error_and_another_has(name):
    x, r, t, split = points()
    loss, v = losses.OFF_DIAGONAL[name], ORACLE(x, r, r)
    assert loss(ORACLE, x, v, r, t, split).abs().max() < 1e-13
    assert loss(lambda x, r, t: ORACLE(x, r, r), x, v, r, t, split).abs().max() > 0.1


def test_the_sign_of_the_mean_flow_matters():
    x, r, t, _ = points()
    v = ORACLE(x, r, r)
    velocity, change = jvp(lambda x, r: ORACLE(x, r, t), (x, r), (v, torch.ones_like(r)))
    assert (velocity - (v - (t - r) * change)).abs().max() > 1


@pytest.mark.parametrize("name", losses.OFF_DIAGONAL)
def test_each_loss_trains_the_jump_and_not_its_teacher(name):
    x, r, t, split = points()
    of_jumps = torch.tensor(0.5, dtype=torch.float64, requires_grad=True)
    errors = losses.OFF_DIAGONAL[name](
        lambda x, r, t: ORACLE(x, r, t) + of_jumps * (t - r), x, ORACLE(x, r, r), r, t, split
    )
    (gradient,) = torch.autograd.grad(errors.square().mean(), of_jumps)
    # The student's own slope in that parameter: t - r for a velocity, and twice that for a jump's speed.
    slope = (t - r) * (2 if name == "lsd" else 1)
    torch.testing.assert_close(gradient, (2 * errors * slope).mean().detach())
    assert gradient > 0.01


def test_fmq_gives_no_gradient_to_the_anchor_or_the_critics():
    x, r, *_ = points()
    live, anchor, critic = (torch.ones((), dtype=torch.float64, requires_grad=True) for _ in range(3))
    errors = losses.guided(
        lambda x, r, t: live * x, lambda x, r, t: anchor * x, lambda a: critic * a.T.expand(2, -1), x, r, 0.2
    )
    errors.square().mean().backward()
    assert live.grad != 0 and anchor.grad is None and critic.grad is None


def test_the_curriculum():
    assert [losses.curriculum(k, 100, 300) for k in (0, 100, 150, 300, 1000)] == [0, 0, 0.25, 1, 1]
    assert [losses.curriculum(k, 100, 100) for k in (100, 101)] == [0, 1]
    p, q = uniform(2, 200_000).float()
    for spread in (0.0, 0.25, 1.0):
        r, t = losses.time_pair(p, q, spread)
        assert ((r >= 0) & (r <= t) & (t <= 1)).all()
        assert (t - r).mean() == pytest.approx(spread / 3, rel=0.01)


def test_the_noise_is_standard_normal_and_fresh():
    noise = np.stack([draws_of(2**62 + 1, np.arange(300), step, 400, True) for step in range(2)])
    assert np.isfinite(noise).all() and abs(noise.mean()) < 0.01 and abs(noise.var() - 1) < 0.01
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.01
    for one, other in (noise, (noise[:, 1:], noise[:, :-1]), (noise[..., 256:], noise[..., :-256])):
        assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 0.015


def move(slopes, eta, gaps=0.0, **options):
    """How far FMQ's target is from the anchor, under critics that are linear in the action."""
    slopes = torch.tensor(slopes, dtype=torch.float64)

    def critics(actions):
        first = (actions * slopes).sum(1)
        return torch.stack([first, -3 * (first - first.detach()) + first.detach() + torch.tensor(gaps)])

    x, r = torch.zeros_like(slopes), torch.zeros(len(slopes), 1)
    return -losses.guided(lambda x, r, t: x, lambda x, r, t: x, critics, x, r, eta, **options).numpy()


def test_the_trust_region():
    moves = move([[3, 4], [300, 400], [0, 0], [-0.01, 0]], 0.5)
    np.testing.assert_allclose(moves, [[0.3, 0.4], [0.3, 0.4], [0, 0], [-0.5, 0]], atol=1e-6)
    in_ball = 0.5 * losses.unit(normal(10_000, 2)) * uniform(10_000, 1).sqrt()
    assert (in_ball.numpy() @ [3, 4]).max() <= moves[0] @ [3, 4]
    np.testing.assert_allclose(move([[3, 4]], 0.5, unit_slope=False), [[1.5, 2]])


@pytest.mark.parametrize("eta", [1.0, 0.5])
def test_the_radius_shrinks_where_the_critics_disagree(eta):
    moves = move([[1.0]] * 3, eta, gaps=[0.0, -1.0, 2.0], beta=0.3)
    np.testing.assert_allclose(moves[:, 0], eta * np.array([1, 1 / 1.3, 1 / 1.6]), atol=1e-6)


@pytest.mark.parametrize(("at_anchor", "target"), [(True, 0.1), (False, -0.1)])
def test_where_the_slope_is_taken(at_anchor, target):
    """The anchor's action, 0, is below the best, 0.5. The actor's, 0.9, is above."""
    x = r = torch.zeros(1, 1)

    def critics(actions):
        return -(actions.T - 0.5).square().expand(2, -1)

    errors = losses.guided(
        lambda x, r, t: x + 0.9, lambda x, r, t: x, critics, x, r, 0.1, at_anchor=at_anchor
    )
    assert 0.9 - errors.item() == pytest.approx(target)
