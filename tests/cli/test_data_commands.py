"""`foxrl inspect`, `features` and `stack`, and runs on what they make."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from foxrl.market.synthetic import SYNTHETIC_MARKETS
from tests.support.books import book, dbn_bytes, in_time_order, still, trade, zstd
from tests.support.command import BRIEF, foxrl, train

FILE = ["loader=mbp10", "loader.path=data", "loader.snapshot_interval=1"]


def inspected(*arguments):
    result = foxrl("inspect", "--json", *arguments)
    assert result.status == 0, result.err
    return json.loads(result.out)


@pytest.fixture
def data():
    Path("data").mkdir()
    Path("data/day.dbn").write_bytes(
        dbn_bytes(np.concatenate(list(SYNTHETIC_MARKETS["clear"].chunks(9000, 0))))
    )


def test_inspect_counts_before_cleaning_and_says_what_it_drops():
    odd = [trade(101, 7, "B"), trade(101, 2, "N"), book({102: 1}, {101: 1}), book({100: 1}, {})]
    Path("a=b.dbn").write_bytes(
        dbn_bytes(in_time_order(*[still(100)] * 30, *odd, still(100), still(100, 99_000), *[still(100)] * 12))
    )
    (found,) = inspected("a=b.dbn", "horizon=5", "loader.snapshot_interval=1")["instruments"]
    expected = {
        "symbol": "ESH4",
        "instrument_id": 1,
        "publisher_id": 1,
        "records": 48,
        "trades": 2,
        "volume": 9,
    }
    expected |= {"tick": 0.25, "tick_value": None, "unfinished": 2, "crossed": 1, "one_sided": 1, "gaps": 1}
    expected |= {"rows": 30 + 12, "episodes": 41 // 5}  # they run through the gap
    assert {key: found[key] for key in expected} == expected
    on_clock = inspected("a=b.dbn", "horizon=5s", "loader.snapshot_interval=1s")
    assert on_clock["instruments"][0]["rows"] == on_clock["run"]["rows"] == 61 + 1
    shown = foxrl("inspect", "a=b.dbn").out
    assert "A gap of 99 s in ESH4" in shown and "Too few rows for horizon=600" in shown


def test_inspect_foretells_the_spans_of_a_run(data):
    prospect, verdict = inspected(*FILE, "horizon=20")["run"], train("run", *BRIEF, *FILE)
    assert [
        prospect[span]["rows"] - verdict["data"][span]["rows"] for span in ("train", "validation", "test")
    ] == [0] * 3


@pytest.mark.parametrize(
    ("folder", "books", "counts"),
    [
        ("es", 1, [40_038, 2973, 9892]),
        ("soun", 1, [75_000, 4980, 1_109_112]),
        ("dbeq-batch", 12, [151_894, 2464, 314_426]),
    ],
)
def test_inspect_on_real_files(real_data, folder, books, counts):
    found = inspected(real_data / folder)["instruments"]
    assert (
        len(found) == books
        and [sum(one[key] for one in found) for key in ("records", "trades", "volume")] == counts
    )


@pytest.mark.parametrize("command", ["inspect", "features", "stack"])
@pytest.mark.parametrize(
    ("content", "said"),
    [
        (zstd(dbn_bytes(in_time_order(still(1))))[:-3], "cut short"),
        (dbn_bytes(in_time_order(still(1)), schema="tbbo"), "no quote between trades"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (None, "does not exist"),
    ],
    ids=["cut", "schema", "lfs", "missing"],
)
def test_bad_files_exit_2_and_leave_nothing(command, content, said, cache_folder):
    if content:
        Path("day.dbn.zst").write_bytes(content)
    result = foxrl(command, "day.dbn.zst")
    assert (result.status, result.out) == (2, "") and said in result.err
    assert not any(cache_folder.glob("*")) and len(list(Path().iterdir())) == bool(content)


def test_the_verdict_records_skipped_files(data):
    Path("data/bad.dbn").write_bytes(b"DBN\3")
    verdict = train("run", *BRIEF, *FILE, "loader.skip_bad_files=true")
    assert (
        "cut short" in verdict["data"]["skipped_files"]["data/bad.dbn"]
        and "bad.dbn" in verdict["warnings"][0]
    )


def test_one_alpha_serves_the_books_and_their_feature_cache(data):
    assert foxrl("features", "data", FILE[2]).status == 0
    stacked = foxrl("stack", "features.parquet", "--blocks=3", "--label-horizon=5")
    assert stacked.status == 0 and "AUC" in stacked.out
    on_books = train("books", *BRIEF, "horizon=100", *FILE, "alpha.path=alpha.bin", "impact=none")
    bars = ["loader=fxcache", "loader.path=features.parquet", "actions=pruned", "impact=none"]
    on_bars = train("bars", *BRIEF, "horizon=100", *bars, "alpha.path=alpha.bin")
    assert on_books["data"]["has_alpha"] and on_books["warnings"] == on_bars["warnings"] == []
    assert on_books["test"]["rule"] == on_bars["test"]["rule"] and on_books["test"]["rule"]["mean"] > 0

    for command in (["inspect"], [*BRIEF]):
        other = foxrl(*command, *FILE, "loader.snapshot_interval=2", "alpha.path=alpha.bin")
        assert other.status == 2 and "holds 8,999 logits" in other.err
    assert "add actions=pruned" in foxrl(*bars[:2]).err
    assert "never overwrites" in foxrl("stack", "features.parquet").err

    Path("alpha.bin.json").unlink()
    assert "no sidecar" in train("bare", *BRIEF, *FILE, "alpha.path=alpha.bin")["warnings"][0]


def test_own_features_reach_the_policy_and_the_stacker(data):
    foxrl("features", "data", FILE[2])
    frame = pd.read_parquet("features.parquet")
    frame.assign(Mine=frame["move_ema_8"])[["ts_recv", "Mine", "close"]].to_csv("my own.csv")
    overrides = ["features.path=my own.csv", "features.columns=[Mine]"]
    assert train("run", *BRIEF, *FILE, *overrides)["data"]["own_features"] == ["mine"]
    assert torch.load("run/best.ckpt")["inputs"][0] == "mine"
    assert "mine" in json.loads(foxrl("stack", "--json", "--blocks=2", *FILE, *overrides).out)["features"]
