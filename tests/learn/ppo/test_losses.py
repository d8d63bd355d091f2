import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from foxrl.learn.ppo.losses import advantages, clipped_surrogate


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 1), st.floats(0, 1))
def test_advantages_follow_the_paper_s_recursion(horizon, length, gamma, gae_lambda):
    torch.manual_seed(horizon)
    played = torch.arange(horizon)[None] < length
    rewards, values = torch.randn(2, 1, horizon, dtype=torch.float64)
    values, expected = values * played, [0.0] * (horizon + 1)
    for step in reversed(range(min(length, horizon))):
        following = values[0, step + 1] if step + 1 < horizon else 0
        error = rewards[0, step] + gamma * following - values[0, step]
        expected[step] = float(error) + gamma * gae_lambda * expected[step + 1]
    assert advantages(rewards, values, played, gamma, gae_lambda)[0].tolist() == pytest.approx(expected[:-1])


@pytest.mark.parametrize(
    ("ratio", "advantage", "loss", "has_slope"),
    [(1.1, 2, -2.2, True), (1.5, 2, -2.4, False), (1.5, -2, 3, True), (0.5, -2, 1.6, False)],
)
def test_the_clip_stops_a_gain_but_not_a_mistake(ratio, advantage, loss, has_slope):
    log_chance = torch.tensor(math.log(ratio), requires_grad=True)
    got = clipped_surrogate(log_chance, torch.tensor(0.0), torch.tensor(advantage), 0.2)
    got.backward()
    assert got.item() == pytest.approx(loss) and bool(log_chance.grad) == has_slope
