"""A maker's report, on a tape that is short enough to work out by hand."""

import numpy as np
import pytest

from foxrl.backtest.maker_sheet import maker_sheet
from foxrl.judge.making import MakerSheet
from foxrl.sim.commands import Send
from foxrl.sim.config import RolloutParams
from tests.support.books import MS, START_NS, book, in_time_order, trade
from tests.support.parts import market_of, replay_orders, sim_config_of

BOTH, KEEP = (Send.BUY_AT_BEST, Send.SELL_AT_BEST), (Send.WAIT, Send.WAIT)


@pytest.fixture(scope="module")
def sheet():
    """It quotes 100 at 104, and buys two lots after 2 s. The mid then falls from 102 to 101, 99 and 98."""
    books = [book({bid: 5}, {bid + 4: 5}) for bid in (100, 99, 97, 96)]
    records = in_time_order(*books[:1] * 3, trade(100, 9, "A"), *books[1:])
    records["ts_recv"] = records["ts_event"] = START_NS + MS * np.array([-1, 0, 1000, 2000, 2050, 2500, 8000])
    sim_config = sim_config_of(market_of(records), 4, "quotes", (-0.25, 0.5), task="quote", lots=2)
    starts = np.array([0])
    outcome = replay_orders(sim_config, starts, np.array([[BOTH, BOTH, KEEP, KEEP]]))[0].outcome()
    assert outcome.ledger["messages"].tolist() == [[2, 0, 0, 0]] and outcome.results[0] == -8.5
    return maker_sheet(sim_config, starts, outcome, RolloutParams())


def test_the_parts_of_the_profit(sheet):
    assert list(sheet.summary()["split"].values()) == [4, -2, -4, -2, 0, 0, -4, 0, -1, 0.5]
    assert list(sheet.summary()["markout_ticks"].values()) == [2, 1, -1, -2, -2]


def test_how_it_quoted(sheet):
    """Without the rebate it loses 9 ticks on 2 lots."""
    expected = {"break_even_rebate_ticks": 4.5, "time_on_both_sides": 2 / 8, "messages_a_fill": 2}
    expected |= {"mean_position": 1, "largest_position": 2, "maker_lots": 2, "profit": -8.5}
    assert expected.items() <= sheet.summary().items()
    assert MakerSheet.added([sheet, sheet]).summary() == sheet.summary()
