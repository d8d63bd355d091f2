"""`foxrl calibrate`, from its settings to its files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from foxrl.calibration.calibrating import calibrate
from foxrl.calibration.order_log import OrderLog
from foxrl.config.choices import choose
from foxrl.config.schema import Settings
from foxrl.errors import FoxrlError
from foxrl.files import write_whole, yaml_text
from foxrl.fills.queues import as_simulated
from foxrl.market.formats.tables import column_names
from foxrl.market.opening import open_market
from foxrl.report.calibration import calibration_page
from foxrl.sim.fill import DrawnFill, require_order_ids
from foxrl.store.folder import FRAMES, REPORT, make_folder, write_json

RESULT, EXPERIMENT = "calibration.json", "experiment/calibrated.yaml"


def calibrate_into(folder: Path, orders: Path, config: Mapping[str, Any]) -> dict[str, Any]:
    if folder.exists() and not (folder.is_dir() and all(path.name == FRAMES for path in folder.iterdir())):
        raise FoxrlError(f"{folder} exists, and foxrl never overwrites. Choose another folder.")
    column_names(orders)  # a log that cannot be read is refused before the data is
    settings, fill = Settings.of(config), as_simulated(choose(config, "fill").build())
    market = open_market(choose(config, "loader").build(), settings.signals)
    if market.feed.synthetic or not market.has_queues or isinstance(fill, DrawnFill):
        raise FoxrlError(
            "calibrate needs the order books of the log's days, and fill=queue. Give them as for a run: "
            "loader=mbo loader.path=data/es."
        )
    fill = fill.on(market) if hasattr(fill, "on") else fill
    require_order_ids(fill, market)
    order_log = OrderLog(orders, market.feed, config["loader"].get("timezone") or "UTC")
    result = calibrate(order_log, market, fill, settings.episode)
    make_folder((folder / EXPERIMENT).parent)
    write_whole(folder / EXPERIMENT, _experiment(result["fitted"]))
    write_whole(folder / REPORT, calibration_page(result))
    write_json(folder / RESULT, result)
    return result


def _experiment(fitted: Mapping[str, Any]) -> str:
    settings: dict[str, Any] = {}
    if samples := fitted["latency_samples_us"]:  # they run to the data's own clock, and so include the feed's
        settings |= {"latency_us": samples if samples[1:] else samples[0], "feed_latency_us": 0}
    if fitted["queue_model"]:
        settings["fill"] = {"model": fitted["queue_model"]}
    origin = f"Fitted by foxrl calibrate to {fitted['orders']:,} orders."
    return f"# @package _global_\n# {origin}\n{yaml_text(settings)}"
