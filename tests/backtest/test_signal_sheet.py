"""An alpha's own figures, against pandas on the same table."""

import numpy as np
import pandas as pd
import pytest

import foxrl
from tests.support.stocks import TABLE, stock, written

HORIZON = 10


def judged(symbols, *more, shaped=lambda values: values):
    """The alpha knows a little of the move from the next row to the one after."""
    stocks, random = [stock(symbol, range(40)) for symbol in symbols], np.random.default_rng(1)
    table = pd.concat([books for books, _ in stocks], ignore_index=True)
    table["day"], table["mid"] = table["time"].dt.date, (table["bid_price_1"] + table["ask_price_1"]) / 2
    by_day = table.groupby(["symbol", "day"])["mid"]
    table["alpha"] = shaped(
        (by_day.shift(-2) - by_day.shift(-1)).fillna(0) + 0.03 * random.normal(size=len(table))
    )
    table[["time", "symbol", "alpha"]].sort_values("time", kind="stable").to_parquet(
        "alpha.parquet", index=False
    )
    settings = [
        *TABLE,
        *written("days", *stocks),
        f"horizon={HORIZON}",
        "alpha.path=alpha.parquet",
        "fee_bps=1",
    ]
    settings += [
        "task.baselines=[long]",
        "stress_episodes=0",
        "loader.symbol=all",
        "alpha.known_after=0",
        *more,
    ]
    verdict = foxrl.evaluate(lambda seen: np.zeros(len(seen)), settings, quiet=True).verdict
    return verdict["signal"], table[table["time"] >= verdict["data"]["test"]["from"].rstrip("Z")]


def moves(table, steps):
    return table.groupby(["symbol", "day"])["mid"].shift(-steps) - table["mid"]


def test_each_figure_is_that_of_the_test_s_rows():
    signal, table = judged("A")
    in_bps = 1e4 / table["mid"].mean()
    assert [row["steps"] for row in signal["by_horizon"]] == [1, 2, 5, HORIZON] and signal["horizon"] == 2
    for row in signal["by_horizon"]:
        correlation = row["correlation"]
        assert correlation["mean"] == pytest.approx(table["alpha"].corr(moves(table, row["steps"])), abs=0.02)
        assert (
            correlation["low"] < correlation["mean"] < correlation["high"]
            and abs(row["autocorrelation"]) < 0.1
        )
    by_day = table.assign(move=moves(table, 2)).groupby("day")[["alpha", "move"]].corr().iloc[::2, 1]
    assert list(signal["by_block"]) == [str(day) for day, _ in by_day.index]
    assert list(signal["by_block"].values()) == pytest.approx(by_day.tolist(), abs=0.05)

    tenths, edges = signal["tenths"], {row["steps"]: row["edge"] for row in signal["by_delay"]}
    assert len(tenths) == 10 and sum(tenth["share"] for tenth in tenths) == pytest.approx(1)
    mean_move = sum(tenth["share"] * tenth["move"]["mean"] for tenth in tenths)
    assert mean_move == pytest.approx(in_bps * moves(table, 2).mean(), abs=0.1)
    assert tenths[0]["round_trip"] == pytest.approx(-0.01 * in_bps - 2, abs=0.02)
    assert edges[0]["mean"] == pytest.approx((tenths[-1]["move"]["mean"] - tenths[0]["move"]["mean"]) / 2)
    assert edges[1]["low"] > 0 and edges[2]["low"] < 0 < edges[2]["high"]


def test_instruments_and_folds_are_added_by_day():
    signal, table = judged("AB", "folds=2")
    assert list(signal["by_block"]) == [str(day) for day in table["day"].unique()]
    wanted = table["alpha"].corr(moves(table, 2))
    assert signal["by_horizon"][1]["correlation"]["mean"] == pytest.approx(wanted, abs=0.02)


@pytest.mark.parametrize(
    ("shaped", "tenths"),
    [(lambda values: np.sign(values) * (values.abs() > 0.06), 3), (lambda values: 0 * values, 1)],
)
def test_equal_values_share_a_tenth(shaped, tenths):
    signal, _ = judged("A", shaped=shaped)
    assert len(signal["tenths"]) == tenths and (signal["by_delay"][0]["edge"]["mean"] > 0) == (tenths > 1)
