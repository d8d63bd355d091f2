"""A twin of a live policy plays a few made-up episodes, so that the first real decision is quick too.

Python tunes a function only after several calls, and a library's code is paged in when it first runs.
"""

from copy import copy
from dataclasses import replace
from typing import Any

from foxrl.deploy.decider import Decider
from foxrl.deploy.trained import Trained
from foxrl.market.records import ASK, BID, DAY_NS, END_OF_TIME_NS, F_LAST, NANO, blank_records
from foxrl.market.sessions import Sessions

_EPISODES, _BOOKS = 8, 5  # an episode
_FIRST_NS = 20_000 * DAY_NS


def rehearse(policy: Any, trained: Trained, paper: bool) -> None:
    """The twin shares only what no decision changes, such as the weights."""
    twin, made_up = copy(policy), copy(trained)
    made_up.feed = replace(trained.feed, snapshot_interval="1s" if policy.interval_ns else 1, max_gap_s=1)
    made_up.sessions, made_up.features = Sessions(), [feature.afresh() for feature in trained.features]
    twin.instrument_id = twin.publisher_id = None
    twin._decider = Decider(made_up, 0, paper, stale_after_ns=END_OF_TIME_NS)
    alpha_logit = 0.0 if trained.sim_config.market.has_alpha else None
    features = dict.fromkeys(trained.sim_config.scaler.user_columns, 0.0)
    book = blank_records(1)
    book["flags"], book["levels"]["size"][:, 0] = F_LAST, 10
    book["levels"]["price"][:, 0, [BID, ASK]] = 100 * trained.feed.tick_nano, 101 * trained.feed.tick_nano
    for day_ns in range(_FIRST_NS, _FIRST_NS + _EPISODES * DAY_NS, DAY_NS):
        twin.start(trained.sim_config.mandate.side or 1)
        for time_ns in range(day_ns, day_ns + _BOOKS * NANO, NANO):
            book["ts_recv"] = time_ns
            twin.feed(book.tobytes(), None, alpha_logit, features)
            twin.tick(time_ns)
        twin.tick(day_ns + DAY_NS - 1)  # the trading day has ended, so the episode closes
        if not paper:
            twin.reconcile(0)
