"""foxrl installed away from its checkout. Its dependencies are borrowed, so that nothing is downloaded."""

import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

from tests.support.command import BRIEF, verdict_in

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PIP_INSTALL = [
    "-m",
    "pip",
    "install",
    "--no-deps",
    "--no-index",
    "--no-build-isolation",
    "--ignore-installed",
]


def run(*command, cwd):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "source"
    for name in ("foxrl", "conf"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
    for name in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(ROOT / name, copy)
    return copy


def write_desk_csv(path):
    random, times = np.random.default_rng(0), np.datetime64("2024-01-02T10:00:00") + np.arange(6000)
    bids, traded = 100 + random.integers(-1, 2, len(times)).cumsum() / 4, random.integers(-3, 4, len(times))
    columns = (
        times,
        bids,
        bids + 0.25,
        *random.integers(5, 50, (2, len(times))),
        bids + 0.25 * (traded > 0),
        traded,
    )
    path.parent.mkdir(parents=True)
    lines = (",".join(map(str, line)) for line in zip(*columns, strict=True))
    path.write_text("\n".join(["time,bid,ask,bid_size,ask_size,trade_price,trade_size", *lines]))


def as_wheel(source):
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)  # by way of the source archive
    return next((source / "dist").glob("*.whl"))


def as_git_url(source):
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run(
        "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Test", cwd=source
    )
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize(
    ("package", "plugin_flags"), [(as_wheel, []), pytest.param(as_git_url, ["-e"], marks=pytest.mark.long)]
)
def test_it_trains_from_an_empty_folder(tmp_path, source, package, plugin_flags):
    home, empty = tmp_path / "venv", tmp_path / "empty"
    venv.create(home)
    empty.mkdir()
    plugin = shutil.copytree(ROOT / "examples/foxrl-gru", tmp_path / "plugin")
    desk = shutil.copytree(ROOT / "examples/foxrl-desk", tmp_path / "desk")
    (site,) = home.glob("lib/python*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(
        home / "bin/python",
        *PIP_INSTALL,
        package(source),
        *plugin_flags,
        plugin,
        desk,
        cwd=empty,
    )

    shipped = {path.relative_to(site / "foxrl") for path in (site / "foxrl").rglob("*")}
    for folder, base in ((ROOT / "foxrl", ROOT / "foxrl"), (ROOT / "conf", ROOT)):
        wanted = (
            path
            for path in folder.rglob("*")
            if path.suffix in (".py", ".yaml", ".h", ".cpp", ".cu", ".cuh", ".html", ".css")
        )
        assert {path.relative_to(base) for path in wanted} <= shipped

    shutil.rmtree(source)
    assert run(home / "bin/python", "-c", "import foxrl; print(foxrl.__file__)", cwd=empty).startswith(
        str(site)
    )
    if package is as_wheel:
        write_desk_csv(empty / "data/desk/day.csv")
        command = shlex.split(re.search("^foxrl (.*)", (desk / "README.md").read_text(), re.MULTILINE)[1])
        run(home / "bin/foxrl", *command, *BRIEF, "encoder=gru", "hydra.run.dir=run", cwd=empty)
        assert "desk_pov" in verdict_in(empty / "run")["test"]
    else:
        assert "context: 8" in run(home / "bin/foxrl", "--cfg", "job", "encoder=gru", cwd=empty)
        assert "13 passed" in run(home / "bin/python", "-m", "pytest", ".", desk, cwd=plugin)
