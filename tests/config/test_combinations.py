"""Every combination of the built-in plugins is accepted or refused, and each possible pair trains."""

import itertools
import random
from functools import cache
from pathlib import Path

import pytest

from foxrl import registry
from foxrl.config.choices import Choice
from foxrl.config.run import refuse_unmet_needs
from foxrl.errors import FoxrlError
from foxrl.registry import SLOTS
from tests.sim.order_flow import order_flow
from tests.support.books import days_of_trading, dbn_bytes
from tests.support.command import BRIEF, BRIEF_FLOW, BRIEF_PPO, foxrl, train
from tests.support.orders import mbo_of, write_lobster
from tests.support.tardis import frames_of, made_up_day, write_tardis

NAMES = {slot: [entry.name for entry in registry.installed(slot) if entry.is_built_in] for slot in SLOTS}
ON_MARKET = ("trade", "execute", "quote")
FLOW_SELECTORS = ("one_step", "best_of_n", "qgbs")
OF_THE_MARKET = {"loader": "synthetic", "fill": "queue"}


def combinations():
    """An impact and a reward go with anything, so they are drawn, which saves most of the time."""
    draws = random.Random(0)
    choices = NAMES | {"head": [*NAMES["head"], None], "impact": [None], "reward": [None]}
    for names in itertools.product(*choices.values()):
        chosen = dict(zip(SLOTS, names, strict=True))
        chosen |= {slot: draws.choice(NAMES[slot]) for slot in ("impact", "reward")}
        # tests/learn/flow/test_runs.py has a head's refusal.
        if (chosen["head"] is None) == (chosen["agent"] != "dqn"):
            yield chosen


def should_work(chosen):
    is_flow = chosen["agent"] == "flowmap"
    return (
        is_flow == chosen["actions"].startswith("continuous") == (chosen["selector"] in FLOW_SELECTORS)
        and (chosen["controller"] == "none" if is_flow else chosen["task"] not in ("liquidation", "goal"))
        and (chosen["head"], chosen["selector"]) != ("scalar", "thompson")
        and (not chosen["actions"].endswith("desk") or chosen["task"] == "execute")
        and chosen["actions"].endswith("quotes") == (chosen["task"] == "quote")
        and (chosen["task"], chosen["loader"]) != ("quote", "fxcache")
        and (
            chosen["agent"] != "all_actions"
            or (chosen["selector"], chosen["controller"]) == ("softmax", "none")
        )
        and (chosen["agent"] != "all_actions" or chosen["task"] in ON_MARKET)
        and (chosen["agent"] != "ppo" or chosen["selector"] == "softmax")
        and (chosen["loader"], chosen["fill"], chosen["actions"] not in ("pruned", "continuous_market"))
        != ("fxcache", "queue", True)
    )


def test_each_is_accepted_or_refused_with_its_reason():
    @cache
    def choice(slot, name):
        return Choice.of(slot, name)

    for chosen in combinations():
        try:
            refuse_unmet_needs([choice(slot, name) for slot, name in chosen.items() if name])
        except FoxrlError as error:
            assert not should_work(chosen) and str(error).split()[0] in {
                f"{k}={v}" for k, v in chosen.items()
            }, chosen
        else:
            assert should_work(chosen), chosen


def pairwise_cover():
    """Greedy. Without a market, its plugins have no effect and stay at their defaults."""
    works = [chosen for chosen in combinations() if should_work(chosen)]
    works = [
        chosen for chosen in works if chosen["task"] in ON_MARKET or chosen.items() >= OF_THE_MARKET.items()
    ]
    pairs = [set(itertools.combinations(chosen.items(), 2)) for chosen in works]
    left = set().union(*pairs)
    while left:
        best = max(range(len(works)), key=lambda index: len(pairs[index] & left))
        left -= pairs[best]
        yield {slot: name for slot, name in works[best].items() if name}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    (folder / "book.dbn").write_bytes(dbn_bytes(days_of_trading(1, 1500)))
    book = [f"loader.path={folder / 'book.dbn'}", "loader.snapshot_interval=1", f"loader.cache={folder}"]
    assert foxrl("features", "loader=mbp10", *book, "--out", folder / "bars.parquet").status == 0
    assert foxrl("fit-fill", "loader=mbp10", *book, "horizon=21", "--out", folder / "fill.json").status == 0
    flow = order_flow(0, "anywhere", 1500)
    (folder / "orders.dbn").write_bytes(dbn_bytes(mbo_of(flow), schema="mbo"))
    day = made_up_day(1500)
    for data_type in ("quotes", "trades"):
        write_tardis(folder / "tardis", data_type, day[data_type])
    for name, frame in zip(("books", "trades"), frames_of(day), strict=True):
        frame.to_parquet(folder / f"{name}.parquet")
    tables = [f"loader.path={folder / 'books.parquet'}", f"loader.trades={folder / 'trades.parquet'}"]
    return {
        "table": [*tables, "loader.columns.time=index", *book[1:]],
        "tardis": [f"loader.path={folder / 'tardis'}", *book[1:]],
        "mbo": [f"loader.path={folder / 'orders.dbn'}", *book[1:]],
        "lobster": [f"loader.path={write_lobster(folder, flow)}", *book[1:]],
        "synthetic": ["loader.events=1500"],
        "mbp10": book,
        "fxcache": [f"loader.path={folder / 'bars.parquet'}"],
        "fitted": [f"fill.path={folder / 'fill.json'}"],
    }


@pytest.mark.parametrize(
    "chosen",
    [
        pytest.param(chosen, id="-".join(chosen.values()), marks=[pytest.mark.long] * (place >= 25))
        for place, chosen in enumerate(pairwise_cover())  # the first ones cover the most pairs
    ],
)
def test_a_pairwise_cover_trains(chosen, data):
    is_flow = chosen["agent"] == "flowmap"
    brief = {"dqn": BRIEF, "all_actions": BRIEF, "flowmap": BRIEF_FLOW, "ppo": BRIEF_PPO}[chosen["agent"]]
    settings = [*brief, "horizon=10", "validation_episodes=2", "test_episodes=4"]
    settings += (
        [f"{slot}={name}" for slot, name in chosen.items()]
        + data[chosen["loader"]]
        + data.get(chosen["fill"], [])
    )
    if chosen["task"] == "gym" and is_flow:
        settings += ["task.env=Pendulum-v1", "+task.kwargs.max_episode_steps=10"]
    verdict = train("run", *settings, "stress_episodes=0")
    assert verdict["updates"] > 0 and (chosen["agent"] != "dqn" or verdict["early_q_movement_ema"] > 0)
    assert "Learning curves" in Path("run/report.html").read_text(encoding="utf-8")
