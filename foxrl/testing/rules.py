"""The contracts of baselines and rewards."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from foxrl.contracts.baseline import Orders, Parent, Situation
from foxrl.contracts.quoter import Calibration, Maker, Quote, Standing
from foxrl.sim.simulator import LEDGER_LINE
from foxrl.testing.parts import Build, require

_EPISODES, _STEPS = 64, 20
_SOME = slice(5, 25)


def check_baseline(build: Build) -> None:
    rule = build()
    require(
        hasattr(rule, "orders") or hasattr(rule, "quote"),
        "It should have `orders`, or for task=quote `quote`",
    )
    (_check_parent_rule if hasattr(rule, "orders") else _check_quoter)(rule)


def check_reward(build: Build) -> None:
    random, ledger = np.random.default_rng(0), np.zeros((_EPISODES, _STEPS), LEDGER_LINE)
    for name in LEDGER_LINE.names or ():
        ledger[name] = random.integers(-5 * (name in ("money", "position")), 6, ledger.shape)
    given, reward = ledger.copy(), build()
    whole = np.asarray(reward.rewards(given, 5))
    require(np.array_equal(given, ledger), "It should leave the ledger as it is")
    require(
        whole.shape == ledger.shape and np.isfinite(whole).all(),
        "It should give a finite number for each line",
    )
    part = np.asarray(reward.rewards(ledger[_SOME, 3:9].copy(), 5))
    require(np.allclose(part, whole[_SOME, 3:9]), "A line's reward should depend on that line alone")


def _check_parent_rule(rule: Any) -> None:
    random = np.random.default_rng(0)
    lots = random.integers(20, 200, _EPISODES)
    terms = lots, lots // 10, np.full(_EPISODES, _STEPS), False, True, True, 0.9, 2.0
    parent = Parent(*terms, lambda start_ns, done, steps: done / steps)
    for settings in _settings(rule.choices(_of(parent, slice(1)))):
        for step in (0, 7, _STEPS - 1):
            left = random.integers(0, lots + 1) if step else lots
            resting, behind, in_flight, spread, volume = (
                random.integers(0, most, _EPISODES) for most in (9, 3, 2, 5, 999)
            )
            state = (
                left,
                np.minimum(resting, left),
                behind,
                in_flight > 0,
                spread + 1,
                random.random(_EPISODES),
                volume,
            )
            now = Situation(step, 10**18 + random.integers(0, 10**13, _EPISODES), *state)
            orders = _checked(partial(rule.orders, **settings), parent, now, Orders)
            require((orders[:2] >= 0).all(), "The lots to cross and to rest should not be negative")


def _check_quoter(rule: Any) -> None:
    random, maker = np.random.default_rng(0), Maker(3, _STEPS, Calibration(0.5, 0.2, 1.5))
    for settings in _settings(rule.choices(maker)):
        for step, side in ((0, 1), (7, -1), (_STEPS - 1, 1)):
            now = Standing(
                step,
                random.integers(-3, 4, _EPISODES),
                random.integers(1, 9, _EPISODES),
                random.random(_EPISODES),
            )
            _checked(partial(rule.quote, side=side, **settings), maker, now, Quote)


def _settings(choices: Any) -> Iterator[dict[str, Any]]:
    """The usual ones, and then each other value in turn."""
    is_table = isinstance(choices, Mapping) and all(
        isinstance(values, Sequence) and values for values in choices.values()
    )
    require(is_table, "On a market with queues and trades, `choices` should map each setting to some values")
    usual = {name: values[0] for name, values in choices.items()}
    yield usual
    yield from (usual | {name: value} for name, values in choices.items() for value in values[1:])


def _checked(answer: Callable[..., Any], before: Any, now: Any, kind: Any) -> Any:
    def table(episodes: slice) -> Any:
        given = _of(now, episodes)
        found = answer(_of(before, episodes), given)
        require(
            all(map(np.array_equal, given, _of(now, episodes))), "It should leave what it is given as it is"
        )
        require(isinstance(found, kind), f"It should give foxrl.slots.{kind.__name__}")
        count = len(range(_EPISODES)[episodes])
        require(
            all(np.shape(part) in ((), (count,)) for part in found),
            "It should give one number, or one for each episode",
        )
        return np.array([np.broadcast_to(part, count) for part in found], float)

    whole = table(slice(None))
    require(np.isfinite(whole).all() and not (whole % 1).any(), "It should give whole numbers")
    require(
        np.array_equal(table(_SOME), whole[:, _SOME]),
        "An episode's answer should depend on that episode's present alone",
    )
    return whole


def _of(given: Any, episodes: slice) -> Any:
    return given._make(part[episodes].copy() if isinstance(part, np.ndarray) else part for part in given)
