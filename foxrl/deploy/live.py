"""A trained policy that takes MBP-10 records one at a time."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from foxrl.contracts.data import Feed
from foxrl.deploy.graph import Graph
from foxrl.deploy.paper import Account, PaperEpisode
from foxrl.errors import FoxrlError
from foxrl.files import user_path
from foxrl.fills.queues import queue_models
from foxrl.learn.checkpoint import find_checkpoint, plan_on_cpu, policies_in
from foxrl.market.dataset.sessions import Sessions
from foxrl.market.records import NANO
from foxrl.market.rows import Market, Signals
from foxrl.market.sampling import ROW, SEGMENT
from foxrl.market.scaler import Scaler
from foxrl.market.streaming import RowStream
from foxrl.seeds import Stream, stream_key
from foxrl.sim.fill import DrawnFill


class Decision(NamedTuple):
    """docs/handover.md describes it."""

    time_ns: int
    step: int
    order: str
    side: int
    lots: int
    price: float | None
    position: int
    action: Any
    state: dict[str, float]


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
        self._stream = RowStream(
            self._feed, Sessions.parse(None, None, loader.get("hours"), loader.get("timezone", "UTC"))
        )

        scaler, task, fill = Scaler(**trained["scaler"]), plan.parts["task"], plan.parts["fill"]
        self._has_alpha, self._columns = seen["has_alpha"], scaler.names[: -len(task.market_inputs)]
        self._sim_config = task.sim_config(
            self._market(
                np.zeros(1, ROW), 0.0 if self._has_alpha else None, dict.fromkeys(self._columns, 0.0)
            ),
            scaler,
            episode.horizon,
            episode.costs,
            plan.parts["actions"],
            queue_models(1)["pessimistic"] if isinstance(fill, DrawnFill) else fill,
        )
        policy = policies_in(trained, plan)[0]
        self._graph = Graph(
            policy, plan.parts["selector"], trained["scaler"], trained["actions"], self._sim_config
        )
        self._rollout_params = policy.rollout_params._replace(key=stream_key(seed, Stream.HELD_OUT))
        self._episode: PaperEpisode | None = None
        self._episodes = self._segment = 0
        self._next_side = 0 if self._sim_config.is_execution else 1  # zero: no episode is due

    def start(self, side: int = 1) -> None:
        """Begins an episode at the next row. A parent order buys with +1, and sells with -1."""
        if side not in ((1, -1) if self._sim_config.is_execution else (1,)):
            raise FoxrlError(f"side={side!r} is not possible. It is 1, or -1 for a parent order to sell.")
        self._episode, self._next_side = None, side

    def feed(
        self,
        record: Any,
        account: Account | None = None,
        alpha_logit: float | None = None,
        features: Mapping[str, float] | None = None,
    ) -> Decision | None:
        """A decision if the record completes a row. Without an `account`, the simulator keeps one."""
        if (alpha_logit is not None) != self._has_alpha or set(features or ()) != set(self._columns):
            raise FoxrlError(
                f"This policy takes {'an' if self._has_alpha else 'no'} alpha_logit, "
                f"and the features {self._columns}."
            )
        if not np.isfinite([alpha_logit or 0, *(features or {}).values()]).all():
            raise FoxrlError("The alpha or a feature is NaN or infinite. Give the last value that is known.")
        events, row = self._stream.push(record, self.instrument_id, self.publisher_id)
        if self._episode and events:
            self._episode.extend(events)
        if row is None or not (self._episode or self._next_side):
            return None
        is_broken = self._episode is not None and row["segment"][0] != self._segment
        if self._episode is None:
            self._open(events, row)
        return self._decide(self._market(row, alpha_logit, features or {}), account, is_broken)

    def _open(self, events: Any, row: Any) -> None:
        normals = len(self._graph.blank.get("noise", ()))
        self._episode = PaperEpisode(
            self._sim_config, self._rollout_params, self._episodes, self._next_side, events, normals
        )
        self._episodes, self._segment = self._episodes + 1, row["segment"][0]
        self._inputs = self._graph.blank | (
            {"side": torch.tensor([float(self._next_side)])} if "side" in self._graph.blank else {}
        )
        self._next_side *= not self._sim_config.is_execution

    @torch.no_grad()
    def _decide(self, market: Market, account: Account | None, is_broken: bool) -> Decision:
        episode, sim_config = self._episode, self._sim_config
        assert episode is not None
        account_inputs = episode.observe(account)
        state = np.concatenate([*map(market.feature, sim_config.scaler.names), account_inputs])
        step = episode.step
        action: Any = None
        if is_broken or step == sim_config.horizon:
            self._episode, order = None, episode.close()
        else:
            inputs = self._inputs | {"state": torch.from_numpy(state)}
            if self._graph.is_flow:
                inputs["noise"] = torch.from_numpy(episode.noise)
            outputs = dict(zip(self._graph.outputs, self._graph(*inputs.values()), strict=True))
            self._inputs["memory"] = outputs["next_memory"]
            if self._graph.is_flow:
                action, order = (
                    tuple(outputs["action"].tolist()),
                    episode.send_point(outputs["action"].numpy()),
                )
            else:
                action, order = int(outputs["action"]), episode.send(int(outputs["order"]))
        kind, side, lots, ticks = order
        price = None if ticks is None else ticks * self._feed.tick_nano / NANO
        named = dict(zip(sim_config.inputs, state.tolist(), strict=True))
        return Decision(int(market.row_ns[0]), step, kind, side, lots, price, episode.position, action, named)

    def _market(self, row: Any, alpha_logit: float | None, features: Mapping[str, float]) -> Market:
        """Of one row. Its signals are kept in float32, as those of training are."""
        alpha = None if alpha_logit is None else np.array([alpha_logit], np.float32)
        columns = {name: np.array([features[name]], np.float32) for name in self._columns}
        return Market(self._feed, None, row, np.zeros(0, SEGMENT), Signals(alpha, columns))  # type: ignore[arg-type]
