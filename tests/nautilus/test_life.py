"""Stopping, saving, crashing and going on, in the BacktestEngine."""

import pytest
from nautilus_trader.core.uuid import UUID4
from nautilus_trader.model.data import InstrumentStatus
from nautilus_trader.model.enums import MarketStatusAction, OrderSide
from nautilus_trader.model.events import OrderDenied, OrderFilled

import foxrl
from benchmarks.in_nautilus import ES, as_deltas, engine_with
from tests.nautilus.desk import (
    START_NS,
    STEP_NS,
    Alarmed,
    Watched,
    item_of,
    market,
    net_lots,
    records,
    spoil_cancels,
)

BUY = {"side": 1, "lots": 40}


def begun(strategy, books=60, start=0, state=None):
    engine = engine_with(market(start, books), strategy, trade_execution=False)  # the default varies
    if state:
        strategy.load(state)
    engine.run(streaming=True)
    return engine


def play(engine, data):
    engine.clear_data(), engine.add_data(data), engine.run(streaming=True)


def still(numbers):
    """The 60th book again, so that nothing fills."""
    book = records(60)[-1]
    return [item_of(book, time_ns=START_NS + number * STEP_NS) for number in numbers]


def crash(strategy):
    """It hears nothing more, and cancels nothing."""
    strategy.on_dispose()


def succeed(earlier, strategy, state=None):
    """As a new process whose cache has come back from a database."""
    strategy.change_id(earlier.id)
    strategy.register(earlier.trader_id, earlier.portfolio, earlier.msgbus, earlier.cache, earlier.clock)
    if state:
        strategy.load(state)
    strategy.start()
    return strategy


def orders_since(engine, book):
    return [order for order in engine.cache.orders() if order.ts_init >= START_NS + book * STEP_NS]


@pytest.mark.parametrize("cache", ["kept", "new"])
def test_a_parent_finishes_its_lots_after_a_restart(runs, cache):
    first, second = Watched(runs / "parent", **BUY), Watched(runs / "parent", **BUY)
    engine = begun(first)
    first.stop()
    assert 0 < (done := net_lots(engine.cache)) < 40
    if cache == "new":
        assert net_lots(begun(second, 200, 70, first.save()).cache) == 40 - done
    else:
        state, _ = first.save(), first.dispose()
        succeed(first, second, state)
        play(engine, market(70, 200))
        assert net_lots(engine.cache) == 40
    assert (second.policy.position, second.policy.stage) == (40, "done")


def test_a_trader_trades_again_after_a_restart(runs):
    first, second = Watched(runs / "trader"), Watched(runs / "trader")
    begun(first), first.stop()
    assert first.policy.position
    cache = begun(second, 150, 72, first.save()).cache
    assert len(cache.orders()) > 3 and second.policy.position == first.policy.position + net_lots(cache)


def test_a_parent_whose_deadline_passed_meanwhile_closes(runs):
    first = Watched(runs / "parent", **BUY)
    begun(first), first.stop()
    (close,) = begun(Watched(runs / "parent", **BUY), 420, 400, first.save()).cache.orders()
    assert int(close.filled_qty) == 40 - first.policy.position


def test_a_parent_whose_open_order_the_cache_lacks_does_not_go_on(runs):
    first, second = Watched(runs / "parent", **BUY), Alarmed(runs / "parent", **BUY)
    first.submit_order = lambda order: None  # the process dies first
    begun(first, 20)
    assert not begun(second, 100, 24, first.save()).cache.orders()
    assert ["may have filled" in str(error) for error in second.errors] == [True]


def test_a_finished_parent_is_not_worked_again(runs):
    first, second = Watched(runs / "parent", **BUY), Watched(runs / "parent", **BUY)
    assert net_lots(begun(first, 200).cache) == 40
    assert not begun(second, 300, 210, first.save()).cache.orders()


def test_fills_have_their_prices(runs):
    strategy = Watched(runs / "parent", **BUY)
    orders = begun(strategy, 200).cache.orders()
    paid = sum(order.avg_px * int(order.filled_qty) for order in orders)
    assert strategy.policy.ledger()["average_price"].tolist() == [pytest.approx(paid / 40, abs=1e-6)]


