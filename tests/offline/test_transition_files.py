import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from foxrl.errors import FoxrlError
from foxrl.offline import transition_files
from foxrl.offline.transition_files import Layout, read_transitions

LAYOUT = Layout(2, np.array([0.0]), np.array([4.0]), lambda seen: (seen / 2).astype(np.float32))
# Three episodes: one ends, one is broken off without a word, and one meets the end of the file.
STEPS = np.array([0.0, 1, 10, 11, 12, 20])
GOOD = {
    "observations": np.stack([STEPS, -STEPS], 1),
    "actions": np.array([[0.0], [1], [2], [3], [4], [2]]),
    "rewards": np.arange(1.0, 7),
    "next_observations": np.stack([STEPS + 1, -STEPS - 1], 1),
    "terminated": np.array([0, 1, 0, 0, 0, 0], bool),
}


def as_npz(path, arrays):
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays)


def as_lists(path, arrays):
    pyarrow.parquet.write_table(pa.table({name: values.tolist() for name, values in arrays.items()}), path)


def as_columns(path, arrays):
    columns = {"a note": ["text"] * len(STEPS)}
    for name, values in arrays.items():
        columns |= (
            {f"{name}_{i}": values[:, i] for i in range(values.shape[1])[::-1]}
            if values.ndim > 1
            else {name: values}
        )
    pyarrow.parquet.write_table(pa.table(columns), path, row_group_size=4)


def as_others_do(path, arrays):
    """With D4RL's names, other types, a flat action, and something that would need unpickling."""
    d4rl = {name: values.astype(np.float32) for name, values in arrays.items()}
    d4rl |= {
        "terminals": d4rl.pop("terminated"),
        "timeouts": np.zeros(len(STEPS), int),
        "infos": np.array([{}]),
    }
    as_npz(path, d4rl | {"actions": d4rl["actions"].squeeze(), "rewards": d4rl["rewards"][:, None]})


SAVERS = [as_npz, as_lists, as_columns, as_others_do]


@pytest.mark.parametrize("save", SAVERS)
def test_every_form_reads_alike(tmp_path, save):
    save(tmp_path / "data", GOOD)
    read, times = read_transitions(tmp_path / "data", LAYOUT)
    assert (
        read.lengths.tolist() == [2, 3, 1]
        and read.cut_short.tolist() == [False, True, True]
        and times is None
    )
    assert (2 * read.observations).tolist() == [
        [value, -value] for value in (0, 1, 2, 10, 11, 12, 13, 20, 21)
    ]
    assert read.actions[:, 0].tolist() == [-1, -0.5, 0, 0, 0.5, 1, 0, 0, 0]
    assert read.returns().tolist() == [3, 12, 6]


@pytest.mark.parametrize("save", [as_npz, as_columns])
def test_a_time_limit_ends_an_episode_and_times_have_any_unit(tmp_path, save):
    save(tmp_path / "data", GOOD | {"truncated": STEPS == 10, "time_ns": STEPS.astype(int).astype("M8[ms]")})
    read, times = read_transitions(tmp_path / "data", LAYOUT)
    assert read.lengths.tolist() == [2, 1, 2, 1] and times.tolist() == (1e6 * STEPS).tolist()


def with_row_3(name, value):
    changed = GOOD[name].astype(float)
    changed[3] = value
    return {name: changed}


@pytest.mark.parametrize("save", SAVERS[:3])
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (with_row_3("observations", np.nan), r"observations\[3\] is NaN"),
        (with_row_3("rewards", -np.inf), r"rewards\[3\] is NaN or infinite"),
        (with_row_3("next_observations", 1e300), r"next_observations\[3\] is NaN or infinite"),
        (with_row_3("actions", 4.01), r"actions\[3\] has 4.01, which is outside the action box, from 0 to 4"),
        (with_row_3("terminated", 0.5), r"terminated\[3\] is 0.5"),
        ({"actions": GOOD["observations"]}, r"actions has the shape \[6, 2\], and this task needs \[6, 1\]"),
        ({"rewards": np.array(list("abcdef"))}, "rewards should hold numbers"),
    ],
)
def test_bad_values_are_named(tmp_path, save, changes, words):
    save(tmp_path / "data", GOOD | changes)
    with pytest.raises(FoxrlError, match=words):
        read_transitions(tmp_path / "data", LAYOUT)


@pytest.mark.parametrize(
    ("save", "arrays", "words"),
    [
        (as_npz, GOOD | {"rewards": STEPS[1:]}, r"rewards has the shape \[5\]"),
        (as_npz, {name: values for name, values in GOOD.items() if name != "rewards"}, "has no rewards"),
        (as_npz, {name: values[:0] for name, values in GOOD.items()}, "no transitions"),
        (as_lists, {name: values[:0] for name, values in GOOD.items()}, "no transitions"),
        (as_npz, GOOD | {"rewards": STEPS.astype(object)}, "cannot be read"),
        (as_lists, GOOD | {"actions": np.array([[1]] * 5 + [[1, 2]], object)}, "from 1 to 2 numbers"),
        (
            as_lists,
            GOOD | {"observations": np.array([[1, 1]] * 5 + [[1, None]])},
            r"observations\[5\] has a missing",
        ),
        (lambda path, _: path.write_text("observations,actions\n"), None, "neither Parquet nor .npz"),
    ],
)
def test_bad_layouts_are_named(tmp_path, save, arrays, words):
    save(tmp_path / "data", arrays)
    with pytest.raises(FoxrlError, match=words):
        read_transitions(tmp_path / "data", LAYOUT)


@pytest.mark.parametrize("save", [as_npz, as_lists])
def test_a_cut_or_oversized_file_is_refused(tmp_path, save, monkeypatch):
    save(path := tmp_path / "data", GOOD)
    monkeypatch.setattr(transition_files, "MOST_BYTES", 100)
    with pytest.raises(FoxrlError, match="more than the limit"):
        read_transitions(path, LAYOUT)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(FoxrlError, match="cannot be read"):
        read_transitions(path, LAYOUT)
