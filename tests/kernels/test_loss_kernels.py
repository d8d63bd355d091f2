"""Each loss kernel against its reference in float64. assert_close fails on NaN."""

import pytest
import torch
from torch.testing import assert_close

from foxrl.kernels import losses as kernels
from foxrl.learn.dqn import losses

SIZES = [1, 31, 33, 1025]


def transitions(count, *shape):
    torch.manual_seed(count)
    outputs = [2 * torch.randn(count, *shape) for _ in range(3)]
    discount = torch.tensor([0.0, 0.9, 1.0])[torch.randint(3, (count,))]
    reward = 4 * torch.randn(count) * (torch.rand(count) < 0.8)  # some land exactly on atoms
    return outputs, torch.randint(shape[0], (count,)), reward, discount


def on(device, values):
    return [value.to(device) for value in values]


def precise(values):
    return [value.double() if value.is_floating_point() else value for value in values]


@pytest.mark.parametrize("count", SIZES)
@pytest.mark.parametrize("tau", [0.03, 1.0])
def test_munchausen_target(device, count, tau):
    outputs, *rest = transitions(count, 9)
    got = kernels.munchausen_target(*on(device, [*outputs, *rest]), 0.9, tau, -1)
    expected = losses.munchausen_target(*precise([*outputs, *rest]), 0.9, tau, -1)
    assert_close(got.cpu().double(), expected, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("count", SIZES)
@pytest.mark.parametrize(("atoms", "knee"), [(51, None), (64, 5.0), (2, None)])
def test_c51_target(device, count, atoms, knee):
    (following, *_), _, reward, discount = transitions(count, atoms)
    inputs = [following, reward, discount, torch.linspace(-10, 10, atoms)]
    got = kernels.c51_target(*on(device, inputs), knee)
    assert_close(got.cpu().double(), losses.c51_target(*precise(inputs), knee), atol=2e-5, rtol=0)


@pytest.mark.parametrize("count", SIZES)
@pytest.mark.parametrize("mean_weight", [0, 10])
def test_c51_loss_and_its_gradient(device, count, mean_weight):
    """On a GPU the gradient's kernel is launched from autograd's own thread."""
    (logits, target, _), action, weight, _ = transitions(count, 4, 51)

    def loss_and_gradient(function, logits, action, target, atoms, weight):
        logits = logits.clone().requires_grad_()
        loss = function(logits, action, target, atoms, mean_weight)
        return loss.cpu().double(), torch.autograd.grad((loss * weight).sum(), logits)[0].cpu().double()

    inputs = [logits, action, target[:, 0].softmax(-1), torch.linspace(-1, 1, 51), weight]
    got = loss_and_gradient(kernels.c51_loss, *on(device, inputs))
    assert_close(got, loss_and_gradient(losses.c51_loss, *precise(inputs)), atol=2e-5, rtol=1e-5)


def test_nan_comes_through(device):
    (following, chooser, _), action, reward, discount = transitions(2, 4, 11)
    reward[0] = following[1] = torch.nan
    target = kernels.c51_target(*on(device, [following[:, 0], reward, discount, torch.linspace(-1, 1, 11)]))
    assert (
        kernels.c51_loss(*on(device, [chooser, action, target, torch.linspace(-1, 1, 11)]), 1).isnan().all()
    )


@pytest.mark.gpu
def test_a_launch_stays_inside_a_graph():
    outputs, action, _, _ = transitions(33, 9)
    counter = torch.zeros(33, device="cuda")
    inputs = [*on("cuda", [*outputs, action]), counter, torch.zeros_like(counter), 0.0, 1.0, -1.0]
    kernels.munchausen_target(*inputs)  # with no bonus and no discount, it returns the reward
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        counter.copy_(kernels.munchausen_target(*inputs) + 1)
    for _ in range(3):
        graph.replay()
    assert counter.tolist() == [3] * 33
