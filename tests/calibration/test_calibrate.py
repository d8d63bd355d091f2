import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from benchmarks.real_orders import log_of, messages
from foxrl import FoxrlError, calibrate, load_policy
from foxrl import train as train_from_python
from tests.sim.order_flow import order_flow, records_of
from tests.support.books import START_NS, dbn_bytes
from tests.support.command import BRIEF, foxrl, train
from tests.support.orders import write_lobster

DAYS = ("2024-01-02", "2024-01-03")
LOBSTER = ["loader=lobster", "loader.path=data", "loader.snapshot_interval=2"]


@pytest.fixture
def rows():
    """The messages of two days."""
    Path("data").mkdir()
    days = (
        messages(write_lobster("data", order_flow(seed, "anywhere", 600), day=day))
        for seed, day in enumerate(DAYS)
    )
    return pd.concat(days).reset_index(drop=True)


def log_for(rows, **terms):
    """Ids repeat from day to day."""
    days = rows.groupby(rows["time"] // (86_400 * 10**9))
    return pd.concat(log_of(day.iloc[8:], 120, **terms) for _, day in days).reset_index(drop=True)


def calibrated(log, *settings):
    log.to_csv("orders.csv", index=False)
    result = foxrl("calibrate", "orders.csv", *LOBSTER, *settings, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


@pytest.mark.parametrize("has_ids", [True, False])
def test_real_orders_get_their_real_fills(rows, has_ids):
    result = calibrated(log_for(rows, has_ids=has_ids), "latency_us=0")
    assert result["found"] == {"by_id": 240 * has_ids, "by_terms": 240 * (not has_ids)}
    assert result["simulated"] == pytest.approx(result["real"]) and 0.2 < result["real"]["fill_rate"] < 0.9
    assert (result["agreement"], result["later"]["orders"], result["warnings"]) == (1, 120, [])
    assert (
        sum(group["orders"] for group in result["by_distance"].values()) == 240
        and len(result["by_size"]) == 3
    )


@pytest.mark.parametrize("latency_us", [200, 2000, 20_000])
def test_a_planted_latency_is_found_and_mends_the_later_days(rows, latency_us):
    result = calibrated(log_for(rows, latency_us=latency_us, has_ids=False), "latency_us=0")
    assert result["fitted"]["latency_us"] == pytest.approx(latency_us, rel=0.01)
    assert result["later"]["agreement"]["fitted"] > 0.99
    assert latency_us < 2000 or result["later"]["agreement"]["simulated"] < 0.99


def test_a_latency_that_varies_becomes_samples_for_the_next_run(rows):
    log = log_for(rows)
    log["time"] -= np.random.default_rng(0).integers(20_000, 220_000, len(log)) * (log["event"] != "fill")
    samples = calibrated(log, "hydra.run.dir=fit")["fitted"]["latency_samples_us"]
    assert samples == pytest.approx(np.linspace(25, 215, 20), abs=25)
    assert yaml.safe_load(Path("fit/experiment/calibrated.yaml").read_text())["fill"] == {"model": "exact"}
    verdict = train(
        "run", "--config-dir", "fit", "experiment=calibrated", *LOBSTER, *BRIEF, "stress_episodes=0"
    )
    assert verdict["latency_us"] == pytest.approx(np.mean(samples), abs=0.01)
    assert "never overwrites" in foxrl("calibrate", "orders.csv", *LOBSTER, "hydra.run.dir=fit").err


@pytest.mark.parametrize(("cancels_from", "model"), [("back", "pessimistic"), ("front", "optimistic")])
def test_on_levels_alone_the_queue_model_is_fitted(cancels_from, model):
    flow = order_flow(1, cancels_from, 1500)
    path, records = write_lobster(".", flow), records_of(flow)
    Path("book.dbn").write_bytes(dbn_bytes(records))
    log = log_of(messages(path).iloc[8:], 10**6, has_ids=False)
    log["time"] += START_NS - messages(path)["time"].min()
    result = calibrate(
        log, "loader=mbp10 loader.path=book.dbn loader.snapshot_interval=2 latency_us=0", "fit"
    )
    assert result["fitted"]["queue_model"] == model and not result["fitted"]["by_days"]
    assert (
        result["later"]["agreement"]["fitted"] > 0.97
        and result["found"]["by_terms"] > 0.95 * result["orders"]
    )
    assert sorted(path.name for path in Path("fit").iterdir()) == [
        "calibration.json",
        "experiment",
        "report.html",
    ]


@pytest.mark.parametrize("latency_us", [0, 100])
def test_an_order_that_took_lots_finds_them_although_the_data_shows_them_gone(rows, latency_us):
    fills = rows[rows["event"] == "fill"]
    fills = fills.assign(order_id=fills["time"], side=fills["side"].map({"buy": "sell", "sell": "buy"}))
    orders = fills.groupby("order_id", as_index=False).agg({"time": "first", "side": "first", "lots": "sum"})
    result = calibrated(pd.concat([fills, orders.assign(event="order")]), f"latency_us={latency_us}")
    assert result["found"]["by_terms"] == len(orders) and list(result["by_distance"]) == ["crosses"]
    assert f"taken for market orders: {len(orders)}," in result["warnings"][0]
    assert (
        result["simulated"]["cost_ticks"] == pytest.approx(result["real"]["cost_ticks"])
        and result["agreement"] == 1
    )


def test_a_paper_policy_s_blotter_is_a_log_that_the_data_does_not_show():
    records = records_of(order_flow(0, "anywhere", 1500))
    Path("book.dbn").write_bytes(dbn_bytes(records))
    data = ["loader=mbp10", "loader.path=book.dbn", "loader.snapshot_interval=5", "latency_us=0"]
    run = train_from_python(
        [*data, *BRIEF, "stress_episodes=0", "head.init_gain=3", "agent.lr=1e-5"], "run", quiet=True
    )
    policy = load_policy(run)
    policy.start()
    for record in records:
        policy.feed(record)
    for log in (policy.blotter(), "run/blotter.csv"):
        result = calibrate(log, data, quiet=True)
        assert result["orders"] > 50 and result["agreement"] > 0.95 and result["fitted"]["latency_us"] is None
        assert "not found in the data" in result["warnings"][-1]


def test_local_times_are_read_in_the_loader_s_zone_and_refused_without_it(rows):
    log = log_for(rows)
    local = log.assign(
        time=pd.to_datetime(log["time"], utc=True).dt.tz_convert("Asia/Dubai").dt.tz_localize(None)
    )
    assert calibrated(local, "loader.timezone=Asia/Dubai", "latency_us=0")["agreement"] == 1
    result = foxrl("calibrate", "orders.csv", *LOBSTER)
    assert result.status == 2 and "row 2 " in result.err and "local time" in result.err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda log, fill: {"time": log["time"] - 10**10 * fill}, r"row \d+ comes before its order"),
        (lambda log, fill: {"lots": log["lots"] + 100 * fill}, r"row \d+ fills more than its order"),
        (lambda log, fill: {"price": log["price"] + 40}, r"row \d+ fills at a price that XYZ did not have"),
        (lambda log, fill: {"price": log["price"] + 0.01}, r"row \d+, column price: .* is no price of XYZ"),
        (lambda log, fill: {"side": np.where(fill, "buy", "sell")}, r"row \d+ has the other side"),
        (lambda log, fill: {"event": log["event"].replace("fill", "amend")}, "column event: 'amend' is not"),
        (lambda log, fill: {"lots": log["lots"] + 0.5}, "row 1, column lots"),
        (lambda log, fill: {"symbol": "ABC"}, "has no order of XYZ.*another symbol"),
    ],
)
def test_a_log_that_cannot_be_right_is_refused_with_its_row(rows, change, cause):
    log = log_for(rows)
    with pytest.raises(FoxrlError, match=cause):
        calibrate(log.assign(**change(log, log["event"] == "fill")), LOBSTER, "fit")
    assert not Path("fit").exists()


