"""Runs a foxrl policy in NautilusTrader, which sends the orders. It needs the `nautilus` extra."""

import json
import os
from collections.abc import Iterable
from typing import Any

import databento
import numpy as np

from foxrl.api import load_policy
from foxrl.deploy.decisions import Decision, MultiOrderDecision, Request
from foxrl.errors import FoxrlError
from foxrl.files import user_path
from foxrl.market.blocks import shows_book_before_fill
from foxrl.market.records import F_LAST, NANO, UNDEFINED_PRICE, blank_records

try:
    from nautilus_trader.adapters.databento.loaders import DatabentoDataLoader
    from nautilus_trader.config import StrategyConfig
    from nautilus_trader.model.data import OrderBookDepth10, TradeTick
    from nautilus_trader.model.enums import AggressorSide, OrderSide, TimeInForce
    from nautilus_trader.model.identifiers import ClientOrderId, InstrumentId, TradeId
    from nautilus_trader.model.objects import FIXED_PRECISION
    from nautilus_trader.trading.strategy import Strategy
except ImportError as error:
    raise ImportError(f"foxrl.nautilus needs NautilusTrader: pip install '.[nautilus]' ({error})") from error

__all__ = ["PolicyConfig", "PolicyStrategy", "load_mbp10"]

_RAW_A_NANO = 10 ** (FIXED_PRECISION - 9)
_AGGRESSORS = {b"B": AggressorSide.BUYER, b"A": AggressorSide.SELLER, b"N": AggressorSide.NO_AGGRESSOR}
_LETTERS = {side: letter for letter, side in _AGGRESSORS.items()}
_TIMER_NS = NANO // 4  # where rows are counted in events, it only serves deadlines and a stale feed


class PolicyConfig(StrategyConfig, frozen=True):  # type: ignore[call-arg]
    """With a `side`, the strategy begins a parent order when it starts. The rest are as in docs/live.md."""

    run: str
    instrument_id: InstrumentId
    stale_after: str | None = None
    seed: int = 0
    side: int | None = None
    lots: int | None = None
    deadline: int | str | None = None
    limit_price: float | None = None


