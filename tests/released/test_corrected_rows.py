"""Release 0.1.0 took Nasdaq's trades for finished books, so SOUN has other rows today."""

import json
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from foxrl.market.alpha.alpha_cache import write_alpha_cache
from foxrl.market.alpha.upgrade import EarlierLoader, earlier_market
from foxrl.market.rows import Signals
from foxrl.plugins.loader.mbp10 import Mbp10
from tests.support.command import BRIEF, foxrl, killed, verdict_in
from tests.support.parts import load, with_own_columns

# As that release wrote it, for ten events a row.
RELEASED_SHA256 = "0a56eac31bfc9e164d4f254c2c8aa72c50473a9b5d9863508154de23753ea9b7"


@pytest.fixture
def soun(real_data):
    """Today's rows and the release's. It leaves an alpha of the latter, whose logits are row numbers."""
    today = load(real_data / "soun", snapshot_interval=10)
    released = earlier_market(today)
    assert released.sha256 == RELEASED_SHA256 != today.sha256
    write_alpha_cache(Path("alpha.bin"), Signals(np.arange(len(released)), {}, 700, 10), released, {})
    return today, released


def test_an_old_alpha_gives_each_row_its_last_earlier_value(soun, said):
    today, released = soun
    signals = with_own_columns(today, "alpha.bin").signals
    row_ns, source = today.row_ns[signals.first_row :], signals.alpha_logit[signals.first_row :].astype(int)
    assert source.min() >= 700 and "have since been corrected" in said()
    assert (released.row_ns[source] < row_ns).all() and (
        released.row_ns[source[:-1] + 1] >= row_ns[:-1]
    ).all()


def test_an_old_stopped_run_goes_on_with_the_new_rows(soun, real_data):
    settings = ["loader=mbp10", f"loader.path={real_data / 'soun'}", "loader.snapshot_interval=10"]
    settings += ["alpha.path=alpha.bin", "agent.rounds=4", "checkpoint_every_s=0", "stress_episodes=0"]
    with (
        mock.patch.object(Mbp10, "packer", EarlierLoader.packer),
        mock.patch.object(Mbp10, "version", 0),
        killed(after_writes=1),
    ):
        foxrl(*BRIEF, *settings, "hydra.run.dir=run")
    origins = json.loads((path := Path("run/provenance.json")).read_text())
    assert origins["data_sha256"] == RELEASED_SHA256
    assert "data has changed" in foxrl("resume", "run").err  # today's runs get no such leave
    path.write_text(json.dumps({key: origins[key] for key in origins.keys() - {"rules", "config_sha256"}}))
    assert "Resuming after round 2" in foxrl("resume", "run").err
    assert any("goes on with the new ones" in warning for warning in verdict_in("run")["warnings"])
    assert json.loads(path.read_text())["data_sha256"] == soun[0].sha256
