import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.backtest.blotter import Blotter
from foxrl.backtest.replaying import journal_of
from foxrl.judge.result_split import summary as summary_of
from foxrl.sim.commands import Send
from foxrl.sim.config import RolloutParams
from tests.support.books import book, in_time_order, rough_books, still, trade
from tests.support.parts import fitted_to, market_of, replay_orders, sim_config_of


def blotter_of(sim_config, starts, orders):
    outcome, file = replay_orders(sim_config, starts, orders)[0].outcome(), io.BytesIO()
    blotter = Blotter(sim_config, np.array(starts), outcome.accounts["parent"])
    blotter.write(file, journal_of(sim_config, np.array(starts), outcome, RolloutParams()))
    return (
        outcome,
        pd.read_csv(io.BytesIO(file.getvalue())),
        summary_of(blotter.counts(), len(starts) * sim_config.mandate.lots_a_result),
    )


def test_a_worked_episode():
    """It bids for 3, gets 2, offers them in vain, and is closed after the mid has fallen a tick."""
    records = [
        still(100, 0),
        still(100, 10),
        trade(100, 7, "A", 15),
        book({100: 5}, {102: 5}, 20),
        still(100, 30),
    ]
    market = market_of(in_time_order(*records, book({98: 1, 97: 5}, {101: 5}, 40)))
    sim_config = sim_config_of(market, 3, fee=0.25, latency_us=500, lots=3, max_position=9)
    _, table, summary = blotter_of(sim_config, [0], [[Send.BUY_AT_BEST, Send.SELL_AT_SECOND, Send.WAIT]])
    columns = ["order", "event", "how", "side", "lots", "price", "position"]
    assert table.fillna({"price": 0})[columns].to_numpy().tolist() == [
        [0, "order", "limit", "buy", 3, 25.0, 0],
        [0, "fill", "passive", "buy", 2, 25.0, 2],
        [0, "cancel", "limit", "buy", 1, 25.0, 2],
        [1, "order", "limit", "sell", 3, 25.75, 2],
        [1, "cancel", "limit", "sell", 3, 25.75, 2],
        [3, "order", "close", "sell", 2, 0, 2],
        [3, "fill", "close", "sell", 1, 24.5, 1],
        [3, "fill", "close", "sell", 1, 24.25, 0],
    ]
    assert [time[20:24] for time in table["time"]] == ["0105", "0150", "0205", "0205", *["0405"] * 4]
    assert summary["result_split"] == {
        "spread": 2 * 0.5,
        "fees": -1,
        "impact": 0,
        "drift": 2 * -1,
        "forced_close": -1.5 - 2.5,
    }
    assert summary["limit_orders"] == {
        "orders": 2,
        "fill_rate": 2 / 6,
        "markout_ticks": {"1": 1, "5": None, "20": None},
    }


@given(
    st.integers(0, 999),
    st.sampled_from([0, 500, 20_000]),
    st.sampled_from([1, 4, 60]),
    st.sampled_from(["trade", "execute"]),
    st.sampled_from(["pessimistic", "probabilistic", "optimistic", "fitted"]),
    st.sampled_from([1 << 28, 20_000]),
)
def test_it_adds_up(monkeypatch, seed, latency_us, lots, task, model, window_bytes):
    monkeypatch.setattr("foxrl.sim.market_data.WINDOW_BYTES", window_bytes)
    monkeypatch.setattr("foxrl.backtest.replaying._STEPS_AT_ONCE", 210)
    market = market_of(rough_books(seed, 300), 2)
    fill = fitted_to(market, 10) if model == "fitted" else model
    sim_config = sim_config_of(
        market,
        30,
        fee=(-0.1, 0.3),
        impact=0.01 * (seed % 2),
        latency_us=latency_us,
        task=task,
        fill=fill,
        lots=lots,
    )
    random = np.random.default_rng(seed)
    orders = random.choice(sim_config.commands[:, 0], (20, 30)) * (random.random((20, 30)) < 0.4)
    outcome, table, summary = blotter_of(sim_config, np.arange(20), orders)

    assert table.groupby("episode")["result_ticks"].sum().tolist() == pytest.approx(outcome.returns, abs=1e-3)
    assert sum(summary["result_split"].values()) == pytest.approx(outcome.returns.mean(), abs=1e-3)
    bought = table["lots"] * (table["event"] == "fill") * np.where(table["side"] == "buy", 1, -1)
    assert (bought.groupby(table["episode"]).cumsum() == table["position"]).all()
    still_open = table["lots"] * np.where(table["event"] == "order", 1, -1)
    assert not still_open.groupby([table["episode"], table["order"]]).sum().any()
    assert table.groupby("episode")["time"].is_monotonic_increasing.all()


def test_an_engine_that_fills_otherwise_is_noticed():
    sim_config, starts = sim_config_of(market_of(rough_books(0, 100)), 5), np.array([0])
    outcome = replay_orders(sim_config, starts, [[Send.BUY] * 5])[0].outcome()
    with pytest.raises(RuntimeError, match="differ"):
        list(
            journal_of(sim_config, starts, outcome._replace(ledger=outcome.ledger[:, ::-1]), RolloutParams())
        )
