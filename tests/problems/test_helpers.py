"""Other processes fill the cache of rules."""

import subprocess
import time

import pytest

from foxrl.config.run import RunConfig
from foxrl.cores import workers_limited_to
from foxrl.launch.overrides import config_of
from foxrl.market.opening import load_markets
from foxrl.problems.helpers import helped
from foxrl.problems.instruments import prepare
from tests.support.stocks import TABLE, stock, written


@pytest.fixture
def prepared(monkeypatch, tmp_path):
    monkeypatch.setattr("foxrl.problems.helpers._MOST_ROWS", 10**6)
    monkeypatch.setattr("foxrl.problems.helpers._FEWEST_STEPS", 0)
    data = [
        *TABLE,
        *written("two", stock("A", range(8)), stock("B", range(8))),
        "loader.symbol=all",
        "horizon=10",
    ]
    config = RunConfig.of(config_of([*data, "task=execute", "task.lots=5%", "task.baselines=[twap,follow]"]))

    def with_cache(name):
        monkeypatch.setattr("foxrl.problems.rule_cache.cache_home", lambda: tmp_path / name)
        return list(prepare(config, load_markets(config)).values())

    return with_cache


def test_they_find_what_the_run_would(prepared):
    markets = prepared("helped")
    with workers_limited_to(4), helped(markets):
        deadline = time.monotonic() + 60
        while any(market.rule_cache.lacks("played") for market in markets):
            assert time.monotonic() < deadline
            time.sleep(0.1)
    for market, alone in zip(markets, prepared("alone"), strict=True):
        found, own = market.baselines, alone.baselines
        assert found.benchmark == own.benchmark and found.stress.keys() == own.stress.keys()
        assert all((found.rules[name].sums == sums.sums).all() for name, sums in own.rules.items())


def test_none_outlives_the_run(prepared, monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        "subprocess.Popen", lambda *given, **named: started.append(start(*given, **named)) or started[-1]
    )
    with workers_limited_to(4), helped(prepared("cache")):
        while not started:
            time.sleep(0.01)
    assert started[0].wait(60) != 0