@pytest.mark.parametrize(("name", "terms"), [("parent", BUY), ("quoter", {})])
def test_a_reset_gives_the_same_run_again(runs, name, terms):
    strategy = Watched(runs / name, **terms)
    engine = engine_with(list(as_deltas(market(0, 100))), strategy)
    engine.run()
    first, strategy.decisions = strategy.decisions, []
    engine.reset()
    if not engine.cache.instrument(ES.id):
        engine.add_instrument(ES)
    engine.run()
    assert len(first) > 30 and strategy.decisions == first


@pytest.mark.parametrize("verb", ["stop", "degrade"])
def test_it_resumes_on_the_book_that_changed_meanwhile(runs, verb):
    strategy, data = Watched(runs / "quoter"), list(as_deltas(market(0, 200)))
    steady = Watched(runs / "quoter")
    engine_with(data, steady).run()
    engine = engine_with(data[:74], strategy)
    engine.run(streaming=True)
    assert engine.cache.orders_open()
    getattr(strategy, verb)()
    play(engine, data[74:150])
    assert not (engine.cache.orders_open() or strategy.policy.open_orders or orders_since(engine, 60))
    strategy.resume()
    play(engine, data[150:])
    assert orders_since(engine, 121) and strategy.policy.position == net_lots(engine.cache)
    assert strategy._books.of_deltas(data[-1]) == steady._books.of_deltas(data[-1]) != []


@pytest.mark.parametrize(("fate", "times"), [("refused", 1), ("refused", 3), ("lost", 1)])
def test_stopping_cancels_again(runs, fate, times):
    strategy = Watched(runs / "quoter")
    engine = begun(strategy)
    resting = engine.cache.orders_open()
    spoil_cancels(engine.kernel, lambda count: fate if count < times else None)
    strategy.stop()
    play(engine, still(range(60, 250, 5)))
    assert {order.status_string() for order in resting} == {"CANCELED"} and not strategy.policy.open_orders


def test_a_fill_that_comes_while_it_is_stopped_counts(runs):
    strategy = Watched(runs / "quoter")
    engine = begun(strategy)
    before = net_lots(engine.cache)
    spoil_cancels(engine.kernel, lambda count: "lost")
    strategy.stop()
    play(engine, market(60, 200))
    assert strategy.policy.position == net_lots(engine.cache) != before


def test_a_halt_that_comes_while_it_is_stopped_counts_and_a_saved_one_ends_at_a_trade(runs):
    strategy, time_ns = Watched(runs / "quoter"), START_NS + 60 * STEP_NS
    engine = begun(strategy)
    strategy.stop()
    engine.kernel.data_engine.process(InstrumentStatus(ES.id, MarketStatusAction.HALT, time_ns, time_ns))
    strategy.resume()
    play(engine, market(61, 100))
    assert not orders_since(engine, 60)
    assert begun(Watched(runs / "quoter"), 150, 100, strategy.save()).cache.orders()


def test_a_backtest_does_not_hide_that_the_policy_has_stopped(runs):
    strategy = Watched(runs / "quoter")
    engine = begun(strategy)
    spoil_cancels(engine.kernel, lambda count: "refused")
    strategy.send(strategy.policy.stop())
    with pytest.raises(foxrl.PolicyStopped, match="still open after 8 cancels"):
        play(engine, still([1000]))


def test_the_hook_hears_of_a_stop_once_and_can_go_on(runs):
    strategy = Alarmed(runs / "quoter")
    engine = begun(strategy)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(strategy, "submit_order", lambda order: deny(strategy, order), raising=False)
        play(engine, market(60, 300))
    assert [type(error) for error in strategy.errors] == [foxrl.PolicyStopped]
    assert not engine.cache.orders_open()
    strategy.policy.reconcile(net_lots(engine.cache))
    play(engine, market(300, 330))
    assert any(order.venue_order_id for order in orders_since(engine, 300))


def deny(strategy, order):
    """The risk engine answers before `submit_order` returns."""
    ids, now_ns = (order.trader_id, order.strategy_id, ES.id, order.client_order_id), order.ts_init
    strategy.cache.add_order(order)
    strategy.msgbus.send("ExecEngine.process", OrderDenied(*ids, "over a limit", UUID4(), now_ns))


