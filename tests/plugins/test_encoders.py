import pytest
import torch
from torch.nn.functional import silu, softplus
from torch.testing import assert_close

from foxrl.learn.network import Network
from foxrl.plugins.encoder.mlp import Mlp
from tests.support.parts import TorchOnlyGru, plugin

INPUTS, LENGTH = 5, 53


class Doubled(Mlp):
    def forward(self, observations):
        return 2 * super().forward(observations)


ENCODERS = {
    "identity": lambda: plugin("encoder", "identity", inputs=INPUTS),
    "mlp": lambda: plugin("encoder", "mlp", inputs=INPUTS),
    "stacked": lambda: plugin("encoder", "mlp", inputs=INPUTS, stack=4),
    "mamba2": lambda: plugin("encoder", "mamba2", inputs=INPUTS),
    "odd mamba2": lambda: plugin("encoder", "mamba2", inputs=INPUTS, width=6, heads=3, state=5, window=7),
    "torch only": lambda: TorchOnlyGru(INPUTS),
    "subclass": lambda: Doubled(INPUTS, 8, 1, 3),  # its parent's `step` would not double
}


@pytest.fixture(params=ENCODERS)
def encoder(request):
    torch.manual_seed(0)
    return ENCODERS[request.param]().requires_grad_(False)


def act(network, observations, memory):
    outputs = []
    for observation in observations.unbind(1):
        output, memory = network.step(observation, memory)
        outputs.append(output)
    return torch.stack(outputs, 1), memory


def test_whole_in_pieces_and_singly_agree(encoder):
    network, observations = Network(encoder, torch.nn.Identity(), INPUTS), torch.randn(2, LENGTH, INPUTS)
    whole = encoder(observations)
    assert_close(act(network, observations, network.start(2, "cpu"))[0], whole)
    assert_close(encoder(observations[:, :20]), whole[:, :20])
    assert_close(
        encoder(observations[:, 25 - encoder.context + 1 :])[:, encoder.context - 1 :], whole[:, 25:]
    )


def test_mamba2_needs_all_of_its_context():
    torch.manual_seed(0)
    observations = torch.randn(1, LENGTH, INPUTS, dtype=torch.float64, requires_grad=True)
    ENCODERS["mamba2"]().double()(observations)[0, -1].sum().backward()
    matters = observations.grad[0].abs().amax(1) > 1e-12
    assert matters.tolist() == [False] * (LENGTH - 19) + [True] * 19


def test_a_reset_clears_one_episode_and_only_that_one():
    torch.manual_seed(0)
    encoder, observations = ENCODERS["mamba2"]().requires_grad_(False), torch.randn(2, LENGTH, INPUTS)
    _, memory = act(encoder, observations[:, :20], encoder.start(2))
    for part in memory:
        part[0] = 0
    after, _ = act(encoder, observations[:, 20:], memory)
    assert_close(after[0], encoder(observations[:1, 20:])[0])
    assert_close(after[1], encoder(observations[1:])[0, 20:])


def test_mamba2_is_the_recurrence_while_the_window_holds_everything():
    torch.manual_seed(0)
    block, observations = ENCODERS["mamba2"]().double(), torch.randn(16, INPUTS).double()
    embedded = block.embed(observations)
    z, mixed, delta = block.project(embedded).split([32, 64, 4], 1)
    kernel = block.conv_weight.T[:, None]
    convolved = torch.nn.functional.conv1d(mixed.T, kernel, block.conv_bias, padding=3, groups=64).T[:16]
    x, b, c = silu(convolved).split([32, 16, 16], 1)
    state, expected = torch.zeros(4, 8, 16).double(), []
    for t, dt in enumerate(softplus(delta + block.dt_bias)):
        decay, x_t = (-dt * block.log_decay_rate.exp()).exp(), x[t].view(4, 8)
        state = decay[:, None, None] * state + (dt[:, None] * x_t)[..., None] * b[t]
        y = (state @ c[t] + block.skip[:, None] * x_t).flatten() * silu(z[t])
        expected.append(
            embedded[t] + block.output(torch.nn.functional.rms_norm(y, [32], block.norm_weight, 1e-5))
        )
    assert_close(block(observations[None])[0], torch.stack(expected))


def test_mamba2_stays_finite_under_fast_decay():
    encoder = ENCODERS["mamba2"]()
    encoder.dt_bias.data.fill_(50)
    encoder(torch.randn(1, LENGTH, INPUTS)).sum().backward()
    assert all(weight.grad.isfinite().all() for weight in encoder.parameters())
