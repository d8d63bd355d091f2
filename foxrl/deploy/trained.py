"""What a live policy needs of a checkpoint. It needs none of the run's data."""

import hashlib

import numpy as np

from foxrl.config.schema import ImpactTerms, Reaction
from foxrl.contracts.data import Feed
from foxrl.errors import FoxrlError
from foxrl.fills.queues import QueueModel
from foxrl.learn.checkpoint import Stored, plan_on_cpu, policies_in
from foxrl.market.events import PackedBooks
from foxrl.market.exchanges import Exchange
from foxrl.market.features.computing import showing, started
from foxrl.market.instrument import Instrument
from foxrl.market.rows import Market, Signals
from foxrl.market.sampling import ROW, SEGMENT
from foxrl.market.scaler import Scaler
from foxrl.market.sessions import Sessions
from foxrl.market.ticks import Ticks
from foxrl.market.venues import venue_of
from foxrl.sim.fill import DrawnFill, is_exact
from foxrl.sim.inputs import groups_absent_from
from foxrl.sim.sizing import in_lots

_NO_SESSIONS = (
    "Real orders need to know when the market is open, and this run has neither a calendar nor hours. Give "
    'load_policy an exchange\'s code, as in calendar="XNYS" or "24/7", or hours="08:30-15:00" with a '
    "timezone."
)


class Trained:
    def __init__(
        self,
        stored: Stored,
        calendar: str | None = None,
        hours: str | None = None,
        timezone: str | None = None,
    ) -> None:
        if not stored.get("seen", {}).get("snapshot_interval"):
            raise FoxrlError(
                f"The policy of {stored['run']} was not trained on an order book, so it takes no records. "
                "Export it."
            )
        plan, seen = plan_on_cpu(stored), stored["seen"]
        loader, episode = plan.config.choices["loader"].settings, plan.config.settings.episode
        terms = stored["tick_nano"], seen["snapshot_interval"], seen["max_gap_s"]
        self.feed = Feed("the stream", (), *terms, lot_size=stored["lot_size"])
        sessions = Sessions.parse(
            None, None, hours or loader.get("hours"), timezone or loader.get("timezone", "UTC")
        )
        exchange = Exchange(*seen["exchange"]) if seen["exchange"] else None
        self.sessions = sessions.on(seen["day_start"], exchange)
        if calendar:
            self.sessions = sessions.on(Exchange(calendar).day_start, Exchange(calendar))
        self._is_venue_known: bool = seen["is_venue_known"]
        ticks = Ticks({0: tuple(map(tuple, seen["ticks"]))} if seen["ticks"] else {})
        instrument = Instrument(ticks, seen["depth"], sessions=self.sessions)
        self.usual_row_ns: float | None = seen["usual_row_ns"]
        self.features = started(plan.config.settings.signals.features.use)
        self.policy, self.selector = policies_in(stored, plan)[0], plan.selector

        scaler, fill, one = Scaler(**stored["scaler"]), plan.on_market.fill, np.zeros(1, np.float32)
        signals = Signals(one if seen["has_alpha"] else None, dict.fromkeys(scaler.user_columns, one))
        market = Market(
            self.feed,
            PackedBooks((), 1),
            np.zeros(1, ROW),
            np.zeros(0, SEGMENT),
            signals,
            instrument=instrument,
        )
        self.wants_exact_queues: bool = stored["exact_queues"]
        task, horizon = plan.on_market.task, episode.steps(self.feed.snapshot_interval)
        reaction = stored["reaction"] and Reaction(*stored["reaction"])
        self.sim_config = task.sim_config(
            showing(market, self.features, {}),
            scaler,
            horizon,
            episode.costs._replace(impact=ImpactTerms(*stored["impact"]), reaction=reaction),
            plan.on_market.actions,
            QueueModel() if isinstance(fill, DrawnFill) or is_exact(fill) else fill,
            in_lots(task.sizes, market, horizon, None, stored),
        ).without(groups_absent_from(stored["inputs"]))
        named = repr((scaler, self.sim_config.mandate, self.feed.snapshot_interval))
        # Saved states hold this hash, and the earliest know no minimum order.
        digest = hashlib.sha256(named.replace(", min_order=1)", ")").encode())
        for weights in self.policy.network.parameters():
            digest.update(weights.detach().numpy().tobytes())
        self.sha256 = digest.hexdigest()

    def has_sessions(self) -> bool:
        """For real orders. If not, the feed's publisher may still tell."""
        if not (is_known := bool(self.sessions.exchange or self.sessions.hours)) and self._is_venue_known:
            raise FoxrlError(_NO_SESSIONS)
        return is_known

    def sessions_of_feed(self, publisher_id: int) -> Sessions:
        venue = venue_of(publisher_id)
        if not venue.calendar:
            raise FoxrlError(_NO_SESSIONS)
        return self.sessions.on(venue.day_start, Exchange(venue.calendar, is_guessed=True))
