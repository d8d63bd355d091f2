import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from tests.support.command import foxrl, train, verdict_in

BRIEF = [
    "task=gym",
    "agent.rounds=4",
    "agent.updates_per_round=5",
    "test_episodes=20",
    "validation_episodes=4",
]


class Echo(gymnasium.Env):
    """Pays for repeating what it shows, and never ends by itself."""

    def __init__(self, actions="discrete", reward=1.0):
        self.action_space = {
            "discrete": spaces.Discrete(3, start=-1),
            "several": spaces.MultiDiscrete([2, 2], start=[1, 0]),
            "binary": spaces.MultiBinary(2),
            "too many": spaces.Discrete(999),
        }[actions]
        self.observation_space = spaces.Dict({"shown": self.action_space, "noise": spaces.Box(0, 500, (2,))})
        self._reward = float(reward)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self._last = self.observation_space.sample()
        return self._last, {}

    def step(self, action):
        assert action in self.action_space
        reward, self._last = np.array_equal(action, self._last["shown"]), self.observation_space.sample()
        return self._last, reward * self._reward, False, False, {}


gymnasium.register("Echo-v0", Echo)


@pytest.mark.parametrize(
    ("actions", "plugins"),
    [("discrete", []), ("several", ["head=c51", "selector=thompson"]), ("binary", ["encoder=mamba2"])],
)
def test_any_discrete_actions_and_flattenable_observations_are_learnt(actions, plugins):
    settings = [
        "task.env=Echo-v0",
        f"+task.kwargs.actions={actions}",
        "horizon=10",
        "agent.updates_per_round=100",
    ]
    verdict = train("run", *BRIEF, *settings, *plugins, "agent.gamma=0.5", "agent.n_step=1")
    assert (
        verdict["verdict"] == "pass"
        and verdict["test"]["policy"]["mean"] > 9 > 4 > verdict["test"]["random"]["mean"]
    )


def test_a_run_repeats_and_can_be_evaluated():
    verdict = train("run", *BRIEF, "fee_ticks=1", "horizon=9")
    assert verdict == train("same", *BRIEF, "fee_ticks=1", "horizon=9") and verdict["horizon"] == 500
    assert verdict["warnings"] == [f"{key} has no effect with task=gym." for key in ("fee_ticks", "horizon")]
    assert foxrl("evaluate", "run", "hydra.run.dir=again").status == 0
    assert verdict_in("again")["test"] == verdict["test"]
    assert "other observations" in foxrl("evaluate", "run", "task.env=Acrobot-v1").err


def test_a_stored_run_cannot_make_foxrl_import_a_module():
    named = f"task.env={__name__}:Echo-v0"
    train("run", *BRIEF, named, "horizon=5")
    assert "If you trust it" in foxrl("evaluate", "run").err
    assert foxrl("evaluate", "run", named).status == 0


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["task.env=Pendulum-v1"], "needs discrete ones"),
        (["task.env=CartPol-v1"], "CartPole"),
        (["task.env=absent_module:Env-v0"], "absent_module"),
        (["+task.kwargs.gravity=1"], "gravity"),
        (["task.env=Echo-v0", "+task.kwargs.actions='too many'"], "limit of 250"),
        (["task.env=Echo-v0", "+task.kwargs.reward=nan"], "NaN"),
        (["engine=fused"], "runs on the host"),
    ],
)
def test_what_cannot_be_trained_is_refused(overrides, cause):
    result = foxrl(*BRIEF, *overrides)
    assert result.status == 2 and cause in result.err


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting",
    ["stop_at=500", *(pytest.param(f"head={head}", marks=pytest.mark.long) for head in ("scalar", "c51"))],
)
def test_cartpole_is_solved(setting):
    assert train("run", "task=gym", setting)["test"]["policy"]["mean"] >= 475
