import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from foxrl.learn.dqn.replay import Replay
from foxrl.learn.engines.base import Experience


def numbered(first_episode, episodes, horizon):
    """Each observation is its episode and step, and each reward is one."""
    grid = torch.cartesian_prod(torch.arange(episodes) + first_episode, torch.arange(horizon))
    observations = grid.view(episodes, horizon, 2).float()
    return (
        Experience(observations, observations[..., 1] % 9, torch.ones(episodes, horizon)),
        np.full(episodes, horizon),
        np.zeros(episodes, bool),
        0.5,
    )


def sample(replay, count, length, context):
    return replay.sequences(*replay.draw(0, 1, count, length)[0], length, context)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 25), st.integers(1, 4))
def test_each_step_comes_with_its_context_and_its_successor(horizon, length, context, n_step):
    length = min(length, horizon)
    replay = Replay(3, horizon, 2, n_step, torch.device("cpu"))
    replay.add(*numbered(0, 3, horizon))
    batch = sample(replay, 50, length, context)
    step = batch.observations[..., 1].gather(1, batch.steps)
    now, following, learnt = step[:, :length], step.gather(1, batch.following), batch.weight > 0
    left = (horizon - now).clamp(max=n_step)

    assert learnt.any(1).all()
    assert (batch.steps[:, :length] >= now.clamp(max=context - 1))[learnt].all()
    assert (batch.action == now % 9)[learnt].all()
    assert (batch.reward == 2 - 2 * 0.5**left)[learnt].all()
    assert (batch.discount == (now + n_step < horizon) * 0.5**n_step)[learnt].all()
    assert (following == now + n_step)[learnt & (batch.discount > 0)].all()


def test_a_return_stops_before_a_later_trade():
    """Steps 0 and 3 trade. So step 0 counts three rewards and then asks step 3, which counts all four."""
    positions = torch.tensor([0.0, 1, 1, 1, 0, 0, 0, 0, 0, 0])
    observations = torch.stack([positions, torch.arange(10.0)], -1)[None]
    replay = Replay(1, 10, 2, 4, torch.device("cpu"), position_input=0)
    experience = Experience(observations, torch.zeros(1, 10), torch.ones(1, 10))
    replay.add(experience, np.array([10]), np.array([False]), 0.5)
    batch = replay.sequences(torch.zeros(4, dtype=torch.long), torch.arange(4), 1, 1)
    following = batch.observations[..., 1].gather(1, batch.steps.gather(1, batch.following))
    assert following.flatten().tolist() == [3, 3, 3, 7]
    assert batch.reward.flatten().tolist() == [1.75, 1.5, 1, 1.875]
    assert batch.discount.flatten().tolist() == [1 / 8, 1 / 4, 1 / 2, 1 / 16]


def test_every_step_is_as_likely_as_any_other():
    replay = Replay(1, 30, 2, 1, torch.device("cpu"))
    replay.add(*numbered(0, 1, 30))
    batch = sample(replay, 40_000, 10, 4)
    steps = batch.observations[..., 1].gather(1, batch.steps)[:, :10][batch.weight > 0]
    counts = steps.long().bincount()
    assert len(counts) == 30 and counts.max() < 1.06 * counts.min()


@pytest.mark.parametrize(("cut_short", "target"), [(True, 10), (False, 1)])
@pytest.mark.parametrize("n_step", [1, 3])
def test_only_a_true_end_stops_the_bootstrap(cut_short, target, n_step):
    """One step with a reward of 1 and a discount of 0.9, and then a state that is worth 10."""
    replay = Replay(1, 2, 1, n_step, torch.device("cpu"))
    worth = torch.tensor([[[0.0], [10.0]]])
    replay.add(
        Experience(worth, torch.zeros(1, 2), torch.ones(1, 2)), np.array([1]), np.array([cut_short]), 0.9
    )
    batch = sample(replay, 9, 1, 1)
    following = batch.observations[..., 0].gather(1, batch.steps[:, -1:])
    assert (batch.reward + batch.discount * following).flatten().tolist() == pytest.approx([target] * 9)


@pytest.mark.parametrize("length", [1, 6])
def test_steps_after_an_end_are_not_learnt_and_the_rest_are_equally_likely(length):
    replay, lengths = Replay(3, 20, 2, 2, torch.device("cpu")), np.array([1, 20, 7])
    replay.add(numbered(0, 3, 20)[0], lengths, np.zeros(3, bool), 0.5)
    batch = sample(replay, 60_000, length, 4)
    numbers = batch.observations @ torch.tensor([100.0, 1])
    seen, counts = numbers.gather(1, batch.steps)[:, :length][batch.weight > 0].unique(return_counts=True)
    assert seen.tolist() == [
        100 * episode + step for episode, n_steps in enumerate(lengths) for step in range(n_steps)
    ]
    assert counts.max() < 1.15 * counts.min()


def test_the_oldest_episodes_make_room():
    replay = Replay(5, 4, 2, 1, torch.device("cpu"))
    replay.add(*numbered(10, 3, 4))
    assert sample(replay, 200, 1, 1).observations[..., 0].unique().tolist() == [10, 11, 12]
    replay.add(*numbered(13, 3, 4))
    assert sample(replay, 200, 1, 1).observations[..., 0].unique().tolist() == [11, 12, 13, 14, 15]


def test_batches_that_are_gathered_together_are_those_drawn_one_by_one():
    replay = Replay(3, 30, 2, 2, torch.device("cpu"))
    replay.add(*numbered(0, 3, 30))
    singly = [replay.sequences(*drawn, 10, 4) for drawn in replay.draw(7, 25, 100, 10)]
    torch.testing.assert_close(list(replay.batches(7, 25, 100, 10, 4)), singly, atol=0, rtol=0)
