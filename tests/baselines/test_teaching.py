"""The actions of a desk, and teachers that are fitted to the baselines."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from foxrl.baselines.play import play_rule
from foxrl.baselines.teacher import Clause, Teacher
from foxrl.baselines.teaching import fit_teacher
from foxrl.learn.imitation import taught_actions
from foxrl.sim.config import RolloutParams
from foxrl.sim.simulator import VectorSimulator
from tests.support.books import book, in_time_order, rough_books, trade
from tests.support.command import TINY, foxrl, train
from tests.support.parts import market_of, plugin, sim_config_of

TASK, STARTS = plugin("task", "execute"), np.arange(20)
seeds = st.integers(0, 999)


def rough(seed, actions="desk", **terms):
    return sim_config_of(market_of(rough_books(seed, 150), 2), 30, actions, task="execute", lots=30, **terms)


def wide(**terms):
    """Sellers keep hitting a bid whose queue never clears, so only an order ahead of it fills."""
    level = book({100: 5000}, {140: 1000})
    records = in_time_order(*[level, trade(100, 40, b"A")] * 40)
    return sim_config_of(market_of(records), 20, task="execute", lots=100, **terms)


@given(
    seeds,
    st.sampled_from(
        [
            ("full", "follow", {}),
            ("full", "rule", {"imbalance_limit": 0.71}),
            ("desk", "cross", {}),
            ("desk", "follow_all", {}),
            ("desk", "peg", {"ticks": 1, "depth": 2}),
            ("desk", "peg", {"spread_share": 0.5, "retreats": True}),
        ]
    ),
)
def test_a_teacher_is_its_rule_where_the_actions_allow(seed, case):
    actions, name, settings = case
    sim_config = rough(seed, actions)
    rule = TASK.rules(sim_config, {"settings": {name: settings}})[name]
    taught = fit_teacher(sim_config, rule, STARTS).play(sim_config, STARTS)
    np.testing.assert_array_equal(taught.ledger, play_rule(sim_config, rule, STARTS).ledger)


def test_a_teacher_keeps_to_a_schedule_that_its_sizes_cannot_match():
    """The schedule has 1,000 lots in 60 steps, and the smallest order is 50."""
    market, task = (
        market_of(in_time_order(*[book({100: 9999}, {101: 9999})] * 70)),
        plugin("task", "execute", learn_from="twap"),
    )
    sim_config, buys = sim_config_of(market, 60, "desk", task="execute", lots=1000), np.array([0])
    left = -task.teacher(sim_config, {}, buys).play(sim_config, buys).ledger["position"][0]
    assert np.abs(left - np.linspace(1000, 0, 61)[1:]).max() <= 50


def test_a_latency_of_several_steps_hides_nothing_from_the_fit():
    slow, prompt = rough(0, latency_us=20_000), rough(0)
    teachers = [fit_teacher(config, TASK.rules(config, {})["follow"], STARTS) for config in (slow, prompt)]
    assert teachers[0] == teachers[1]


@pytest.mark.parametrize(
    ("actions", "learn_from", "result"),
    [("desk", "best", 19), ("full", "best", -20), ("desk", "follow", -20)],
)
def test_the_best_teacher_steps_ahead_of_the_queue_if_an_action_does(actions, learn_from, result):
    """The mid is 120. A tick ahead of the bid buys at 101, and the deadline at 140."""
    sim_config, task = wide(actions=actions), plugin("task", "execute", learn_from=learn_from)
    buys = np.array([0])
    teacher = task.teacher(sim_config, task.tune(sim_config, buys), buys)
    assert teacher.play(sim_config, buys).returns == pytest.approx([result])


@given(seeds)
def test_torch_follows_a_teacher_as_numpy_does(seed):
    observations = np.random.default_rng(seed).standard_normal((50, 3), np.float32)
    teacher = Teacher(2, (Clause(0, 1, 0.25, 0), Clause(2, -1, 0.5, 1, other=1, weight=0.75)))
    by_torch = taught_actions(teacher, torch.from_numpy(observations))
    np.testing.assert_array_equal(by_torch, teacher.actions(observations))


@given(seeds, st.sampled_from([0, 20_000]))
def test_trying_commands_leaves_no_trace(seed, latency_us):
    sim_config, random = rough(seed, impact=0.01, latency_us=latency_us), np.random.default_rng(seed)
    window = next(sim_config.data_loader.windows(STARTS))
    plain, trying = (VectorSimulator(sim_config, window, RolloutParams()) for _ in range(2))
    for step in range(sim_config.horizon):
        other, sent = random.choice(sim_config.commands, (2, len(STARTS)))
        _, effect = trying.tried([other, sent])
        plain.send(sent), trying.send(sent)
        np.testing.assert_array_equal(effect.line, plain.ledger[:, step])
    np.testing.assert_array_equal(trying.ledger, plain.ledger)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("actions=desk", "needs a parent order"),
        ("task=execute task.learn_from=pge", "peg"),
        ("task=execute task.learn_from=random", "task.learn_from=random cannot teach"),
        ("task=execute task.lots=1 task.learn_from=follow_all", "task.learn_from=follow_all cannot teach"),
    ],
)
def test_what_cannot_work_is_refused(settings, cause):
    said = foxrl(*TINY, *settings.split())
    assert (said.status, cause in said.err) == (2, True), said.err


def test_a_desks_actions_train_from_the_best_rule_and_evaluate():
    verdict = train("run", *TINY, "task=execute", "task.lots=20", "actions=desk")
    assert verdict["n_allowed_actions"] == 20
    said = foxrl("evaluate", "run", "hydra.run.dir=again")
    assert said.status == 0, said.err
