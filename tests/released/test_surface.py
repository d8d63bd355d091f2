"""A program that was written against a release still runs."""

import json
from pathlib import Path

import pytest
import torch

from tests.released import desk, surface


@pytest.fixture
def promised(release, expected):
    return json.loads(Path(f"{release}-surface.json").read_text())


def test_every_call_still_fits(promised):
    signatures = surface.signatures("execute")
    for name, parameters in promised["signatures"].items():
        kept, added = signatures[name][: len(parameters)], signatures[name][len(parameters) :]
        assert kept == parameters, name
        assert all(default is not None for _, _, default in added), name


def test_tuples_and_records_keep_their_layout(promised):
    assert surface.layouts() == promised["layouts"]


def test_no_name_is_gone(promised):
    names = surface.names("execute")
    for kind, earlier in promised["names"].items():
        assert earlier and set(earlier) - set(names[kind]) == set(), kind


def gone(earlier, today):
    return set(surface.keys_of(earlier)) - set(surface.keys_of(today))


@pytest.mark.parametrize("name", ["alpha.bin", "fill.json"])
def test_the_commands_print_every_key(expected, name):
    command = desk.FILES[name]
    assert not gone(expected[command[0]], json.loads(desk.succeed(*command, "--out", f"new/{name}")))


@pytest.mark.parametrize("run", desk.RUNS)
def test_a_new_run_has_every_file_key_and_column(expected, run):
    desk.succeed(*desk.RUNS[run], "hydra.run.dir=new")
    for earlier in filter(Path.is_file, Path(run).rglob("*")):
        today = "new" / earlier.relative_to(run)
        if earlier.name in ("verdict.json", "evidence.json"):
            assert not gone(*(json.loads(path.read_text()) for path in (earlier, today))), earlier
        elif earlier.name == "provenance.json":
            assert json.loads(earlier.read_text()).keys() <= json.loads(today.read_text()).keys()
        elif earlier.suffix == ".ckpt":
            assert not gone(*(torch.load(path, weights_only=True) for path in (earlier, today))), earlier
        elif earlier.suffix == ".csv":
            columns, now = (path.read_text().partition("\n")[0].split(",") for path in (earlier, today))
            assert now[: len(columns)] == columns, earlier
        else:
            assert today.exists() or earlier.suffix == ".onnx"
