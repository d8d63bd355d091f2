"""The CPU's kernels against the plugins' own torch code in float64."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from foxrl.kernels.cpu import maths
from foxrl.learn.learner import Learner
from foxrl.learn.network import Network
from foxrl.learn.replay import Experience, Replay
from foxrl.learn.teacher import Teacher
from foxrl.plugins.encoder.mamba2 import Mamba2
from foxrl.plugins.encoder.mlp import Mlp
from foxrl.plugins.head.c51 import C51
from foxrl.plugins.head.scalar import Scalar

INPUTS, ACTIONS, HORIZON = 7, 4, 50
ENCODERS = {
    "mamba2": lambda: Mamba2(INPUTS, 32, 4, 16, 16),
    "odd mamba2": lambda: Mamba2(INPUTS, 9, 3, 5, 3),
    "window beyond the episode": lambda: Mamba2(INPUTS, 8, 1, 2, 70),
    "window of one": lambda: Mamba2(INPUTS, 4, 4, 1, 1),
    "mlp": lambda: Mlp(INPUTS, 8, 1, 1),
}
HEADS = {
    "c51": lambda width: C51(width, ACTIONS, 51, -5, 5, 0.7, 30, None, 1, 0.7),
    "narrow c51": lambda width: C51(width, ACTIONS, 6, -2, 1, 0, 0, 0.5, 1, None),
    "scalar": lambda width: Scalar(width, ACTIONS, 0.9, 0.03, -1, "target", 1),
}
PAIRS = [*((encoder, "c51") for encoder in ENCODERS), ("mamba2", "narrow c51"), ("mamba2", "scalar")]


def network_of(encoder, head, seed=0):
    torch.manual_seed(seed)
    encoder = ENCODERS[encoder]()
    network = Network(encoder, HEADS[head](encoder.width), INPUTS)
    with torch.no_grad():
        for weight in network.parameters():
            weight += 0.2 * torch.randn_like(weight)
    return network


def stretches_for(network, n_step, length):
    replay = Replay(5, HORIZON, INPUTS, n_step, torch.device("cpu"))
    actions = torch.randint(1, ACTIONS, (5, HORIZON))  # one is never taken
    played = Experience(torch.randn(5, HORIZON, INPUTS), actions, torch.randn(5, HORIZON))
    replay.add(played, np.array([50, 50, 31, 7, 50]), np.array([0, 0, 1, 0, 0], bool), 0.9)
    return replay.stretches(*replay.draw(3, 1, 11, length)[0], length, network.encoder.context)


@pytest.mark.parametrize(("encoder", "head"), PAIRS)
@pytest.mark.parametrize(
    ("double_q", "n_step", "length", "imitation"), [(False, 1, 13, 0), (True, 3, 1, 0.5)]
)
def test_gradients_match_float64(encoder, head, double_q, n_step, length, imitation):
    network = network_of(encoder, head)
    batch, teacher = stretches_for(network, n_step, length), Teacher(1, ((0, 1, 0.2, 2),))
    exact_batch = batch._make(part.double() if part.is_floating_point() else part for part in batch)
    fast, exact = (Learner(own, "sgd", double_q) for own in (network, deepcopy(network).double()))
    losses = []
    for learner, own in ((fast, batch), (exact, exact_batch)):
        learner.target.load_state_dict(network_of(encoder, head, seed=1).state_dict())
        loss = learner.loss(own, teacher, imitation)[0]
        (3 * loss).backward()
        losses.append(loss.item())
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)
    for (name, own), wanted in zip(network.named_parameters(), exact.online.parameters(), strict=True):
        assert (own.grad - wanted.grad).norm() <= 1e-4 * wanted.grad.norm() + 1e-7, name


@pytest.mark.parametrize(("encoder", "head"), PAIRS)
@torch.no_grad()
def test_steps_match_float64(encoder, head):
    network, observations = network_of(encoder, head), torch.randn(11, HORIZON, INPUTS)
    exact, fast = deepcopy(network).double(), network.compiled()
    assert (fast.encoder, fast.head) != (network.encoder, network.head)
    wanted, memory = exact.head.values(exact(observations.double())), fast.start(11, torch.device("cpu"))
    for step in range(HORIZON):
        outputs, memory = fast.step(observations[:, step], memory)
        torch.testing.assert_close(fast.head.values(outputs).double(), wanted[:, step], atol=5e-5, rtol=0)


@pytest.mark.parametrize("damaged", ["encoder.dt_bias", "encoder.conv_weight", "head.linear.bias"])
@pytest.mark.parametrize("side", ["online", "target"])
def test_divergence_shows_in_the_loss(damaged, side):
    learner = Learner(network_of("mamba2", "c51"), "sgd", double_q=False)
    getattr(learner, side).get_parameter(damaged).data.fill_(torch.nan)
    assert learner.loss(stretches_for(learner.online, 1, 13))[0].isnan()


def test_a_subclass_keeps_its_own_code():
    class Doubled(C51):
        def values(self, outputs):
            return 2 * super().values(outputs)

    head = Doubled(8, ACTIONS, 51, -5, 5, 0.7, 30, None, 1, 0.7)
    assert Network(ENCODERS["mlp"](), head, INPUTS).compiled().head is head


def test_the_series_are_as_good_as_float32():
    for x in np.linspace(-40, 40, 801, dtype=np.float32):
        assert maths.exp(x) == pytest.approx(np.exp(float(x)), rel=3e-6, abs=0)
        assert maths.softplus(x) == pytest.approx(np.logaddexp(0, float(x)), rel=3e-6, abs=0)