def test_unknown_ids_other_symbols_and_other_days_are_counted(rows):
    log = log_for(rows).assign(symbol="xyz")
    orders, fills = (log[log["event"] == event] for event in ("order", "fill"))
    strays = (
        fills[:2].assign(order_id="<b>"),
        orders[:3].assign(symbol="ABC"),
        orders[:4].assign(order_id=range(4), time=10**18),
    )
    result = calibrated(pd.concat([log, *strays]), "latency_us=0", "hydra.run.dir=fit")
    counts = [warning.split(": ")[1] for warning in result["warnings"]]
    assert counts == [
        f"{count}, the first in row {len(log) + row}." for count, row in ((3, 4), (2, 2), (4, 7))
    ]
    assert result["agreement"] == 1 and "Rows of another symbol" in Path("fit/report.html").read_text()


def test_the_command_needs_its_columns_and_real_books(rows):
    log_for(rows).drop(columns="lots").to_csv("orders.csv")
    assert "has no column lots" in foxrl("calibrate", "orders.csv", *LOBSTER).err
    assert "needs the order books" in foxrl("calibrate", "orders.csv", "loader.events=500").err
    assert "takes the log first" in foxrl("calibrate", *LOBSTER).err


@pytest.mark.parametrize("pattern", ["es-other/*.mbo.*", "lobster/AMZN*message*"])
def test_on_real_data(real_data, pattern):
    (path,) = real_data.glob(pattern)
    data = {"loader": "mbo" if "mbo" in pattern else "lobster", "loader.path": path, "latency_us": 2000}
    result = calibrate(log_of(messages(path), 600, 2000, has_ids=False), data, quiet=True)
    assert result["agreement"] > 0.99 and result["fitted"]["latency_us"] == 2000
