import pytest
import torch

from foxrl.errors import FoxrlError
from foxrl.learn.noise import HeadNoise
from tests.support.parts import plugin


def test_the_noise_is_factorised_and_of_the_paper_s_size():
    torch.manual_seed(0)
    head = plugin("head", "scalar", inputs=25, actions=9)
    noise = HeadNoise(head, 0.5)
    assert (noise.sigma.linear.weight == 0.5 / 5).all()

    probes = torch.cat([torch.zeros(1, 25), torch.eye(25)])
    moved = torch.stack([noise(head, probes, draw) - head(probes) for draw in torch.rand(400)])[
        ..., 0
    ].detach()
    of_bias, of_weights = moved[:, 0] / 0.1, (moved[:, 1:] - moved[:, :1]) / 0.1
    assert torch.linalg.matrix_rank(torch.cat([of_bias[:1], of_weights[0]]), atol=1e-4) == 1
    # f(x)² is |x|, whose mean for a normal x is sqrt(2 / pi).
    assert of_bias.square().mean() == pytest.approx(0.798, abs=0.03)
    assert of_weights.square().mean() == pytest.approx(0.798**2, abs=0.03) and abs(of_weights.mean()) < 0.02


def test_a_head_without_a_linear_layer_is_refused():
    with pytest.raises(FoxrlError, match="needs a head with"):
        HeadNoise(torch.nn.Conv1d(1, 1, 1), 0.5)
