"""Each name that the last release's manual showed is still there, or has an upgrade step."""

import json
from pathlib import Path

import pytest

from tests.released import desk, surface
from tests.released.conftest import RELEASES

PROMISED = json.loads(Path(__file__).with_name(f"{RELEASES[-1]}-manual.json").read_text())
pytestmark = pytest.mark.parametrize("release", RELEASES[-1:], indirect=True)


def broken(promised, today):
    assert promised
    explained = surface.words_in_code(surface.ROOT / "CHANGELOG.md")
    return [name for name in set(promised) - set(today) if not surface.words_of(name) <= explained]


def test_no_name_is_gone(expected):
    promised = [name for name in PROMISED["names"] if not name.startswith("stored ")]
    assert broken([*promised, "setting never_there"], surface.public_names("execute")) == [
        "setting never_there"
    ]


def test_tuples_and_records_keep_their_layout(release):
    kept = {name: layout for name, layout in PROMISED["layouts"].items() if name in surface.layouts()}
    assert surface.layouts() == kept and not broken(
        [f"python {name}" for name in PROMISED["layouts"].keys() - kept], ()
    )


@pytest.mark.parametrize("name", ["alpha.bin", "fill.json"])
def test_the_commands_print_every_key(expected, name):
    command = desk.FILES[name]
    today = json.loads(desk.succeed(*command, "--out", f"new/{name}"))
    assert set(surface.keys_of(expected[command[0]])) <= set(surface.keys_of(today))


@pytest.mark.parametrize("run", desk.RUNS)
def test_a_new_run_has_every_key_and_column(expected, run):
    desk.succeed(*desk.RUNS[run], "hydra.run.dir=new")
    promised = [name for name in PROMISED["names"] if name.startswith(f"stored {run}:")]
    assert not broken(promised, surface.stored_names("new", run))
