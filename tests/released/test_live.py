"""A stored policy takes live records as it did in its release, and goes on from a state that it saved."""

import numpy as np
import pytest

import foxrl
from tests.released import desk
from tests.released.conftest import RELEASES


def assert_same(policy, run, records, earlier):
    """Up to 0.2.0 a parent that was filled went on deciding until its deadline."""
    closes_ns = {decision[0] for decision in earlier if decision[2] == "close"}
    decisions, earlier = (
        [decision for decision in each if abs(decision[-2]) != 20]
        for each in (desk.decisions_of(policy, run, records, closes_ns), earlier)
    )
    assert len(decisions) > 20
    assert [decision[:-1] for decision in decisions] == [decision[:-1] for decision in earlier]
    # A flow map's carry adds up its network's outputs, and with them each processor's own rounding.
    np.testing.assert_allclose(
        *([decision[-1] for decision in each] for each in (decisions, earlier)), atol=5e-4
    )


@pytest.mark.parametrize("run", desk.LIVE)
def test_a_live_policy_decides_as_it_did(expected, run):
    assert_same(desk.started(run), run, desk.records_of(run), earlier := expected["live"][run])
    assert len({decision[2] for decision in earlier}) > 2


@pytest.mark.parametrize("release", RELEASES[1:], indirect=True)  # the first saved no states
@pytest.mark.parametrize("run", desk.SAVED)
def test_a_saved_state_goes_on_as_it_did(expected, run):
    for paper, saved in zip((False, True), expected["saved"][run], strict=True):
        policy = foxrl.load_policy(run, paper=paper, feed_shows_ours=False)
        policy.restore(saved["state"])
        assert_same(policy, run, desk.records_of(run)[desk.SAVED_AFTER :], saved["decisions"])
