"""A live policy whose orders are real. Every call ends by asking the router what is due."""

import logging
from typing import Any

from foxrl.config.sizes import size_of
from foxrl.deploy.account import Account, whole
from foxrl.deploy.decider import Decider
from foxrl.deploy.decisions import Decision, Order, PolicyStopped, Request
from foxrl.deploy.episode import RealAccount, bounds_of_parent
from foxrl.deploy.inputs import GivenSignals
from foxrl.deploy.own_orders import OwnOrders
from foxrl.deploy.parents import LiveParent
from foxrl.deploy.router import Closing, Router
from foxrl.deploy.states import OrderState, Stage
from foxrl.deploy.trained import Trained
from foxrl.errors import FoxrlError
from foxrl.market.records import utc
from foxrl.market.tape import Moment


class RealDecider(Decider):
    SAVED = (
        *Decider.SAVED,
        *(("account", Account), ("_router", Router), ("own_orders", OwnOrders)),
        *(("_shuts_ns", int), ("_own_lots_before", int), ("_is_standing_back", bool)),
    )

    def __init__(self, trained: Trained, seed: int, stale_after_ns: int) -> None:
        super().__init__(trained, seed, stale_after_ns)
        self._has_sessions = trained.has_sessions()
        self.account = Account(self._has_parent, self.ledger, self.warnings)
        self.account.bounds = (0, 0) if self._has_parent else self.episode.bounds
        self._router = Router(self._sim_config, self.account, self.stream, self._allowed)
        self.own_orders = OwnOrders(self.account, self.stream, trained.feed.tick_nano)
        self._is_capped = self._sim_config.mandate.max_participation < 1
        self._shuts_ns = 0  # the end of the session in which the last episode began
        self._own_lots_before = 0  # that were on the tape when it began
        self._is_standing_back = False

    @property
    def position(self) -> int:
        return self.account.position

    def start(self, parent: LiveParent) -> None:
        if self.stage is Stage.FAILED:
            raise FoxrlError(
                "The policy has stopped. Check the account, and call policy.reconcile(position)."
            )
        if self.account.open:
            raise FoxrlError(
                f"The orders {list(self.account.open)} are still open. Call policy.stop(), send its cancels, "
                "and report what becomes of those orders first."
            )
        if self.stage is Stage.CLOSING:
            raise FoxrlError("The close is still being tried. Wait for it, or end it with policy.stop().")
        super().start(parent)
        if parent.lots:
            self.account.position, self.account.bounds = 0, bounds_of_parent(parent.side * parent.lots)
            self.account.episode = self.episode.number + 1

    def stop(self) -> None:
        super().stop()
        self._router.closing = None
        self._router.withdraw()
        self._router.cancel_again(even_unanswered=False)

    def pause(self) -> None:
        super().pause()
        self._router.withdraw()
        self._router.cancel_again(even_unanswered=False)

    def settle(self) -> None:
        """Reports do that."""

    def catch_up(self, signals: GivenSignals) -> Decision | None:
        """A real account gets only the latest decision. No episode opens in the call that closes one."""
        if not self._has_sessions and self.stream.book:
            self._sessions, self._has_sessions = self._trained.sessions_of_feed(self.stream.book[1]), True
            self._known_until_ns = self._session_ns = 0
        self._take_news(signals)
        decided = self.decisions[-1] if self.decisions else None
        if decided:
            self.decisions.clear()
            self._router.follow(decided.orders)
        was_standing_back, self._is_standing_back = self._is_standing_back, self._stands_back()
        if self._is_standing_back and not was_standing_back:
            self._stand_back()
        requests = self.requests()
        if decided:
            terms = decided.time_ns, decided.step, decided.orders, decided.position, decided.action
            return Decision(*terms, decided.state, requests) if requests else decided
        if not requests:
            return None
        orders = (Order("cancel" if self._is_standing_back else "wait"),) * self._sim_config.shape.legs
        step, state = max(self.episode.step, 0), dict(self._state)
        return Decision(self.stream.now_ns, step, orders, self.position, None, state, requests)

    def refused(self, order_id: Any, filled_lots: int | None) -> None:
        cancelling = [order for order in self.account.open.values() if order.state is OrderState.CANCELLING]
        self.account.answered(order_id, "refusal", filled_lots)
        for order in cancelling:
            if order.state is OrderState.UNWANTED:
                self._router.refused(order)

    def reconcile(self, position: Any) -> None:
        low, high = self.account.bounds
        try:
            lots = whole(position)
        except ValueError:
            raise FoxrlError(f"A position of {position!r} is not possible. Give whole lots.") from None
        has_ended = self._has_parent and self.stage in (Stage.IDLE, Stage.DONE, Stage.FAILED)
        if not (low <= lots <= high or has_ended):
            raise FoxrlError(f"This policy knows positions from {low} to {high}, and not {lots}.")
        self._router.withdraw()
        self.account.reconcile(lots)
        self._on("reconcile")

    def requests(self) -> tuple[Request, ...]:
        """Those that are due. It raises instead if the policy cannot go on."""
        account, router, requests = self.account, self._router, []
        while account.moves:
            self._on_move(account.moves.pop(0))
        if self.stage is Stage.CLOSING and not router.closing:
            router.closing = Closing(self.episode.limit_price)
        if router.is_busy:
            requests = router.requests(self._may_trade(), self.stream.is_halted and self._is_open)
        if self.stage is Stage.CLOSING and not account.open:
            self._watch_the_close()
        if account.trouble:
            cause, account.trouble = account.trouble, None
            self.fail(cause)
        return tuple(requests)

    def fail(self, cause: str) -> None:
        """Requests that the same call had made are lost with it, and all were cancels."""
        position = size_of(self.position, self._trained.feed.lot_size)
        stopped = PolicyStopped(cause, position, tuple(self.account.open))
        self.warnings.add("stopped", str(stopped), self.stage is not Stage.FAILED, logging.ERROR)
        if self.stage is Stage.FAILED:
            return
        self.due, self._router.closing = None if self._has_parent else self.due, None
        self._on("fail")
        self._router.withdraw()
        self._router.cancel_again(even_unanswered=True)
        raise stopped

    @property
    def _is_playing(self) -> bool:
        return self.stage is Stage.WORKING

    def _is_ready(self, moment: Moment) -> bool:
        is_busy = self.decisions or self.is_paused or self.account.open
        return self._is_open and not is_busy and not (self._has_parent and self._is_past(moment))

    def _account_at(self, time_ns: int) -> RealAccount:
        return self._router.account_at(time_ns)

    def _stands_back(self, moment: Moment | None = None) -> bool:
        """Orders must not rest on a book that the policy cannot see, or into a halt."""
        return self.is_stale or not self._may_trade()

    def _give_up(self, cause: str) -> None:
        self.account.trouble = cause

    def _open(self, moment: Moment, due: LiveParent, session_close_ns: int) -> None:
        super()._open(moment, due, session_close_ns)
        self.account.episode, self._shuts_ns = self.episode.number, self._changes_ns
        self._own_lots_before = self.own_orders.fewest_lots_on_tape() if self._is_capped else 0

    def _may_trade(self) -> bool:
        is_in_session = self._is_open and self.stream.now_ns < self._shuts_ns
        return is_in_session and not (self.is_paused or self.stream.is_halted or self.stage is Stage.FAILED)

    def _stand_back(self) -> None:
        self._router.withdraw()
        if self.stream.is_halted and self.stage in (Stage.WORKING, Stage.CLOSING):
            self.warnings.add(
                "halt",
                f"Trading is halted at {utc(self.stream.now_ns)}. The policy cancels, and holds its position "
                f"of {self.position}.",
                always=True,
            )

    def _allowed(self) -> tuple[int, int]:
        low, high = self.account.bounds
        if not self._is_capped:
            return low, high
        own_lots = self.own_orders.most_lots_on_tape() - self._own_lots_before if self.stream.screen else 0
        most = self.episode.lots_allowed_in_all(own_lots)
        return max(low, -most), min(high, most)

    def _on_move(self, move: str) -> None:
        if self.stage is Stage.DONE and move == "bust":
            self.account.trouble = "A bust has left a finished parent order short."
            return
        self._on(move)

    def _watch_the_close(self) -> None:
        """Nothing is open."""
        if not (lots := self._router.lots_to_close()):
            self._router.closing = None
            self._finish(sum(self.account.bounds) - self.position if self._has_parent else 0)
        elif not self._is_open or self.stream.now_ns >= self._shuts_ns:
            self.account.trouble = f"The market has shut with {abs(lots)} lots still to close."
