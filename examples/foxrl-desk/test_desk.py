import gzip

import numpy as np
import pytest
from foxrl_desk import DeskCsv

from foxrl import FoxrlError
from foxrl.slots import blank_records
from foxrl.testing import check_plugin

HEADER = "time,bid,ask,bid_size,ask_size,trade_price,trade_size\n"
CLEAN = HEADER + "2024-01-02T10:00:00Z,99.5,100,7,1200,99.5,-2\n2024-01-02T10:00:01Z,,100,,9,,\n"
LINES = "".join(f"2024-01-02T10:00:{second:02}Z,99.5,100,7,9,100,{second % 2}\n" for second in range(60))


def test_they_keep_their_contracts(tmp_path):
    (tmp_path / "day.csv").write_text(HEADER + LINES)
    check_plugin("reader", "desk_csv", path=str(tmp_path), cache=str(tmp_path / "cache"))
    check_plugin("feature", "trade_sign")
    check_plugin("baseline", "desk_pov")
    check_plugin("reward", "prefer_resting")


def read(path, content):
    path.write_bytes(content)
    return np.concatenate(list(DeskCsv(str(path)).records(path)))


def test_a_spreadsheet_s_file_reads_like_a_clean_one(tmp_path):
    clean = read(tmp_path / "day.csv", CLEAN.encode())
    touch, no_price = clean["levels"][:, 0], blank_records(1)["levels"]["price"][0, 0, 0]
    assert touch["price"].tolist() == [[99_500_000_000, 10**11], [no_price, 10**11]]
    assert touch["size"].tolist() == [[7, 1200], [0, 9]] and clean["size"].tolist() == [2, 0]
    saved = (CLEAN + ",,,,,,\n").replace("bid_size", "Bid Size").replace(",", ", ").replace("\n", "\r\n")
    assert (read(tmp_path / "day.csv.gz", gzip.compress(saved.encode("utf-8-sig"))) == clean).all()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (",", ";", "separated by commas"),
        ("time", "tim\xe9", "not UTF-8"),
        ("1200", "1,200", "line 2 has 8 cells"),
        (",9,,", ",9", "line 3 has 5 cells"),
        ("2024-01-02T10:00:01Z", "01/02/2024 10:00", "line 3 has time '01/02/2024 10:00'"),
        ("Z,99.5", "Z,n/a", "line 2 has bid 'n/a'"),
        ("Z,99.5", "Z,inf", "line 2 has bid 'inf'"),
        ("1200", "1.2", "line 2 has ask_size '1.2'"),
        (",7,", ",-7,", "line 2 has bid_size '-7'"),
        ("-2\n", "\n", "line 2 has trade_size ''"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, old, new, cause):
    with pytest.raises(FoxrlError, match=cause):
        read(tmp_path / "day.csv", CLEAN.replace(old, new).encode("latin-1"))
