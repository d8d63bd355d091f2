"""When a live policy opens an episode, decides, stands back and closes. It does so on paper."""

from collections import deque

import numpy as np

from foxrl.deploy.actor import Actor
from foxrl.deploy.decisions import Decision, Order, Request
from foxrl.deploy.episode import LiveEpisode, RealAccount
from foxrl.deploy.inputs import GivenSignals, LiveInputs
from foxrl.deploy.ledger import Ledger
from foxrl.deploy.parents import LiveParent, Parents
from foxrl.deploy.states import NEXT_STAGE, Stage
from foxrl.deploy.trained import Trained
from foxrl.errors import FoxrlError
from foxrl.market.breaks import CLOSING_NS, deadlines
from foxrl.market.records import DAY_NS, END_OF_TIME_NS, NANO, utc
from foxrl.market.streaming import RowStream
from foxrl.market.tape import Moment
from foxrl.messages import Warnings
from foxrl.seeds import Stream, stream_key


class Decider:
    """The simulator fills its orders. real_decider.py has the one whose orders are real."""

    SAVED: tuple[tuple[str, object], ...] = (
        *(("warnings", Warnings), ("stream", RowStream), ("inputs", LiveInputs), ("episode", LiveEpisode)),
        *(("_actor", Actor), ("ledger", Ledger), ("decisions", deque[Decision]), ("stage", Stage)),
        *(("due", LiveParent | None), ("is_stale", bool), ("is_paused", bool), ("_close_ns", int)),
        *(("signals", GivenSignals | None), ("_row", Moment | None), ("_state", dict[str, float])),
    )

    def __init__(self, trained: Trained, seed: int, stale_after_ns: int) -> None:
        self._trained, self._stale_after_ns, self._sessions = trained, stale_after_ns, trained.sessions
        sim_config, policy, self.warnings = trained.sim_config, trained.policy, Warnings()
        self._sim_config, self._features = sim_config, len(sim_config.scaler.names)
        self.stream = RowStream(trained.feed, trained.sessions, self.warnings)
        tape, self._has_parent = self.stream.tape, bool(sim_config.mandate.opening_lots)
        features = [feature.afresh() for feature in trained.features]
        self.inputs = LiveInputs(
            sim_config.scaler, features, sim_config.market.has_alpha, tape, self.warnings
        )
        draws = policy.network.draws(trained.selector, sim_config.actions) * sim_config.continuous
        rollout_params = policy.rollout_params._replace(key=stream_key(seed, Stream.HELD_OUT))
        self.episode = LiveEpisode(sim_config, rollout_params, tape, self.inputs.scaled, draws)
        self._actor = Actor(policy.network, trained.selector, draws)
        self.ledger = Ledger(sim_config, self.stream, self.episode)
        self.parents = Parents(sim_config, self.stream.interval_ns or trained.usual_row_ns, self.warnings)
        self.stage = Stage.IDLE if self._has_parent else Stage.WAITING
        # The terms of the next episode, if one is to come.
        self.due = None if self._has_parent else self.parents.checked(1, None, None, None, 0)
        self.decisions: deque[Decision] = deque()
        self.is_stale = self.is_paused = False
        self.signals: GivenSignals | None = None  # of the last call
        self._close_ns = 0  # the episode's latest close
        self._row: Moment | None = None  # the last
        self._state: dict[str, float] = {}
        # What the calendar says of now, and until when that holds. Looking it up would slow a decision.
        self._is_open, self._changes_ns, self._known_until_ns = False, 0, 0
        self._session_from_ns = self._session_ns = 0

    @property
    def position(self) -> int:
        return self.episode.position

    def is_sound(self) -> bool:
        """Whether a restored state keeps the libraries within their arrays."""
        tape, row = self.stream.tape, self._row
        has_row = not row or tape.first_event <= row.event < row.events <= tape.moment(0).events
        return has_row and (not self._is_playing or self.episode.fits_the_tape())

    def start(self, parent: LiveParent) -> None:
        is_unfinished = self.stage is Stage.WORKING and self.position != self.episode.parent_lots
        if self._has_parent and (self.stage is Stage.WAITING or is_unfinished):
            raise FoxrlError(
                "A parent order is running. Wait for its close, or withdraw it with policy.stop()."
            )
        self.stop()
        self.due = parent
        self._on("start")

    def stop(self) -> None:
        self.settle()
        if self._has_parent:
            self.ledger.end()
        self.due = None
        self.decisions.clear()
        self._on("stop")

    def pause(self) -> None:
        self.is_paused = True

    def requests(self) -> tuple[Request, ...]:
        return ()

    def settle(self) -> None:
        """Plays a close that is on its way."""
        if self.stage is Stage.CLOSING:
            self.episode.close_on_paper(self.stream.tape.moment(0).events)
            self.ledger.simulated(self.episode.take_entries())
            self._finish(self.episode.parent_lots - self.position)

    def catch_up(self, signals: GivenSignals) -> Decision | None:
        """Decides on the stream's news. On paper no decision is lost."""
        self._take_news(signals)
        if self.stage is Stage.CLOSING and self.stream.complete_before_ns > self._arrival_ns:
            self.settle()
        return self.decisions.popleft() if self.decisions else None

    # With real orders, these differ.

    @property
    def _is_playing(self) -> bool:
        return self.stage in (Stage.WORKING, Stage.CLOSING)

    def _is_ready(self, moment: Moment) -> bool:
        """To open an episode at that row."""
        return not (self.due and self.due.length_ns and self._is_past(moment))

    def _account_at(self, time_ns: int) -> RealAccount | None:
        return None

    def _stands_back(self, moment: Moment) -> bool:
        """The backtest's own rule: a row counts as of its own time."""
        return self.is_paused or moment.time_ns - self.stream.book_ns > self._stale_after_ns

    def _give_up(self, cause: str) -> None:
        self.warnings.add("close_unfilled", cause, always=True)
        self.stop()
        closes = Order("close"), *[Order("cancel")] * (self._sim_config.shape.legs - 1)
        self.decisions.append(Decision(self.stream.now_ns, 0, closes, 0, None, {}))

    # Both share the rest.

    def _on(self, event: str) -> None:
        self.stage = NEXT_STAGE[self.stage, event]
        if self.due and self.stage in (Stage.IDLE, Stage.DONE):
            self.stage = NEXT_STAGE[self.stage, "start"]

    def _finish(self, lots_left: int) -> None:
        if self._has_parent:
            self.ledger.end()
        if lots_left:
            cause = f"The parent's limit price or cap has left {abs(lots_left)} lots unfilled."
            self.warnings.add("close_unfilled", cause, always=True)
        self._on("settle")

    def _is_past(self, moment: Moment) -> bool:
        """A record after a silence reveals the clock's rows within it, which may be from before `start`."""
        return 0 < self.stream.interval_ns < self.stream.now_ns - moment.time_ns

    @property
    def _arrival_ns(self) -> int:
        return self.episode.due_ns

    def _take_news(self, signals: GivenSignals) -> None:
        stream = self.stream
        earlier, self.signals = self.signals or signals, signals
        self._watch_the_clock()
        while stream.news:
            moment = stream.news.popleft()
            if moment.row is None:
                self._close_between_rows(moment)
            else:
                # A row that this call only revealed must not see the signals that came with it.
                self._row = moment
                self.inputs.add_row(moment.row, earlier if moment.time_ns < stream.now_ns else signals)
                self._on_row(moment)
        if self.stage is Stage.WAITING and self.due and stream.complete_before_ns > self.due.due_ns:
            self._open_too_late(self.due)
        if self.stage is Stage.WORKING and stream.complete_before_ns > self._close_ns:
            self._close_between_rows(stream.tape.moment(stream.now_ns))

    def _watch_the_clock(self) -> None:
        stream, was_stale = self.stream, self.is_stale
        if stream.now_ns >= self._known_until_ns and stream.now_ns:
            self._is_open, self._changes_ns = self._sessions.spell_at(stream.now_ns)
            self._known_until_ns = min(self._changes_ns, stream.now_ns + DAY_NS // 2)
            self._session_close(stream.now_ns)
        if self.stage is Stage.WAITING and self.due and self.due.length_ns and self._is_open:
            self.due = self.parents.on_the_clock(self.due, stream.now_ns)
        bearable_ns = min(self._stale_after_ns, NANO) if stream.is_broken else self._stale_after_ns
        self.is_stale = 0 < stream.book_ns < stream.now_ns - bearable_ns
        if self.is_stale and not was_stale and self._is_open:
            self.warnings.add(
                "stale",
                f"The feed is stale: at {utc(stream.now_ns)} its last sound book is "
                f"{(stream.now_ns - stream.book_ns) / NANO:g} s old. The policy only cancels and closes.",
            )

    def _on_row(self, moment: Moment) -> None:
        next_row_ns = moment.time_ns + max(self.stream.interval_ns, 1)
        if self.stage is not Stage.WORKING:
            self.settle()
            due, session_close_ns = self.due, self._session_close(moment.time_ns)
            has_time = (
                due and self.stage is Stage.WAITING and next_row_ns <= min(session_close_ns, due.due_ns)
            )
            if not (due and has_time and self._sessions.is_open(moment.time_ns) and self._is_ready(moment)):
                self.stream.tape.forget_before(moment.event)
                return
            self._open(moment, due, session_close_ns)
        self._decide(moment, closes=next_row_ns > self._close_ns)

    def _open(self, moment: Moment, due: LiveParent, session_close_ns: int) -> None:
        parent, interval_ns = self.parents.begun(due, moment.time_ns), self.stream.interval_ns
        self._close_ns = min(session_close_ns, parent.due_ns)
        if parent.lots and interval_ns:  # the backtest counts rows through a silence, but time runs on
            self._close_ns = min(self._close_ns, moment.time_ns + parent.steps * interval_ns)
        self.episode.open(moment, parent.steps, parent.side, parent.lots, parent.worst_price)
        self.due = None if parent.lots else due
        self._on("open")

    def _open_too_late(self, due: LiveParent) -> None:
        """A parent's deadline has come before its first row."""
        if not self._is_open:
            self._give_up("A parent's deadline came outside the session, before it could begin.")
        elif not self._row:
            self._give_up("A parent's deadline came before any row of the book.")
        else:
            self._open(self._row, due, END_OF_TIME_NS)
            self._close_between_rows(self.stream.tape.moment(self.stream.now_ns))

    def _session_close(self, time_ns: int) -> int:
        """For an episode that is running then."""
        if not self._session_from_ns <= time_ns < self._session_ns:
            self._session_from_ns = time_ns
            self._session_ns = int(deadlines(self._sessions, np.array([time_ns]))[0]) + CLOSING_NS
        return self._session_ns - CLOSING_NS

    def _close_between_rows(self, moment: Moment) -> None:
        """The market's inputs are those of the last row."""
        if self.stage is Stage.WORKING and self.signals:
            self.inputs.show(self.signals)
            self._decide(moment, closes=True)

    def _decide(self, moment: Moment, closes: bool) -> None:
        episode, inputs, account = self.episode, self.inputs, self._account_at(moment.time_ns)
        is_exact = self._trained.wants_exact_queues and self.stream.has_order_ids
        episode.observe(moment, inputs.confidence, account, is_exact)
        action, position = None, episode.position
        if not episode.step:
            self.ledger.open(moment.time_ns, position, episode.first_mid)
        elif account is None:
            self.ledger.simulated(episode.take_entries())
        if closes or episode.step == episode.steps or (self._has_parent and position == episode.parent_lots):
            orders, self._close_ns = episode.close(), moment.time_ns
            self._on("close")
        else:
            action = self._actor.act(episode.step, episode.observation, episode.draws)
            orders = episode.send(None if self._stands_back(moment) else action)
        values = inputs.values.tolist() + episode.observation[self._features :].tolist()
        self._state = dict(zip(self._sim_config.inputs, values, strict=True))
        self.decisions.append(Decision(moment.time_ns, episode.step, orders, position, action, self._state))
