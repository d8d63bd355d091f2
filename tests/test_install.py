"""foxrl installed away from its checkout. Its dependencies are borrowed, so that nothing is downloaded."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.command import TINY, verdict_in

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


@pytest.mark.parametrize(("package", "plugin_flags"), [(as_wheel, []), (as_git_url, ["-e"])])
def test_it_trains_from_an_empty_folder(tmp_path, source, package, plugin_flags):
    home, empty = tmp_path / "venv", tmp_path / "empty"
    venv.create(home)
    empty.mkdir()
    plugin = shutil.copytree(ROOT / "examples/foxrl-gru", tmp_path / "plugin")
    (site,) = home.glob("lib/python*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(
        home / "bin/python",
        *PIP_INSTALL,
        package(source),
        *plugin_flags,
        plugin,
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
    if package is as_wheel:  # a first run compiles for long, so one is enough
        run(home / "bin/foxrl", *TINY, "encoder=gru", "hydra.run.dir=run", cwd=empty)
        assert verdict_in(empty / "run")["steps"] > 0
    else:
        assert "context: 8" in run(home / "bin/foxrl", "--cfg", "job", "encoder=gru", cwd=empty)
        assert "1 passed" in run(home / "bin/python", "-m", "pytest", cwd=plugin)
