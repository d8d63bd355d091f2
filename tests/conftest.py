import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from foxrl.kernels.driver import why_no_gpu

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (cause := why_no_gpu()):
        pytest.skip(f"needs a GPU: {cause.partition(' (')[0]}")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("FOXRL_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("FOXRL_TEST_DATA does not name a folder of real market data")
    return Path(folder).resolve()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder on the import path, to install plugins into."""
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    return folder
