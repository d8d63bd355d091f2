import gzip
import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foxrl.errors import FoxrlError
from foxrl.market.crypto import is_inverse, is_perpetual
from foxrl.market.recognising import loader_for
from tests.support.command import foxrl
from tests.support.parts import assert_same_market, events_of, load
from tests.support.tardis import made_up_day, write_tardis

DAY = made_up_day(120)
UPDATES = "incremental_book_L2"


def folder_of(name, *data_types, day=DAY, **options):
    for data_type in data_types:
        write_tardis(name, data_type, day[data_type], **options)
    return Path(name)


def volume_of(market):
    return sum(part.stats.volume for part in market.books.slices) * market.feed.lot_size


def test_every_type_of_book_gives_the_same_market(caplog):
    folder = folder_of("all", *DAY)
    market = load(folder, loader_for(folder))
    assert market.instrument.depth == 10
    assert "BTCUSDT is a perpetual, and foxrl charges no funding" in caplog.text
    assert (market.feed.name, market.feed.tick_nano, market.feed.lot_size) == ("BTCUSDT", 10**8, 0.001)
    assert [Path(name).name for name in market.feed.sources if "trades" not in name] == [
        "binance-futures_incremental_book_L2_2024-01-01_BTCUSDT.csv.gz"
    ]
    assert volume_of(market) == pytest.approx(DAY["trades"]["amount"].sum())
    assert_same_market(
        market, load(folder_of("zst", "trades", "book_snapshot_25", suffix="csv.zst"), "tardis")
    )
    quotes = load(folder, "tardis", book="quotes")
    np.testing.assert_array_equal(quotes.touch, market.touch)
    np.testing.assert_array_equal(events_of(quotes).events, events_of(market).events)
    assert quotes.instrument.depth == 1


def test_other_types_and_empty_days_add_nothing():
    folder = folder_of("data", "trades", "quotes")
    write_tardis(folder, "liquidations", DAY["trades"].assign(amount=7))
    write_tardis(folder, "derivative_ticker", DAY["trades"][["local_timestamp"]].assign(funding_rate=1e-4))
    (folder / "binance-futures_quotes_2024-01-02_BTCUSDT.csv.gz").write_bytes(gzip.compress(b""))
    assert volume_of(load(folder, "tardis")) == pytest.approx(DAY["trades"]["amount"].sum())


def test_each_day_has_its_trades_and_other_days_are_not_read():
    later = made_up_day(80, day=31)
    folder_of("data", "trades", UPDATES)
    folder_of("data", "trades", UPDATES, day=later)
    both = DAY["trades"]["amount"].sum() + later["trades"]["amount"].sum()
    assert volume_of(load("data", "tardis")) == pytest.approx(both)
    february = load("data", "tardis", first_day=date(2024, 2, 1))
    assert volume_of(february) == pytest.approx(later["trades"]["amount"].sum())
    assert len(february.feed.sources) == 2


def test_a_choice_among_exchanges_and_symbols_is_asked_for():
    folder_of("data", "trades", "quotes")
    folder_of("data", "quotes", exchange="binance")
    folder_of("data", "quotes", exchange="binance", symbol="ETHUSDT")
    with pytest.raises(FoxrlError, match=r"binance and binance-futures.*loader\.exchange="):
        load("data", "tardis")
    with pytest.raises(FoxrlError, match=r"no files of ETHUSD\. Did you mean ETHUSDT"):
        load("data", "tardis", symbol="ETHUSD")
    with pytest.raises(FoxrlError, match="has no book_ticker"):
        load("data", "tardis", symbol="ETHUSDT", book="book_ticker")
    assert volume_of(load("data", "tardis", exchange="binance", symbol="BTCUSDT")) == 0


@pytest.mark.parametrize("name", ["XBTUSD", "PERPETUALS"])
def test_an_inverse_contract_is_refused(name):
    path = write_tardis("data", "quotes", DAY["quotes"], "bitmex", "XBTUSD")
    path.rename(path.with_name(f"{name}.csv.gz"))
    with pytest.raises(FoxrlError, match="XBTUSD of bitmex is an inverse contract"):
        load("data", "tardis")


def test_a_cut_file_is_refused_or_skipped():
    folder = folder_of("data", "trades", "quotes")
    (folder / "binance-futures_quotes_2024-01-02_BTCUSDT.csv.gz").write_bytes(gzip.compress(b"exchange")[:15])
    with pytest.raises(FoxrlError, match=r"2024-01-02_BTCUSDT\.csv\.gz is cut short"):
        load(folder, "tardis")
    assert len(load(folder, "tardis", skip_bad_files=True).feed.skipped) == 1


@pytest.mark.parametrize(
    ("exchange", "inverse", "perpetual", "neither"),
    [
        ("bitmex", "XBTUSD XBTZ24 ETHUSD_ETH", "XBTUSDT ETHUSD", "XBTUSDTZ24"),
        ("deribit", "BTC-PERPETUAL ETH-27DEC24", "BTC_USDC-PERPETUAL", "BTC_USDC BTC-27DEC24-60000-C"),
        ("binance-delivery", "BTCUSD_PERP BTCUSD_241227", "", ""),
        ("binance-futures", "", "BTCUSDT BTCBUSD", "BTCUSDT_241227"),
        ("binance", "", "", "BTCUSDT BTCTUSD PERPUSDT"),
        ("bybit", "BTCUSD BTCUSDZ24", "BTCUSDT BTCPERP", "BTC-27DEC24"),
        ("okex-swap", "BTC-USD-SWAP", "BTC-USDT-SWAP", ""),
        ("cryptofacilities", "PI_XBTUSD FI_XBTUSD_241227", "PF_XBTUSD", "FF_XBTUSD_241227"),
        ("coinbase", "", "", "BTC-USD PERP-USD"),
    ],
)
def test_what_a_symbol_reveals(exchange, inverse, perpetual, neither):
    assert all(is_inverse(exchange, symbol) for symbol in inverse.split())
    assert not any(is_inverse(exchange, symbol) for symbol in f"{perpetual} {neither}".split())
    assert all(is_perpetual(exchange, symbol) for symbol in perpetual.split())
    assert not any(is_perpetual(exchange, symbol) for symbol in neither.split())


def test_the_real_files(real_data):
    folder = real_data / "tardis"
    (book,) = json.loads(foxrl("inspect", folder, "--json").out)["instruments"]
    trades = pd.read_csv(folder / "trades.csv.zst")
    assert (book["records"], book["trades"]) == (len(pd.read_csv(folder / "quotes.csv.zst")) + 9999, 9999)
    assert book["volume"] == pytest.approx(trades["amount"].sum())
    for path in folder.glob("*.csv"):
        if "binance" in path.name:
            assert len(load(path, "tardis")) == len(pd.read_csv(path)) - 1
        else:
            with pytest.raises(FoxrlError, match="is an inverse contract"):
                load(path, loader_for(path))
