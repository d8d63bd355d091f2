"""A quick share of the days of benchmarks/hostile.py."""

import logging

import pytest

from tests.hostile.desk import Day, faults_of
from tests.hostile.exchange import FAULTS
from tests.hostile.planted import BUGS
from tests.hostile.policies import KINDS, Policies

DAYS = 80
# Each of these once broke a promise.
FOUND = (
    31,
    89,
    129,
    226,
    586,
    676,
    735,
    796,
    871,
    1063,
    1151,
    100926,
    108330,
    200529,
    201561,
    202198,
    207139,
    209009,
)


@pytest.fixture(scope="module")
def policies(tmp_path_factory):
    return Policies(tmp_path_factory.mktemp("hostile"))


@pytest.fixture(autouse=True)
def quiet(caplog):
    caplog.set_level(logging.CRITICAL, "foxrl")


def test_every_promise_holds_on_hostile_days(policies):
    days = {seed: policies.hostile_day(seed).check_the_ledger() for seed in {*range(DAYS), *FOUND}}
    assert {seed: day.broken for seed, day in days.items() if day.broken} == {}
    assert set().union(*map(faults_of, days)) == set(FAULTS)
    assert (
        sum(bool(day.stops) for day in days.values())
        < DAYS / 2
        < sum(len(day.sent) > 20 for day in days.values())
    )


@pytest.mark.parametrize(
    "faults",
    [{"refuses orders"}, {"delays", "repeats", "reorders"}, {"reconnects", "doubles", "crosses", "flags"}],
)
def test_what_can_be_mended_seldom_stops_it(policies, faults):
    assert sum(bool(policies.hostile_day(seed, faults).stops) for seed in range(8)) <= 1


def test_a_seed_gives_the_same_day(policies):
    first, second = (policies.hostile_day(5, set(FAULTS[3:8]) | {"kills"}).sent for _ in range(2))
    assert first == second and len(first) > 10


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_found(policies, bug):
    with BUGS[bug].planted():
        assert any(policies.hostile_day(seed, set(BUGS[bug].faults)).broken for seed in range(100))


@pytest.mark.parametrize("name", KINDS)
def test_a_feed_that_shows_our_resting_orders_gives_the_same_decisions(policies, name):
    """Nobody trades here, since others would behave otherwise after a trade with us."""
    rested = 0
    for seed in range(6):
        shown, hidden = (
            Day(
                KINDS[name],
                policies.fresh(name, feed_shows_ours=shows),
                seed,
                set(),
                shows_ours=shows,
                trades_with_us=False,
            ).play()
            for shows in (True, False)
        )
        assert shown.decisions == hidden.decisions
        rested += sum(request.kind == "limit" for request in shown.sent)
    assert rested > 10 or name == "capped"
