"""Books that are rebuilt from Databento's orders."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.errors import FoxrlError
from foxrl.market.records import F_LAST, F_MAYBE_BAD_BOOK, F_TOB, NANO
from tests.sim.order_flow import order_flow, records_of
from tests.support.books import MS, dbn_bytes, rough_books
from tests.support.command import foxrl
from tests.support.orders import all_events, assert_same_books, mbo, mbo_of
from tests.support.parts import assert_same_market, load, market_of
from tests.support.vendor import export

FLOW = order_flow(0, "anywhere")
RECORDS = mbo_of(FLOW)
OPENING = [("A", -1, 101, 9, 1), ("A", 1, 100, 9, 2)]


def saved(records, name="day.dbn", **options):
    return export(Path(name), dbn_bytes(records, schema="mbo"), **options)


def adds(count, first_id=100):
    return [[("A", 1, 99, 1, first_id + at)] for at in range(count)]


@pytest.mark.parametrize("seed", range(3))
def test_the_books_and_rows_are_those_of_the_ten_levels(seed):
    flow = order_flow(seed, "anywhere")
    ours, expected = market_of(mbo_of(flow), 3), market_of(records_of(flow), 3)
    assert_same_books(ours, expected)
    for name in ("ns", "event", "touch", "ofi_sum_5", "log_event_rate"):
        np.testing.assert_array_equal(ours.rows[name], expected.rows[name])


def test_many_orders_come_and_go_in_any_order():
    random, count = np.random.default_rng(0), 20_000
    ids, prices = random.choice(2**62, count, replace=False).tolist(), random.integers(1, 100, count).tolist()
    orders = [(1, price, 2, id_) for price, id_ in zip(prices, ids, strict=True)]
    gone = [orders[at] for at in random.permutation(count)[30:]]
    events = [
        OPENING[:1],
        *([(action, *order)] for action, some in (("A", orders), ("C", gone)) for order in some),
    ]
    left = np.bincount([order[1] for order in set(orders) - set(gone)])
    bids = all_events(market_of(mbo(*events))).levels[-1, 0]
    assert bids.tolist() == [[price, 2 * left[price]] for price in np.flatnonzero(left)[::-1][:10]]


@pytest.mark.parametrize("name", ["day.dbn.zst", "day.csv", "day.csv.gz", "day.json", "day.parquet"])
@pytest.mark.parametrize("pretty", [True, False])
def test_every_encoding_gives_the_same_market(name, pretty):
    records = RECORDS.copy()
    records["order_id"] += 2**63  # beyond a float's digits
    path = saved(records, name, pretty_px=pretty, pretty_ts=pretty)
    assert_same_market(load(path, "mbo"), market_of(records))
    (book,) = json.loads(foxrl("inspect", path, "--json").out)["instruments"]
    assert (book["records"], book["has_order_ids"], book["unknown_order_ids"]) == (len(records), True, 0)


def test_a_live_capture_is_known_by_its_records():
    Path("live.dbn").write_bytes(dbn_bytes(RECORDS, schema=None, ts_out=True))
    assert json.loads(foxrl("inspect", "live.dbn", "--json").out)["instruments"][0]["has_order_ids"]


def test_books_of_one_file_do_not_share_orders():
    other = RECORDS.copy()
    other["publisher_id"], other["size"] = 5, 2 * other["size"]
    mixed = np.column_stack([RECORDS, other]).ravel()
    assert_same_market(load(saved(mixed), "mbo", publisher_id=1), market_of(RECORDS))


def test_a_trade_or_a_fill_with_the_last_flag_finishes_no_book():
    execution = [("T", -1, 100, 4, 0, F_LAST), ("F", 1, 100, 4, 2, F_LAST), ("C", 1, 100, 4, 2)]
    assert market_of(mbo(OPENING, execution)).touch[:, 0].tolist() == [[100, 5]]


@pytest.mark.parametrize("event", [[("R", 0, None, 0, 0), *OPENING], [("A", 1, 98, 1, 7, F_MAYBE_BAD_BOOK)]])
def test_no_episode_crosses_the_loss_of_the_book(event):
    market = market_of(mbo(OPENING, *adds(5), event, *adds(5, 200)))
    assert len(market.stretches) == 2 and market.stretches[0].tolist() == [0, 5]


@pytest.mark.parametrize(
    ("event", "warning"),
    [
        (("C", 1, 100, 12, 2), "1 cancels or executions larger than their order, the first at record 13"),
        (("C", 1, 100, 1, 77), "1 cancels, changes and fills of unknown orders, the first at record 13"),
        (("A", 1, 100, 1, 2), "1 adds with the id of a resting order, the first at record 13"),
    ],
)
def test_what_leaves_a_usable_book_is_counted(event, warning, said):
    load(saved(mbo(OPENING, *adds(10), [event], *adds(3, 200))), "mbo")
    assert f"day.dbn has {warning}" in said()


def test_a_small_step_back_is_counted(said):
    records = RECORDS.copy()
    records["ts_recv"][50] -= 20 * MS
    load(saved(records), "mbo")
    assert "1 steps back in time, the first at record 51" in said()


def changed(field, at, value):
    records = RECORDS.copy()
    records[field][at] = value
    return records


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        (
            changed("ts_recv", 50, RECORDS["ts_recv"][0] - 2 * NANO),
            "out of order: at record 51 time runs back",
        ),
        (np.concatenate([RECORDS[:60], RECORDS[40:]]), "repeats records: at record 61"),
        (changed("flags", 9, F_TOB), "F_TOB or F_MBP at record 10"),
    ],
    ids=["back", "repeated", "levels"],
)
def test_what_would_give_another_book_is_refused(records, cause, cache_folder):
    with pytest.raises(FoxrlError, match=f"day.dbn .*{cause}"):
        load(saved(records), "mbo")
    assert not list(cache_folder.iterdir())


@pytest.mark.parametrize("suffix", ["dbn", "csv"])
def test_each_loader_names_the_other(suffix, said):
    orders, levels = saved(RECORDS, f"a.{suffix}"), export(Path(f"b.{suffix}"), dbn_bytes(rough_books(0, 50)))
    for path, loader, other in ((orders, "mbp10", "mbo"), (levels, "mbo", "mbp10")):
        with pytest.raises(FoxrlError, match=f"Read it with loader={other}"):
            load(path, loader)
    assert len(load(".", "mbo")) == len(FLOW) - 1 and f"Passed over b.{suffix}" in said()


@given(st.sampled_from(["day.dbn", "day.csv"]), st.integers(0, 2**32), st.booleans())
def test_damage_is_refused_or_read(cache_folder, name, seed, is_cut):
    random, path = np.random.default_rng(seed), saved(RECORDS[:200], name)
    content = bytearray(path.read_bytes())
    for at in random.integers(len(content), size=0 if is_cut else 4):
        content[at] = random.integers(256)
    path.write_bytes(content[: random.integers(len(content))] if is_cut else content)
    path.rename(damaged := Path(f"{seed}-{name}"))
    before = set(cache_folder.glob("*.records"))
    result = foxrl("inspect", "loader=mbo", damaged)
    assert result.status in (0, 2), result.err
    assert not result.status or set(cache_folder.glob("*.records")) == before


def test_es_equals_its_ten_levels(real_data):
    ours, theirs = load(real_data / "es-other", "mbo"), load(real_data / "es")
    assert (ours.feed.tick_value, ours.has_order_ids) == (12.5, True)
    assert set(map(bytes, all_events(theirs).levels)) >= set(map(bytes, all_events(ours).levels))


def test_arl_equals_the_vendors_ten_levels(real_data):
    """That file has the exchange's times, so its rows are found by their sequence numbers."""
    orders, rows = (pd.read_csv(real_data / f"mbo/ARL-20250717.{name}.csv.zst") for name in ("mbo", "mbp-10"))
    arrivals = pd.to_datetime(orders["ts_recv"]).astype("int64").groupby(orders["sequence"]).last()
    finished = rows.assign(ns=rows["sequence"].map(arrivals)).drop_duplicates("ns", keep="last")[1:]
    names = [
        f"{side}_{kind}_{depth:02}" for side in ("bid", "ask") for depth in range(10) for kind in ("px", "sz")
    ]
    theirs = (finished[names].fillna(0).to_numpy().reshape(-1, 2, 10, 2) * [100, 1]).round()
    events = all_events(load(real_data / "mbo/ARL-20250717.mbo.csv.zst", "mbo"))
    ours = np.searchsorted(events.event_ns[events.events[:, 2] == 0], finished["ns"], "right") - 1
    np.testing.assert_array_equal(events.levels[ours], theirs)
    assert len(set(ours)) == len(events.levels) == 3213


@pytest.mark.parametrize("names", [("a.dbn", "b.dbn", "c.dbn"), ("c.csv", "b.csv", "a.csv")])
def test_files_that_were_cut_by_size_give_the_book_of_one_file(names):
    Path("parts").mkdir()
    for name, part in zip(names, np.array_split(RECORDS, 3), strict=True):
        saved(part, f"parts/{name}")
    whole, cut = load(saved(RECORDS), "mbo"), load("parts", "mbo")
    assert_same_market(cut, whole)
    assert not cut.doubts


def test_a_book_without_its_earlier_orders_is_a_doubt():
    market = load(saved(RECORDS[len(RECORDS) // 2 :]), "mbo")
    assert "incomplete_book" in [doubt.kind for doubt in market.doubts]


@pytest.mark.parametrize(("publisher_id", "matching"), [(2, None), (9, "by parity"), (4, "pro rata")])
def test_a_venue_has_its_own_rule_of_matching(publisher_id, matching):
    records = RECORDS.copy()
    records["publisher_id"] = publisher_id
    assert load(saved(records), "mbo").instrument.matching == matching