class PolicyStrategy(Strategy):
    """Feeds `policy` ten-level books and trades, sends its requests, and reports what becomes of them."""

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__(config)
        self.policy = load_policy(config.run, seed=config.seed, paper=False, stale_after=config.stale_after)
        if config.side:
            self.policy.start(config.side, config.lots, config.deadline, config.limit_price)
        self._record = blank_records(1)
        self._order_ids: dict[str, int] = {}  # the policy's, by NautilusTrader's
        self._names: dict[int, str] = {}

    def signals(self) -> dict[str, Any]:
        """Override it to give `alpha_logit` and `features`, if the policy was trained with them."""
        return {}

    def on_decision(self, decision: Decision | MultiOrderDecision) -> None:
        """Override it to see each decision, before its requests are sent."""

    def send(self, requests: Iterable[Request]) -> None:
        """Such as those of `policy.stop()`."""
        for kind, order_id, side, lots, price in requests:
            if kind == "cancel":
                order = self.cache.order(ClientOrderId(self._names[order_id]))
                if not order.is_closed:
                    self.cancel_order(order)
                continue
            instrument, time_in_force = (
                self._instrument,
                TimeInForce.GTC if kind == "limit" else TimeInForce.IOC,
            )
            terms = instrument.id, OrderSide.BUY if side > 0 else OrderSide.SELL, instrument.make_qty(lots)
            order = (
                self.order_factory.market(*terms, time_in_force=time_in_force)
                if price is None
                else self.order_factory.limit(
                    *terms, instrument.make_price(price), time_in_force=time_in_force
                )
            )
            name = self._names[order_id] = order.client_order_id.value
            self._order_ids[name] = order_id
            self.submit_order(order)

    def on_start(self) -> None:
        instrument_id = self.config.instrument_id
        if (instrument := self.cache.instrument(instrument_id)) is None:
            raise FoxrlError(f"NautilusTrader knows no instrument {instrument_id}. Add it first.")
        if not np.isclose(float(instrument.price_increment), self.policy.tick_size, rtol=1e-9, atol=0):
            raise FoxrlError(
                f"{instrument_id} has a tick of {instrument.price_increment}, and the policy was trained on "
                f"one of {self.policy.tick_size:g}."
            )
        self._instrument = instrument
        self.subscribe_order_book_depth(instrument_id, depth=10)
        self.subscribe_trade_ticks(instrument_id)
        # A nanosecond after each of the clock's rows, when all data of that time has come.
        interval_ns = self.policy.interval_ns or _TIMER_NS
        start_ns = (self.clock.timestamp_ns() - 1) // interval_ns * interval_ns + 1
        self.clock.set_timer_ns(f"{self.id}-foxrl", interval_ns, start_ns, 0, self._on_timer)

    def on_stop(self) -> None:
        """Cancels the policy's orders. Its position stays."""
        self.send(self.policy.stop())

    def on_save(self) -> dict[str, bytes]:
        return {"foxrl": json.dumps([self.policy.save(), self._order_ids]).encode()}

    def on_load(self, state: dict[str, bytes]) -> None:
        saved, self._order_ids = json.loads(state["foxrl"])
        self._names = {order_id: name for name, order_id in self._order_ids.items()}
        self.policy.restore(saved)

    def on_order_book_depth(self, depth: OrderBookDepth10) -> None:
        levels = self._record["levels"][0]
        for side, orders in enumerate((depth.bids, depth.asks)):
            sizes = [int(order.size) for order in orders]
            prices = [order.price.raw // _RAW_A_NANO for order in orders]
            levels["size"][:, side] = sizes
            levels["price"][:, side] = [price * bool(size) for price, size in zip(prices, sizes, strict=True)]
        self._feed(depth.ts_init, b"M", b"N", depth.flags, UNDEFINED_PRICE, 0)

    def on_trade_tick(self, tick: TradeTick) -> None:
        self._feed(
            tick.ts_init,
            b"T",
            _LETTERS[tick.aggressor_side],
            0,
            tick.price.raw // _RAW_A_NANO,
            int(tick.size),
        )

    def on_order_filled(self, event: Any) -> None:
        self.send(self.policy.filled(self._id_of(event), int(event.last_qty), event.trade_id.value))

    def on_order_canceled(self, event: Any) -> None:
        self.send(self.policy.cancelled(self._id_of(event)))

    def on_order_expired(self, event: Any) -> None:
        self.send(self.policy.cancelled(self._id_of(event)))

    def on_order_rejected(self, event: Any) -> None:
        self.send(self.policy.rejected(self._id_of(event)))

    def on_order_denied(self, event: Any) -> None:
        self.send(self.policy.rejected(self._id_of(event)))

    def on_order_cancel_rejected(self, event: Any) -> None:
        self.send(self.policy.cancel_rejected(self._id_of(event)))

    def _id_of(self, event: Any) -> int:
        """No order has 0, so the policy counts a report on another's as unknown."""
        return self._order_ids.get(event.client_order_id.value, 0)

    def _on_timer(self, event: Any) -> None:
        self._act(self.policy.tick(event.ts_event - 1))

    def _feed(self, *fields: Any) -> None:
        self._record[["ts_recv", "action", "side", "flags", "price", "size"]] = fields
        self._act(self.policy.feed(self._record, **self.signals()))

    def _act(self, decision: Decision | MultiOrderDecision | None) -> None:
        if decision:
            self.on_decision(decision)
            self.send(decision.requests)


def load_mbp10(path: str | os.PathLike[str], instrument: Any, vendor_id: int | None = None) -> list[Any]:
    """A DBN file's finished books, with the trades that NautilusTrader's own loader leaves out.

    `vendor_id` is Databento's instrument_id, for a file of several instruments.
    """
    file = user_path(os.fspath(path))
    store = databento.DBNStore.from_file(file)
    if store.schema != "mbp-10":
        raise FoxrlError(f"{file} holds {store.schema} records, and load_mbp10 needs mbp-10.")
    records = store.to_ndarray()
    is_ours = (records["instrument_id"] == vendor_id) | (vendor_id is None)
    books = np.unique(records[["instrument_id", "publisher_id"]][is_ours]).tolist()
    if len(books) != 1:
        raise FoxrlError(
            f"{file} has {len(books)} such books, as (instrument, publisher) {books[:8]}. "
            "Choose one with vendor_id=, in a file of one publisher."
        )
    depths = DatabentoDataLoader().from_dbn_file(file, instrument.id, instrument.price_precision)
    fields, data = records[["action", "side", "flags", "price", "size"]].tolist(), []
    for at in np.flatnonzero(is_ours):
        (action, side, flags, price, size), depth = fields[at], depths[at]
        is_trade = action == b"T" and size and price != UNDEFINED_PRICE
        if is_trade:
            terms = instrument.make_price(price / NANO), instrument.make_qty(size), _AGGRESSORS[side]
            data.append(TradeTick(instrument.id, *terms, TradeId(str(at)), depth.ts_event, depth.ts_init))
        if flags & F_LAST and not (is_trade and side != b"N" and shows_book_before_fill(books[0][1])):
            data.append(depth)
    return data
