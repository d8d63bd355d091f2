import errno
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.errors import FoxrlError
from foxrl.market.cache import Cache, Draft
from foxrl.market.dataset import folder, shards
from foxrl.slots import FileLoader
from tests.support.books import days_of_trading, dbn_bytes, rough_books
from tests.support.command import foxrl
from tests.support.orders import all_events
from tests.support.parts import assert_same_market, load, market_of

RECORDS = rough_books(2, 200)
MARKET = market_of(RECORDS)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "day.dbn").write_bytes(dbn_bytes(RECORDS))
    return tmp_path / "day.dbn"


@pytest.fixture
def decoded(monkeypatch):
    """The files that have been decoded."""
    paths = []

    def decode(source, *rest):
        paths.append(source.path)
        shards.decode(source, *rest)

    monkeypatch.setattr(folder, "decode", decode)
    return paths


def test_a_file_is_decoded_once_whatever_its_name_and_the_settings(data, decoded):
    load(data)
    moved = data.rename(data.with_name("other.dbn"))
    assert_same_market(load(moved), MARKET)
    assert_same_market(load(moved, snapshot_interval=3), market_of(RECORDS, 3))
    assert_same_market(load(moved, max_gap_s=0.002), market_of(RECORDS, max_gap_s=0.002))
    assert load(moved, tick=0.05).mid_ticks[0] == 5 * MARKET.mid_ticks[0]
    assert decoded == [data] and not load(moved).rows.flags.owndata


def test_an_edit_is_seen_though_size_and_date_are_kept(data, monkeypatch):
    monkeypatch.setattr(shards, "_SETTLED_NS", -1)
    load(data)
    edited, before = RECORDS.copy(), data.stat()
    edited["levels"]["size"] *= 2
    data.write_bytes(dbn_bytes(edited))
    os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_same_market(load(data), market_of(edited))


def test_a_known_file_is_not_read_to_be_recognised(data, monkeypatch):
    monkeypatch.setattr(shards, "_SETTLED_NS", -1)
    load(data)
    monkeypatch.setattr(shards, "sha256", None)
    assert_same_market(load(data), MARKET)


@given(
    st.sampled_from(["records", "rows", "hash"]), st.floats(0, 1), st.sampled_from(["flip", "cut", "remove"])
)
def test_a_damaged_cache_is_rebuilt(data, cache_folder, monkeypatch, kind, share, damage):
    monkeypatch.setattr(shards, "_SETTLED_NS", -1)
    load(data)
    (entry,) = cache_folder.glob(f"*.{kind}")
    content = bytearray(entry.read_bytes())
    at = int(share * (len(content) - 1))
    content[at] ^= 16
    entry.unlink()
    if damage != "remove":
        entry.write_bytes(content[: at if damage == "cut" else None])
    assert_same_market(load(data), MARKET)


