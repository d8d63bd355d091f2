import gc
import logging
import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

from foxrl.kernels.driver import why_no_gpu

settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")
torch.set_num_threads(1)


def pytest_collection_finish():
    gc.freeze()  # each run collects garbage, and would walk through all that is imported


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (cause := why_no_gpu()):
        pytest.skip(f"needs a GPU: {cause.partition(' (')[0]}")


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Each test starts with an empty cache of markets."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("foxrl.market.dataset.request.cache_home", lambda: folder)
    return folder / "markets"


@pytest.fixture
def said(caplog, monkeypatch):
    """Gives what foxrl has logged."""
    monkeypatch.setattr(logging.getLogger("foxrl"), "propagate", True)
    caplog.set_level(logging.INFO, "foxrl")
    return lambda: caplog.text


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
