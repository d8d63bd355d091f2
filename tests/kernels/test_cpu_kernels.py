"""The CPU's kernels against the plugins' own torch code in float64."""

from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from foxrl.baselines.teacher import Clause, Teacher
from foxrl.learn.compiled import NETWORKS, CompiledNetwork, can_compile
from foxrl.learn.dqn.compiled_learner import CompiledLearner
from foxrl.learn.dqn.kill_criteria import flat_weights, value_spread
from foxrl.learn.dqn.learner import Learner
from foxrl.learn.dqn.replay import Replay
from foxrl.learn.engines.base import Experience
from foxrl.learn.network import Network
from foxrl.plugins.encoder.identity import Identity
from foxrl.plugins.encoder.mamba2 import Mamba2
from foxrl.plugins.encoder.mlp import Mlp
from foxrl.plugins.head.c51 import C51
from foxrl.plugins.head.quantile import Quantile
from foxrl.plugins.head.scalar import Scalar

INPUTS, ACTIONS, HORIZON = 7, 4, 50
HYPERPARAMS = SimpleNamespace(
    start_key=0, lr=0.01, weight_decay=0.3, grad_clip=0.05, averaging=0.3, target_every=4, imitation=0
)
TEACHER = Teacher(1, [Clause(2, -1, 0.3, 3)])
ENCODERS = {
    "mamba2": lambda: Mamba2(INPUTS, 32, 4, 16, 16),
    "odd mamba2": lambda: Mamba2(INPUTS, 9, 3, 5, 3),
    "window beyond the episode": lambda: Mamba2(INPUTS, 8, 1, 2, 70),
    "window of one": lambda: Mamba2(INPUTS, 4, 4, 1, 1),
    "mlp": lambda: Mlp(INPUTS, 8, 1, 1),
    "stacked mlp": lambda: Mlp(INPUTS, 6, 3, 4),
    "identity": lambda: Identity(INPUTS),
}
HEADS = {
    "c51": lambda width: C51(width, ACTIONS, 51, -5, 5, 1, 0.7, 30, None, 1, 0.7),
    "narrow c51": lambda width: C51(width, ACTIONS, 6, -2, 1, 1, 0, 0, 0.5, 1, None),
    "quantile": lambda width: Quantile(width, ACTIONS, 7, 1, 0.3, 0.7, 30, 1, 0.7),
    "scalar": lambda width: Scalar(width, ACTIONS, 0.9, 0.03, -1, "target", 1),
    "soft scalar": lambda width: Scalar(width, ACTIONS, 0.5, 1.0, -1.2, "online", 1),
}
PAIRS = [
    *((encoder, "c51") for encoder in ENCODERS),
    ("mamba2", "narrow c51"),
    ("mamba2", "scalar"),
    ("stacked mlp", "quantile"),
    ("mlp", "soft scalar"),
]


@pytest.fixture(params=["networks", "networks_avx2", "networks_avx512"])
def each_width(request, monkeypatch):
    if len(request.param) > len(NETWORKS.name):
        pytest.skip("the processor has no such vectors")
    monkeypatch.setattr(NETWORKS, "name", request.param)


def network_of(encoder, head, seed=0):
    torch.manual_seed(seed)
    encoder = ENCODERS[encoder]()
    network = Network(encoder, HEADS[head](encoder.width), INPUTS)
    with torch.no_grad():
        for weight in network.parameters():
            weight += 0.2 * torch.randn_like(weight)
    return network


def sequences_for(network, n_step, length):
    replay = Replay(5, HORIZON, INPUTS, n_step, torch.device("cpu"))
    actions = torch.randint(1, ACTIONS, (5, HORIZON))  # one is never taken
    played = Experience(torch.randn(5, HORIZON, INPUTS), actions, torch.randn(5, HORIZON))
    replay.add(played, np.array([50, 50, 31, 7, 50]), np.array([0, 0, 1, 0, 0], bool), 0.9)
    return replay.sequences(*replay.draw(3, 1, 11, length)[0], length, network.encoder.context)


def in_float64(batch):
    return batch._make(part.double() if part.is_floating_point() else part for part in batch)


def both_learners(encoder, head, optimizer, double_q):
    network = network_of(encoder, head)
    learners = (
        Learner(deepcopy(network).double(), optimizer, double_q, TEACHER),
        CompiledLearner(network, optimizer, double_q, TEACHER),
    )
    for learner in learners:
        learner.target.load_state_dict(network_of(encoder, head, seed=1).state_dict())
    return learners


