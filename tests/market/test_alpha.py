"""A user's columns, joined by time, and the alpha cache."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.errors import FoxrlError
from foxrl.market.alpha.alpha_cache import sidecar_path, write_alpha_cache
from foxrl.market.rows import Signals
from foxrl.market.splits import split_market
from tests.support.books import MS, START_NS, in_time_order, rough_books, still
from tests.support.parts import market_of, with_own_columns

MARKET = market_of(in_time_order(*(still(100, 10 * at) for at in range(201))))  # rows at 10, 20, ... 2000 ms
LOGITS = np.sin(np.arange(len(MARKET)), dtype=np.float32)


def table(path, at_ms, **columns):
    frame = pd.DataFrame({"ts_recv": START_NS + (np.array(at_ms) * MS).astype(np.int64), **columns})
    (frame.to_parquet if path.suffix == ".parquet" else frame.to_csv)(path, index=False)
    return path


@pytest.mark.parametrize("form", ["csv", "parquet"])
@given(
    st.lists(st.integers(0, 4200), min_size=3, max_size=300, unique=True).filter(
        lambda at: max(at) > 20 and min(at) < 4000
    )
)
def test_each_row_gets_the_last_value_at_or_before_it(tmp_path, monkeypatch, form, half_ms):
    """The table is in any order, and its values are their own times."""
    monkeypatch.setattr("foxrl.market.formats.csv_file.BLOCK_CHARS", 500)
    at_ms = np.array(half_ms) / 2
    market = with_own_columns(MARKET, features=table(tmp_path / f"mine.{form}", at_ms, stamp=at_ms))
    row_ms, first = (MARKET.row_ns - START_NS) / MS, market.signals.first_row
    assert first == np.count_nonzero(row_ms < at_ms.min())
    assert market.feature("stamp")[first:].tolist() == [at_ms[at_ms <= now].max() for now in row_ms[first:]]


def test_of_values_that_share_a_time_only_the_first_is_known_at_that_time(tmp_path):
    path = table(tmp_path / "a.csv", [10, 10, 30, 2000], alpha=[1, -2, np.nan, 4])
    assert with_own_columns(MARKET, path).feature("alpha_logit")[:4].tolist() == [1, -2, -2, -2]


@pytest.mark.parametrize(
    "spell",
    [
        lambda times: times.astype("int64") // 10**6,
        lambda times: times.astype("int64") / 1e9,
        lambda times: times.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        lambda times: times.tz_convert("Asia/Kolkata"),
        lambda times: times.tz_localize(None),
    ],
    ids=["ms", "seconds", "iso", "zone", "no zone"],
)
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_times_in_any_spelling_as_a_dataframes_index(tmp_path, spell, form):
    times = pd.to_datetime(MARKET.row_ns - 2 * MS, utc=True)
    getattr(pd.DataFrame({"My Signal": LOGITS}, spell(times)), f"to_{form}")(tmp_path / "mine")
    np.testing.assert_allclose(with_own_columns(MARKET, tmp_path / "mine").feature("alpha_logit"), LOGITS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n", "no time column"),
        ("time,a,b\n2024-01-01T00:00:01Z,1,2\n", r"alpha\.column=.*a, b"),
        ("time,alpha\n2024-01-01T00:00:01Z,high\n", "row 2, column alpha: 'high'"),
        ("time,alpha\n2024-01-01T00:00:01Z,inf\n", "row 2, column alpha: 'inf'"),
        ("time,alpha\n2024-01-01T00:00:01Z,\n", "no value in column alpha"),
        ("time,alpha\n2023-01-01T00:00:01Z,1\n", "Check its days and time zone"),
        ("time,alpha\n", "no rows"),
        ("time,symbol,alpha\n2024-01-01T00:00:01Z,ESH4,1\n2024-01-01T00:00:01Z,NQH4,1\n", "mixes values"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(FoxrlError, match=cause):
        with_own_columns(MARKET, tmp_path / "a.csv")


def test_doubtful_columns_get_a_warning(tmp_path, said):
    market = market_of(rough_books(0, 3000))
    at_ms, label = (market.row_ns - START_NS) / MS, np.roll(market.mid_ticks, -20) - market.mid_ticks
    distinct = np.diff(at_ms, prepend=-1) > 0
    with_own_columns(
        market,
        features=table(
            tmp_path / "f.csv", at_ms[distinct], label=label[distinct], past=market.mid_ticks[distinct]
        ),
    )
    assert "label looks ahead" in said() and "past looks" not in said()
    with_own_columns(MARKET, table(tmp_path / "a.csv", range(50), alpha=np.linspace(0.1, 0.9, 50)))
    assert "If it is a probability" in said() and "repeat one value" in said()


@pytest.fixture
def alpha_cache(tmp_path):
    write_alpha_cache(tmp_path / "alpha.bin", Signals(LOGITS, first_row=30, label_horizon=7), MARKET, {})
    return tmp_path / "alpha.bin"


def test_an_alpha_cache_is_a_count_and_logits(alpha_cache, said):
    assert alpha_cache.read_bytes() == (200).to_bytes(4, "little") + LOGITS.astype("<f4").tobytes()
    market = with_own_columns(MARKET, alpha_cache)
    np.testing.assert_array_equal(market.feature("alpha_logit"), LOGITS)
    assert market.feature("alpha_confidence")[1] == pytest.approx(1 / (1 + np.exp(-np.sin(1))))
    assert "sidecar" not in said()
    sidecar_path(alpha_cache).unlink()
    assert with_own_columns(MARKET, alpha_cache).has_alpha and "no sidecar" in said()


def test_early_rows_are_left_out_and_labels_widen_the_gaps(alpha_cache):
    plain, shifted = (
        split_market(m, 5, (0.2, 0.2), 0) for m in (MARKET, with_own_columns(MARKET, alpha_cache))
    )
    assert (plain.train.rows, shifted.train.rows) == (range(110), range(30, 103))
    assert plain.test.rows == shifted.test.rows


def test_an_alpha_cache_of_other_data_is_refused(alpha_cache):
    with pytest.raises(FoxrlError, match="holds 200 logits, but test has 99 rows"):
        with_own_columns(market_of(in_time_order(*[still(100)] * 100)), alpha_cache)
    with pytest.raises(FoxrlError, match="made for other data"):
        with_own_columns(market_of(in_time_order(*(still(101, 10 * at) for at in range(201)))), alpha_cache)


@pytest.mark.parametrize(
    ("content", "sidecar", "cause"),
    [
        (lambda data: data[:-3], {}, "cut short"),
        (lambda data: data[:-1] + b"\1", {}, "is damaged"),
        (lambda data: data[:-4] + np.float32("nan").tobytes(), None, "NaN or infinity as logit 200"),
        (bytes, {"format": 2}, "Upgrade foxrl"),
        (bytes, {"first_honest_row": -1}, "not a sidecar"),
    ],
)
def test_a_damaged_alpha_cache_is_refused(alpha_cache, content, sidecar, cause):
    alpha_cache.write_bytes(content(alpha_cache.read_bytes()))
    path = sidecar_path(alpha_cache)
    path.unlink() if sidecar is None else path.write_text(json.dumps(json.loads(path.read_text()) | sidecar))
    with pytest.raises(FoxrlError, match=cause):
        with_own_columns(MARKET, alpha_cache)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_column_of_words_is_passed_over_but_a_word_among_numbers_is_refused(tmp_path, form):
    path = table(tmp_path / f"a.{form}", [10, 2000], mine=[-1, 2], remarks=[None, "checked on 2 May"])
    market = with_own_columns(MARKET, alpha=path, features=path)
    assert list(market.signals.columns) == ["mine"] and market.feature("alpha_logit")[0] == -1
    with pytest.raises(FoxrlError, match="column mine: 'high'"):
        with_own_columns(MARKET, features=table(tmp_path / f"b.{form}", [10, 2000], mine=["high", "2"]))
