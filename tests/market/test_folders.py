"""Folder trees, batch downloads, and files that overlap."""

import hashlib
import itertools
import json
import shutil
from datetime import date

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from foxrl.errors import FoxrlError
from foxrl.market.records import DAY_NS
from tests.support.books import START_NS, TICK, dbn_bytes, rough_books, zstd
from tests.support.parts import assert_same_market, load, market_of
from tests.support.vendor import export

RECORDS = rough_books(1, 300)  # a quarter of them share their time with the one before
MARKET = market_of(RECORDS)
cuts = st.integers(1, len(RECORDS) - 1)


def write_job(folder, days=2):
    """A batch download, with its manifest."""
    files = []
    for day in range(days):
        records, start = RECORDS.copy(), START_NS + day * DAY_NS
        records["ts_recv"] += np.uint64(day * DAY_NS)
        content = zstd(dbn_bytes(records, start=start, end=start + DAY_NS), frame_bytes=50_000)
        name = f"glbx-mdp3-202401{day + 1:02}.mbp-10.dbn.zst"
        (folder / name).write_bytes(content)
        files.append(
            {"filename": name, "size": len(content), "hash": f"sha256:{hashlib.sha256(content).hexdigest()}"}
        )
    (folder / "manifest.json").write_text(json.dumps({"job_id": "GLBX-1", "files": files}))
    return [folder / file["filename"] for file in files]


def test_a_folder_tree_reads_in_time_order(tmp_path, said):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "late.DBN").write_bytes(dbn_bytes(RECORDS[300:]))
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    export(tmp_path / "z early.csv.zst", dbn_bytes(RECORDS[:300]))
    (tmp_path / "._z early.dbn.zst").write_bytes(b"\0\5\x16\7")
    (tmp_path / "holiday.dbn").write_bytes(dbn_bytes(RECORDS[:0]))
    (tmp_path / "my notes.csv").write_text("day,pnl\n1,2\n")
    (tmp_path / "manifest.json").write_text("{}")
    market = load(tmp_path)
    assert_same_market(market, MARKET)
    assert market.feed.tick_nano == TICK and "holiday.dbn has a header but no records" in said()


@given(st.lists(st.tuples(cuts, st.integers(0, 60)), min_size=1, max_size=3))
def test_overlapping_files_count_once(tmp_path_factory, joints):
    folder, edges = tmp_path_factory.mktemp("overlap"), [(0, 0), *sorted(joints), (len(RECORDS), 0)]
    assume(len({stop for stop, _ in edges}) == len(edges))
    for index, ((first, _), (stop, overlap)) in enumerate(itertools.pairwise(edges)):
        (folder / f"{9 - index}.dbn").write_bytes(dbn_bytes(RECORDS[first : stop + overlap]))
    assert_same_market(load(folder), MARKET)


def test_copies_in_any_form_count_once(tmp_path, said):
    for name in ("one.dbn", "copy.dbn", "one.dbn.zst", "one.csv", "one.parquet"):
        export(tmp_path / name, dbn_bytes(RECORDS))
    export(tmp_path / "part.jsonl", dbn_bytes(RECORDS[100:200]), map_symbols=False)
    assert_same_market(load(tmp_path), MARKET)
    assert f"count once: {3 * len(RECORDS) + 100}" in said() and "disagree" not in said()


def test_a_file_appended_to_itself_counts_once(tmp_path):
    records = RECORDS.copy()
    records["ts_recv"] += np.arange(len(records), dtype=np.uint64) * 10**8
    path = export(tmp_path / "twice.csv", dbn_bytes(records))
    path.write_text(2 * path.read_text())
    assert_same_market(load(path), market_of(records))


def test_files_that_disagree_get_a_warning(tmp_path, said):
    (tmp_path / "whole.dbn").write_bytes(dbn_bytes(RECORDS))
    (tmp_path / "thinned.dbn").write_bytes(dbn_bytes(RECORDS[9::2]))
    assert_same_market(load(tmp_path), MARKET)
    assert "disagree about ESH4" in said()


