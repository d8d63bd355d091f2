"""A trained policy that takes MBP-10 or MBO records one at a time. docs/live.md is its guide."""

import hashlib
import json
from collections.abc import Hashable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import zstandard
from pydantic import TypeAdapter

from foxrl.config.durations import duration_ns
from foxrl.deploy.decider import Decider
from foxrl.deploy.decisions import Decision, Request
from foxrl.deploy.inputs import NO_SIGNALS
from foxrl.deploy.parents import Deadline
from foxrl.deploy.real_decider import RealDecider
from foxrl.deploy.saving import restore, saved
from foxrl.deploy.states import Stage
from foxrl.deploy.trained import Trained
from foxrl.deploy.units import Units
from foxrl.errors import FoxrlError
from foxrl.market.records import NANO
from foxrl.market.streaming import ClockWentBack
from foxrl.upgrade import upgraded_live_state

if TYPE_CHECKING:
    from pandas import DataFrame

STATE_FORMAT = 2
_BOOK = TypeAdapter(tuple[int | None, int | None])


class LivePolicy:
    """With an `instrument_id` or a `publisher_id`, other books' records are passed over.

    All sizes are in the data's own unit, and multiples of `lot_size`.
    """

    def __init__(
        self,
        trained: Trained,
        instrument_id: int | None,
        publisher_id: int | None,
        seed: int,
        paper: bool,
        stale_after: str | None,
        feed_shows_ours: bool | None,
    ) -> None:
        try:
            stale_ns = (
                round(trained.feed.max_gap_s * NANO) if stale_after is None else duration_ns(stale_after)
            )
        except ValueError as error:
            raise FoxrlError(f"stale_after={stale_after!r} is not possible. {error}.") from None
        self.instrument_id, self.publisher_id = instrument_id, publisher_id
        self.tick_size, self._sha256 = trained.feed.tick_nano / NANO, trained.sha256
        self._units = Units(trained.feed.lot_size, trained.feed.tick_nano, trained.sessions.zone)
        self.lot_size = self._units.size(1)
        self.has_parent = bool(trained.sim_config.mandate.opening_lots)
        self._afresh = partial(Decider if paper else RealDecider, trained, seed, stale_ns)
        self._decider: Decider = self._afresh()
        self.feed_shows_ours = not paper if feed_shows_ours is None else feed_shows_ours
        self.interval_ns = self._decider.stream.interval_ns  # between rows; 0 if they are counted in events

    @property
    def feed_shows_ours(self) -> bool:
        return self._decider.stream.screen is not None

    @feed_shows_ours.setter
    def feed_shows_ours(self, shows: bool) -> None:
        if shows and not isinstance(self._decider, RealDecider):
            raise FoxrlError("No feed shows orders on paper. Leave out feed_shows_ours, or set paper=False.")
        self._decider.stream.screen = self._real.own_orders.screen if shows else None

    @property
    def position(self) -> float:
        """Positive when bought. For a parent order, what is done of it."""
        return self._units.size(self._decider.position)

    @property
    def open_orders(self) -> tuple[int, ...]:
        """The ids of those that may still fill."""
        return tuple(self._decider.account.open) if isinstance(self._decider, RealDecider) else ()

    @property
    def stage(self) -> str:
        """idle, waiting, working, closing, done or failed."""
        return self._decider.stage.value

    @property
    def is_active(self) -> bool:
        """Whether an episode is due or running, or a real close is unfinished."""
        stage, is_real = self._decider.stage, isinstance(self._decider, RealDecider)
        return stage in (Stage.WAITING, Stage.WORKING) or (
            stage is Stage.CLOSING and (is_real or not self.has_parent)
        )

    @property
    def is_stale(self) -> bool:
        return self._decider.is_stale

    @property
    def unusual_inputs(self) -> tuple[str, ...]:
        """Those whose recent values are far from what they were in training."""
        return self._decider.inputs.unusual

    @property
    def warnings(self) -> dict[str, int]:
        """How many there have been of each kind."""
        return dict(self._decider.warnings.counts)

    def start(
        self,
        side: int = 1,
        lots: float | None = None,
        deadline: Deadline | None = None,
        limit_price: float | None = None,
    ) -> None:
        """Begins an episode at the next row. A parent order buys with +1, and sells with -1.

        By default its `lots` and `deadline` are the most in training.
        """
        decider, count = self._decider, self._units.lots(lots, "lots")
        decider.start(decider.parents.checked(side, count, deadline, limit_price, decider.stream.now_ns))

    def stop(self) -> tuple[Request, ...]:
        """Ends the episode without a close, and gives the cancels to send. Only `start` begins another."""
        self._decider.stop()
        return self._requests()

    def pause(self) -> tuple[Request, ...]:
        """Gives the cancels to send. The episode's time runs on, but no order goes out until `resume`."""
        self._decider.pause()
        return self._requests()

    def resume(self) -> None:
        self._decider.is_paused = False

    def feed(
        self, record: Any, *, alpha_logit: float | None = None, features: Mapping[str, float] | None = None
    ) -> Decision | None:
        """A decision if the record completes a row, or if a request has become due."""
        decider = self._decider
        signals = decider.inputs.checked(alpha_logit, features or {})
        try:
            decider.stream.push(
                self._units.record(record, decider.stream), self.instrument_id, self.publisher_id
            )
        except ClockWentBack as error:
            if not isinstance(decider, RealDecider):
                raise
            decider.account.trouble = str(error)
        return self._units.decision(decider.catch_up(signals))

    def tick(
        self, now_ns: int, *, alpha_logit: float | None = None, features: Mapping[str, float] | None = None
    ) -> Decision | None:
        """Lets time pass without a record. What it is not given stays as it was."""
        decider = self._decider
        signals = decider.signals or NO_SIGNALS
        if alpha_logit is not None or features:
            signals = decider.inputs.checked(
                signals.alpha_logit if alpha_logit is None else alpha_logit, features or signals.features
            )
        decider.stream.tick(now_ns)
        return self._units.decision(decider.catch_up(signals))

    # Each report gives the requests that it sets free, such as an order that waited for a cancel.

    def filled(
        self, order_id: int | str, lots: float, fill_id: Hashable | None = None, price: float | None = None
    ) -> tuple[Request, ...]:
        """`lots` are those of this fill alone. With the exchange's `fill_id`, a repeat is recognised."""
        self._real.account.filled(order_id, self._reported(lots), fill_id, price)
        return self._requests()

    def busted(self, order_id: int | str, lots: float, fill_id: Hashable) -> tuple[Request, ...]:
        """The exchange has taken that fill back."""
        self._real.account.busted(order_id, self._reported(lots), fill_id)
        return self._requests()

    def cancelled(self, order_id: int | str, filled_lots: float | None = None) -> tuple[Request, ...]:
        """Also for an order that expired, and for the rest of a market order.

        `filled_lots` are all that the order has had. They make up for a fill whose report is late or lost.
        """
        self._real.account.answered(order_id, "cancel", self._reported(filled_lots))
        return self._requests()

    def rejected(self, order_id: int | str) -> tuple[Request, ...]:
        self._real.account.answered(order_id, "rejection")
        return self._requests()

    def cancel_rejected(self, order_id: int | str, filled_lots: float | None = None) -> tuple[Request, ...]:
        self._real.refused(order_id, self._reported(filled_lots))
        return self._requests()

    def reconcile(self, position: float) -> None:
        """Says that the exchange has this position and none of the policy's orders."""
        self._real.reconcile(self._units.lots(position, "position"))

    def blotter(self) -> "DataFrame":
        """Every order, fill and cancel, with the columns of a run's blotter."""
        self._decider.settle()
        return self._decider.ledger.blotter()

    def ledger(self) -> "DataFrame":
        """A row for each episode, with its average price, shortfall and profit."""
        self._decider.settle()
        return self._decider.ledger.totals()

    def clear_ledger(self) -> None:
        """Forgets all episodes but the last, which keeps the saved state small."""
        self._decider.ledger.clear()

    def save(self) -> dict[str, Any]:
        """All that it remembers, as plain data that JSON can hold."""
        state = {
            "format": STATE_FORMAT,
            "policy": self._sha256,
            "paper": not isinstance(self._decider, RealDecider),
        }
        state |= {"book": list(_BOOK.validate_python((self.instrument_id, self.publisher_id)))}
        state |= {"memory": saved(self._decider)}
        return state | {"checksum": _checksum(state)}

    def restore(self, state: Mapping[str, Any]) -> None:
        """From what `save` gave. Then feed it the records that came after that."""
        if not isinstance(state, Mapping) or state.get("format") not in range(1, STATE_FORMAT + 1):
            raise FoxrlError(f"This is no state of format 1 to {STATE_FORMAT}, as policy.save() gives it.")
        if state.get("checksum") != _checksum({key: state[key] for key in state if key != "checksum"}):
            raise FoxrlError("This state has changed since it was saved. Its integers need all of 64 bits.")
        if state.get("policy") != self._sha256:
            raise FoxrlError("This state was saved by another policy. Load the run that saved it.")
        if state.get("paper") == isinstance(self._decider, RealDecider):
            raise FoxrlError(f"This state was saved with paper={state['paper']}. Load the policy with that.")
        decider = self._afresh()  # so that a refused state changes nothing
        try:
            state = upgraded_live_state(state)
            restore(decider, state["memory"])
            self.instrument_id, self.publisher_id = _BOOK.validate_python(state["book"])
        except (ValueError, TypeError, LookupError, AttributeError, zstandard.ZstdError) as error:
            raise FoxrlError(f"This state cannot be restored: {error}.") from error
        shows_ours, self._decider = self.feed_shows_ours, decider
        self.feed_shows_ours = shows_ours

    def _reported(self, size: Any) -> Any:
        """A real fill of a part of a lot cannot be counted, so it stops the policy."""
        try:
            return self._units.lots(size, "lots")
        except FoxrlError as error:
            self._real.fail(f"A report cannot be counted: {error}")
            raise

    def _requests(self) -> tuple[Request, ...]:
        return self._units.requests(self._decider.requests())

    @property
    def _real(self) -> RealDecider:
        if not isinstance(self._decider, RealDecider):
            raise FoxrlError("This policy trades on paper, so it takes no reports. Load it with paper=False.")
        return self._decider


def _checksum(state: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(state, sort_keys=True, default=repr).encode()).hexdigest()
