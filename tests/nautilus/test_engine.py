"""In the real BacktestEngine. NautilusTrader pins other versions, so `make test-nautilus` runs these."""

import databento
import pytest

import foxrl

pytest.importorskip("nautilus_trader")

from nautilus_trader.model.data import TradeTick

from benchmarks.in_nautilus import ES, Recording, compare, engine_with, trained
from foxrl.nautilus import PolicyConfig, PolicyStrategy, load_mbp10
from tests.test_docs import blocks


@pytest.fixture(scope="module")
def hour(real_data):
    (path,) = (real_data / "es").iterdir()
    return path, load_mbp10(path, ES)


def test_the_helper_keeps_every_trade(hour):
    path, data = hour
    records = databento.DBNStore.from_file(path).to_ndarray()
    lots = [int(item.size) for item in data if isinstance(item, TradeTick)]
    assert lots == records["size"][records["action"] == b"T"].tolist()


@pytest.mark.parametrize("case", ["parents, market orders", "the same on a clock"])
def test_market_orders_get_the_backtest_s_decisions_and_shortfall(hour, tmp_path, case):
    found = compare(trained(hour[0], tmp_path / "run", case), hour[1])
    assert found.episodes >= 60 and found.same_actions == 1
    assert found.ticks_a_lot[1] == pytest.approx(found.ticks_a_lot[0], abs=0.05)
    assert found.causes["none"] >= 50 and found.causes["Nautilus: size that we had taken"]


def test_quotes_keep_to_the_limit_and_a_saved_strategy_goes_on(hour, tmp_path):
    config = PolicyConfig(run=str(trained(hour[0], tmp_path / "run", "quotes").folder), instrument_id=ES.id)
    strategy, again, positions = Recording(config), PolicyStrategy(config), []
    strategy.on_position_event = lambda event: positions.append(event.signed_qty)
    engine = engine_with(hour[1][:15_000], strategy)
    engine.run()
    assert len(positions) > 20 and max(map(abs, positions)) <= 3 and not engine.cache.orders_open()
    assert set(strategy.policy.warnings) <= {"stale", "unlike_training"}
    again.on_load(strategy.on_save())
    assert again.policy.position == positions[-1] and again._names == strategy._names


def test_the_manual_s_example(hour, tmp_path):
    trained(hour[0], tmp_path / "work/outputs/es", "parents, resting orders")
    (tmp_path / "work/data/es").mkdir(parents=True)
    (tmp_path / "work/data/es/mbp-10.dbn.zst").symlink_to(hour[0])
    names = {}
    exec("".join(blocks("nautilus.md", "python")), names)
    assert names["strategy"].policy.position == 20


def test_another_schema_is_refused(real_data):
    with pytest.raises(foxrl.FoxrlError, match="needs mbp-10"):
        load_mbp10(real_data / "es-other/ESH4-20231225.mbo.dbn.zst", ES)
