"""A trained policy that takes MBP-10 or MBO records one at a time. docs/live.md is its guide."""

import hashlib
import json
import os
from collections.abc import Hashable, Mapping
from typing import Any

from foxrl.config.durations import duration_ns
from foxrl.deploy.decider import Decider
from foxrl.deploy.decisions import Account, Decision, MultiOrderDecision, Order, Request
from foxrl.deploy.episode import bounds_of_parent
from foxrl.deploy.inputs import NO_SIGNALS, GivenSignals
from foxrl.deploy.orders import Closing, OrderTracker, Sent
from foxrl.deploy.parents import Deadline, LiveParent
from foxrl.deploy.saving import plain, restored
from foxrl.deploy.trained import Trained
from foxrl.errors import FoxrlError
from foxrl.files import user_path
from foxrl.market.records import NANO
from foxrl.market.tape import Moment
from foxrl.upgrade import RENAMED_IN_LIVE_STATES

STATE_FORMAT = 1
_RECORDS = {
    record.__name__: record
    for record in (Account, Closing, Moment, MultiOrderDecision, Order, LiveParent, Sent, GivenSignals)
}
_RECORDS |= {earlier: _RECORDS[name] for earlier, name in RENAMED_IN_LIVE_STATES.items()}


class LivePolicy:
    """With an `instrument_id` or a `publisher_id`, other books' records are passed over."""

    def __init__(
        self,
        run: str | os.PathLike[str],
        instrument_id: int | None = None,
        publisher_id: int | None = None,
        seed: int = 0,
        paper: bool = True,
        stale_after: str | None = None,
    ) -> None:
        trained = Trained(user_path(os.fspath(run)).absolute())
        try:
            stale_ns = (
                round(trained.feed.max_gap_s * NANO) if stale_after is None else duration_ns(stale_after)
            )
        except ValueError as error:
            raise FoxrlError(f"stale_after={stale_after!r} is not possible. {error}.") from None
        self.instrument_id, self.publisher_id = instrument_id, publisher_id
        self.tick_size = trained.feed.tick_nano / NANO
        self._decider, self._sha256 = Decider(trained, seed, paper, stale_ns), trained.sha256
        self.interval_ns = self._decider.stream.interval_ns  # between rows; 0 if they are counted in events

    @property
    def position(self) -> int:
        """In lots, positive when bought. For a parent order, what is done of it."""
        decider = self._decider
        return decider.tracker.position if decider.tracker else decider.episode.position

    @property
    def open_orders(self) -> tuple[int, ...]:
        """The ids of those that may still fill."""
        return tuple(self._decider.tracker.open) if self._decider.tracker else ()

    @property
    def is_active(self) -> bool:
        """Whether an episode is running or due. After a parent's close it is not, until `start`."""
        return self._decider.episode.is_open or self._decider.due is not None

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
        lots: int | None = None,
        deadline: Deadline | None = None,
        limit_price: float | None = None,
    ) -> None:
        """Begins an episode at the next row. A parent order buys with +1, and sells with -1.

        By default its `lots` and `deadline` are the most in training.
        """
        decider, tracker = self._decider, self._decider.tracker
        if tracker and tracker.open:
            raise FoxrlError(
                f"The orders {list(tracker.open)} are still open. Call policy.stop(), send its cancels, and "
                "report what becomes of those orders first."
            )
        parent = decider.parents.checked(side, lots, deadline, limit_price, decider.stream.now_ns)
        self.stop()
        decider.due = parent
        if tracker and parent.lots:
            tracker.reset(0, bounds_of_parent(side * parent.lots))

    def stop(self) -> tuple[Request, ...]:
        """Ends the episode without a close, and gives the cancels to send. Only `start` begins another."""
        decider = self._decider
        decider.episode.is_open, decider.due = False, None
        decider.decisions.clear()
        return tuple(decider.tracker.withdraw(ends_closing=True)) if decider.tracker else ()

    def feed(
        self,
        record: Any,
        account: Account | None = None,
        alpha_logit: float | None = None,
        features: Mapping[str, float] | None = None,
    ) -> Decision | MultiOrderDecision | None:
        """A decision if the record completes a row. On paper, an `account` replaces the simulator's."""
        decider = self._decider
        signals, account = decider.inputs.checked(alpha_logit, features or {}), self._given(account)
        decider.stream.push(record, self.instrument_id, self.publisher_id)
        return _shown(decider.catch_up(account, signals))

    def tick(
        self,
        now_ns: int,
        account: Account | None = None,
        alpha_logit: float | None = None,
        features: Mapping[str, float] | None = None,
    ) -> Decision | MultiOrderDecision | None:
        """Lets time pass without a record. What it is not given stays as it was."""
        decider = self._decider
        signals, account = decider.signals or NO_SIGNALS, self._given(account)
        if alpha_logit is not None or features:
            signals = decider.inputs.checked(
                signals.alpha_logit if alpha_logit is None else alpha_logit, features or signals.features
            )
        decider.stream.tick(now_ns)
        return _shown(decider.catch_up(decider.account if account is None else account, signals))

    # Each report gives the requests that it sets free, such as an order that waited for a cancel.

    def filled(self, order_id: int, lots: int, fill_id: Hashable | None = None) -> tuple[Request, ...]:
        """`lots` are those of this fill alone. With the exchange's `fill_id`, a repeat is recognised."""
        return tuple(self._tracker.filled(order_id, lots, fill_id))

    def cancelled(self, order_id: int) -> tuple[Request, ...]:
        """Also for an order that expired, and for the rest of a market order."""
        return tuple(self._tracker.gone(order_id, "cancel"))

    def rejected(self, order_id: int) -> tuple[Request, ...]:
        return tuple(self._tracker.gone(order_id, "reject"))

    def cancel_rejected(self, order_id: int) -> tuple[Request, ...]:
        return tuple(self._tracker.cancel_rejected(order_id))

    def reconcile(self, position: int) -> None:
        """Says that the exchange has this position and none of the policy's orders."""
        self._tracker.reset(position, self._tracker.bounds)

    def save(self) -> dict[str, Any]:
        """All that it remembers, as plain data that JSON can hold."""
        state = {"format": STATE_FORMAT, "policy": self._sha256, "paper": not self._decider.tracker}
        state |= {"book": plain([self.instrument_id, self.publisher_id]), "memory": plain(self._decider)}
        return state | {"checksum": _checksum(state)}

    def restore(self, state: Mapping[str, Any]) -> None:
        """From what `save` gave. Then feed it the records that came after that."""
        if not isinstance(state, Mapping) or state.get("format") != STATE_FORMAT:
            raise FoxrlError(f"This is no state of format {STATE_FORMAT}, as policy.save() gives it.")
        if state.get("checksum") != _checksum({key: state[key] for key in state if key != "checksum"}):
            raise FoxrlError("This state has changed since it was saved. Its integers need all of 64 bits.")
        if state["policy"] != self._sha256:
            raise FoxrlError("This state was saved by another policy. Load the run that saved it.")
        if state["paper"] != (not self._decider.tracker):
            raise FoxrlError(f"This state was saved with paper={state['paper']}. Load the policy with that.")
        self.instrument_id, self.publisher_id = restored(state["book"], None, _RECORDS)
        restored(state["memory"], self._decider, _RECORDS)

    @property
    def _tracker(self) -> OrderTracker:
        if not self._decider.tracker:
            raise FoxrlError("This policy trades on paper, so it takes no reports. Load it with paper=False.")
        return self._decider.tracker

    def _given(self, account: Account | None) -> Account | None:
        if account is not None and self._decider.tracker:
            raise FoxrlError(
                "With paper=False the policy keeps its own account. Report each order's fills instead."
            )
        return account


def _shown(decided: MultiOrderDecision | None) -> Decision | MultiOrderDecision | None:
    """A policy with one leg gives its order's fields in the decision itself."""
    if decided is None or len(decided.orders) > 1:
        return decided
    time_ns, step, (order,), position, action, state = decided
    decision = Decision(time_ns, step, *order, position, action, state)
    decision.requests = decided.requests
    return decision


def _checksum(state: Mapping[str, Any]) -> str:
    """The libraries trust the indices in a state, so a damaged one must not reach them."""
    return hashlib.sha256(json.dumps(state, sort_keys=True, default=repr).encode()).hexdigest()
