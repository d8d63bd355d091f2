"""Databento's schemas of one level."""

from pathlib import Path

import databento
import numpy as np
import pytest

from foxrl.errors import FoxrlError
from foxrl.market.formats.schemas import TOP_SCHEMAS
from foxrl.market.recognising import loader_for
from foxrl.market.records import F_LAST, UNDEFINED_PRICE, blank_records
from tests.support.books import MS, START_NS, days_of_trading, dbn_bytes
from tests.support.parts import assert_same_market, load, plugin
from tests.support.vendor import export

SCHEMAS = {schema.name: schema for schema in TOP_SCHEMAS}
RECORDS = days_of_trading(1, 200)
FORMS = [("dbn.zst", True), ("csv", True), ("csv.gz", False), ("json", False), ("parquet", True)]


def top_of(records, schema):
    layout = SCHEMAS[schema].layout
    top = np.frombuffer(b"".join(record.tobytes()[: layout.itemsize] for record in records), layout).copy()
    top["length"], top["rtype"] = layout.itemsize // 4, SCHEMAS[schema].rtype
    return top


def saved(name, records, schema, is_pretty=True):
    return export(Path(name), dbn_bytes(top_of(records, schema), schema=schema), is_pretty, is_pretty)


def without_depth(records):
    thin = records.copy()
    thin["levels"][:, 1:] = blank_records(1)["levels"][:, 1:]
    return load(export(Path("thin.dbn"), dbn_bytes(thin)))


@pytest.mark.parametrize(("suffix", "is_pretty"), FORMS)
def test_mbp1_is_the_top_of_mbp10(suffix, is_pretty):
    path = saved(f"top.{suffix}", RECORDS, "mbp-1", is_pretty)
    market = load(path, loader_for(path))
    assert_same_market(market, without_depth(RECORDS))
    assert market.instrument.depth == 1


def test_a_live_capture_tells_its_schema_by_its_records():
    Path("live.dbn").write_bytes(dbn_bytes(top_of(RECORDS, "mbp-1"), schema=None, ts_out=True))
    assert_same_market(load("live.dbn"), without_depth(RECORDS))


@pytest.mark.parametrize("suffix", ["dbn", "csv"])
def test_consolidated_trades_join_the_quotes_whatever_their_venue(suffix):
    records = RECORDS.copy()
    records["publisher_id"][records["action"] == b"T"] = 22
    assert_same_market(load(saved(f"top.{suffix}", records, "cmbp-1")), without_depth(RECORDS))


@pytest.mark.parametrize(
    ("schema", "suffix", "is_pretty"),
    [*(("bbo-1m", *form) for form in FORMS), ("bbo-1s", "csv", True), ("cbbo-1s", "dbn", True)],
)
def test_a_sample_gives_its_last_trade_once_and_at_its_own_time(schema, suffix, is_pretty):
    step = SCHEMAS[schema].interval_ns
    samples = RECORDS[RECORDS["flags"] & F_LAST != 0][:5].copy()
    samples["ts_recv"] = START_NS + step * np.arange(1, 6)
    first_ns, second_ns = START_NS + step + 300 * MS, START_NS + 4 * step - 1
    samples["ts_event"] = [2**64 - 1, first_ns, first_ns, second_ns, second_ns]
    samples["price"] = [UNDEFINED_PRICE, *[samples["levels"]["price"][0, 0, 0]] * 4]
    samples["size"], samples["side"], samples["action"] = [0, 3, 3, 5, 5], [b"N", *[b"A"] * 4], b""
    books = load(saved(f"top.{suffix}", samples, schema, is_pretty)).books
    events = books.unpack([range(books.events)])
    lots = events.events[:, 2]
    assert lots.tolist() == [0, -3, 0, 0, -5, 0, 0]
    assert events.event_ns[lots != 0].tolist() == [first_ns, second_ns]


def test_rows_between_samples_are_refused():
    samples = RECORDS[RECORDS["flags"] & F_LAST != 0][:9].copy()
    samples["ts_recv"] = START_NS + 1000 * MS * np.arange(9)
    path = saved("top.dbn", samples, "bbo-1s")
    assert len(load(path, snapshot_interval="2s"))
    with pytest.raises(FoxrlError, match=r"stale quote\. Give a multiple of 1s"):
        load(path, snapshot_interval="1500ms")


@pytest.mark.parametrize("suffix", ["dbn", "csv", "parquet"])
def test_tbbo_is_refused(suffix):
    trades = top_of(RECORDS[RECORDS["action"] == b"T"], "mbp-1")
    with pytest.raises(FoxrlError, match=r"TBBO.* shows no quote between trades"):
        load(export(Path(f"trades.{suffix}"), dbn_bytes(trades, schema="tbbo")))


def test_a_folder_gives_only_its_fullest_schema(caplog):
    Path("data").mkdir()
    whole = export(Path("data/whole.dbn"), dbn_bytes(RECORDS[50:]))
    saved("data/top.dbn", RECORDS, "mbp-1")
    market = load("data")
    assert_same_market(market, load(whole))
    assert list(market.feed.sources) == [str(whole)] and "Passed over data/top.dbn" in caplog.text


def test_real_files_have_the_vendors_quotes_and_trades(real_data):
    paths = [path for path in (real_data / "level1").iterdir() if "tbbo" not in path.name]
    assert len(paths) == 6
    for path in paths:
        theirs = databento.DBNStore.from_file(path).to_ndarray()
        ours = np.concatenate(list(plugin("loader", "mbp10", path=str(path)).reader(path).chunks()))
        if "action" in theirs.dtype.names:
            trades, quotes = theirs[theirs["action"] == b"T"], theirs[theirs["action"] != b"T"]
        else:
            trades, quotes = theirs, theirs  # each of these samples has a new trade
        is_trade = ours["action"] == b"T"
        assert ours["size"][is_trade].tolist() == trades["size"].tolist()
        assert ours["levels"]["price"][~is_trade, 0, 1].tolist() == quotes["ask_px_00"].tolist()
        assert ours["levels"]["size"][~is_trade, 0, 0].tolist() == quotes["bid_sz_00"].tolist()
