"""A stored policy takes live records as it did in its release."""

import numpy as np
import pytest

from tests.released import desk


@pytest.mark.parametrize("run", desk.LIVE)
def test_a_live_policy_decides_as_it_did(expected, run):
    decisions, earlier = desk.live_decisions(run), expected["live"][run]
    assert [decision[:7] for decision in decisions] == [decision[:7] for decision in earlier]
    # A flow map's carry adds up its network's outputs, and with them each processor's own rounding.
    np.testing.assert_allclose(
        *([decision[7] for decision in each] for each in (decisions, earlier)), atol=5e-4
    )
    assert len({decision[2] for decision in earlier}) > 2
