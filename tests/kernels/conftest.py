import shutil

import pytest

from foxrl.kernels.driver import gpu
from tests.support.host_gpu import HostGpu


@pytest.fixture(scope="session")
def host_gpu(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    return HostGpu(tmp_path_factory.mktemp("host-kernels"))


@pytest.fixture(params=["host", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """Where the kernels run: built for the host, or as cubins."""
    if request.param == "gpu":
        return gpu().device
    host = request.getfixturevalue("host_gpu")
    monkeypatch.setattr("foxrl.kernels.losses.gpu", lambda: host)
    monkeypatch.setattr("foxrl.learn.engines.device.gpu", lambda: host)
    monkeypatch.setattr("foxrl.learn.engines.foreign.gpu", lambda: host)
    monkeypatch.setattr("foxrl.learn.engines.stepper.Stepper._capture", lambda stepper: stepper._step)
    return host.device
