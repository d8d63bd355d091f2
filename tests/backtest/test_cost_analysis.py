"""What parent orders cost, against a case worked by hand and against the blotter."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.backtest.cost_sheet import cost_sheet, traded_by_others
from foxrl.backtest.replaying import journal_of
from foxrl.baselines.play import play_rule
from foxrl.judge.costs import Group
from foxrl.judge.result_split import PARTS
from foxrl.sim.config import RolloutParams
from tests.support.books import book, days_of_trading, dbn_bytes, in_time_order, trade
from tests.support.command import BRIEF, foxrl, train
from tests.support.parts import market_of, plugin, sim_config_of


def test_a_twap_in_a_rising_market():
    """It buys at 102 and 106, and sells at 100 and 104. The mid is 101 and then 105, and the VWAP is 105."""
    low, high = book({100: 9}, {102: 9}), book({104: 9}, {106: 9})
    records = in_time_order(low, low, trade(102, 5, "B"), high, trade(106, 15, "B"), high, high)
    sim_config, starts = (
        sim_config_of(market_of(records), 2, fee=0.25, task="execute", lots=2),
        np.array([0, 0]),
    )
    outcome = play_rule(sim_config, plugin("task", "execute").rules(sim_config, {})["twap"], starts)
    journal = journal_of(sim_config, starts, outcome, RolloutParams())
    costs = cost_sheet(sim_config, starts, outcome, journal, traded_by_others(sim_config, starts)).summary()

    keys = ("shortfall", "spread", "drift", "fees", "vwap_slippage", "participation", "maker_share")
    assert [costs["by_side"]["buy"][key] for key in keys] == [3.25, 1, 2, 0.25, -1, 0.1, 0]
    assert [costs["by_side"]["sell"][key] for key in keys] == [-0.75, 1, -2, 0.25, 3, 0.1, 0]
    assert (costs["shortfall"], costs["deviation"], costs["worst_5_percent"]) == pytest.approx(
        (1.25, 2, 3.25)
    )
    assert costs["seconds_to_fill"] == pytest.approx(np.diff(sim_config.market.row_ns)[0] / 2e9)
    assert costs["schedule"][::15] == [0, 0.5, 1]


@given(st.integers(0, 999), st.lists(st.sampled_from([0.5, 1, 3]), min_size=1, max_size=5))
def test_groups_add_up_to_nearly_the_worst_of_all(seed, scales):
    parts = [
        scale * np.random.default_rng(seed + place).standard_t(5, 400) for place, scale in enumerate(scales)
    ]
    whole, added = np.concatenate(parts), Group.added([Group.of(part, np.ones(400), {}) for part in parts])
    assert added.sums["squares"] == pytest.approx(whole @ whole)
    assert np.mean(added.bands[:5]) == pytest.approx(np.sort(whole)[-len(whole) // 20 :].mean(), rel=0.02)


def test_folds_and_seeds_are_analysed_together_and_agree_with_the_blotters(tmp_path):
    (tmp_path / "days.dbn").write_bytes(dbn_bytes(days_of_trading(5, 200)))
    data = ["loader=mbp10", f"loader.path={tmp_path / 'days.dbn'}", "loader.snapshot_interval=1", "folds=2"]
    settings = [
        "task=execute",
        "task.lots=20",
        "task.min_lots=4",
        "task.min_horizon=8",
        "task.baselines=[twap,pov]",
        "seeds=2",
        "stress_episodes=0",
    ]
    verdict = train(tmp_path / "run", *BRIEF, *data, *settings)
    analysis = verdict["cost_analysis"]
    assert list(analysis) == ["policy", "twap", "pov", "random"]
    for player, costs in analysis.items():
        assert costs["shortfall"] == pytest.approx(-verdict["test"][player]["mean"], rel=0.02)
        assert costs["shortfall"] == pytest.approx(sum(costs[part] for part in PARTS), abs=1e-5)
    assert analysis["policy"]["participation"] == pytest.approx(verdict["participation"])

    blotters = [pd.read_csv(path).assign(file=path) for path in tmp_path.rglob("blotter.csv")]
    fills = pd.concat(blotters).query("event == 'fill'")
    parents = fills.groupby(["side", "file", "episode"])[["result_ticks", "lots"]].sum()
    assert parents["result_ticks"].mean() == pytest.approx(verdict["test"]["policy"]["mean"], abs=1e-5)
    lots, ticks = parents["lots"], -12 * parents["result_ticks"]  # the mean parent has 12 lots
    variance = np.cov(ticks / lots, aweights=lots, ddof=0)
    assert analysis["policy"]["deviation"] == pytest.approx(np.sqrt(variance), abs=1e-4)
    groups = {"by_side": {side: side for side in ("buy", "sell")}}
    groups["by_size"] = {
        f"{low}-{high}": lots.between(low, high) for low, high in ((4, 8), (9, 12), (13, 16), (17, 20))
    }
    for by, named in groups.items():
        for name, inside in named.items():
            expected = ticks[inside].sum() / lots[inside].sum()
            assert analysis["policy"][by][name]["shortfall"] == pytest.approx(expected, abs=1e-5)
    assert sorted(analysis["policy"]["by_day"]) == sorted(set(fills["time"].str[:10]))

    page = (report := tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert foxrl("report", tmp_path / "run").status == 0 and report.read_text(encoding="utf-8") == page
