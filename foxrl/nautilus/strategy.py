"""The strategy: it feeds a policy, and follows NautilusTrader's life cycle."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterable
from typing import Any

from nautilus_trader.common.component import LiveClock
from nautilus_trader.config import StrategyConfig
from nautilus_trader.model.enums import BookType
from nautilus_trader.model.identifiers import InstrumentId
from nautilus_trader.trading.strategy import Strategy

from foxrl.api import load_policy
from foxrl.deploy.decisions import Decision, Request
from foxrl.errors import FoxrlError
from foxrl.nautilus.books import Book, Books
from foxrl.nautilus.gateway import Gateway
from foxrl.nautilus.memory import Memory, packed, unpacked
from foxrl.nautilus.records import book_record, is_trading, status_record, trade_record
from foxrl.nautilus.recovery import Recovery
from foxrl.nautilus.timers import BacktestTimer, LoopTimer
from foxrl.nautilus.venues import check_instrument, is_sandbox, usual_book_feed

log = logging.getLogger(__name__)


class PolicyConfig(StrategyConfig, frozen=True):  # type: ignore[call-arg]
    """With a `side`, the strategy begins a parent order when it starts. docs/nautilus.md has the rest."""

    run: str
    instrument_id: InstrumentId
    stale_after: str | None = None
    seed: int = 0
    side: int | None = None
    lots: int | float | None = None
    deadline: int | str | None = None
    limit_price: float | None = None
    feed_shows_ours: bool | None = None
    calendar: str | None = None
    hours: str | None = None
    timezone: str | None = None
    symbol: str | None = None
    settings: tuple[str, ...] = ()
    book_feed: str | None = None


class PolicyStrategy(Strategy):
    """Feeds `policy` books, trades and halts, sends its requests, and reports what becomes of them.

    It listens on the message bus, since a stopped strategy's `on_` methods are not called.
    Hold `lock` to call the policy from another thread.
    """

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__(config)
        if config.book_feed not in (None, "L2", "L3", "depth"):
            raise FoxrlError(f'book_feed={config.book_feed!r} is not possible. It is "L2", "L3" or "depth".')
        self.lock = threading.RLock()
        names = (
            "seed",
            "stale_after",
            "feed_shows_ours",
            "calendar",
            "hours",
            "timezone",
            "symbol",
            "settings",
        )
        self.policy = load_policy(config.run, paper=False, **{name: getattr(config, name) for name in names})
        if config.side:
            self.policy.start(config.side, config.lots, config.deadline, config.limit_price)
        self._first_state = self.policy.save()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._timer: BacktestTimer | LoopTimer | None = None
        self._books: Books | None = None
        self._status: tuple[bool, int] | None = None  # whether it trades, and since when
        self._missed_book: Book | None = None  # the last that came while it was stopped
        self._is_awake = self._owes_trades = False
        self._book_count = 0
        self._remember(Memory())

    def signals(self) -> dict[str, Any]:
        """Override it to give `alpha_logit` and `features`, if the policy was trained with them."""
        return {}

    def on_decision(self, decision: Decision) -> None:
        """Override it to see each decision, before its requests are sent."""

    def on_policy_stopped(self, error: FoxrlError) -> None:
        """Override it to raise an alarm, or to go on. The error is logged, and the cancels are sent."""
        if not self._is_live:
            raise error

    def send(self, requests: Iterable[Request]) -> None:
        """Such as those of `policy.stop()`."""
        with self.lock:
            self._gateway.send(requests)

    # The life cycle

    def register_executor(self, loop: asyncio.AbstractEventLoop, executor: Any) -> None:
        super().register_executor(loop, executor)
        self._loop = loop

    def on_start(self) -> None:
        with self.lock:
            instrument_id = self.config.instrument_id
            check_instrument(
                self.cache.instrument(instrument_id),
                instrument_id,
                self.policy.tick_size,
                self.policy.lot_size,
            )
            if self.config.feed_shows_ours is None:
                self.policy.feed_shows_ours = self._is_live and not is_sandbox(
                    self.msgbus, instrument_id.venue
                )
            self._timer = self._timer or self._new_timer()
            self._subscribe()
            self._wake()

    def on_resume(self) -> None:
        with self.lock:
            self._wake()

    def on_stop(self) -> None:
        """Cancels the policy's orders. Its position and its parent order stay."""
        self._rest()

    def on_degrade(self) -> None:
        self._rest()

    def on_fault(self) -> None:
        self._rest()

    def on_reset(self) -> None:
        with self.lock:
            if self._timer:
                self._timer.stop()
            self.policy.restore(self._first_state)
            self._remember(Memory())
            if not self._is_live:  # a live feed goes on, and sends no new snapshot
                self._books = self._status = self._missed_book = None

    def on_dispose(self) -> None:
        if self._timer:
            self._timer.stop()
            for topic, handler in self._handlers().items():
                self.msgbus.unsubscribe(topic, handler)

    def on_save(self) -> dict[str, bytes]:
        with self.lock:
            memory = self._gateway.memory
            if self._recovery.is_done:
                memory.net_lots, memory.saved_ns = self._recovery.net_lots(), self.clock.timestamp_ns()
            return packed(self.policy.save(), memory)

    def on_load(self, state: dict[str, bytes]) -> None:
        with self.lock:
            saved, memory = unpacked(state)
            self.policy.restore(saved)
            self._remember(memory)
            self._doubts_halt = True
            if self._is_awake:
                self._wake()

    @property
    def _is_live(self) -> bool:
        return isinstance(self.clock, LiveClock)

    def _remember(self, memory: Memory) -> None:
        self._gateway = Gateway(self, self.policy, self._guarded, memory)
        self._recovery = Recovery(self, self.policy, self._gateway)
        self._error: FoxrlError | None = None  # the last
        self._doubts_halt = False

    def _new_timer(self) -> BacktestTimer | LoopTimer:
        if not self._is_live:
            return BacktestTimer(self.clock, f"{self.id}-foxrl", self.policy.interval_ns, self._on_timer)
        try:
            loop = self._loop or asyncio.get_running_loop()
        except RuntimeError:
            raise FoxrlError("Start a strategy that was added to a running node from its loop.") from None
        return LoopTimer(self.clock, loop, self.policy.interval_ns, self._on_timer)

    def _handlers(self) -> dict[str, Callable[[Any], None]]:
        name = f"{self.config.instrument_id.venue}.{self.config.instrument_id.symbol}"
        return {
            f"data.book.deltas.{name}": self._on_deltas,
            f"data.book.depth.{name}": self._on_depth,
            f"data.trades.{name}": self._on_trade,
            f"data.status.{name}": self._on_status,
            f"events.order.{self.id}": self._on_order_event,
            f"events.system.{self.id}": self._on_state_changed,
        }

    def _subscribe(self) -> None:
        instrument_id, feed = self.config.instrument_id, self.config.book_feed
        if self._is_live:  # only one kind: in 1.221, to ask a client for depth that it lacks ends the node
            feed = feed or usual_book_feed(instrument_id.venue)
        self._books = self._books or Books(of_levels=feed == "L2")
        self._books.adopt(self.cache.order_book(instrument_id))
        if feed != "depth":
            book_type = BookType.L3_MBO if feed == "L3" else BookType.L2_MBP
            self.subscribe_order_book_deltas(instrument_id, book_type, managed=False)
        if feed in (None, "depth"):
            self.subscribe_order_book_depth(instrument_id, depth=10, managed=False)
        # Databento's orders come with the trades. Asked before they flow, it opens a second stream of trades.
        self._owes_trades = self._is_live and feed == "L3"
        if not self._owes_trades:
            self.subscribe_trade_ticks(instrument_id)
        self.subscribe_instrument_status(instrument_id)
        # A subclass sees data before the policy, for its signals, and an order's event after it.
        for topic, handler in self._handlers().items():
            self.msgbus.subscribe(topic, handler, int(topic.startswith("events")))

    def _wake(self) -> None:
        """The policy catches up while it is paused, so it sends no order for a time that has passed."""
        assert self._timer
        self._is_awake = False
        self._timer.start()
        self._pause()
        self._gateway.catch_up()
        if self._status:
            self._feed(status_record, *self._status)
        if book := self._missed_book:
            self._missed_book = None
            self._feed_book(book)
        self._act(self._guarded(self.policy.tick, self.clock.timestamp_ns() - 1))
        self._is_awake = True
        self._go_on()

    def _go_on(self) -> None:
        if not self._recovery.is_done:
            self._guarded(self._recovery.advance)
        if self._is_awake and self._recovery.is_done:
            self.policy.resume()

    def _rest(self) -> None:
        with self.lock:
            self._is_awake = False
            if self._timer:  # else it never started
                self._pause()

    def _pause(self) -> None:
        self.send(self._guarded(self.policy.pause) or ())

    # What comes in

    def _on_deltas(self, deltas: Any) -> None:
        with self.lock:
            if self._books and self.config.book_feed != "depth":
                self._on_books(self._books.of_deltas(deltas))

    def _on_depth(self, depth: Any) -> None:
        with self.lock:
            if self._books:
                self._on_books(self._books.of_depth(depth))

    def _on_books(self, books: list[Book]) -> None:
        if self._owes_trades:
            self._owes_trades = False
            self.subscribe_trade_ticks(self.config.instrument_id)
        for book in books:
            if self._is_awake:
                self._feed_book(book)
            else:
                self._missed_book = book

    def _on_trade(self, tick: Any) -> None:
        with self.lock:
            if self._is_awake:
                if self._doubts_halt and not self._status:  # a saved halt may have ended unseen
                    self._doubts_halt = False
                    self._feed(status_record, True, tick.ts_init)
                self._feed(trade_record, tick, self.policy.lot_size)

    def _on_status(self, status: Any) -> None:
        with self.lock:
            if (is_open := is_trading(status)) is not None:
                self._status = is_open, status.ts_init
                if self._is_awake:
                    self._feed(status_record, *self._status)

    def _on_order_event(self, event: Any) -> None:
        with self.lock:
            self._gateway.on_event(event)

    def _on_state_changed(self, event: Any) -> None:
        """A backtest's timers are cancelled after `on_stop`, but a cancel may need another try."""
        with self.lock:
            if self._timer and self.policy.open_orders:
                self._timer.start()

    def _on_timer(self, now_ns: int) -> None:
        with self.lock:
            if self._is_awake or self.policy.open_orders:
                self._act(self._guarded(self.policy.tick, now_ns))
            elif self._timer:
                self._timer.stop()
            if self._is_awake and not self._recovery.is_done:
                self._go_on()

    def _feed_book(self, book: Book) -> None:
        self._book_count += 1
        self._feed(book_record, *book, self._book_count, self.policy.lot_size)

    def _feed(self, record_of: Callable[..., bytes], *terms: Any) -> None:
        self._act(self._guarded(lambda: self.policy.feed(record_of(*terms), **self.signals())))

    def _act(self, decision: Decision | None) -> None:
        if decision:
            self._gateway.due.extend(decision.requests)  # ahead of any that the hook sends
            try:
                self.on_decision(decision)
            finally:
                self._gateway.send()

    def _guarded(self, call: Callable[..., Any], *terms: Any) -> Any:
        """An error that reached a live engine would end the process, with orders resting."""
        try:
            return call(*terms)
        except FoxrlError as error:
            if error is self._error:  # the hook has raised it
                raise
            if self.policy.is_active or str(error) != str(self._error):
                self._give_up(error)
            return None

    def _give_up(self, error: FoxrlError) -> None:
        self._error = error
        self.log.error(str(error))
        if self.policy.stage == "failed":
            self._pause()
            if self._is_awake and self._recovery.is_done:
                self.policy.resume()  # it only cancels, until the user reconciles it
        else:
            log.error("%s The policy has stopped, with a position of %s.", error, self.policy.position)
            self.send(self._guarded(self.policy.stop) or ())
        self.on_policy_stopped(error)
