"""The kernels' updates against torch's."""

from copy import deepcopy
from types import SimpleNamespace

import pytest
import torch
from torch.nn.utils import parameters_to_vector

from foxrl.learn.all_actions.fitting import Fitter
from foxrl.learn.all_actions.labels import Labels
from foxrl.learn.engines import device as on_gpu
from foxrl.learn.engines.base import Diverged
from foxrl.learn.network import Network
from foxrl.learn.policy_head import PolicyHead
from foxrl.plugins.encoder.mlp import Mlp

INPUTS, ACTIONS = 13, 9


def fitters(device, clones, batch_size, width=20):
    torch.manual_seed(0)
    encoder = Mlp(inputs=INPUTS, width=width, layers=2, stack=1)
    network = Network(encoder, PolicyHead(width, ACTIONS), INPUTS)
    settings = SimpleNamespace(updates_per_round=2, batch_size=batch_size, weight_decay=0.5, step=6, kept=0.9)
    fused = Fitter(deepcopy(network).to(device), settings, clones, on_gpu.gpu(), float32=True)
    return fused, Fitter(network, settings, clones, None, float32=True)


def labels_of(states):
    is_labelled = torch.ones(states, 1, dtype=torch.bool)
    return Labels(torch.randn(states, 1, INPUTS), torch.randn(states, 1, ACTIONS), is_labelled)


def weights_of(fitter):
    return parameters_to_vector(fitter.network.parameters()).detach().cpu()


@pytest.mark.parametrize(("clones", "batch_size"), [(False, 1), (False, 31), (False, 1025), (True, 33)])
def test_a_fit_equals_that_in_torch(clones, batch_size, device):
    fused, reference = fitters(device, clones, batch_size)
    assert (fused.learner.name, reference.learner.name) == ("fused", "torch")
    before = weights_of(reference)
    for key, states in enumerate((50, 3000)):  # the graph is replayed on another table
        labels = [labels_of(states), labels_of(7)]
        assert fused.fit(labels, 0.01, key) == pytest.approx(reference.fit(labels, 0.01, key), rel=1e-3)
    assert (weights_of(fused) - weights_of(reference)).norm() < 0.002 * (
        weights_of(reference) - before
    ).norm()


def test_a_nan_is_reported(device):
    fused, labels = fitters(device, False, 31)[0], labels_of(1)
    labels.advantages[0, 0, 3] = torch.nan
    with pytest.raises(Diverged):
        fused.fit([labels], 0.01, 0)


def test_a_network_too_wide_for_shared_memory_learns_in_torch(device):
    assert fitters(device, False, 31, width=256)[0].learner.name != "fused"
