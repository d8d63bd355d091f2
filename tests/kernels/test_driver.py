import gc
import weakref
from types import SimpleNamespace
from unittest.mock import MagicMock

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
