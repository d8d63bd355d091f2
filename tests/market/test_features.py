"""The built-in features by hand, and what a run does with a plugin's."""

import sys

import numpy as np
import pytest

from foxrl import registry
from foxrl.contracts.features import Rows
from foxrl.market.features import chunks
from foxrl.market.features.computing import with_features
from foxrl.testing import check_plugin
from tests.support.books import days_of_trading, dbn_bytes, rough_books
from tests.support.command import TINY, foxrl, install_plugin, train
from tests.support.parts import load, market_of

BUILT_IN = [entry.name for entry in registry.installed("feature") if entry.is_built_in]
SOURCE = """
import numpy as np
calls = []
class Plugin:
    columns, signed = ("mine",), {signed}
    def compute(self, rows):
        calls.append(len(rows.time_ns))
        lots = rows.sizes[:, :, 0].sum(1, keepdims=True)
        return {values}
"""


def install(site, name, values="lots", signed=()):
    sys.modules.pop(f"feature_{name}", None)
    install_plugin(site, f"feature_{name}", "feature", name, SOURCE.format(values=values, signed=signed))


def computed(name, bids, asks, bought=0, is_first=False):
    """Each side is a list of rows, and a row a list of (price, size)."""
    count = len(bids)
    levels = np.zeros((count, 2, 10, 2))
    for side, books in enumerate((bids, asks)):
        for row, book in enumerate(books):
            levels[row, side, : len(book)] = book
    prices, sizes = levels[..., 0], levels[..., 1]
    basic = {
        "spread_ticks": prices[:, 1, 0] - prices[:, 0, 0],
        "l1_imbalance": sizes[:, 0, 0] / sizes[:, :, 0].sum(1),
    }
    zeros, firsts = np.zeros(count), (np.arange(count) == 0) | is_first
    feature = registry.find("feature", name).load()()
    values = feature.compute(
        Rows(np.arange(count), firsts, prices, sizes, zeros + bought, zeros, bought * prices[:, 1, 0], basic)
    )
    return dict(zip(feature.columns, values.T.tolist(), strict=True))


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_built_in_ones_keep_the_contract(name):
    check_plugin("feature", name)


def test_gaps_count_an_empty_level_as_the_one_before():
    gaps = computed("gaps", [[(100, 1), (93, 1)]], [[(140, 1), (141, 1), (143, 1)]])
    expected = {"lean_2": 2 / 8, "lean_3": 4 / 8, "both_2": 2 * 8, "both_3": 4 * 8}
    assert {name: np.exp(value) for name, (value,) in gaps.items()} == pytest.approx(expected)


def test_a_trade_s_price_fades_into_the_mid():
    """Five lots are bought at 140, 20 above the mid. That row's weight is a half, and then a quarter."""
    prices = computed("trade_prices", [[(100, 1)]] * 2, [[(140, 1)]] * 2, bought=np.array([5, 0]))
    assert np.sinh(prices["over_1"]) == pytest.approx([20 * 0.5 / 0.52, 20 * 0.25 / 0.27])


def test_the_microprice_leans_away_from_the_larger_size():
    """(100 x 10 + 140 x 30) / 40 = 130, and the mid is 120."""
    assert computed("microprice", [[(100, 30)]], [[(140, 10)]]) == {"offset": [10]}


def test_depth():
    """The bids' lots stand (1 + 2 + 3 + 3 x 4) / 6 = 3 ticks from the mid, and the asks' 1."""
    depth = computed("depth", [[(99, 1), (98, 1), (97, 1), (96, 3)]], [[(101, 2)]])
    assert [value for (value,) in depth.values()] == pytest.approx([1 / 5, 4 / 8, -2 / 4, np.log(8)])


def test_order_flow_counts_a_better_bid_and_a_lifted_ask_as_buying():
    bids, asks = [[(99, 5)], [(99, 8)], [(100, 2)], [(100, 2)]], [[(102, 4)]] * 3 + [[(103, 6)]]
    mean_sizes = np.array([9, 12, 6, 8]) / 20
    assert np.sinh(computed("order_flow", bids, asks)["level_1"]) * mean_sizes == pytest.approx([0, 3, 2, 4])


