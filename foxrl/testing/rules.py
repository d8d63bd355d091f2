"""The contracts of baselines and rewards."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from foxrl.baselines.seeing import TRADE_MEMORIES
from foxrl.contracts.baseline import Orders, Parent, Situation
from foxrl.contracts.commands import NUMBERED
from foxrl.contracts.quoter import Calibration, Maker, Quote, Standing
from foxrl.contracts.seen import Background
from foxrl.contracts.trader import TradingTerms
from foxrl.market.sampling import FEATURES
from foxrl.sim.simulator import LEDGER_LINE
from foxrl.testing.parts import Build, require

_EPISODES, _STEPS = 64, 20
_SOME = slice(5, 25)
_BACKGROUND = Background(4, 3.0, TRADE_MEMORIES, (2, 1, 6))


class _Noise(Mapping[str, Any]):
    """Stands in for inputs of any name, and for prices."""

    def __init__(self, episodes: slice = slice(None)) -> None:
        self._episodes = episodes
        self.bid = np.rint(100 + 5 * self["bid"])
        self.ask = self.bid + 1

    def __getitem__(self, name: str) -> Any:
        return np.random.default_rng(list(name.encode())).standard_normal(_EPISODES)[self._episodes]

    def __iter__(self) -> Iterator[str]:
        return iter(FEATURES)

    def __len__(self) -> int:
        return len(FEATURES)

    def last_trades(self, rows: int) -> Any:
        return self[f"trades {rows}"]

    def forecast(self, steps: int) -> Any:
        return self[f"forecast {steps}"]


class _Number(NamedTuple):
    value: Any


def check_baseline(build: Build) -> None:
    rule = build()
    checks = {
        "orders": _check_parent_rule,
        "quote": _check_quoter,
        "trade": _check_trader,
        "action": _check_actor,
    }
    methods = [method for method in checks if hasattr(rule, method)]
    require(bool(methods), "It should have `orders`, for task=quote `quote`, or for task=trade `trade`")
    for method in methods:
        checks[method](rule)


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
    parent = Parent(*terms, lambda start_ns, done, steps: done / steps, _BACKGROUND)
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
            now = Situation(step, 10**18 + random.integers(0, 10**13, _EPISODES), *state, _Noise(), _Noise())
            orders = _checked(partial(rule.orders, **settings), parent, now, Orders)
            require((orders[:2] >= 0).all(), "The lots to cross and to rest should not be negative")


def _check_quoter(rule: Any) -> None:
    maker = Maker(3, _STEPS, Calibration(0.5, 0.2, 1.5), _BACKGROUND)
    for settings in _settings(rule.choices(maker)):
        for now, side in zip(_standings(), (1, -1, 1), strict=True):
            _checked(partial(rule.quote, side=side, **settings), maker, now, Quote)


def _check_trader(rule: Any) -> None:
    _check_numbers(rule, rule.trade, len(NUMBERED), "an order's number")


def _check_actor(rule: Any) -> None:
    _check_numbers(rule, rule.action, _BACKGROUND.actions, "a place in the table of actions")


def _check_numbers(rule: Any, method: Callable[..., Any], count: int, wanted: str) -> None:
    def answer(*given: Any, **settings: Any) -> _Number:
        return _Number(method(*given, **settings))

    terms = TradingTerms(3, _STEPS, 0.25, True, (0.1, 0.5), _BACKGROUND)
    for settings, now in product(_settings(rule.choices(terms)), _standings()):
        numbers = _checked(partial(answer, **settings), terms, now, _Number)
        require(np.isin(numbers, range(count)).all(), f"It should give {wanted}")


def _standings() -> Iterator[Standing]:
    random = np.random.default_rng(0)
    for step in (0, 7, _STEPS - 1):
        position, spread = random.integers(-3, 4, _EPISODES), random.integers(1, 9, _EPISODES)
        yield Standing(step, position, spread, random.random(_EPISODES), _Noise(), _Noise())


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
        pairs = zip(given, _of(now, episodes), strict=True)
        is_kept = all(np.array_equal(*pair) for pair in pairs if isinstance(pair[0], np.ndarray))
        require(is_kept, "It should leave what it is given as it is")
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
    def some(part: Any) -> Any:
        if isinstance(part, _Noise):
            return _Noise(episodes)
        return part[episodes].copy() if isinstance(part, np.ndarray) else part

    return given._make(map(some, given))
