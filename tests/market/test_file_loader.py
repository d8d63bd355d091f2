"""A plugin's reader gets all that the built-in ones have."""

import json
from pathlib import Path

import numpy as np
import pytest

from foxrl.errors import FoxrlError
from foxrl.slots import FileLoader
from foxrl.testing import check_plugin
from tests.sim.order_flow import order_flow
from tests.support.books import days_of_trading
from tests.support.command import BRIEF, foxrl, install_plugin, train
from tests.support.orders import mbo_of
from tests.support.parts import assert_same_market, market_of

RECORDS = days_of_trading(3, 600)


class Arrays(FileLoader):
    suffixes, day_start = (".npy",), "00:00 Asia/Tokyo"
    read_so_far = 0

    def records(self, path):
        Arrays.read_so_far += 1
        yield from np.array_split(np.load(path), 3)

    def symbols(self, path):
        return {1: "NK"}


def folder_of(*days):
    Path("days").mkdir()
    for number, records in enumerate(days):
        np.save(f"days/{number}.npy", records)
    return "days"


def test_its_files_are_joined_cached_inspected_and_split_by_its_own_days(site):
    path, before = folder_of(*np.array_split(RECORDS, 4)), Arrays.read_so_far
    assert_same_market(Arrays(path, snapshot_interval=1, workers=1).open(), market_of(RECORDS))
    install_plugin(
        site, "their_arrays", "loader", "arrays", f"from {__name__} import Arrays as Plugin", "path: ???"
    )
    inspected = foxrl("inspect", "loader=arrays", path, "+loader.snapshot_interval=1", "--json")
    (book,) = json.loads(inspected.out)["instruments"]
    assert [book[key] for key in ("symbol", "records", "day_start")] == ["NK", len(RECORDS), Arrays.day_start]
    settings = ["loader=arrays", f"loader.path={path}", "+loader.snapshot_interval=1", "stress_episodes=0"]
    assert train("run", *BRIEF, *settings, "folds=1")["test_days"] == 1
    assert Arrays.read_so_far == before + 4


def test_its_orders_give_exact_queues():
    path = folder_of(mbo_of(order_flow(0, "anywhere")))
    check_plugin("loader", Arrays, path=path, snapshot_interval=1)
    assert Arrays(path, snapshot_interval=1).open().has_order_ids


def test_a_side_of_another_vendors_is_refused():
    records = RECORDS.copy()
    records["side"][records["side"] == b"A"] = b"S"
    with pytest.raises(FoxrlError, match="trade whose side is 'S'"):
        market_of(records)
    with pytest.raises((AssertionError, FoxrlError), match="trade whose side is 'S'"):
        check_plugin("loader", Arrays, path=folder_of(records))


def test_swapped_sides_get_a_warning(said):
    records = RECORDS.copy()
    market_of(records)
    assert "swapped" not in said()
    records["side"] = np.where(records["side"] == b"A", b"B", b"A")
    market_of(records)
    assert "sides seem swapped" in said()
