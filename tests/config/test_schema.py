from dataclasses import FrozenInstanceError

import pytest

from foxrl.config.job import JobConfig
from foxrl.config.run import RunConfig
from foxrl.errors import FoxrlError
from foxrl.launch.compose import compose_config
from tests.support.parts import plugin


def test_settings_are_typed_and_cannot_change():
    plain = compose_config(["latency_us=2", "folds=3", "fold_days.test=2", "agent.lr=1"])
    config = RunConfig.of(plain)
    settings, agent = config.settings, config.choices["agent"]
    assert (settings.episode.costs.latency_ns, settings.splits.fold_days.test) == (2000, 2)
    assert type(agent.settings["lr"]) is float
    for part, name in (
        (settings.episode, "horizon"),
        (agent.build(), "lr"),
        (config.choices["task"].build(), "lots"),
    ):
        with pytest.raises(FrozenInstanceError):
            setattr(part, name, 2)
    with pytest.raises(TypeError):
        agent.settings["lr"] = 2
    plain["agent"]["lr"] = config.to_store()["agent"]["lr"] = 2
    assert config.to_store()["agent"]["lr"] == 1


def test_a_job_has_each_combination_and_each_seed():
    job = JobConfig.of(compose_config(["seed=5", "seeds=2", "agent.gamma=[0.5,0.9]", "head.tau=[1,2]"]))
    values = [
        (config.choices["head"].settings["tau"], config.choices["agent"].settings["gamma"])
        for config, _ in job.variants
    ]
    assert values == [(1, 0.5), (1, 0.9), (2, 0.5), (2, 0.9)] and list(job.seeds) == [5, 6]


@pytest.mark.parametrize("orders", [(), (0, 12), (-1,)])
def test_unknown_orders_never_reach_the_simulator(orders):
    with pytest.raises(FoxrlError, match="from 0 to 8"):
        plugin("task", "trade").orders(type("Table", (), {"orders": orders}))
