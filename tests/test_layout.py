"""The rules of docs/architecture.md."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "foxrl"
ROOMS = ["market", "kernels", "sim", "learn", "judge", "plugins", "run", "cli", "testing"]


def imports(room):
    for path in (PACKAGE / room).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("room", ROOMS)
def test_imports_point_one_way(room):
    barred = [f"foxrl.{other}" for other in ROOMS[ROOMS.index(room) + 1 :]]
    barred += ["foxrl.plugins"] * (room != "plugins") + ["pycuda"] * (room != "kernels")
    barred += ["hydra", "omegaconf"] * (room not in ("run", "cli"))
    assert [name for name in imports(room) if name.startswith(tuple(barred))] == []
