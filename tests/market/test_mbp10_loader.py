import logging

import numpy as np
import pytest

from foxrl.errors import FoxrlError
from foxrl.market.events import PRICE
from foxrl.market.rows import build_market
from foxrl.market.splits import split_market
from foxrl.sim.rules import play_rule, stay_long
from tests.support.books import TICK, book, dbn_bytes, rough_tape, tape, zstd
from tests.support.parts import environment_of, market_of, plugin

DAY_MS = 86_400_000


def load(path, **settings):
    return build_market(plugin("loader", "mbp10", path=path, **{"snapshot_interval": 1} | settings).open())


def still(price, at, instrument):
    return book({price: 5}, {price + 1: 5}, at, instrument=instrument)


@pytest.fixture
def mixed(tmp_path):
    """The front month, the next and their spread, interleaved."""
    prices = {1: 20_000, 2: 20_200, 3: -200}
    records = tape(*(still(price, at, id_) for at in range(1, 50) for id_, price in prices.items()))
    path = tmp_path / "mixed.dbn"
    path.write_bytes(dbn_bytes(records, {"ESH4": [1], "ESM4": [2], "ESH4-ESM4": [3]}))
    return path


def test_several_books_need_a_symbol(mixed):
    with pytest.raises(FoxrlError, match=r"(?s)several books.*loader\.symbol.*ESH4 .*ESM4 .*ESH4-ESM4"):
        load(mixed)
    with pytest.raises(FoxrlError, match=r"(?s)no book of that symbol.*ESM4"):
        load(mixed, symbol="NQH4")


@pytest.mark.parametrize(("symbol", "bid"), [("ESM4", 20_200), ("1", 20_000), ("ESH4-ESM4", -200)])
def test_one_book_is_taken_and_named(mixed, caplog, monkeypatch, symbol, bid):
    monkeypatch.setattr(logging.getLogger("foxrl"), "propagate", True)
    with caplog.at_level(logging.INFO):
        market = load(mixed, symbol=symbol)
    assert (market.touch[:, :, PRICE] == [bid, bid + 1]).all()
    assert np.isfinite(market.features).all()
    assert f"Book: {market.feed.name} (publisher 1, 49 records), tick 0.25" in caplog.text


def test_a_parent_symbol_is_not_taken_for_one_book(tmp_path):
    records = tape(*(still(20_000 + id_, None, id_) for _ in range(9) for id_ in (1, 2)))
    (tmp_path / "p.dbn").write_bytes(dbn_bytes(records, {"ES.FUT": [(1, 2)]}))
    with pytest.raises(FoxrlError, match="several books"):
        load(tmp_path)
    assert len(load(tmp_path, symbol="2")) == 8


def test_no_profit_crosses_a_roll(tmp_path):
    """The roll comes a millisecond after the last quote, so no gap marks it."""
    before = [still(20_000, DAY_MS - 100 + at, 1) for at in range(100)]
    after = [still(20_200, DAY_MS + at, 2) for at in range(300)]
    (tmp_path / "c.dbn").write_bytes(dbn_bytes(tape(*before, *after), {"ES.c.0": [1, 2]}))
    market = load(tmp_path)
    starts = split_market(market, 10, (0.2, 0.2), 0).train.starts
    assert starts.min() < 90 < 110 < starts.max()
    assert (play_rule(environment_of(market, 10, latency_us=5000), stay_long, starts).returns == -1).all()


def test_a_folder_tree_reads_in_time_order(tmp_path):
    records = rough_tape(1)
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "late.DBN").write_bytes(dbn_bytes(records[500:]))
    (tmp_path / "z early.dbn.zst").write_bytes(zstd(dbn_bytes(records[:500])))
    (tmp_path / "._z early.dbn.zst").write_bytes(b"\0\5\x16\7")
    (tmp_path / "definitions.dbn").write_bytes(dbn_bytes(records[:0], schema="definition"))
    (tmp_path / "manifest.json").write_text("{}")
    market = load(tmp_path)
    assert market.feed.tick_nano == TICK and len(market.feed.sources) == 2
    np.testing.assert_array_equal(market.events.events, market_of(records).events.events)
    np.testing.assert_array_equal(market.features, market_of(records).features)


def test_a_repeated_file_is_refused(tmp_path):
    for name in ("one.dbn", "copy.dbn"):
        (tmp_path / name).write_bytes(dbn_bytes(rough_tape(1)))
    with pytest.raises(FoxrlError, match="count twice"):
        load(tmp_path)


def test_a_tick_that_the_quotes_do_not_fit_is_refused(mixed):
    assert load(mixed, symbol="ESH4", tick=0.05).touch[0, :, PRICE].tolist() == [100_000, 100_005]
    with pytest.raises(FoxrlError, match=r"5000\.25 .*loader\.tick"):
        load(mixed, symbol="ESH4", tick=0.5)


@pytest.mark.parametrize(
    ("folder", "tick_nano", "trades"), [("es", 250_000_000, 2972), ("soun", 10_000_000, None)]
)
def test_real_books(real_data, folder, tick_nano, trades):
    """SOUN prints trades between its ticks, and ES has one auction trade without a side."""
    market = load(real_data / folder, snapshot_interval=10)
    assert market.feed.tick_nano == tick_nano
    assert (np.diff(market.touch[:, :, PRICE]) > 0).all() and np.isfinite(market.features).all()
    assert trades in (None, np.count_nonzero(market.events.events[:, 2]))
