"""Files and records as Databento's own library writes them."""

import gzip

import databento
import databento_dbn as dbn

from foxrl.market.records import NANO
from tests.support.books import MS, START_NS, TICK, zstd


def export(path, content, pretty_px=True, pretty_ts=True, map_symbols=True):
    """Saves a DBN file's `content` in the form that the path's suffixes name."""
    store, suffixes = databento.DBNStore.from_bytes(content), path.suffixes
    options = {"pretty_ts": pretty_ts, "map_symbols": map_symbols}
    if ".dbn" in suffixes:
        path.write_bytes(content)
    elif ".parquet" in suffixes:
        store.to_parquet(path, price_type="float" if pretty_px else "fixed", **options)
    else:
        (store.to_csv if ".csv" in suffixes else store.to_json)(path, pretty_px=pretty_px, **options)
    if compress := {".gz": gzip.compress, ".zst": zstd}.get(path.suffix):
        path.write_bytes(compress(path.read_bytes()))
    return path


def mapping_bytes(symbol, instrument=1):
    raw = dbn.SType.RAW_SYMBOL
    return bytes(
        dbn.SymbolMappingMsg(1, instrument, START_NS, raw, symbol, raw, symbol, START_NS, 2 * START_NS)
    )


def status_bytes(at, is_trading, publisher_id=1, action=None):
    ns, state = START_NS + round(at * MS), dbn.TriState.YES if is_trading else dbn.TriState.NO
    return bytes(dbn.StatusMsg(publisher_id, 1, ns, ns, action, is_trading=state))


def definition_bytes(symbol, matching=dbn.MatchAlgorithm.FIFO, **fields):
    of_es = {
        "publisher_id": 1,
        "instrument_id": 1,
        "ts_event": START_NS,
        "ts_recv": START_NS,
        "min_price_increment": TICK,
        "min_price_increment_amount": NANO // 8,
        "display_factor": NANO // 100,
        "unit_of_measure_qty": 50 * NANO,
        "unit_of_measure": "IPNT",
        "asset": "ES",
        "currency": "USD",
        "security_type": "FUT",
        "instrument_class": dbn.InstrumentClass.FUTURE,
        "security_update_action": dbn.SecurityUpdateAction.ADD,
    }
    return bytes(dbn.InstrumentDefMsg(raw_symbol=symbol, match_algorithm=matching, **of_es | fields))
