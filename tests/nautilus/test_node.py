"""In a real TradingNode, with a data client in the same process and the sandbox's execution client."""

import asyncio
import threading
from contextlib import asynccontextmanager
from itertools import count, pairwise

import pytest
from nautilus_trader.adapters.sandbox.config import SandboxExecutionClientConfig
from nautilus_trader.adapters.sandbox.factory import SandboxLiveExecClientFactory
from nautilus_trader.common.providers import InstrumentProvider
from nautilus_trader.config import (
    LiveDataClientConfig,
    LiveExecEngineConfig,
    LiveRiskEngineConfig,
    LoggingConfig,
    TradingNodeConfig,
)
from nautilus_trader.live.data_client import LiveMarketDataClient
from nautilus_trader.live.factories import LiveDataClientFactory
from nautilus_trader.live.node import TradingNode
from nautilus_trader.model.data import InstrumentStatus, TradeTick
from nautilus_trader.model.enums import BookType, MarketStatusAction
from nautilus_trader.model.identifiers import ClientId, Venue
from nautilus_trader.model.objects import Quantity

from benchmarks.in_nautilus import ES, as_deltas
from foxrl.nautilus.timers import LoopTimer
from foxrl.nautilus.venues import usual_book_feed
from tests.nautilus.desk import Alarmed, item_of, net_lots, records, spoil_cancels

MS = 10**6


class Feed(LiveMarketDataClient):
    """As most real clients, it has no depth. It sends a record every 5 ms."""

    async def _connect(self):
        self.asked, self._task = [], None

    async def _disconnect(self):
        if self._task:
            self._task.cancel()

    async def _subscribe_order_book_deltas(self, command):
        self.asked.append((command.book_type, command.depth))
        self._task = asyncio.ensure_future(self._flow())

    async def _subscribe_trade_ticks(self, command):
        self.asked.append("trades")

    async def _subscribe_instrument_status(self, command):
        self.asked.append("status")

    async def _flow(self):
        made = records(157)  # one swing of the price
        items = (item_of(made[at % len(made)], time_ns=self._clock.timestamp_ns()) for at in count())
        for item in as_deltas(items):
            self._handle_data(item)
            await asyncio.sleep(0.005)


@asynccontextmanager
async def running(strategy, state=None, has_sandbox=True):
    class Factory(LiveDataClientFactory):
        @staticmethod
        def create(loop, name, config, msgbus, cache, clock):
            strategy.feed = Feed(
                loop, ClientId(name), ES.id.venue, msgbus, cache, clock, InstrumentProvider()
            )
            return strategy.feed

    sandbox = SandboxExecutionClientConfig(
        venue="GLBX", starting_balances=["1000000000 USD"], base_currency="USD", book_type="L2_MBP"
    )
    config = TradingNodeConfig(
        logging=LoggingConfig(log_level="OFF"),
        data_clients={"GLBX": LiveDataClientConfig()},
        exec_clients={"GLBX": sandbox} if has_sandbox else {},
        exec_engine=LiveExecEngineConfig(reconciliation=False),
        risk_engine=LiveRiskEngineConfig(bypass=True),
        timeout_post_stop=0.05,
    )
    node = TradingNode(config, asyncio.get_running_loop())
    node.add_data_client_factory("GLBX", Factory)
    node.add_exec_client_factory("GLBX", SandboxLiveExecClientFactory)
    node.cache.add_instrument(ES)
    node.trader.add_strategy(strategy)
    node.build()
    if state:
        strategy.load(state)
    task = asyncio.ensure_future(node.run_async())
    try:
        await until(lambda: strategy.is_running or (task.done() and task.result()))
        yield node
    finally:
        await node.stop_async()
        await task


async def until(holds):
    """The limit only keeps a failure from hanging."""
    async with asyncio.timeout(30):
        while not holds():
            await asyncio.sleep(0.005)


class Threaded(Alarmed):
    def __init__(self, run, **terms):
        super().__init__(run, **terms)
        self.threads = set()

    def on_decision(self, decision):
        super().on_decision(decision)
        self.threads.add(threading.current_thread())


def test_a_parent_finishes_in_a_second_node(runs):
    first, second = (Threaded(runs / "parent", side=1, lots=40) for _ in range(2))

    async def lives():
        async with running(first) as node:
            await until(lambda: first.policy.position >= 3)
        done = net_lots(node.cache)
        assert done == first.policy.position
        async with running(second, first.save()) as node:
            await until(lambda: second.policy.stage == "done")
        assert done + net_lots(node.cache) == 40

    asyncio.run(lives())
    assert not (first.errors or second.errors or first.policy.feed_shows_ours)
    assert first.threads == second.threads == {threading.current_thread()}
    assert first.feed.asked == [(BookType.L3_MBO, 0), "status", "trades"]


