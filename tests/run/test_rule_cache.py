"""The rules are tuned and played once for some data and terms, and again whenever those differ."""

from pathlib import Path
from unittest import mock

import pytest

from foxrl.problems import prepared
from tests.support.books import dbn_bytes, rough_books
from tests.support.command import BRIEF, assert_same_run, install_plugin, train

TERMS = [*BRIEF, "loader=mbp10", "loader.path=books.dbn", "loader.snapshot_interval=2", "task=execute"]
TERMS += ["task.lots=6", "task.baselines=[twap,peg,forecast]", "stress_episodes=4", "explain=false"]
WAITER = """
from foxrl.slots import Orders

class Plugin:
    def choices(self, parent):
        return {}

    def orders(self, parent, now):
        return Orders()
"""


@pytest.fixture
def plays(monkeypatch):
    """Whether a run with these settings plays the rules itself."""
    Path("books.dbn").write_bytes(dbn_bytes(rough_books(0, 1200)))
    monkeypatch.setattr("foxrl.problems.rule_cache.cache_home", Path.cwd)

    def plays(folder, *settings):
        with mock.patch.object(prepared, "play_baselines", wraps=prepared.play_baselines) as play:
            train(folder, *TERMS, *settings)
        return play.called

    return plays


def test_only_the_data_and_the_terms_matter(plays):
    assert (
        plays("first")
        and not plays("again")
        and not plays("other", "seed=1", "encoder.width=8", "agent.lr=0.1")
    )
    assert_same_run("first", "again")
    assert plays("dearer", "fee_ticks=1") and plays("larger", "task.lots=7")
    Path("books.dbn").write_bytes(dbn_bytes(rough_books(1, 1200)))
    assert plays("changed")


def test_somebody_else_s_baseline_is_played_each_time(plays, site):
    install_plugin(site, "waiter", "baseline", "waiter", WAITER)
    assert plays("first", "task.baselines=[twap,waiter]") and plays("again", "task.baselines=[twap,waiter]")
