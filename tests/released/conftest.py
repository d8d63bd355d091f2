import json
import zipfile
from pathlib import Path

import pytest

RELEASES = sorted(path.name.removesuffix("-desk.zip") for path in Path(__file__).parent.glob("*-desk.zip"))


@pytest.fixture(params=RELEASES, scope="session")
def release(request):
    """What the names of its files begin with."""
    return Path(__file__).with_name(request.param)


@pytest.fixture
def expected(release, tmp_path, monkeypatch):
    """Works in a copy of the release's desk, and gives what that release made of it."""
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(f"{release}-desk.zip") as archive:
        archive.extractall()
    return json.loads(Path("expected.json").read_text())
