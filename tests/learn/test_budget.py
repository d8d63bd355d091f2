"""The forecast, and the discount and rounds that follow from it."""

import numpy as np
import pytest

from foxrl.learn.budget import Budget
from foxrl.learn.forecast import control_variate
from foxrl.sim.config import RolloutParams
from tests.support.command import TINY, assert_same_run, foxrl, killed, train
from tests.support.parts import FAINT, training_of

OPEN_ENDED = [setting for setting in TINY if "agent.rounds" not in setting] + ["stress_episodes=0"]


def forecast_of(*market):
    return training_of("loader.events=60000", "agent.rounds=1", *market).contexts[0].training_data.forecast()


def test_the_lifetime_follows_the_regime_s():
    """It lasts 1 / (2 x flip rate) rows."""
    fast, slow = (forecast_of(f"loader.flip_rate={rate}") for rate in (0.05, 0.005))
    assert 5 <= fast.lifetime <= 15 and 50 <= slow.lifetime <= 150
    assert 0 < fast.earnings < slow.earnings < 0.3 * 0.4


def test_without_a_signal_there_is_no_forecast():
    assert forecast_of("loader.market=nosignal") is None


def test_the_test_span_has_no_say_in_the_forecast():
    training = training_of(*FAINT)
    surprises = training.contexts[0].training_data.forecast().surprises
    assert len(surprises) <= 0.8 * len(training.engine.sim_config.market) + 1


def test_luck_is_most_of_a_reward_s_spread_and_none_of_its_mean():
    ctx = training_of(*FAINT, "actions=pruned").contexts[0]
    starts = ctx.training_data.starts[::70]
    outcome, _ = ctx.engine.play(ctx.network, starts, RolloutParams(1, exploration=0.1))
    luck = control_variate(outcome, starts, ctx.training_data.forecast().surprises)
    assert abs(luck.mean()) < 3 * luck.std() / np.sqrt(luck.size)
    is_held = np.diff(outcome.ledger["position"], prepend=0) == 0
    assert (outcome.rewards - luck)[is_held].std() < 0.2 * outcome.rewards[is_held].std()


@pytest.mark.parametrize(
    ("means", "is_spent"),
    [
        ([5, 5, 5], False),
        ([5, 5, 5, 5], True),
        ([1, 2, 3, 4], False),
        ([1, 2, 3, 3.01], True),
        ([-4, -3, -2, -1], False),
        (range(1, 9), True),
    ],
)
def test_training_goes_beyond_its_plan_only_while_validation_improves(means, is_spent):
    assert Budget(0, 4, 8, 1).is_spent([{"validation/mean": mean} for mean in means]) == is_spent


def test_more_data_gets_more_rounds():
    ctx = training_of(*OPEN_ENDED).contexts[0]
    data = vars(ctx.training_data)
    planned = [
        Budget.of(type(ctx.training_data)(**data | {"distinct_states": rows}), ctx.agent, 20).planned
        for rows in (1000, 1_200_000, 10**9)
    ]
    assert planned == [16, 32, 48]


def test_a_run_says_what_it_chose_and_explicit_settings_rule():
    faint = [*OPEN_ENDED, *FAINT]
    chosen = train("chosen", *faint)["budget"]
    assert chosen["rounds"] >= 60 and chosen["rounds_without_luck"] == 40 and chosen["forecast"]["edge"] > 0
    given = train("given", *faint, "agent.rounds=3", "agent.gamma=0.5", "agent.remove_luck=false")
    assert given["gamma"] == 0.5 and given["n_episodes"] == 3 * 8
    assert (given["budget"]["ended_by"], given["budget"]["rounds_without_luck"]) == ("rounds", 0)


def test_the_time_can_be_capped():
    budget = train("run", *OPEN_ENDED, "max_train_time=1ms")["budget"]
    assert (budget["ended_by"], budget["rounds"]) == ("max_train_time", 2)


@pytest.mark.parametrize("after_writes", [2, 5], ids=["without luck", "on true rewards"])
def test_either_stage_resumes(after_writes):
    settings = [*TINY, *FAINT, "agent.rounds=6", "agent.validate_every=1", "checkpoint_every_s=0"]
    settings += ["stress_episodes=0", "explain=false"]
    assert train("whole", *settings)["budget"]["rounds_without_luck"] == 4
    with killed(after_writes):
        foxrl(*settings, "hydra.run.dir=broken")
    assert f"Resuming after round {after_writes}" in foxrl("resume", "broken").err
    assert_same_run("broken", "whole")


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ([], [3, 3, 3]),
        (FAINT, [8, 8, 1]),
        (["loader.market=nosignal"], [1, 1, 1]),
        (["agent.n_step=2"], [2, 2, 2]),
    ],
    ids=["strong", "faint", "none", "given"],
)
def test_a_return_is_as_long_as_its_noise_allows(settings, steps):
    agent = training_of("loader.events=60000", *settings, "agent.rounds=3").agent
    assert agent.schedule["n_step"][0].tolist() == steps


@pytest.mark.parametrize(
    ("settings", "is_wary"),
    [([], False), (["loader.market=nosignal"], True), (["loader.market=nosignal", "agent.rounds=2"], False)],
)
def test_without_a_signal_a_lucky_checkpoint_loses_to_a_flat_one(settings, is_wary):
    validation = training_of("loader.events=60000", "horizon=20", *settings).contexts[0].validation
    flat = np.zeros((len(validation.starts), 20), np.float32)
    lucky = np.random.default_rng(0).standard_normal(flat.shape, np.float32)
    lucky += 0.001 - lucky.mean()
    validation.offer(0.0, lambda: flat, lambda: None)
    assert validation.offer(0.02, lambda: lucky, lambda: None) != is_wary
