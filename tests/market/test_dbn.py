import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.errors import FoxrlError
from foxrl.market.dbn import DbnFile
from foxrl.market.records import ASK, BID
from tests.support.books import dbn_bytes, rough_tape, zstd

RECORDS = rough_tape(0, 200)
PLAIN = dbn_bytes(RECORDS)
HEADER = len(PLAIN) - RECORDS.nbytes


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("dbn") / "file.dbn"

    def read(content, chunk_records=64):
        path.write_bytes(content)
        return np.concatenate(list(DbnFile(path).chunks(chunk_records)))

    return read


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("ts_out", [False, True])
def test_format_versions_give_equal_records(read, version, ts_out):
    records = read(dbn_bytes(RECORDS, version=version, ts_out=ts_out))
    fields = [name for name in RECORDS.dtype.names if name != "length"]
    np.testing.assert_array_equal(records[fields], RECORDS[fields])


@given(st.integers(50, 200_000), st.sampled_from([1, 7, len(RECORDS), 10_000]))
def test_any_frames_and_chunks_equal_a_whole_read(read, frame_bytes, chunk_records):
    np.testing.assert_array_equal(read(zstd(PLAIN, frame_bytes), chunk_records), RECORDS)


@given(st.integers(1, len(zstd(PLAIN)) - 1))
def test_a_cut_inside_a_frame_is_an_error(read, keep):
    with pytest.raises(FoxrlError, match=r"cut short|not a DBN"):
        read(zstd(PLAIN)[:keep])


@given(st.integers(1, len(PLAIN) - 1).filter(lambda keep: keep <= HEADER or (keep - HEADER) % 368))
def test_a_cut_inside_a_record_is_an_error(read, keep):
    with pytest.raises(FoxrlError, match=r"cut short|no records"):
        read(PLAIN[:keep])


@given(st.integers(8 * 12, 8 * len(zstd(PLAIN)) - 1))
def test_a_flipped_bit_is_an_error_or_harmless(read, bit):
    damaged = bytearray(zstd(PLAIN))
    damaged[bit // 8] ^= 1 << bit % 8
    try:
        records = read(bytes(damaged))
    except FoxrlError:
        return
    np.testing.assert_array_equal(records, RECORDS)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "not a DBN file"),
        (zstd(b"ts_recv,ts_event,rtype\n"), "not a DBN file"),
        (b"DBN\x09" + PLAIN[4:], "damaged header"),
        (PLAIN[:HEADER], "no records"),
        (dbn_bytes(RECORDS, schema="mbo"), "holds the mbo schema"),
        (PLAIN + PLAIN, f"other than MBP-10 at record {len(RECORDS) + 1}"),
    ],
    ids=["empty", "lfs", "csv", "version", "header", "schema", "joined"],
)
def test_other_files_are_refused_with_their_cause(read, content, cause):
    with pytest.raises(FoxrlError, match=rf"file\.dbn .*{cause}"):
        read(content)


@pytest.mark.parametrize("pattern", ["es/*.zst", "dbeq-batch/*.zst", "vendor/*mbp-10.v1*", "vendor/*.dbn"])
def test_real_files_read_as_databento_reads_them(real_data, pattern):
    import databento

    (path,) = real_data.glob(pattern)
    ours, theirs = (
        np.concatenate(list(DbnFile(path).chunks())),
        databento.DBNStore.from_file(path).to_ndarray(),
    )
    for field in ("ts_recv", "instrument_id", "price", "size", "action", "side", "flags"):
        np.testing.assert_array_equal(ours[field], theirs[field])
    np.testing.assert_array_equal(ours["levels"]["price"][:, 9, ASK], theirs["ask_px_09"])
    np.testing.assert_array_equal(ours["levels"]["size"][:, 3, BID], theirs["bid_sz_03"])