def test_an_average_halves_in_its_half_life_and_forgets_at_a_break():
    bids, asks = [[(99, 1)]] + [[(100, 1)]] * 11, [[(101, 1)]] + [[(102, 1)]] * 11
    moves = computed("averages", bids, asks, is_first=np.arange(12) == 10)["move_8"]
    assert moves[1] > 0 and moves[9] == pytest.approx(moves[1] / 2) and moves[10:] == [0, 0]


def test_short_averages_are_some_of_the_averages():
    books = [[(99 + row % 3, 1 + row)] for row in range(9)], [[(103, 2)]] * 9
    short, whole = (computed(name, *books, bought=np.arange(9)) for name in ("short_averages", "averages"))
    assert len(short) == 7 and short.items() <= whole.items()


def test_relative_inputs_are_against_the_recent_mean():
    """The mid goes from 101 to 104, and the spread from 2 to 8. The first row weighs 2^(-1 / half-life)."""
    values = computed("relative", [[(100, 30)]] * 2, [[(102, 10)], [(108, 10)]], bought=np.array([6, 6]))
    first, second = ({name: column[row] for name, column in values.items()} for row in (0, 1))
    of_first = {rows: 1 / (1 + 2 ** (1 / rows)) for rows in (2, 4, 128)}
    usual_spread = 8 - 6 * of_first[128]
    assert [first[name] for name in ("price_2", "spread_4", "volume_4")] == pytest.approx([0, 0, 0], abs=1e-9)
    assert np.sinh(second["price_2"]) == pytest.approx(3 * of_first[2] / usual_spread)
    assert second["spread_4"] == pytest.approx(np.log(4) * of_first[4])
    assert np.exp(second["volatility"]) == pytest.approx(3 * (1 - of_first[128]) ** 0.5 / usual_spread + 0.02)
    assert np.exp([second["sizes"], -second["queue"]]) == pytest.approx([3, 6 / 20 + 0.004])


def test_no_column_depends_on_where_the_market_is_cut(monkeypatch):
    market = market_of(rough_books(0, 900), interval=3)
    whole = with_features(market, BUILT_IN)
    monkeypatch.setattr(chunks, "_MOST_ROWS", 7)
    cut = with_features(market, BUILT_IN)
    for name in whole.inputs:
        np.testing.assert_array_equal(cut.feature(name), whole.feature(name), name)
    assert whole.feature("signed_volume.net").any()


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("holed", "np.where(lots > 0, np.nan, 1)", "gave nan as"),
        ("flat", "lots[:, 0]", "should give numbers of the shape"),
        ("seer", "rows.sizes[:, :, 0].prod(1, keepdims=True)[::-1]", "looks ahead"),
        ("forgetful", "lots.cumsum(0)", "depends on the size of its chunks"),
    ],
)
def test_a_faulty_one_is_refused_by_name(site, name, values, cause):
    install(site, name, values)
    result = foxrl(*TINY, f"features.use=[basic,{name}]")
    assert result.status == 2 and f"The feature {name} " in result.err and cause in result.err
    with pytest.raises(AssertionError, match=cause):
        check_plugin("feature", name)


def test_the_check_finds_a_wrong_claim_about_sellers(site):
    install(site, "turned", signed=("mine",))
    with pytest.raises(AssertionError, match="should change sign"):
        check_plugin("feature", "turned")


def test_a_column_is_cached_until_its_code_changes(site, tmp_path):
    install(site, "counted")
    (tmp_path / "book.dbn").write_bytes(dbn_bytes(days_of_trading(1, 300)))

    def calls_for(*use):
        with_features(load(tmp_path / "book.dbn"), use)
        calls = sys.modules["feature_counted"].calls
        count, calls[:] = len(calls), []
        return count

    assert calls_for("counted") > 0 == calls_for("depth", "counted")
    with (site / "feature_counted/__init__.py").open("a") as source:
        source.write("# edited\n")
    assert calls_for("counted") > 0


def test_a_run_takes_a_plugin_s_columns(site):
    install(site, "good")
    verdict = train("run", *TINY, "stress_episodes=0", "features.use=[good,microprice]")
    assert "microprice.offset" in verdict["explanation"]["losses"]
    assert "good" in foxrl(*TINY, "features.use=[goods]").err
