import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.fills.hazard_fit import probe_orders
from foxrl.fills.queues import queue_models
from foxrl.market.events import PRICE
from foxrl.sim.commands import Send
from foxrl.sim.rng import draws_of
from tests.support.books import book, in_time_order, rough_books
from tests.support.parts import market_of, replay_orders, sim_config_of

HORIZON = 30
seeds, latencies, sizes = st.integers(0, 999), st.sampled_from([0, 500, 20_000]), st.sampled_from([1, 3, 40])


def random_play(seed, records=None, steps=HORIZON, **terms):
    market = market_of(rough_books(seed, 150) if records is None else records, 2)
    orders = np.random.default_rng(seed).choice(list(Send), (20, HORIZON))
    return market, *replay_orders(sim_config_of(market, HORIZON, **terms), np.arange(20), orders[:, :steps])


@given(seeds, latencies, sizes)
def test_rewards_sum_to_cash_less_fees_and_the_limit_holds(seed, latency_us, lots):
    _, episodes, observations, _ = random_play(
        seed, fee=0.3, latency_us=latency_us, lots=lots, max_position=2 * lots
    )
    accounts = episodes.accounts
    assert not accounts["position"].any() and accounts["lots_traded"].any()
    assert episodes.outcome().returns == pytest.approx(
        accounts["cash"] - 0.3 * accounts["lots_traded"], abs=1e-3
    )
    assert np.isfinite(observations).all() and np.abs(observations[..., 8]).max() <= 1


@given(seeds, latencies, st.integers(1, HORIZON - 1))
def test_rewards_so_far_are_cash_plus_the_position_at_the_mid(seed, latency_us, steps):
    market, episodes, _, _ = random_play(seed, steps=steps, latency_us=latency_us, lots=3)
    mid = market.touch[np.arange(20) + steps, :, PRICE].mean(1)
    worth = episodes.accounts["cash"] + episodes.accounts["position"] * mid
    np.testing.assert_array_equal(episodes.ledger["money"][:, :steps].sum(1), worth)


@given(seeds, latencies)
def test_a_price_level_changes_no_result(seed, latency_us):
    """Even a negative one."""
    high, low = (
        random_play(seed, rough_books(seed, 150, around), latency_us=latency_us)[1] for around in (10**8, -7)
    )
    np.testing.assert_array_equal(high.ledger["money"], low.ledger["money"])


@given(seeds, latencies, st.integers(20, HORIZON - 1))
def test_nothing_after_a_row_changes_anything_up_to_it(seed, latency_us, row):
    records = rough_books(seed, 150)
    is_event = (records["flags"] != 0) | (records["side"] != b"N")
    last_seen = np.flatnonzero(is_event)[market_of(records, 2).row_event[row]]
    future = rough_books(seed + 1, 150, around=110)
    future["ts_recv"] += records["ts_recv"][last_seen] - future["ts_recv"][0]
    altered = np.concatenate([records[: last_seen + 1], future])
    (_, one, seen_one, _), (_, other, seen_other, _) = (
        random_play(seed, version, latency_us=latency_us, lots=3) for version in (records, altered)
    )
    for start in range(20):
        steps = row - start
        np.testing.assert_array_equal(
            one.ledger["money"][start, :steps], other.ledger["money"][start, :steps]
        )
        np.testing.assert_array_equal(seen_one[start, : steps + 1, 8:], seen_other[start, : steps + 1, 8:])


@given(seeds, st.sampled_from([1, -1]), st.integers(0, 1), sizes)
def test_the_same_orders_fill_soonest_if_optimistic_and_latest_if_pessimistic(seed, side, depth, lots):
    market = market_of(rough_books(seed, 150))
    pessimistic, probabilistic, optimistic = (
        probe_orders(market, fill, np.arange(60), side, depth, HORIZON, lots).filled_at
        for fill in queue_models().values()
    )
    assert (pessimistic >= probabilistic).all() and (probabilistic >= optimistic).all()


@given(seeds, latencies, st.sampled_from(["trade", "execute"]))
def test_a_fee_costs_exactly_what_was_traded(seed, latency_us, task):
    free, dear = (random_play(seed, fee=fee, latency_us=latency_us, task=task, lots=4)[1] for fee in (0, 0.5))
    lots = free.accounts["lots_traded"] / (4 if task == "execute" else 1)
    np.testing.assert_array_equal(free.outcome().returns - dear.outcome().returns, 0.5 * lots)


def test_the_state_shows_the_working_order():
    books = [book({100: 5, 99: 7}, {101: 5}) for _ in range(6)]
    sim_config = sim_config_of(market_of(in_time_order(*books)), 4)
    observations = replay_orders(sim_config, [0], [[Send.BUY_AT_SECOND, Send.SELL, Send.WAIT]])[1][0]
    assert sim_config.inputs[8:12] == ("position", "step_normalized", "lots_in_flight", "order_side")
    np.testing.assert_allclose(
        observations[1:, 8:-1], [[0, 0.25, 0, 1, np.log(2) / np.log(5), 7 / 12], [-1, 0.5, 0, 0, 0, 0]], 1e-6
    )
    plain = replay_orders(sim_config.without(["order_scales"]), [0], [[Send.BUY_AT_SECOND, Send.WAIT]])[1][0]
    np.testing.assert_allclose(plain[1, 12:14], [0.25, np.log(8) / 5])


def test_no_scale_of_prices_or_sizes_saturates_an_order_s_inputs():
    seen = []
    for behind, queue in ((1, 1), (150, 3), (600, 9), (3000, 27)):
        bids = {10**7: 5 * 10**6, 10**7 - behind: 5 * 10**6 * queue}
        records = in_time_order(*[book(bids, {10**7 + 300: 5 * 10**6, 10**7 + 301: 1})] * 6)
        seen.append(
            replay_orders(sim_config_of(market_of(records), 4), [0], [[Send.BUY_AT_SECOND, Send.WAIT]])[1][0][
                1, 12:14
            ]
        )
    assert (np.diff([[0, 0], *seen], axis=0) > 0.05).all() and np.max(seen) < 1.2


def test_the_state_shows_market_orders_in_flight():
    """Rows are 1 ms apart. The second sale would pass the limit."""
    sim_config = sim_config_of(market_of(in_time_order(*[book({100: 5}, {101: 5})] * 20)), 9, latency_us=2500)
    orders = [Send.SELL, Send.SELL, Send.FLATTEN, Send.BUY, *[Send.WAIT] * 3]
    observations = replay_orders(sim_config, [0], [orders])[1][0]
    assert observations[:, 8].tolist() == [0, 0, 0, -1, -1, 0, 1]
    assert observations[:, 10].tolist() == [0, -1, -1, 1, 2, 1, 0]


def test_an_episode_cannot_leave_the_rows():
    sim_config = sim_config_of(market_of(rough_books(0, 50)), HORIZON)
    with pytest.raises(ValueError, match="leave"):
        sim_config.data_loader.accounts_on_whole(np.array([len(sim_config.market) - HORIZON]))


def test_draws_are_uniform_and_unrelated():
    draws = np.stack([draws_of(7, np.arange(100), step, 4, False) for step in range(100)], 1)
    assert np.histogram(draws, 10, (0, 1))[0] == pytest.approx([4000] * 10, rel=0.06)
    for axis in range(3):
        assert abs(np.corrcoef(draws.ravel(), np.roll(draws, 1, axis).ravel())[0, 1]) < 0.02