@pytest.mark.parametrize(("encoder", "head"), PAIRS)
@pytest.mark.parametrize(
    ("double_q", "n_step", "length", "imitation"), [(False, 1, 13, 0), (True, 3, 1, 0), (True, 2, HORIZON, 4)]
)
def test_gradients_match_float64(each_width, encoder, head, double_q, n_step, length, imitation):
    exact, fast = both_learners(encoder, head, "sgd", double_q)
    batch = sequences_for(fast.online, n_step, length)
    exact._imitation_weight.fill_(imitation)
    loss = exact.loss(in_float64(batch))[0]
    loss.backward()
    gradient, metrics = fast.gradient(batch, imitation)
    assert gradient.dtype == np.float32 and metrics["loss"] == pytest.approx(loss.item(), rel=1e-5)
    parts = torch.from_numpy(gradient).split([parameter.numel() for parameter in exact.online.parameters()])
    for part, (name, wanted) in zip(parts, exact.online.named_parameters(), strict=True):
        assert (part - wanted.grad.flatten()).norm() <= 1e-4 * wanted.grad.norm() + 1e-6, name


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_updates_match_float64(optimizer):
    exact, fast = both_learners("odd mamba2", "narrow c51", optimizer, double_q=False)
    before = flat_weights(fast.online)
    exact.set_hyperparams(HYPERPARAMS)
    fast.set_hyperparams(HYPERPARAMS)
    batches = [sequences_for(fast.online, 1, 13) for _ in range(10)]
    exact.learn(map(in_float64, batches))
    fast.learn(iter(batches))
    for name in ("online", "target", "average"):
        got, wanted = (flat_weights(getattr(learner, name)) for learner in (fast, exact))
        assert (got - wanted).norm() < 1e-3 * (wanted - before).norm(), name


@pytest.mark.parametrize(("encoder", "head"), PAIRS)
@torch.no_grad()
def test_means_match_float64(each_width, encoder, head):
    network, observations = network_of(encoder, head), 3 * torch.randn(11, HORIZON, INPUTS)
    exact = deepcopy(network).double()
    wanted = exact.means(exact(observations.double())).permute(2, 0, 1)
    np.testing.assert_allclose(CompiledNetwork(network).means(observations.numpy()), wanted, atol=1e-4)


@pytest.mark.parametrize(("encoder", "head"), [("mamba2", "c51"), ("stacked mlp", "scalar")])
def test_the_value_spread_matches_float64(encoder, head):
    network, observations, played = (
        network_of(encoder, head),
        torch.randn(3, HORIZON, INPUTS),
        torch.rand(3, HORIZON) < 0.5,
    )
    wanted = value_spread(deepcopy(network).double(), observations.double(), played)
    assert value_spread(network, observations, played) == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize("encoder", ["mamba2", "mlp"])
def test_a_second_thread_changes_no_bit(encoder):
    learners = [
        CompiledLearner(network_of(encoder, "c51"), "adamw", False, threads=threads) for threads in (1, 2)
    ]
    batches = [sequences_for(learners[0].online, 1, 13) for _ in range(50)]
    for learner in learners:
        learner.set_hyperparams(HYPERPARAMS)
        learner.learn(iter(batches[:3]))
        learner.learn(iter(batches[3:]))
    assert torch.equal(*(flat_weights(learner.online) for learner in learners))


@pytest.mark.parametrize("damaged", ["encoder.dt_bias", "encoder.conv_weight", "head.linear.bias"])
@pytest.mark.parametrize("side", ["online", "target"])
def test_divergence_shows_in_the_loss(damaged, side):
    learner = CompiledLearner(network_of("mamba2", "c51"), "sgd", double_q=False)
    getattr(learner, side).get_parameter(damaged).data.fill_(torch.nan)
    assert np.isnan(learner.gradient(sequences_for(learner.online, 1, 13))[1]["loss"])


def test_a_subclass_keeps_its_own_code():
    class Doubled(C51):
        def values(self, outputs):
            return 2 * super().values(outputs)

    head = Doubled(8, ACTIONS, 51, -5, 5, 1, 0.7, 30, None, 1, 0.7)
    network = Network(ENCODERS["mlp"](), head, INPUTS)
    assert can_compile(network_of("mlp", "c51")) and not can_compile(network)
