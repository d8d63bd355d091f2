import ctypes
import gc
import logging
import os
import shutil
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings

from foxrl.baselines import play
from foxrl.kernels.driver import gpu, why_no_gpu
from foxrl.market.splits import evenly_spaced
from foxrl.native import library
from foxrl.native.build import RECIPES
from foxrl.plugins.task.execute import Execute
from foxrl.plugins.task.on_market import OnMarket
from foxrl.plugins.task.quote import MarketMaking
from tests.support.host_gpu import HostGpu
from tests.support.quick_hydra import spare_hydra_its_repeats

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
TUNING, WHOLE_PASSES = SimpleNamespace(is_brief=True), play._MOST_PASSES


def pytest_addoption(parser):
    parser.addoption("--sanitize", action="store_true", help="for `make test-sanitized`")


@pytest.fixture(scope="session", autouse=True)
def sanitized_libraries(request, tmp_path_factory):
    checks = ["-g", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]

    @cache
    def load(name):
        path, recipe = tmp_path_factory.mktemp("sanitized") / f"{name}.so", RECIPES[name]
        recipe._replace(flags=[*recipe.flags, "-O1"]).compile(["g++", *checks], path)
        return ctypes.CDLL(path)

    if request.config.getoption("--sanitize"):
        library.load = load


def pytest_configure():
    gc.set_threshold(50_000)  # as the command does


def pytest_runtest_setup(item):
    # Each run collects garbage, and would walk through all that earlier tests imported and compiled.
    gc.collect()
    gc.freeze()
    TUNING.is_brief = not (
        item.get_closest_marker("slow") or item.path.parent.name in ("baselines", "released")
    )
    play._MOST_PASSES = 1 if TUNING.is_brief else WHOLE_PASSES
    if item.get_closest_marker("gpu") and (cause := why_no_gpu()):
        pytest.skip(f"needs a GPU: {cause.partition(' (')[0]}")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture(scope="session", autouse=True)
def quick_hydra():
    with pytest.MonkeyPatch.context() as patch:
        spare_hydra_its_repeats(patch)
        yield


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Each test starts with an empty cache of markets, and no earlier looks."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("foxrl.market.dataset.file_loader.cache_home", lambda: folder)
    monkeypatch.setattr("foxrl.store.looks.cache_home", lambda: folder)
    return folder / "markets"


@pytest.fixture(scope="session", autouse=True)
def brief_tuning(tmp_path_factory):
    """Tuning a desk's rules in full would take longer than most tests' whole run. All share one cache."""

    def briefly(method):
        def fewer(term):
            return evenly_spaced(term, 32) if TUNING.is_brief and isinstance(term, np.ndarray) else term

        return lambda *terms: method(*map(fewer, terms))

    def among_few(earned, choices):
        few = {key: [*values][:: max(len(values) // 3, 1)] for key, values in [*choices.items()][:2]}
        return play.best_settings(earned, few if TUNING.is_brief else choices)

    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        for task, name in ((OnMarket, "tune"), (Execute, "teacher"), (MarketMaking, "teacher")):
            patch.setattr(task, name, briefly(getattr(task, name)))
        patch.setattr("foxrl.baselines.plugged.best_settings", among_few)
        patch.setattr("foxrl.problems.helpers._MOST_ROWS", 0)  # they would tune in full
        patch.setattr("foxrl.problems.rule_cache.cache_home", lambda: shared / f"brief-{TUNING.is_brief}")
        yield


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
    monkeypatch.setattr("foxrl.learn.engines.device.gpu", lambda: host)
    monkeypatch.setattr("foxrl.learn.engines.external.gpu", lambda: host)
    monkeypatch.setattr("foxrl.learn.engines.stepper.Stepper._capture", lambda stepper: stepper._step)
    return host.device
