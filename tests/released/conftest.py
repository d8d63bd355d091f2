import json
import zipfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RELEASES = sorted(path.name.removesuffix("-desk.zip") for path in HERE.glob("*-desk.zip"))


def stored_in_releases(folders):
    """Parametrizes a test by `release` and `run`, for each of these folders that a release stored."""
    pairs = []
    for release in RELEASES:
        with zipfile.ZipFile(HERE / f"{release}-desk.zip") as archive:
            held = {str(parent) for name in archive.namelist() for parent in Path(name).parents}
        pairs += [(release, folder) for folder in folders if folder in held]
    return pytest.mark.parametrize(("release", "run"), pairs, indirect=["release"])


@pytest.fixture(params=RELEASES, scope="session")
def release(request):
    """What the names of its files begin with."""
    return HERE / request.param


@pytest.fixture
def expected(release, tmp_path, monkeypatch):
    """Works in a copy of the release's desk, and gives what that release made of it."""
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(f"{release}-desk.zip") as archive:
        archive.extractall()
    return json.loads(Path("expected.json").read_text())