def test_an_entry_under_another_key_is_not_believed(data, cache_folder):
    load(data), load(data, snapshot_interval=2)
    one, other = cache_folder.glob("*.rows")
    one.write_bytes(other.read_bytes())
    assert [len(load(data, snapshot_interval=n)) for n in (1, 2)] == [len(MARKET), len(MARKET) // 2]


def test_a_new_format_leaves_the_old_entries_alone(data, cache_folder, decoded, monkeypatch):
    load(data)
    old = set(cache_folder.iterdir())
    monkeypatch.setattr("foxrl.market.cache.FORMAT", 99)
    assert_same_market(load(data), MARKET)
    assert len(decoded) == 2 and old < set(cache_folder.iterdir())


def test_beyond_its_limit_the_least_recently_used_entries_go(cache_folder, decoded):
    days = [Path(f"{day}.dbn") for day in range(3)]
    for seed, day in enumerate(days):
        day.write_bytes(dbn_bytes(rough_books(seed)))
    for day in (*days[:2], days[0]):
        load(day)
        time.sleep(0.02)
    (cache_folder / "notes.txt").write_text("not ours")
    two_days_gb = sum(path.stat().st_size for path in cache_folder.iterdir()) / 1e9
    load(days[2], cache_gb=1.2 * two_days_gb)
    load(days[0])
    assert (
        len(decoded) == 3
        and sum(path.stat().st_size for path in cache_folder.iterdir()) < 1.2e9 * two_days_gb
    )
    market = load(days[1], cache_gb=1e-9)
    assert len(decoded) == 4 and len(list(cache_folder.glob("*.records"))) == 1
    load(days[0], cache_gb=1e-9)  # another job takes this one's entries away
    assert_same_market(market, market_of(rough_books(1)))
    assert (cache_folder / "notes.txt").exists()


def test_jobs_that_share_a_cache_decode_once(data, cache_folder, decoded):
    with ThreadPoolExecutor(6) as pool:
        for market in pool.map(load, [data] * 6):
            assert_same_market(market, MARKET)
    assert len(decoded) == 1 and {path.suffix for path in cache_folder.iterdir()} <= {
        ".records",
        ".rows",
        ".survey",
        ".hash",
    }


def test_an_interruption_leaves_nothing(data, cache_folder, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("foxrl.market.cache.Draft.finish", interrupt)
    with pytest.raises(KeyboardInterrupt):
        load(data)
    assert not any(cache_folder.iterdir())


def test_a_cache_that_cannot_be_written(data):
    with pytest.raises(FoxrlError, match=r"Cannot write to the cache.*loader\.cache="):
        load(data, cache=str(data / "cache"))


def test_no_day_is_lost_if_another_job_evicts_each_entry_at_once(tmp_path, monkeypatch):
    (data := tmp_path / "days").mkdir()
    for name, part in {"a": RECORDS[:150], "b": RECORDS[150:]}.items():
        (data / f"{name}.dbn").write_bytes(dbn_bytes(part))
    monkeypatch.setattr(Draft, "publish", Draft.discard)
    assert_same_market(load(data), MARKET)


@pytest.fixture
def days():
    Path("days").mkdir()
    for number, day in enumerate(np.array_split(days_of_trading(4, 200), 4)):
        Path(f"days/{number}.dbn").write_bytes(dbn_bytes(day))
    return "days"


def refusing_drafts(monkeypatch, number, while_true):
    usual = Path.open

    def refusing(path, *terms, **options):
        if path.suffix == ".partial" and terms[0] == "ab" and while_true():
            raise OSError(number, os.strerror(number))
        return usual(path, *terms, **options)

    monkeypatch.setattr(Path, "open", refusing)


def test_a_full_disk_evicts_first(days, cache_folder, monkeypatch):
    cache_folder.mkdir()
    (old := cache_folder / f"{'0' * 32}.v1.records").write_text("of other data")
    refusing_drafts(monkeypatch, errno.ENOSPC, old.exists)
    assert len(load(days)) and not old.exists()


def test_a_read_only_cache_serves_other_intervals_too(days, monkeypatch):
    expected = load(days, snapshot_interval=3, cache="elsewhere")
    load(days)
    monkeypatch.setattr("foxrl.market.dataset.shards._SETTLED_NS", 0)
    refusing_drafts(monkeypatch, errno.EROFS, lambda: True)
    assert_same_market(load(days, snapshot_interval=3), expected)


def test_inspect_evicts_even_where_nothing_could_be_trained(days, cache_folder):
    cache_folder.mkdir()
    (old := cache_folder / f"{'0' * 32}.v1.records").write_text("of other data")
    assert (
        foxrl(
            "inspect", days, "loader.cache_gb=1e-9", "loader.first_day=2024-01-04", "loader.hours=01:00-02:00"
        ).status
        == 0
    )
    assert not old.exists()


@pytest.mark.parametrize("loads", [20, pytest.param(200, marks=pytest.mark.long)])
def test_no_load_is_short_beside_a_job_that_evicts(days, cache_folder, loads):
    expected, has_ended = all_events(load(days)), threading.Event()

    def evict():
        while not has_ended.wait(0.002):
            Cache(cache_folder, 1).trim()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(evict)
        try:
            for _ in range(loads):
                np.testing.assert_array_equal(all_events(load(days)).levels, expected.levels)
        finally:
            has_ended.set()


def test_a_reader_s_inherited_settings_are_part_of_what_is_cached():
    class Local(FileLoader):
        suffixes = (".npy",)

        def records(self, path):
            records = np.load(path)
            records["ts_recv"] += 3600 * 10**9 * (self.timezone != "UTC")
            yield records

    np.save("day.npy", days_of_trading(1, 200))
    utc, london = (Local("day.npy", timezone=zone).open().row_ns[0] for zone in ("UTC", "Europe/London"))
    assert london - utc == 3600 * 10**9