def test_the_manifest_reveals_a_cut_between_frames(tmp_path, cache_folder):
    day = write_job(tmp_path)[1]
    day.write_bytes(zstd(dbn_bytes(RECORDS[:99])))
    for path in (tmp_path, day):
        with pytest.raises(FoxrlError, match=r"20240102.* bytes, not the .*manifest\.json"):
            load(path)
    assert not any(cache_folder.iterdir())


def test_absent_days_are_a_note_and_degraded_days_a_doubt(tmp_path, said):
    write_job(tmp_path, 3)[2].unlink()
    conditions = {"2024-01-01": "available", "2024-01-02": "degraded", "2024-01-03": "degraded"}
    (tmp_path / "condition.json").write_text(
        json.dumps([{"date": d, "condition": c} for d, c in conditions.items()])
    )
    market = load(tmp_path)
    (doubt,) = market.doubts
    assert len(market) == 2 * len(MARKET) and "of poor quality: 2024-01-02 (degraded)." in doubt.text
    assert not load(tmp_path, last_day=date(2024, 1, 1)).doubts
    assert "absent from" in said() and "20240103" in said()


def test_symbology_names_a_csv_without_symbols(tmp_path):
    export(tmp_path / "day.csv", dbn_bytes(RECORDS), map_symbols=False)
    result = {"ESH4": [{"d0": "2024-01-01", "d1": "2024-01-02", "s": "1"}]}
    (tmp_path / "symbology.json").write_text(json.dumps({"result": result}))
    assert load(tmp_path).feed.name == "ESH4"


def test_a_bad_file_stops_everything_unless_it_is_skipped(tmp_path, cache_folder):
    days = write_job(tmp_path)
    (tmp_path / "manifest.json").unlink()
    days[1].write_bytes(zstd(dbn_bytes(RECORDS)[:-5]))
    with pytest.raises(FoxrlError, match=r"20240102.*cut short.*loader\.skip_bad_files=true"):
        load(tmp_path)
    assert not any(cache_folder.iterdir())
    market = load(tmp_path, skip_bad_files=True)
    assert_same_market(market, MARKET)
    assert list(market.feed.skipped) == [str(days[1])] and list(market.feed.sources) == [str(days[0])]


def test_files_of_other_days_are_not_decoded(tmp_path, cache_folder):
    write_job(tmp_path, 12)
    assert len(load(tmp_path, first_day=date(2024, 1, 11), last_day=date(2024, 1, 11))) == len(MARKET)
    assert len(list(cache_folder.glob("*.records"))) == 9  # with the week before, for its volumes


def test_the_number_of_workers_does_not_matter(tmp_path, cache_folder):
    write_job(tmp_path, 5)
    alone = load(tmp_path, workers=1, cache=str(tmp_path / "alone"))
    assert_same_market(load(tmp_path, workers=4), alone)


@pytest.mark.parametrize(
    ("limit", "cause"), [("dataset.folder.MAX_FILES", "over 1 files"), ("packing.MAX_BOOKS", "over 1 books")]
)
def test_past_a_limit(tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(f"foxrl.market.{limit}", 1)
    records = RECORDS.copy()
    records["instrument_id"][::2] = 2
    (tmp_path / "a.dbn").write_bytes(dbn_bytes(records))
    shutil.copy(tmp_path / "a.dbn", tmp_path / "b.dbn")
    with pytest.raises(FoxrlError, match=cause):
        load(tmp_path)


def test_more_rows_than_fit_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("foxrl.market.rows._MEMORY_A_ROW", 1 << 40)
    write_job(tmp_path)
    with pytest.raises(FoxrlError, match=r"fit in this machine's memory\. Raise loader\.snapshot_interval"):
        load(tmp_path)
