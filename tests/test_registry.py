import json
import re
import sys
from pathlib import Path

import pytest

from foxrl import registry
from foxrl.registry import SLOTS
from tests.support.command import TINY, foxrl, install_plugin, train

GRU = "from tests.support.parts import TorchOnlyGru as Plugin"


def test_the_list_shows_each_built_in_and_each_has_a_config():
    listed = foxrl("plugins").out
    for slot in SLOTS:
        names = {plugin.name for plugin in registry.installed(slot) if plugin.is_built_in}
        assert names == {path.stem for path in (registry.conf_folder() / slot).glob("*.yaml")}
        assert all(re.search(rf"^  {name} +foxrl \d", listed, re.MULTILINE) for name in names)
    assert listed.count("(default)") == len(SLOTS) + len(
        registry.top_level_defaults()["features"]["use"]
    ) + len(registry.installed("baseline"))


def test_an_outside_encoder_trains_with_its_own_defaults(site):
    install_plugin(site, "their_gru", "encoder", "gru", GRU, "width: 6")
    assert "their_gru 1.0" in foxrl("plugins").out
    assert "width: 6" in foxrl("--cfg", "job", "encoder=gru").out
    assert "their_gru" not in sys.modules

    assert foxrl(*TINY, "-m", "encoder=gru", "encoder.width=5,7", "hydra.sweep.dir=sweep").status == 0
    assert (
        json.loads(Path("sweep/1/provenance.json").read_text())["plugins"]["encoder"]["origin"]
        == "their_gru 1.0"
    )
    assert "encoder=gru has no device header" in foxrl("encoder=gru", "engine=fused").err


def test_an_outside_loader_with_an_alpha_is_gated(site):
    source = """
import numpy as np
from foxrl.market.synthetic import SYNTHETIC_MARKETS, TICK_NANO
from foxrl.slots import Feed

class Plugin:
    def open(self):
        chunks = SYNTHETIC_MARKETS["clear"].chunks(2000, 0)
        return Feed("mine", chunks, TICK_NANO, 1, alpha=lambda ns: np.sin(ns % 997))
"""
    install_plugin(site, "their_feed", "loader", "mine", source)
    settings = [*TINY[:-1], "loader=mine", "controller=threshold_kelly", "agent.rounds=12"]
    settings += ["controller.method=integral", "controller.threshold_gain=0.3"]
    train("run", *settings, "selector.start=1", "selector.end=1")
    rates = [float(line.split(",")[3]) for line in Path("run/metrics.csv").read_text().splitlines()[1:]]
    assert rates[0] > 0.55 and rates[-1] < 0.3


@pytest.mark.parametrize(
    ("source", "defaults", "cause"),
    [
        ("import missing_library", None, "ModuleNotFoundError"),
        (GRU, "width: [", "cannot be read"),
        ("from torch.nn import Identity as Plugin", None, "`width`"),
    ],
    ids=["import", "yaml", "contract"],
)
def test_a_broken_plugin_harms_only_those_who_choose_it(site, source, defaults, cause):
    install_plugin(site, "their_wreck", "encoder", "wreck", source, defaults)
    assert "wreck" in foxrl("plugins").out
    assert train("run", *TINY)["steps"] > 0
    chosen = foxrl(*TINY, "encoder=wreck")
    assert chosen.status == 2 and "their_wreck 1.0" in chosen.err and cause in chosen.err


@pytest.mark.parametrize("chosen", [["encoder=mlp"], []], ids=["typed", "default"])
def test_two_of_one_name_are_refused(site, chosen):
    install_plugin(site, "their_mlp", "encoder", "mlp", GRU)
    result = foxrl(*TINY, *chosen)
    assert result.status == 2 and "their_mlp 1.0" in result.err and "foxrl 0" in result.err
    assert foxrl("plugins").out.count("(name clash)") == 2
    assert train("run", *TINY, "encoder=identity")["steps"] > 0


def test_a_group_that_is_no_slot_is_named(site):
    install_plugin(site, "their_typo", "encoders", "gru", GRU)
    assert re.search(
        r"foxrl.encoders is no slot.*Did you mean encoder.*\n  gru +their_typo", foxrl("plugins").out
    )
