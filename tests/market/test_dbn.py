import databento_dbn
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.market.formats.dbn import DbnFile
from foxrl.market.records import ASK, BID
from tests.support.books import START_NS, dbn_bytes, rough_books, zstd
from tests.support.vendor import mapping_bytes, status_bytes

RECORDS = rough_books(0, 200)
PLAIN = dbn_bytes(RECORDS)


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


@pytest.mark.parametrize("schema", ["mbp-10", None])
@pytest.mark.parametrize("chunk_records", [1, 64])
def test_a_live_capture_gives_its_books_alone(read, schema, chunk_records):
    others = (
        mapping_bytes("ESH4") + bytes(databento_dbn.SystemMsg(START_NS, "Heartbeat")) + status_bytes(0, True)
    )
    body = b"".join(others + part.tobytes() for part in np.array_split(RECORDS, 9))
    np.testing.assert_array_equal(
        read(dbn_bytes(RECORDS[:0], {}, schema=schema) + body, chunk_records), RECORDS
    )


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
