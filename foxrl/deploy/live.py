"""A trained policy that takes MBP-10 or MBO records one at a time."""

import os
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from foxrl.config.durations import steps_in
from foxrl.config.schema import Impact
from foxrl.contracts.data import FUTURES_DAY, Feed
from foxrl.deploy.decisions import Account, Decision, MultiOrderDecision
from foxrl.deploy.graph import Graph
from foxrl.deploy.paper import PaperEpisode
from foxrl.errors import FoxrlError
from foxrl.files import user_path
from foxrl.fills.queues import EXACT, QueueModel
from foxrl.learn.checkpoint import find_checkpoint, plan_on_cpu, policies_in
from foxrl.market.breaks import deadlines
from foxrl.market.events import Events, PackedBooks, since_last_book
from foxrl.market.features.chunks import Chunker
from foxrl.market.features.computing import showing, started
from foxrl.market.rows import Market, Signals
from foxrl.market.sampling import ROW, SEGMENT
from foxrl.market.scaler import Scaler
from foxrl.market.sessions import Sessions
from foxrl.market.streaming import RowStream
from foxrl.seeds import Stream, stream_key
from foxrl.sim.fill import DrawnFill, is_exact
from foxrl.sim.market_data import PARENT

_NO_BOOKS = PackedBooks((), 1)  # the episode keeps its own


class _Known(NamedTuple):
    """The signals that came with a call."""

    alpha_logit: float | None
    features: Mapping[str, float]


