import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import tensor
from torch.testing import assert_close

from foxrl.learn.dqn import losses
from foxrl.slots import Lesson
from tests.support.parts import plugin

ATOMS = tensor([-1.0, 0.0, 1.0])


@pytest.mark.parametrize(
    ("reward", "discount", "expected"),
    [
        (0, 1, [0.2, 0.3, 0.5]),
        (0, 0, [0, 1, 0]),
        (0.25, 0, [0, 0.75, 0.25]),
        (5, 0, [0, 0, 1]),
        (-5, 1, [1, 0, 0]),
    ],
)
def test_c51_keeps_its_mass(reward, discount, expected):
    logits = tensor([[0.2, 0.3, 0.5]]).log()
    target = losses.c51_target(logits, tensor([float(reward)]), tensor([float(discount)]), ATOMS)
    assert target[0].tolist() == pytest.approx(expected, abs=1e-6)


@given(st.integers(0, 999))
def test_c51_equals_the_triangular_projection(seed):
    torch.manual_seed(seed)
    following, reward, discount = torch.randn(8, 11), 3 * torch.randn(8), torch.rand(8)
    atoms = torch.linspace(-5, 5, 11)
    mass = following.softmax(-1)
    moved = (reward[:, None] + discount[:, None] * atoms).clamp(-5, 5)
    expected = ((1 - (moved[:, None, :] - atoms[:, None]).abs()).clamp(min=0) * mass[:, None, :]).sum(-1)
    assert_close(losses.c51_target(following, reward, discount, atoms), expected)


def test_c51_loss():
    """Uniform over three atoms, whose mean is 0, against all mass on +1."""
    loss = losses.c51_loss(torch.zeros(1, 2, 3), tensor([1]), tensor([[0.0, 0.0, 1.0]]), ATOMS, mean_weight=2)
    assert loss.item() == pytest.approx(math.log(3) + 2)


def test_losses_are_compressed_below_the_knee():
    """-sqrt(5 (25 - 5)) = -10."""
    assert losses.compress_losses(tensor([-12.5, -5, -1, 20]), 5).tolist() == [-10, -5, -1, 20]


def test_munchausen_on_equal_values():
    """The bonus is -0.9 tau ln 9 and the soft value tau ln 9, so y = (0.99 - 0.9) 0.03 ln 9."""
    q = torch.zeros(1, 9)
    target = losses.munchausen_target(q, q, q, tensor([3]), tensor([0.0]), tensor([0.99]), 0.9, 0.03, -1)
    assert target.item() == pytest.approx(0.005933, abs=1e-6)


def test_munchausen_floors_its_bonus_and_lets_the_chooser_choose():
    q, chooser = tensor([[0.0, 10.0]]), tensor([[10.0, 0.0]])
    rest = tensor([0]), tensor([1.0]), tensor([0.5]), 0.9, 0.03, -1
    assert losses.munchausen_target(q, q, q, *rest).item() == pytest.approx(1 - 0.9 + 5)
    assert losses.munchausen_target(q, q, chooser, *rest).item() == pytest.approx(1 - 0.9 + 0)


@pytest.mark.parametrize(("discount", "target"), [(0.9, 10), (0.0, 1)], ids=["truncated", "ended"])
def test_a_truncation_is_no_end(discount, target):
    head, zero, ten = (
        plugin("head", "scalar", inputs=1, actions=1),
        torch.zeros(1, 1, 1),
        torch.full((1, 1, 1), 10.0),
    )
    loss, _ = head.loss(Lesson(zero, zero, ten, ten, tensor([0]), tensor([1.0]), tensor([discount])))
    assert loss.item() == pytest.approx(target**2 / 2)


def test_n_step_returns_stop_at_the_end():
    rewards, discounts = tensor([[1.0, 2.0, 4.0]] * 2), tensor([[0.5, 0.5, 0.5], [0.5, 0.0, 0.5]])
    assert [part.tolist() for part in losses.n_step_return(rewards, discounts)] == [[3, 2], [0.125, 0]]


def test_the_advantage_is_zero_for_the_best_action():
    assert losses.advantage(tensor([[1.0, 3.0]] * 2), tensor([0, 1])).tolist() == [-2, 0]


def test_the_quantile_loss():
    """Levels 1/4 and 3/4 at 0 and 2, against 1 and 5. The misses are 1, 5, -1 and 3, each less kappa / 2."""
    loss = losses.quantile_loss(tensor([[0.0, 2.0]]), tensor([[1.0, 5.0]]), kappa=0.5, mean_weight=10)
    assert loss.item() == pytest.approx((0.75 / 4 + 4.75 / 4 + 0.75 / 4 + 2.75 * 3 / 4) / 4 + 10 * 2**2)


def test_the_quantile_loss_is_least_at_the_quantiles():
    taken = (100 * tensor([[1, 3, 5, 7]]) / 8).requires_grad_()
    losses.quantile_loss(taken, torch.arange(200)[None] / 2 + 0.25, 0.01, 1).backward()
    assert taken.grad.abs().max() < 1e-6


@pytest.mark.parametrize(("cvar", "expected"), [(1, 0.25), (0.5, -0.5), (0.4, -0.625), (0.1, -1)])
def test_both_heads_take_the_mean_of_the_worst_share(cvar, expected):
    """Of the returns -1, 0, 1, 1. The worst 0.4 are 0.25 at -1 and 0.15 at 0."""
    c51 = plugin("head", "c51", inputs=1, actions=1, atoms=3, vmin=-1, vmax=1, cvar=cvar)
    quantile = plugin("head", "quantile", inputs=1, actions=1, quantiles=4, cvar=cvar)
    assert c51.values(tensor([[0.25, 0.25, 0.5]]).log()).item() == pytest.approx(expected, abs=1e-6)
    assert quantile.values(tensor([[-1.0, 0, 1, 1]])).item() == pytest.approx(expected)


def test_the_cvar_is_of_the_returns_before_the_action_gap():
    """The safe action earns 0.5 against a mean of 1. A gap of 0.75 makes that shortfall fourfold."""
    head = plugin("head", "quantile", inputs=1, actions=2, quantiles=2, cvar=0.5, action_gap=0.75)
    assert head.values(tensor([[-1.0, -1.0], [0.0, 2.0]])).tolist() == [0.5, 0]
