from foxrl.testing import check_plugin

LINES = "".join(f"2024-01-02T10:00:{second:02}Z,99.5,100,7,9,100,{second % 2}\n" for second in range(60))


def test_they_keep_their_contracts(tmp_path):
    (tmp_path / "day.csv").write_text("time,bid,ask,bid_size,ask_size,trade_price,trade_size\n" + LINES)
    check_plugin("reader", "desk_csv", path=str(tmp_path), cache=str(tmp_path / "cache"))
    check_plugin("feature", "trade_sign")
    check_plugin("baseline", "desk_pov")
    check_plugin("reward", "prefer_resting")
