"""`foxrl calibrate`."""

import json
import shlex
from collections.abc import Sequence

from foxrl.cli.arguments import Parser
from foxrl.errors import FoxrlError
from foxrl.files import user_path
from foxrl.launch.calibration import calibrate_into
from foxrl.launch.overrides import config_of, values_of
from foxrl.report.calibration import MEASURES, findings, tables
from foxrl.store.folder import REPORT, new_path


def calibrate(arguments: Sequence[str]) -> None:
    parser = Parser(
        "foxrl calibrate",
        description="Sets simulated fills beside your own, and fits the latency and the queue model.",
    )
    parser.add_argument(
        "orders", type=user_path, help="a table of time, order_id, event, side, lots and price, or a blotter"
    )
    parser.add_argument(
        "settings", nargs="*", metavar="key=value", help="the data and the terms, as for a run"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    given = parser.parse_intermixed_args(arguments)
    if "=" in given.orders.name and not given.orders.exists():
        raise FoxrlError(
            "foxrl calibrate takes the log first: foxrl calibrate ORDERS loader=... loader.path=..."
        )
    folder = user_path(str(values_of(given.settings).get("hydra.run.dir") or new_path("-calibration")))
    result = calibrate_into(folder, given.orders, config_of(given.settings))
    if given.json:
        print(json.dumps(result | {"folder": str(folder)}, indent=2))
        return
    print("", *findings(result), sep="\n")
    for title, rows in tables(result).items():
        print(f"\n{title:28}{'Orders':>7}{'':11}" + "".join(f"{name:>17}" for name, _ in MEASURES.values()))
        for name, orders, player, *cells in rows:
            print(f"  {name:26}{orders:>7}  {player:9}" + "".join(f"{cell:>17}" for cell in cells))
    print(f"\nTo use the fit in a run, add: --config-dir {shlex.quote(str(folder))} experiment=calibrated")
    print(f"Report: {folder / REPORT}")
