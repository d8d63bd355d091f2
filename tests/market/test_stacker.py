import numpy as np
import pytest

from foxrl.errors import FoxrlError
from foxrl.market.alpha.stacker import stack
from foxrl.market.synthetic import SYNTHETIC_MARKETS
from tests.support.parts import market_of


def records_of(name, events=30_000):
    return np.concatenate(list(SYNTHETIC_MARKETS[name].chunks(events, 0)))


def test_it_finds_the_noisy_signal_and_is_calibrated():
    signals, report = stack(market_of(records_of("noisy")), 10, 4, False, 0)
    assert report["overall"]["auc"] > 0.62 and report["overall"]["calibration_error"] < 0.03
    assert [block["auc"] > 0.6 and block["log_loss"] < np.log(2) for block in report["blocks"]] == [True] * 3
    assert not signals.alpha_logit[: signals.first_row].any() and signals.first_row == 29_999 // 4


@pytest.mark.parametrize(("name", "shuffle"), [("noisy", True), ("nosignal", False)])
def test_it_finds_nothing_where_there_is_nothing(name, shuffle):
    signals, report = stack(market_of(records_of(name)), 10, 4, shuffle, 0)
    assert list(report["overall"]["base_auc"].values()) == pytest.approx([0.5, 0.5], abs=0.03)
    assert not signals.alpha_logit.any()


def test_no_later_record_changes_a_score():
    """The change begins just inside a block, where the labels of the block before would reach it."""
    records = records_of("clear", 6000)
    market = market_of(records)
    before = stack(market, 20, 4, False, 0)
    row = before.report["blocks"][1]["first_row"]
    later = records["ts_recv"] > market.row_ns[row]
    records["levels"]["price"][later] -= 50 * market.feed.tick_nano
    after = stack(market_of(records), 20, 4, False, 0)
    assert before.signals.alpha_logit[row] != 0
    np.testing.assert_array_equal(before.signals.alpha_logit[: row + 1], after.signals.alpha_logit[: row + 1])
    assert (before.signals.alpha_logit != after.signals.alpha_logit).any()


def test_too_few_rows():
    with pytest.raises(FoxrlError, match="too few for 10 blocks"):
        stack(market_of(records_of("clear", 300)), 10, 10, False, 0)
