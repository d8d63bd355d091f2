"""The simulator under Gymnasium."""

from copy import deepcopy

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hydra import compose, initialize
from stable_baselines3 import DQN
from stable_baselines3.common import env_checker
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from foxrl.errors import FoxrlError

ID, SMALL = "foxrl.gym:foxrl/Market-v1", "loader.events=2000 horizon=20"
TASKS = ["task=trade", "task=execute task.lots=20", "task=execute fill=fitted", "actions=pruned"]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("task", TASKS)
def test_it_passes_the_checkers(task):
    env = gymnasium.make(ID, overrides=f"{SMALL} {task}").unwrapped
    check_env(env)
    env_checker.check_env(env)


def test_an_unknown_option_is_refused():
    for task, option in (("trade", "lots"), ("execute", "start")):
        with pytest.raises(ValueError, match=f"reset has no option {option}"):
            gymnasium.make(ID, overrides=f"{SMALL} task={task}").reset(options={option: 5})


def test_inputs_can_be_left_out():
    fewer = f"{SMALL} features.use=[basic] features.without=[countdown]"
    old, new = (gymnasium.make(ID, overrides=each).unwrapped.inputs for each in (fewer, SMALL))
    assert len(old) == 14 and {*old, "countdown", "averages.move_512"} <= set(new)


@pytest.mark.parametrize("task", TASKS[:2])
@pytest.mark.parametrize("window_bytes", [1 << 28, 50_000], ids=["on one tape", "in parts"])
def test_a_vector_plays_as_single_ones_do(monkeypatch, task, window_bytes):
    single = gymnasium.make(ID, overrides=f"{SMALL} {task}")
    monkeypatch.setattr("foxrl.sim.market_data.WINDOW_BYTES", window_bytes)
    vector = gymnasium.make_vec(ID, 3, overrides=f"{SMALL} {task}")
    vector.action_space.seed(0)
    observations, info = vector.reset(seed=0)
    history = [(None, observations[1], 0, False, info["row"][1], info["side"][1])]
    for _ in range(100):
        actions = vector.action_space.sample()
        observations, rewards, ended, cut, info = vector.step(actions)
        assert observations in vector.observation_space and not cut.any()
        history.append((actions[1], observations[1], rewards[1], ended[1], info["row"][1], info["side"][1]))

    monkeypatch.undo()
    was_over = True
    for action, observation, reward, ended, row, side in history:
        expected = (
            (single.reset(options={"row": row, "side": side})[0], 0, False)
            if was_over
            else single.step(action)
        )
        np.testing.assert_equal((observation, reward, ended), expected[:3])
        was_over = ended
    assert sum(step[3] for step in history) >= 4


def test_the_spans_are_apart_and_share_the_training_scale():
    train, test = (
        gymnasium.make(ID, overrides=SMALL.split(), span=span).unwrapped for span in ("train", "test")
    )
    assert train.starts.max() + 20 < test.starts.min()
    with pytest.raises(ValueError, match="No episode of this span"):
        train.reset(options={"row": test.starts[0]})


def test_misuse_is_refused():
    env = gymnasium.make(ID, overrides="loader.events=2000 horizon=1").unwrapped
    env.reset()
    for action in (-1, 9):
        with pytest.raises(ValueError, match="Discrete"):
            env.step(action)
    assert env.step(0)[2]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    for settings, cause in (
        ({"span": "all"}, "span="),
        ({"overrides": "horizn=1"}, "horizon"),
        ({"overrides": "task=gym"}, "no market"),
    ):
        with pytest.raises(FoxrlError, match=cause):
            gymnasium.make(ID, **settings)


def test_it_leaves_a_callers_hydra_alone():
    with initialize(None, version_base="1.3"):
        gymnasium.make(ID, overrides=f"{SMALL} experiment=smoke")
        assert compose(overrides=["+mine=1"]) == {"mine": 1}


@pytest.mark.long
def test_stable_baselines_learns_to_trade_in_it():
    train, test = (
        gymnasium.make(ID, overrides="actions=pruned loader.events=60000", span=span)
        for span in ("train", "test")
    )
    model = DQN(
        "MlpPolicy",
        train,
        1e-3,
        batch_size=128,
        gamma=0.95,
        train_freq=16,
        target_update_interval=500,
        seed=0,
    )
    model.learn(50_000)
    test.reset(seed=0)
    assert evaluate_policy(model, Monitor(test), 20)[0] > 25  # the optimum is about 49


@pytest.fixture(params=[1 << 28, 50_000], ids=["on one tape", "in parts"])
def vector(request, monkeypatch):
    monkeypatch.setattr("foxrl.sim.market_data.WINDOW_BYTES", request.param)
    return gymnasium.make_vec(ID, 3, overrides=SMALL, max_episode_steps=4)


def test_each_of_a_list_of_seeds_is_a_single_environments(vector):
    single = gymnasium.make(ID, overrides=SMALL)
    expected = [single.reset(seed=seed)[0] for seed in (5, 6, 5)]
    np.testing.assert_array_equal(vector.reset(seed=[5, 6, 5])[0], expected)


def test_a_mask_resets_some_and_a_limit_of_steps_cuts_each(vector):
    vector.reset(seed=0)
    before = vector.step([1, 1, 1])[0]
    after, _ = vector.reset(options={"reset_mask": np.array([False, True, False])})
    assert (after == before).all(1).tolist() == [True, False, True]
    cuts = [vector.step([0, 0, 0])[3].tolist() for _ in range(4)]
    assert cuts == [[False] * 3, [False] * 3, [True, False, True], [False, True, False]]


def test_a_copy_plays_on_by_itself():
    env = gymnasium.make(ID, overrides=SMALL)
    env.reset(seed=0)
    env.step(3)
    twin, actions = deepcopy(env), [0, 1, 0, 4, 0, 2]
    np.testing.assert_equal(
        [twin.step(action) for action in actions], [env.step(action) for action in actions]
    )
    np.testing.assert_equal(twin.reset(), env.reset())