class LivePolicy:
    """With an `instrument_id` or a `publisher_id`, other books' records are passed over."""

    def __init__(
        self,
        run: str | os.PathLike[str],
        instrument_id: int | None = None,
        publisher_id: int | None = None,
        seed: int = 0,
    ) -> None:
        trained = find_checkpoint(user_path(os.fspath(run)).absolute())
        if not trained.get("seen", {}).get("snapshot_interval"):
            raise FoxrlError(
                f"The policy of {run} was not trained on an order book, so it takes no records. Export it."
            )
        plan, seen = plan_on_cpu(trained), trained["seen"]
        loader, episode = plan.config.choices["loader"].settings, plan.config.settings.episode
        self.instrument_id, self.publisher_id = instrument_id, publisher_id
        self._feed = Feed(
            "the stream", (), trained["tick_nano"], seen["snapshot_interval"], seen["max_gap_s"]
        )
        self._sessions = Sessions.parse(None, None, loader.get("hours"), loader.get("timezone", "UTC"))
        self._sessions = self._sessions.on(seen.get("day_start", FUTURES_DAY))
        self._stream = RowStream(self._feed, self._sessions)

        scaler, task, fill = Scaler(**trained["scaler"]), plan.parts["task"], plan.parts["fill"]
        self._has_alpha, self._columns = seen["has_alpha"], scaler.user_columns
        self._features, self._chunker = started(plan.config.settings.signals.features.use), Chunker()
        self._computed: dict[str, Any] = {}  # at the last row
        blank = _Known(0.0 if self._has_alpha else None, dict.fromkeys(self._columns, 0.0))
        self._sim_config = task.sim_config(
            self._market(np.zeros(1, ROW), blank),
            scaler,
            episode.steps(self._feed.snapshot_interval),
            episode.costs._replace(impact=Impact(*trained.get("impact", ()))),
            plan.parts["actions"],
            QueueModel() if isinstance(fill, DrawnFill) or is_exact(fill) else fill,
        )
        self._wants_exact = is_exact(fill)
        policy = policies_in(trained, plan)[0]
        self._graph = Graph(
            policy, plan.parts["selector"], trained["scaler"], trained["actions"], self._sim_config
        )
        self._rollout_params = policy.rollout_params._replace(key=stream_key(seed, Stream.HELD_OUT))
        self._episode: PaperEpisode | None = None
        self._episodes = self._deadline_ns = 0
        self._has_parent = bool(self._sim_config.mandate.opening_lots)
        self._next_side = 0 if self._has_parent else 1  # zero: no episode is due
        self._parent = np.zeros(1, PARENT)
        self._known: _Known | None = None
        self._account: Account | None = None
        self._recent: Any = None  # the events from the last finished book on
        self._row: Any = None  # the last
        self._decisions: deque[Decision | MultiOrderDecision] = deque()

    def start(self, side: int = 1, lots: int | None = None, deadline: int | str | None = None) -> None:
        """Begins an episode at the next row. A parent order buys with +1, and sells with -1.

        Its `deadline` is a count of decisions or a time. By default it and `lots` are the most in training.
        """
        own_side, ranges = self._sim_config.mandate.side, self._sim_config.parent_ranges
        if side not in ((own_side,) if own_side else (1, -1) if self._has_parent else (1,)):
            known = (
                f"This policy knows only {own_side}"
                if own_side
                else "It is 1, or -1 for a parent order to sell"
            )
            raise FoxrlError(f"side={side!r} is not possible. {known}.")
        parent = np.zeros(1, PARENT)
        parent["side"] = side
        try:
            steps = deadline and steps_in(deadline, self._feed.snapshot_interval, "deadline")
        except ValueError as error:
            raise FoxrlError(f"deadline={deadline!r} is not possible. {error}.") from None
        for key, given in {"lots": lots, "steps": steps}.items():
            fewest, most = ranges.get(key, (0, 0))
            if given is not None and not (ranges and given in range(fewest, most + 1)):
                known = f"parents of {fewest} to {most} {key}" if ranges else "no parent order"
                raise FoxrlError(f"This policy was trained on {known}, so it cannot take {given!r} {key}.")
            parent[key] = given or most
        self._episode, self._next_side, self._parent = None, side, parent
        self._decisions.clear()

    def feed(
        self,
        record: Any,
        account: Account | None = None,
        alpha_logit: float | None = None,
        features: Mapping[str, float] | None = None,
    ) -> Decision | MultiOrderDecision | None:
        """A decision if the record completes a row. Without an `account`, the simulator keeps one."""
        known = self._checked(alpha_logit, features or {})
        self._stream.push(record, self.instrument_id, self.publisher_id)
        return self._catch_up(account, known)

    def tick(
        self,
        now_ns: int,
        account: Account | None = None,
        alpha_logit: float | None = None,
        features: Mapping[str, float] | None = None,
    ) -> Decision | MultiOrderDecision | None:
        """Lets time pass without a record. What it is not given stays as it was."""
        known = self._known
        if alpha_logit is not None or features:
            last_alpha, last_features = known or (None, {})
            known = self._checked(
                last_alpha if alpha_logit is None else alpha_logit, features or last_features
            )
        self._stream.tick(now_ns)
        return self._catch_up(self._account if account is None else account, known) if known else None

    def _checked(self, alpha_logit: float | None, features: Mapping[str, float]) -> _Known:
        if (alpha_logit is not None) != self._has_alpha or set(features) != set(self._columns):
            raise FoxrlError(
                f"This policy takes {'an' if self._has_alpha else 'no'} alpha_logit, "
                f"and the features {self._columns}."
            )
        if not np.isfinite([alpha_logit or 0, *features.values()]).all():
            raise FoxrlError("The alpha or a feature is NaN or infinite. Give the last value that is known.")
        return _Known(alpha_logit, dict(features))

    def _catch_up(self, account: Account | None, known: _Known) -> Decision | MultiOrderDecision | None:
        """Decides on the stream's news. On paper no decision is lost. A real account gets only the latest."""
        stream, decisions = self._stream, self._decisions
        earlier, self._known, self._account = self._known or known, known, account
        if self._episode and stream.complete_before_ns > self._deadline_ns:
            stream.flush()
        has_closed = False
        while stream.news:
            if isinstance(news := stream.news.popleft(), Events):
                self._take(news)
            elif news is None:
                self._close_now(known, account)
            else:
                self._compute_features(news)  # between episodes too, since they remember
                if self._episode or (self._next_side and not (has_closed and account is not None)):
                    # A row that this call only revealed must not see the signals that came with it.
                    self._on_row(news, earlier if news["ns"][0] < stream.now_ns else known, account)
                    has_closed |= self._episode is None
        if stream.complete_before_ns > self._deadline_ns:
            self._close_now(known, account)
        while account is not None and len(decisions) > 1:
            decisions.popleft()
        return decisions.popleft() if decisions else None

    def _close_now(self, known: _Known, account: Account | None) -> None:
        """Between rows, so the state is that of the last."""
        if self._episode:
            self._row["ns"] = self._stream.now_ns
            self._decide(self._market(self._row, known), account, closes=True)

    def _take(self, events: Events) -> None:
        if self._episode:
            self._episode.extend(events)
        self._recent = since_last_book(self._recent, events)
        self._chunker.add(events)

    def _compute_features(self, row: Any) -> None:
        rows = self._chunker.chunk(row)
        for feature in self._features:
            self._computed.update(zip(feature.names, feature.compute(rows).T, strict=True))

    def _on_row(self, row: Any, known: _Known, account: Account | None) -> None:
        self._row, time_ns = row, int(row["ns"][0])
        deadline_ns = self._deadline_ns if self._episode else int(deadlines(self._sessions, row["ns"])[0])
        is_last = time_ns + max(self._stream.interval_ns, 1) > deadline_ns
        if self._episode is None:
            if is_last:
                return
            self._open(deadline_ns)
        self._decide(self._market(row, known), account, closes=is_last)

    def _open(self, deadline_ns: int) -> None:
        normals = len(self._graph.blank.get("noise", ()))
        if self._wants_exact and self._stream.has_order_ids and not is_exact(self._sim_config.fill):
            market = replace(self._sim_config.market, books=PackedBooks((), 1, has_order_ids=True))
            self._sim_config = replace(self._sim_config, market=market, fill=EXACT)
        self._episode = PaperEpisode(
            self._sim_config, self._rollout_params, self._episodes, self._parent, self._recent, normals
        )
        self._episodes, self._deadline_ns = self._episodes + 1, deadline_ns
        self._inputs = self._graph.blank | (
            {"side": torch.tensor([float(self._next_side)])} if "side" in self._graph.blank else {}
        )
        self._next_side *= not self._has_parent

    @torch.no_grad()
    def _decide(self, market: Market, account: Account | None, closes: bool) -> None:
        episode, sim_config, time_ns = self._episode, self._sim_config, int(market.row_ns[0])
        assert episode is not None
        account_inputs = episode.observe(time_ns, market.feature("alpha_confidence")[0], account)
        state = np.concatenate([*map(market.feature, sim_config.scaler.names), account_inputs])
        step = episode.step
        action: Any = None
        if closes or step == episode.steps:
            self._episode, orders = None, episode.close()
        else:
            inputs = self._inputs | {"state": torch.from_numpy(state)}
            if self._graph.is_flow:
                inputs["noise"] = torch.from_numpy(episode.noise)
            outputs = dict(zip(self._graph.outputs, self._graph(*inputs.values()), strict=True))
            self._inputs["memory"] = outputs["next_memory"]
            if self._graph.is_flow:
                action = tuple(outputs["action"].tolist())
                orders = episode.send_point(outputs["action"].numpy())
            else:
                action = int(outputs["action"])
                orders = episode.send(sim_config.commands[action])
        named = dict(zip(sim_config.inputs, state.tolist(), strict=True))
        self._decisions.append(
            Decision(time_ns, step, *orders[0], episode.position, action, named)
            if len(orders) == 1
            else MultiOrderDecision(time_ns, step, orders, episode.position, action, named)
        )

    def _market(self, row: Any, known: _Known) -> Market:
        """Of one row. Its signals are kept in float32, as those of training are."""
        alpha = None if known.alpha_logit is None else np.array([known.alpha_logit], np.float32)
        columns = {name: np.array([known.features[name]], np.float32) for name in self._columns}
        market = Market(self._feed, _NO_BOOKS, row, np.zeros(0, SEGMENT), Signals(alpha, columns))
        return showing(market, self._features, self._computed)
