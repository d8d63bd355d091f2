import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest

# NautilusTrader pins other versions, so `make test-nautilus` runs these.
collect_ignore_glob = [] if find_spec("nautilus_trader") else ["test_*.py"]


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """A parent of 40 lots on a clock of 50 ms, a trader and a quoter, each with a state that it saved."""
    folder = tmp_path_factory.mktemp("runs")
    with zipfile.ZipFile(Path(__file__).with_name("dbf2c95.zip")) as stored:
        stored.extractall(folder)
    return folder
