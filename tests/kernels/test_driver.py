import gc
import warnings
import weakref
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import torch

from foxrl.kernels import driver
from foxrl.kernels.driver import Gpu


def test_no_garbage_is_freed_during_a_capture(monkeypatch):
    monkeypatch.setattr("torch.cuda.graph", MagicMock())
    monkeypatch.setattr("torch.cuda.CUDAGraph", MagicMock())

    class Engine:
        def __init__(self):
            self.itself = self

    def work():
        dropped = weakref.ref(Engine())
        enough_to_start_a_collection = [[] for _ in range(2 * gc.get_threshold()[0])]
        survived.append(bool(enough_to_start_a_collection and dropped()))

    survived = []
    Gpu.graph(SimpleNamespace(stream=None), work)
    assert gc.isenabled()
    work()
    assert survived == [True, False]


@pytest.mark.parametrize(
    ("capability", "runs"), [((6, 1), False), ((8, 9), True), ((10, 0), False), ((12, 1), True)]
)
def test_a_card_needs_a_build_of_torch_for_it(monkeypatch, capability, runs):
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_90a", "compute_120"])
    assert (driver._why_not_in_torch(capability) is None) == runs


def test_a_driver_that_is_too_old_is_named(monkeypatch):
    monkeypatch.setattr(
        torch.cuda, "is_available", lambda: warnings.warn("The driver is too old", stacklevel=1)
    )
    assert "driver is too old" in driver._why_no_device.__wrapped__()
