import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foxrl.baselines.play import play_rules
from foxrl.fills.impact_fit import CannotFit, ImpactFits
from foxrl.sim.commands import Send, sized
from tests.support.books import LADDER, QUOTES, book, in_time_order, rough_books, still
from tests.support.parts import load, market_of, plugin, replay_orders, sim_config_of

seeds, latencies = st.integers(0, 999), st.sampled_from([0, 500, 20_000])


def results_of(lots, asks, per_lot=0.01):
    """Buys a millisecond apart, which is the half-life. Gives what they cost beyond the touch."""
    market = market_of(in_time_order(*[book({100: 500}, asks)] * (len(lots) + 3)))
    sim_config = sim_config_of(market, len(lots) + 1, impact=per_lot, half_life_ms=1, max_position=500)
    episodes = replay_orders(sim_config, [0], [sized(Send.BUY, np.array(lots))])[0]
    return -episodes.ledger["money"][0, :-1].sum() - 0.5 * sum(lots)


def test_equal_slices_cost_what_obizhaeva_and_wang_say():
    """Five of 20: each pays 0.01 x 20 x 20 / 2, and the shift of each earlier one, halved at every step."""
    assert results_of([20] * 5, {101: 500}) == pytest.approx(5 * 2 + 4 * (4 / 2 + 3 / 4 + 2 / 8 + 1 / 16))


@pytest.mark.parametrize(("per_lot", "cost"), [(0.01, 10), (0.1, 0.1 * 20 * 20 / 2)])
def test_a_sweep_pays_the_larger_of_its_walk_and_half_its_shift(per_lot, cost):
    assert results_of([20], {101: 10, 102: 10}, per_lot) == pytest.approx(cost)


@given(seeds, latencies, st.sampled_from([range(9), QUOTES, LADDER]), st.sampled_from([1, 20, 10**6]))
def test_no_round_trip_earns_from_its_own_impact(seed, latency_us, actions, half_life_ms):
    market, results = market_of(rough_books(seed, 150), 2), []
    chosen = np.random.default_rng(seed).integers(len(actions), size=(30, 30))
    for impact in (0, 0.02, 0.3, 5):
        terms = {"impact": impact, "half_life_ms": half_life_ms, "lots": 4, "max_position": 30}
        sim_config = sim_config_of(market, 30, actions, latency_us=latency_us, **terms)
        results.append(
            replay_orders(sim_config, np.arange(30), sim_config.commands[chosen])[0].outcome().returns
        )
    assert (np.diff(results, axis=0) <= 1e-3).all()
    assert (
        half_life_ms > 20 or results[-1].mean() < results[0].mean()
    )  # without decay, the way back repays it


@given(seeds, st.sampled_from([1, 10**6]), st.sampled_from([3, 500]))
def test_on_a_still_book_every_round_trip_pays_the_spread_or_more(seed, half_life_ms, level_lots):
    bids, asks = (dict.fromkeys(prices, level_lots) for prices in (range(100, 90, -1), range(101, 111)))
    market, random = market_of(in_time_order(*[book(bids, asks)] * 14)), np.random.default_rng(seed)
    sim_config = sim_config_of(market, 12, impact=2.0, half_life_ms=half_life_ms, max_position=40)
    commands = sized(random.choice([Send.BUY, Send.SELL], (200, 12)), random.integers(12, size=(200, 12)))
    outcome = replay_orders(sim_config, [0] * 200, commands)[0].outcome()
    assert (outcome.returns <= -0.5 * outcome.accounts["lots_traded"] + 1e-3).all()


@given(seeds, latencies)
def test_a_parent_order_costs_no_less_as_its_size_or_the_impact_rises(seed, latency_us):
    market = market_of(rough_books(seed, 150), 2)

    def results(lots, impact):
        sim_config = sim_config_of(
            market, 30, latency_us=latency_us, task="execute", lots=lots, impact=impact
        )
        rules = [lambda _, rows: np.full(len(rows), Send.WAIT)]  # so that each trades at one time
        return play_rules(sim_config, rules, np.arange(30))[0].returns

    table = np.array([[results(lots, impact) for impact in (0, 0.1, 0.5)] for lots in (1, 9, 200)])
    assert (np.diff(table, axis=0) <= 1e-4).all() and (np.diff(table, axis=1) <= 1e-4).all()


def planted(lots_a_tick):
    """Before each move of a tick, the touch that pushes it grows."""
    random, bid, records = np.random.default_rng(0), 1000, []
    for period in range(40):
        ticks = int(random.integers(-3, 4))
        records.append(book({bid: 1}, {bid + 1: 1}, 10_000 * period + 1))
        for _ in range(abs(ticks)):
            sizes = (lots_a_tick - 1, 1) if ticks > 0 else (1, lots_a_tick - 1)
            records.append(book({bid: sizes[0]}, {bid + 1: sizes[1]}))
            bid += np.sign(ticks)
            records.append(book({bid: 1}, {bid + 1: 1}))
    return in_time_order(*records)


@pytest.mark.parametrize("interval", [1, 3, "1s"])
def test_the_fit_finds_a_planted_slope_whatever_the_rows(interval):
    """A move is a flow of the lots added, and of one for each side's new price."""
    market = market_of(planted(50), interval)
    assert ImpactFits(market, range(len(market))).of_flow() == pytest.approx(1 / 50, rel=0.01)


def test_the_fit_sees_only_its_rows():
    early, later = planted(50), planted(5)
    later["ts_recv"] += 10**12
    market = market_of(np.concatenate([early, later]))
    assert ImpactFits(market, range(len(early) - 1)).of_flow() == pytest.approx(1 / 50, rel=0.01)


def test_without_flow_impact_cannot_be_fitted():
    market = market_of(in_time_order(*(still(100, 1000 * second) for second in range(300))))
    with pytest.raises(CannotFit, match="have any order flow"):
        plugin("impact", "transient").terms(market, range(len(market)))


@pytest.mark.parametrize(("folder", "measured"), [("es", 0.0086), ("soun", 0.00012)])
def test_on_real_books_the_slope_is_what_another_program_measured(real_data, folder, measured):
    market = load(real_data / folder, snapshot_interval=10)
    assert ImpactFits(market, range(len(market))).of_flow() == pytest.approx(measured, rel=0.1)