def test_a_quoter_halts_stops_resumes_and_resets(runs):
    strategy = Threaded(runs / "quoter", book_feed="L2")

    def announce(action):
        now_ns = strategy.clock.timestamp_ns()
        strategy.feed._handle_data(InstrumentStatus(ES.id, MarketStatusAction[action], now_ns, now_ns))

    async def life():
        async with running(strategy) as node:
            cache, policy = node.cache, strategy.policy
            spoil_cancels(
                node.kernel, lambda count: "refused" if count < 2 and not strategy.is_running else None
            )
            for pause, go_on in [
                (lambda: announce("HALT"), lambda: announce("TRADING")),
                (strategy.stop, strategy.resume),
                (strategy.stop, lambda: (strategy.reset(), strategy.start())),
            ]:
                await until(lambda: cache.orders_open() and policy.position)
                pause()
                await until(lambda: not (cache.orders_open() or policy.open_orders))
                assert policy.position == net_lots(cache)
                go_on()
            await until(cache.orders_open)
            strategy.stop()
            await until(lambda: not policy.open_orders)
            assert policy.position == net_lots(cache) and not cache.orders_open()

    asyncio.run(life())
    assert not strategy.errors and strategy.feed.asked == [(BookType.L2_MBP, 0), "trades", "status"]


def test_bad_data_stops_the_policy_and_not_the_node(runs):
    strategy = Threaded(runs / "quoter")

    async def life():
        async with running(strategy) as node:
            await until(node.cache.orders_open)
            trade = item_of(records(4)[3], time_ns=strategy.clock.timestamp_ns())
            terms = trade.price, Quantity(2.5, 1), 1, trade.trade_id, trade.ts_init, trade.ts_init
            node.kernel.msgbus.unsubscribe("data.*.GLBX.*", sandbox_of(node).on_data)  # it refuses them too
            strategy.feed._handle_data(TradeTick(ES.id, *terms))
            await until(lambda: strategy.errors and not node.cache.orders_open())

    asyncio.run(life())
    assert "takes whole lots" in str(strategy.errors[0])


def sandbox_of(node):
    return node.kernel.exec_engine._clients[ClientId("GLBX")]


@pytest.mark.parametrize(("told", "shows"), [(None, True), (False, False)])
def test_any_other_venue_s_feed_shows_our_orders(runs, told, shows):
    strategy = Threaded(runs / "parent", feed_shows_ours=told)
    policy = strategy.policy

    async def life():
        async with running(strategy, has_sandbox=False):
            pass

    asyncio.run(life())
    assert strategy.policy is policy and policy.feed_shows_ours == shows


def test_each_venue_is_asked_for_the_deltas_that_it_has():
    assert [usual_book_feed(Venue(name)) for name in ("XNAS", "OKX", "BYBIT")] == ["L3", "L2", "L2"]


@pytest.mark.parametrize("interval_ms", [0, 100, 600])
@pytest.mark.parametrize("error_ms", [0, -3, 3])
def test_the_timer_ticks_at_each_row_and_every_quarter_second(interval_ms, error_ms):
    """The loop's clock is simulated, and is wrong by `error_ms` over any long wait."""

    class Time:
        now_ns, waiting = 6000 * MS + 1, ()

        def timestamp_ns(self):
            return self.now_ns

        def call_soon_threadsafe(self, call):
            call()

        def call_later(self, seconds, call):
            self.waiting += ((self.now_ns + round(seconds * 1e9) + error_ms * MS * (seconds > 0.01), call),)

    time, ticks = Time(), {}
    timer = LoopTimer(time, time, interval_ms * MS, lambda at: ticks.setdefault(at, time.now_ns))
    timer.start(), timer.stop(), timer.start()
    while time.now_ns < 9100 * MS:
        ((time.now_ns, call),), time.waiting = time.waiting, ()
        call()
    rows = range(6000 * MS, 9000 * MS, interval_ms * MS or 250 * MS)[1:]
    assert all(0 < ticks[row] - row <= 4 * MS for row in rows)
    assert max(later - earlier for earlier, later in pairwise(ticks)) <= 250 * MS