def test_a_subclass_s_own_orders_are_not_the_policy_s(runs):
    strategy = Watched(runs / "parent", **BUY)
    engine = begun(strategy)
    strategy.submit_order(strategy.order_factory.market(ES.id, OrderSide.SELL, ES.make_qty(3)))
    play(engine, market(60, 70))
    strategy.stop()
    state, _ = strategy.save(), strategy.dispose()
    second = succeed(strategy, Watched(runs / "parent", **BUY), state)
    play(engine, market(70, 200))
    assert (second.policy.position, net_lots(engine.cache)) == (40, 37)


def test_what_its_orders_did_after_a_crash_comes_from_the_cache(runs):
    first = Watched(runs / "quoter")
    engine = begun(first)
    state, _ = first.save(), crash(first)
    play(engine, market(60, 200))
    second = succeed(first, Watched(runs / "quoter"), state)
    assert second.policy.position == net_lots(engine.cache) != first.policy.position
    assert "duplicate_fill" not in second.policy.warnings
    fills = [event for order in engine.cache.orders() for event in order.events if type(event) is OrderFilled]
    assert (second.policy.blotter()["event"] == "fill").sum() == len(fills)


@pytest.mark.parametrize("has_state", [False, True])
def test_a_trader_cancels_strays_and_takes_the_cache_s_position(runs, has_state):
    first = Watched(runs / "quoter")
    engine = begun(first, 5)
    state = first.save() if has_state else None
    play(engine, market(5, 60))
    crash(first)
    first.submit_order(first.order_factory.market(ES.id, OrderSide.BUY, ES.make_qty(1)))
    play(engine, still([60]))
    strays = engine.cache.orders_open()
    assert strays and net_lots(engine.cache)
    second = succeed(first, Watched(runs / "quoter"), state)
    play(engine, market(64, 100))
    assert all(order.is_closed for order in strays)
    assert min(order.ts_init for order in orders_since(engine, 61)) > max(order.ts_last for order in strays)
    assert second.policy.position == net_lots(engine.cache)


@pytest.mark.parametrize("has_state", [False, True])
def test_a_parent_is_never_worked_twice(runs, has_state):
    first = Watched(runs / "parent", **BUY)
    engine = begun(first, 20)
    state = first.save() if has_state else None
    play(engine, market(20, 60))
    crash(first)
    done, second = net_lots(engine.cache), succeed(first, Alarmed(runs / "parent", **BUY), state)
    play(engine, market(60, 200))
    assert net_lots(engine.cache) == done and ["not worked twice" in str(e) for e in second.errors] == [True]
    second.policy.start(1, 40 - done)
    play(engine, market(200, 400))
    assert net_lots(engine.cache) == 40


@pytest.mark.parametrize("name", ["trader", "quoter"])
def test_a_trader_that_the_last_release_saved_trades_again(runs, name):
    strategy = Watched(runs / name)
    strategy.load({"foxrl": (runs / name / "state.json").read_bytes()})
    saved = strategy.policy.position
    assert strategy.policy.stage == "idle"
    cache = begun(strategy, 150, 70).cache
    assert len(cache.orders()) > 5 and strategy.policy.position == saved + net_lots(cache)


def test_a_parent_that_the_last_release_saved_says_that_it_cannot_go_on(runs, said):
    strategy, state = Watched(runs / "parent", **BUY), {"foxrl": (runs / "parent/state.json").read_bytes()}
    assert not begun(strategy, 150, 70, state).cache.orders()
    assert 0 < strategy.policy.position < 40
    assert f"cannot go on from its position of {strategy.policy.position}" in said()


@pytest.mark.parametrize("state", [{"other": b""}, {"foxrl": b"{"}, {"foxrl": b"[{}, 3]"}])
def test_another_state_is_refused(runs, state):
    with pytest.raises(foxrl.FoxrlError, match="no state that a PolicyStrategy saved"):
        Watched(runs / "trader").on_load(state)


def test_the_config_s_hours_hold(runs):
    strategy = Watched(runs / "quoter", hours="09:00-10:30", timezone="America/New_York")
    assert not begun(strategy).cache.orders()  # it is 11:00 there
    strategy = Watched(runs / "quoter", hours="10:30-12:00", timezone="America/New_York")
    assert begun(strategy).cache.orders()


def test_a_run_without_a_calendar_is_refused(runs):
    with pytest.raises(foxrl.FoxrlError, match="neither a calendar nor hours"):
        begun(Watched(runs / "quoter", calendar=None))
