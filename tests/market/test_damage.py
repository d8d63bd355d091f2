"""Damage is refused with its cause, and never ends in a traceback."""

import gzip
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.errors import FoxrlError
from tests.support.books import dbn_bytes, rough_books, zstd
from tests.support.parts import assert_same_market, load, market_of
from tests.support.vendor import definition_bytes, export, mapping_bytes, status_bytes

RECORDS = rough_books(0, 40)
PLAIN, MARKET = dbn_bytes(RECORDS), market_of(RECORDS)
HEADER = len(PLAIN) - RECORDS.nbytes
places = st.randoms(use_true_random=False).map(lambda random: random.getrandbits(32))


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    made = {form: export(folder / f"f.{form}", PLAIN).read_bytes() for form in ("csv", "jsonl", "parquet")}
    others = mapping_bytes("ESH4") + status_bytes(0, True) + definition_bytes("ESH4")
    return made | {
        "dbn": PLAIN,
        "live": dbn_bytes(RECORDS[:0], {}, schema=None) + others + RECORDS[:5].tobytes(),
        "dbn.zst": zstd(PLAIN),
        "csv.zst": zstd(made["csv"]),
        "csv.gz": gzip.compress(made["csv"], mtime=0),
        "jsonl.zst": zstd(made["jsonl"]),
    }


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "file.dbn").write_bytes(content)
        return load(tmp_path / "file.dbn")

    return read


def flipped(content, place):
    damaged, bit = bytearray(content), place % (8 * len(content))
    damaged[bit // 8] ^= 1 << bit % 8
    return bytes(damaged)


@pytest.mark.parametrize("form", ["dbn.zst", "csv.zst", "csv.gz", "jsonl.zst", "parquet"])
@given(places)
def test_a_cut_inside_a_frame_is_an_error(read, forms, cache_folder, form, place):
    with pytest.raises(FoxrlError, match=r"file\.dbn"):
        read(forms[form][: place % len(forms[form])])
    assert not any(cache_folder.glob("*"))


@given(places)
def test_a_cut_inside_a_later_frame_is_an_error(read, place):
    last = zstd(PLAIN[HEADER + 9 * 368 :])
    with pytest.raises(FoxrlError, match="cut short"):
        read(zstd(PLAIN[: HEADER + 9 * 368]) + last[: 1 + place % (len(last) - 1)])


@given(st.integers(4, len(PLAIN) - 1).filter(lambda keep: keep <= HEADER or (keep - HEADER) % 368))
def test_a_cut_inside_a_record_is_an_error(read, keep):
    for content in (PLAIN[:keep], zstd(PLAIN[:keep])):
        with pytest.raises(FoxrlError, match=r"cut short|no records"):
            read(content)


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@given(places)
def test_a_cut_inside_a_line_is_an_error_or_harmless(read, forms, form, place):
    with suppress(FoxrlError):
        market = read(forms[form][: place % len(forms[form])])
        np.testing.assert_array_equal(market.rows, MARKET.rows[: len(market)])


@pytest.mark.parametrize("form", ["dbn.zst", "csv.zst", "csv.gz", "jsonl.zst"])
@given(places)
def test_a_flipped_bit_under_a_checksum_is_an_error_or_harmless(read, forms, form, place):
    with suppress(FoxrlError):
        assert_same_market(read(flipped(forms[form], place)), MARKET)


@pytest.mark.parametrize("form", ["dbn", "live", "csv", "jsonl", "parquet"])
@given(places, st.binary(max_size=6), st.integers(0, 6), st.booleans())
def test_no_damage_ends_in_a_traceback(read, forms, form, place, inserted, removed, in_header):
    at = place % (HEADER if in_header else len(forms[form]))
    for damaged in (
        flipped(forms[form], 8 * at + removed),
        forms[form][:at] + inserted + forms[form][at + removed :],
    ):
        with suppress(FoxrlError):
            market = read(damaged)
            assert (np.diff(market.row_ns) >= 0).all() and np.isfinite(market.mid_ticks).all()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<html>403</html>", "web page"),
        (b"PK\x03\x04", "zip archive"),
        (bytes(5000), "is damaged"),
        (zstd(PLAIN)[:-900] + bytes(900), "cut short|damaged"),
        (b"DBN\x09" + PLAIN[4:], "damaged header"),
        (PLAIN[:HEADER], "no records"),
        (dbn_bytes(RECORDS, schema="mbo"), "holds the mbo schema"),
        (PLAIN[:HEADER] + (b"\x0e\xa0" + bytes(54)) * 9, "other than MBP-10 at record 1"),
        (PLAIN + PLAIN, f"other than MBP-10 at record {len(RECORDS) + 1}"),
    ],
    ids=[
        "empty",
        "lfs",
        "page",
        "zip",
        "zeros",
        "reserved",
        "version",
        "header",
        "schema",
        "records",
        "joined",
    ],
)
def test_other_files_are_refused_with_their_cause(read, content, cause):
    with pytest.raises(FoxrlError, match=rf"file\.dbn .*({cause})"):
        read(content)
