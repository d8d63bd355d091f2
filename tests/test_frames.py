"""DataFrames in place of files."""

import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import foxrl
from tests.support import command
from tests.support.command import BRIEF, killed, verdict_in
from tests.support.tardis import frames_of, made_up_day

SETTINGS = dict(line.split("=") for line in BRIEF) | {"loader.snapshot_interval": 1, "stress_episodes": 0}
SETTINGS = {key: int(value) for key, value in SETTINGS.items()}


@pytest.fixture(scope="module")
def frames():
    """The time is the index of the books and of the alpha, which is a Series."""
    books, trades = frames_of(made_up_day(900))
    index, noise = books.index, np.random.default_rng(0).normal(size=(2, len(books)))
    return {
        "loader.path": books,
        "loader.trades": trades,
        "alpha.path": pd.Series(noise[0], index),
        "features.path": pa.table({"time": index, "basis": noise[1]}),
    }


def test_a_run_on_frames_is_resumed_and_evaluated_after_its_folder_has_moved(frames, cache_folder):
    with killed(after_writes=1):
        foxrl.train(SETTINGS | frames | {"seeds": 2, "checkpoint_every_s": 0}, "first", quiet=True)
    cached = set(cache_folder.rglob("*.records"))
    shutil.move("first", "moved")
    assert command.foxrl("resume", "moved").status == 0
    shutil.move("moved", "again")
    result = command.foxrl("evaluate", "again/members/1", "hydra.run.dir=judged")
    assert result.status == 0, result.err
    assert verdict_in("judged")["test"]["policy"] == verdict_in("again/members/1")["test"]["policy"]

    same = foxrl.evaluate("again/members/1", frames, quiet=True)
    assert same.verdict["test"]["policy"] == verdict_in("judged")["test"]["policy"]
    assert cached == set(cache_folder.rglob("*.records"))


def test_gymnasium_takes_frames(frames):
    env = gymnasium.make("foxrl.gym:foxrl/Market-v1", overrides=SETTINGS | frames)
    assert env.reset(seed=0)[1]["time_ns"] in frames["loader.path"].index.as_unit("ns").asi8
    assert any("basis" in name for name in env.unwrapped.inputs)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (
            lambda books: {"loader.path": books.iloc[:, 1:]},
            "the DataFrame in loader.path has no column ask_p",
        ),
        (lambda books: {"loader.path": books.assign(note=[1, "a"] * 450)}, "cannot be saved.*column note"),
        (lambda books: {"fill.path": books}, "fill.path cannot be a DataFrame"),
    ],
)
def test_a_refused_frame_leaves_nothing(frames, change, said):
    with pytest.raises(foxrl.FoxrlError, match=said):
        foxrl.train(change(frames["loader.path"]), "run")
    assert not Path("run").exists()


def test_another_run_keeps_its_frames(frames):
    Path("run/frames").mkdir(parents=True)
    Path("run/frames/books.parquet").write_text("theirs")
    with pytest.raises(foxrl.FoxrlError, match="never overwrites"):
        foxrl.train(frames, "run")
    assert Path("run/frames/books.parquet").read_text() == "theirs"
