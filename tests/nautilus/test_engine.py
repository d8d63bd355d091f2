"""On an hour of ES, in the BacktestEngine."""

from functools import cache

import databento
import pytest
from nautilus_trader.model.data import TradeTick

import foxrl
from benchmarks.in_nautilus import ES, compare, engine_with, trained
from foxrl.nautilus import load_mbp10
from tests.nautilus.desk import Watched
from tests.support.books import dbn_bytes, zstd
from tests.test_docs import blocks

OPEN_NS = 1_703_545_200 * 10**9  # at 23:00. The file has a book of midnight too, and a day of ticks is slow.


@pytest.fixture(scope="module")
def hour(real_data):
    (path,) = (real_data / "es").iterdir()
    return path, [item for item in load_mbp10(path, ES) if item.ts_init >= OPEN_NS - 3600 * 10**9]


@pytest.fixture(scope="module")
def run_of(hour, tmp_path_factory):
    return cache(lambda case: trained(hour[0], tmp_path_factory.mktemp("run") / "run", case))


def test_the_helper_keeps_every_trade(hour):
    path, data = hour
    records = databento.DBNStore.from_file(path).to_ndarray()
    lots = [int(item.size) for item in data if isinstance(item, TradeTick)]
    assert lots == records["size"][records["action"] == b"T"].tolist()


@pytest.mark.parametrize(
    ("case", "deltas"), [("parents, market orders", True), ("the same on a clock", False)]
)
def test_market_orders_get_the_backtest_s_decisions_and_shortfall(hour, run_of, case, deltas):
    found = compare(run_of(case), hour[1][:12_000], deltas)
    assert found.episodes >= 8 and found.same_actions == 1
    assert found.ticks_a_lot[1] == pytest.approx(found.ticks_a_lot[0], abs=0.05)
    assert found.causes["none"] >= 0.75 * found.episodes


def test_quotes_keep_to_the_limit(hour, runs):
    strategy, positions = Watched(runs / "quoter"), []
    strategy.on_position_event = lambda event: positions.append(event.signed_qty)
    engine = engine_with(hour[1][:10_000], strategy)
    engine.run()
    assert len(positions) > 10 and max(map(abs, positions)) <= 3 and not engine.cache.orders_open()
    assert set(strategy.policy.warnings) <= {"stale", "unlike_training"}
    assert strategy.policy.position == positions[-1]


def test_the_manual_s_example(hour, run_of, tmp_path):
    records = databento.DBNStore.from_file(hour[0]).to_ndarray()
    (path := tmp_path / "work/data/es/mbp-10.dbn.zst").parent.mkdir(parents=True)
    path.write_bytes(zstd(dbn_bytes(records[records["ts_recv"] >= OPEN_NS][:3000])))
    (tmp_path / "work/outputs").mkdir()
    (tmp_path / "work/outputs/es").symlink_to(run_of("parents, market orders").folder)
    names = {}
    exec("".join(blocks("nautilus.md", "python")), names)
    assert names["strategy"].policy.position == 20


def test_another_schema_is_refused(real_data):
    with pytest.raises(foxrl.FoxrlError, match="needs mbp-10"):
        load_mbp10(real_data / "es-other/ESH4-20231225.mbo.dbn.zst", ES)
