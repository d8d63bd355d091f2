"""Cloning two modes, 30% at -0.6 and 70% at +0.6, and then FMQ on that clone."""

from copy import deepcopy
from functools import partial

import pytest
import torch
from scipy.stats import wasserstein_distance

from foxrl.flowmap import FlowActor
from foxrl.learn.flow import losses

pytestmark = pytest.mark.slow

BATCH, SAMPLES, STATE = 256, 20_000, torch.zeros(1, 1)


def two_modes(count):
    return torch.where(torch.rand(count, 1) < 0.3, -0.6, 0.6) + 0.05 * torch.randn(count, 1)


def fit(actor, updates, rate, loss_at):
    optimizer = torch.optim.Adam(actor.parameters(), fused=True)
    for update in range(updates):
        optimizer.param_groups[0]["lr"] = rate * (1 - update / updates)
        optimizer.zero_grad()
        loss_at(update, partial(actor, STATE), two_modes(BATCH)).backward()
        optimizer.step()


def cloned(name, updates=3000):
    """Without a name, on the diagonal alone."""

    def loss_at(update, flow, action):
        noise, draws = torch.randn(2, BATCH, 1), torch.rand(4, BATCH, 1)
        if name is None or update <= 150:
            return (
                losses.diagonal(flow, noise[0].lerp(action, draws[0]), action - noise[0], draws[0])
                .square()
                .mean()
            )
        errors = losses.cloning(flow, name, action, noise, draws, losses.curriculum(update, 150, 750))
        return sum(error.square().mean() for error in errors)

    torch.manual_seed(0)
    actor = FlowActor(1, 1, width=64, layers=3, seed=0)
    fit(actor, updates, 5e-3, loss_at)
    return actor


@torch.no_grad()
def has_both_modes(actor, steps=1):
    actions = actor.sample(STATE.expand(SAMPLES, 1), steps)[:, 0]
    distance = wasserstein_distance(actions, two_modes(SAMPLES)[:, 0])
    left, in_a_mode = (actions < 0).float().mean(), ((actions.abs() - 0.6).abs() < 0.15).float().mean()
    return distance < 0.10 and 0.25 < left < 0.36 and in_a_mode > 0.8


@pytest.mark.parametrize("name", [pytest.param("lsd", marks=pytest.mark.long), "psd"])
def test_one_step_reaches_both_modes(name):
    actor = cloned(name)
    assert has_both_modes(actor) and has_both_modes(actor, steps=4)


def test_the_diagonal_alone_does_not():
    assert not has_both_modes(cloned(None))


@pytest.mark.long
def test_mean_flow_reaches_both_modes_and_fmq_then_moves_them_by_eta_and_no_further():
    actor = cloned("mf")
    assert has_both_modes(actor)
    anchor, noise = partial(deepcopy(actor), STATE), torch.randn(SAMPLES, 1)

    def loss_at(update, flow, action):
        r = torch.rand(BATCH, 1)
        x = torch.randn(BATCH, 1).lerp(action, r)
        return losses.guided(flow, anchor, lambda a: a.T.expand(2, -1), x, r, eta=0.2).square().mean()

    for _ in range(2):
        fit(actor, 800, 1e-3, loss_at)
        moved = (actor.jump(STATE, noise, 0, 1) - losses.jump(anchor, noise, 0.0, 1.0)).detach()
        assert moved.mean() == pytest.approx(0.2, abs=0.003) and moved.std() < 0.01
