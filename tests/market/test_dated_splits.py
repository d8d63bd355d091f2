import pytest

from foxrl.config.schema import Settings
from foxrl.errors import FoxrlError
from foxrl.launch.overrides import config_of
from foxrl.market.opening import split_by_settings
from foxrl.market.records import utc
from tests.support.books import days_of_trading, dbn_bytes
from tests.support.parts import load


@pytest.fixture
def first_rows(tmp_path):
    """Of validation and test, in ten days that each hold 30 s from 15:00 UTC."""
    (tmp_path / "f.dbn").write_bytes(dbn_bytes(days_of_trading(10, 300)))

    def first_rows(typed, **loader):
        market, settings = (
            load(tmp_path / "f.dbn", **loader),
            Settings.of(config_of(["horizon=20", *typed.split()])),
        )
        train, *later = split_by_settings(market, settings.splits, settings.episode).splits
        assert (
            train.starts.max() + 20 < later[0].rows.start and later[0].starts.max() + 20 < later[1].rows.start
        )
        return [utc(market.row_ns[span.rows.start])[8:19] for span in later]

    return first_rows


@pytest.mark.parametrize(
    ("typed", "loader", "expected"),
    [
        ("validation_from=2024-01-04 test_from=20240106", {}, ["04T15:00:00", "06T15:00:00"]),
        ("test_from=2024-01-09", {}, ["07T15:00:00", "09T15:00:00"]),
        ("validation_from=2024-01-05", {}, ["05T15:00:00", "08T15:00:00"]),
        (
            "validation_from=2024-01-04T15:00:10Z test_from=2024-01-06T09:00:20",
            {"timezone": "America/Chicago"},
            ["04T15:00:10", "06T15:00:20"],
        ),
    ],
)
def test_spans_begin_at_their_dates(first_rows, typed, loader, expected):
    assert first_rows(typed, **loader) == expected


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("validation_from=2024-01-06 test_from=2024-01-04", "is not after validation_from=2024-01-06"),
        ("test_from=2024-02-01", "outside the data: the rows of ESH4 run from 2024-01-01"),
        ("validation_from=2023-12-01", "outside the data"),
        ("test_from=2024-01-10T15:00:29", "the test span has 10 rows"),
    ],
)
def test_dates_that_cannot_be_meant_are_refused(first_rows, typed, said):
    with pytest.raises(FoxrlError, match=said):
        first_rows(typed)
