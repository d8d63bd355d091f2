import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from foxrl.learn.flow.replay import ChunkReplay
from foxrl.offline.transitions import Transitions

CPU = torch.device("cpu")


def episodes(lengths, cut_short, first=0):
    """An observation and an action are (episode, step), and a reward is the step's number from 1."""
    grid = np.stack(
        np.meshgrid(first + np.arange(len(lengths)), np.arange(max(lengths) + 1), indexing="ij"), -1
    )
    return Transitions.of_batch((grid, grid, grid[..., 1] + 1), np.array(lengths), np.array(cut_short))


@pytest.mark.parametrize(
    ("length", "cut_short", "rewards", "discounts", "has_target"),
    [
        (4, False, [5.23, 7.94, 6.6, 4], [0.729, 0, 0, 0], [1, 1, 1, 1]),
        (3, False, [5.23, 4.7, 3], [0, 0, 0], [1, 1, 1]),
        (3, True, [5.23, 4.7, 3], [0.729] * 3, [1, 0, 0]),
    ],
)
def test_a_chunk_of_three(length, cut_short, rewards, discounts, has_target):
    """1 + 0.9 x 2 + 0.81 x 3 = 5.23. A true end keeps its short chunks, and a time limit its bootstrap."""
    replay = ChunkReplay(20, 2, 2, 3, 1, 0.9, CPU)
    replay.add(episodes([length, 5], [cut_short, False]))
    batch = replay.sample(torch.arange(length))
    np.testing.assert_allclose(batch.reward, rewards, rtol=1e-6)
    np.testing.assert_allclose(batch.discount, discounts, rtol=1e-6)
    assert batch.has_target.tolist() == has_target


@given(
    st.lists(st.lists(st.integers(1, 7), min_size=1, max_size=3), min_size=1, max_size=6),
    st.integers(1, 4),
    st.integers(1, 5),
)
def test_the_newest_steps_are_sampled_evenly_and_never_mix_episodes(rounds, chunk, context):
    replay, lengths = ChunkReplay(25, 2, 2, chunk, context, 0.9, CPU), []
    for n_steps in rounds:
        replay.add(episodes(n_steps, [True] * len(n_steps), len(lengths)))
        lengths += n_steps
    kept = [e for e in range(len(lengths)) if sum(lengths[e:]) + len(lengths[e:]) <= 25]
    steps = 2 * [(episode, step) for episode in kept for step in range(lengths[episode])]
    batch = replay.sample(torch.arange(len(steps)))
    for row, (episode, step) in enumerate(steps):
        end, actions = min(step + chunk, lengths[episode]), batch.actions[row][batch.in_episode[row]]
        assert actions.view(-1, 2).tolist() == [[episode, at] for at in range(step, end)]
        for place, n_steps in zip(batch.places[row].tolist(), (step, end), strict=True):
            seen = batch.observations[row, max(place + 1 - context, 0) : place + 1]
            assert seen.tolist() == [
                [episode, past] for past in range(max(n_steps + 1 - context, 0), n_steps + 1)
            ]
