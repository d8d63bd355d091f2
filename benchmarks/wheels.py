"""Runs the demo in fresh environments, from a wheel and from the git URL of the last commit.

The first Python also gets the lowest versions allowed.

python -m benchmarks.wheels python3.11 python3.12 python3.13
"""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from benchmarks.timing import DEMO

ROOT = Path(__file__).parents[1]


def lowest_versions() -> list[str]:
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [requirement.replace(">=", "==").partition(",")[0] for requirement in requirements]


def demo(python: str, source: Path | str, pins: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([python, "-m", "venv", folder], check=True)
        subprocess.run([f"{folder}/bin/pip", "install", "--quiet", "--no-compile", source, *pins], check=True)
        printed = subprocess.check_output([f"{folder}/bin/foxrl", *DEMO], cwd=folder, text=True)
    return printed.strip().splitlines()[0]


def main(pythons: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "build", "--quiet", "--outdir", folder, ROOT], check=True)
        (wheel,) = Path(folder).glob("*.whl")
        torch = [
            line for line in (ROOT / "constraints.txt").read_text().split() if line.startswith("torch==")
        ]
        for python in pythons:
            for name, source in {"wheel": wheel, "git URL": f"git+{ROOT.as_uri()}"}.items():
                print(f"{python}, {name}: {demo(python, source, torch)}", flush=True)
        print(f"{pythons[0]}, lowest versions: {demo(pythons[0], wheel, lowest_versions())}")


if __name__ == "__main__":
    main(sys.argv[1:] or [sys.executable])
