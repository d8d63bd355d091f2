"""When a live policy opens an episode, decides, stands back and closes."""

from collections import deque

import numpy as np

from foxrl.deploy.accounts import RealAccount
from foxrl.deploy.actor import Actor
from foxrl.deploy.decisions import Account, MultiOrderDecision, Order
from foxrl.deploy.episode import LiveEpisode
from foxrl.deploy.inputs import GivenSignals, LiveInputs
from foxrl.deploy.orders import OrderTracker
from foxrl.deploy.parents import LiveParent, Parents
from foxrl.deploy.trained import Trained
from foxrl.market.breaks import CLOSING_NS, deadlines
from foxrl.market.records import END_OF_TIME_NS, NANO, utc
from foxrl.market.streaming import RowStream
from foxrl.market.tape import Moment
from foxrl.messages import Warnings
from foxrl.seeds import Stream, stream_key


class Decider:
    """With a `tracker` the orders are real. Otherwise each call gives an account, or the simulator does."""

    SAVED = (
        *("warnings", "stream", "inputs", "episode", "tracker", "_actor", "decisions", "due", "is_stale"),
        *("signals", "account", "_close_ns", "_session_ns", "_row", "_state"),
    )

    def __init__(self, trained: Trained, seed: int, paper: bool, stale_after_ns: int) -> None:
        self._trained, self._stale_after_ns = trained, stale_after_ns
        sim_config, policy, self.warnings = trained.sim_config, trained.policy, Warnings()
        self._sim_config, self._features = sim_config, len(sim_config.scaler.names)
        self.stream = RowStream(trained.feed, trained.sessions, self.warnings)
        tape, has_parent = self.stream.tape, bool(sim_config.mandate.opening_lots)
        self.inputs = LiveInputs(
            sim_config.scaler, trained.features, sim_config.market.has_alpha, tape, self.warnings
        )
        draws = policy.network.draws(trained.selector, sim_config.actions) * sim_config.continuous
        rollout_params = policy.rollout_params._replace(key=stream_key(seed, Stream.HELD_OUT))
        self.episode = LiveEpisode(sim_config, rollout_params, tape, self.inputs.scaled, draws)
        self._actor = Actor(policy.network, trained.selector, draws)
        self.parents = Parents(sim_config, self.stream.interval_ns or trained.usual_row_ns, self.warnings)
        self.tracker = None
        if not paper:
            self.tracker = OrderTracker(sim_config, self.warnings)
            self.tracker.reset(0, (0, 0) if has_parent else self.episode.bounds)
        # The terms of the next episode, if one is to come.
        self.due: LiveParent | None = None if has_parent else self.parents.checked(1, None, None, None, 0)
        self.decisions: deque[MultiOrderDecision] = deque()
        self.is_stale = False
        self.signals: GivenSignals | None = None  # of the last call
        self.account: Account | None = None
        self._close_ns = self._session_ns = 0  # the episode's latest close; the end of the session
        self._row: Moment | None = None  # the last
        self._state: dict[str, float] = {}

    def catch_up(self, account: Account | None, signals: GivenSignals) -> MultiOrderDecision | None:
        """Decides on the stream's news. On paper no decision is lost. A real account gets only the latest."""
        stream, decisions, episode = self.stream, self.decisions, self.episode
        earlier, self.signals, self.account = self.signals or signals, signals, account
        is_real, has_closed = account is not None or self.tracker is not None, False
        was_stale = self.is_stale
        if self.tracker:
            self.tracker.now_ns = stream.now_ns
        self._watch_the_clock()
        while stream.news:
            moment = stream.news.popleft()
            was_open = episode.is_open
            if moment.row is None:
                self._close_between_rows(moment)
            else:
                # A row that this call only revealed must not see the signals that came with it.
                self._row = moment
                self.inputs.add_row(moment.row, earlier if moment.time_ns < stream.now_ns else signals)
                self._on_row(moment, may_open=not (has_closed and is_real))
            has_closed |= was_open and not episode.is_open
        if not episode.is_open and self.due and stream.complete_before_ns > self.due.due_ns:
            self._open_too_late(self.due)
        if episode.is_open and stream.complete_before_ns > self._close_ns:
            self._close_between_rows(stream.tape.moment(stream.now_ns))
        elif is_real and episode.is_open and self.is_stale and not was_stale and not decisions:
            self._stand_back()
        self._session_close(stream.now_ns)  # now, since looking it up would slow a decision
        while is_real and len(decisions) > 1:
            decisions.popleft()
        if not decisions:
            return None
        return self._requested(decisions.popleft(), self.tracker) if self.tracker else decisions.popleft()

    def _watch_the_clock(self) -> None:
        stream, was_stale = self.stream, self.is_stale
        self.is_stale = 0 < stream.book_ns < stream.now_ns - self._stale_after_ns
        if self.is_stale and not was_stale:
            self.warnings.add(
                "stale",
                f"The feed is stale: at {utc(stream.now_ns)} its last book is "
                f"{(stream.now_ns - stream.book_ns) / NANO:g} s old. The policy only cancels and closes.",
            )

    def _on_row(self, moment: Moment, may_open: bool) -> None:
        episode, due, next_row_ns = self.episode, self.due, moment.time_ns + max(self.stream.interval_ns, 1)
        if not episode.is_open:
            session_close_ns = self._session_close(moment.time_ns)
            has_time = due and next_row_ns <= min(session_close_ns, due.due_ns)
            if not (
                due
                and may_open
                and has_time
                and self._trained.sessions.is_open(moment.time_ns)
                and self._is_settled()
            ):
                self.stream.tape.forget_before(moment.event)
                return
            self._open(moment, due, session_close_ns)
        self._decide(moment, closes=next_row_ns > self._close_ns)

    def _is_settled(self) -> bool:
        """An episode begins only when the exchange has answered for the last one's orders."""
        if not self.tracker or not self.tracker.open:
            return True
        if self.stream.now_ns > self._close_ns + self._stale_after_ns:
            self.warnings.add(
                "unanswered", f"The policy waits for reports on the orders {list(self.tracker.open)}."
            )
        return False

    def _open(self, moment: Moment, due: LiveParent, session_close_ns: int) -> None:
        parent, interval_ns = self.parents.begun(due, moment.time_ns), self.stream.interval_ns
        self._close_ns = min(session_close_ns, parent.due_ns)
        if parent.lots and interval_ns and (self.tracker or self.account is not None):
            # The backtest counts rows through a silence, but a real parent's time runs on.
            self._close_ns = min(self._close_ns, moment.time_ns + parent.steps * interval_ns)
        self.episode.open(moment, parent.steps, parent.side, parent.lots, parent.worst_price)
        self.due = None if parent.lots else due

    def _open_too_late(self, due: LiveParent) -> None:
        """A parent's deadline has come before its first row."""
        if self._row:
            self._open(self._row, due, END_OF_TIME_NS)
            return
        self.due = None
        self.warnings.add(
            "close_unfilled", "A parent's deadline came before any row of the book.", always=True
        )
        self.decisions.append(MultiOrderDecision(self.stream.now_ns, 0, (Order("close"),), 0, None, {}))

    def _session_close(self, time_ns: int) -> int:
        if time_ns >= self._session_ns and time_ns:
            self._session_ns = int(deadlines(self._trained.sessions, np.array([time_ns]))[0]) + CLOSING_NS
        return self._session_ns - CLOSING_NS

    def _close_between_rows(self, moment: Moment) -> None:
        """The market's inputs are those of the last row."""
        if self.episode.is_open and self.signals:
            self.inputs.show(self.signals)
            self._decide(moment, closes=True)

    def _decide(self, moment: Moment, closes: bool) -> None:
        episode, inputs, tracker = self.episode, self.inputs, self.tracker
        account = self._account_at(moment.time_ns)
        is_exact = self._trained.wants_exact_queues and self.stream.has_order_ids
        episode.observe(moment, inputs.confidence, account, is_exact)
        action = None
        if closes or episode.step == episode.steps:
            orders, self._close_ns = episode.close(), moment.time_ns
        else:
            action = self._actor.act(episode.step, episode.observation, episode.draws)
            # On paper the backtest's own rule holds: a row counts as of its own time.
            age_ns = (moment.time_ns if account is None else self.stream.now_ns) - self.stream.book_ns
            stands_back = age_ns > self._stale_after_ns or (tracker and tracker.is_halted)
            orders = episode.send(None if stands_back else action)
        values = inputs.values.tolist() + episode.observation[self._features :].tolist()
        self._state = dict(zip(self._sim_config.inputs, values, strict=True))
        self.decisions.append(
            MultiOrderDecision(moment.time_ns, episode.step, orders, episode.position, action, self._state)
        )

    def _stand_back(self) -> None:
        """Between rows: orders must not rest on a book that the policy cannot see."""
        account = self._account_at(0)
        if account and (account.is_working or (self.tracker and account.lots_in_flight)):
            orders = (Order("cancel"),) * self._sim_config.shape.legs
            self.decisions.append(
                MultiOrderDecision(
                    self.stream.now_ns, self.episode.step, orders, account.position, None, dict(self._state)
                )
            )

    def _account_at(self, time_ns: int) -> RealAccount | None:
        if self.tracker or self.account is None:
            return self.tracker.account_at(time_ns) if self.tracker else None
        terms = self._sim_config.shape.legs, self.episode.bounds, self._trained.feed.tick_nano / NANO
        return RealAccount.of(self.account, *terms)

    def _requested(self, decided: MultiOrderDecision, tracker: OrderTracker) -> MultiOrderDecision:
        low, high = tracker.bounds
        if self._sim_config.mandate.max_participation < 1:
            most = abs(decided.position + tracker.account_at(0).lots_in_flight) + self.episode.lots_allowed()
            low, high = max(low, -most), min(high, most)
        decided.requests = tuple(tracker.follow(decided.orders, (low, high)))
        return decided
