import os
import shutil

import pytest

from foxrl.kernels.driver import gpu
from tests.support.host_gpu import HostGpu


@pytest.fixture(scope="session")
def host_gpu(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "host-kernels"
    folder.mkdir(exist_ok=True)
    return HostGpu(folder)


@pytest.fixture(params=["host", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """Where the kernels run: built for the host, or as cubins."""
    if request.param == "gpu":
        return gpu().device
    host = request.getfixturevalue("host_gpu")
    monkeypatch.setattr("foxrl.learn.engines.choice.why_no_gpu", lambda: None)
    monkeypatch.setattr("foxrl.learn.engines.choice.has_tensor_cores", lambda: True)
    monkeypatch.setattr("foxrl.kernels.losses.gpu", lambda: host)
    monkeypatch.setattr("foxrl.learn.engines.device.gpu", lambda: host)
    monkeypatch.setattr("foxrl.learn.engines.foreign.gpu", lambda: host)
    monkeypatch.setattr("foxrl.learn.engines.stepper.Stepper._capture", lambda stepper: stepper._step)
    return host.device
