"""Brings what an earlier release stored up to date as it is opened, so that nothing else knows of releases.

It all works on plain values. Only an alpha cache needs more: see market/alpha/upgrade.py.
"""

import base64
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

import zstandard

from foxrl import registry
from foxrl.contracts.data import FUTURES_DAY
from foxrl.doubts import Doubt, of_matching
from foxrl.errors import FoxrlError
from foxrl.registry import SLOTS

# A key that a stored config lacks gets its default. If that default changes what a run does, enter here the
# value that does not: {"task.new_key": 0}, or for a new slot {"plugins.new_slot": "none"}.
EARLIER_VALUES: dict[str, Any] = {
    "plugins.impact": "none",
    "reaction": "none",
    "features.use": ["basic"],
    "agent.remove_luck": False,
}
# Release 0.2.0's lists of rules. A run that kept to them meets today's, since weak rules flatter it.
_EARLIER_BASELINES = (
    [
        *("cross", "twap", "almgren_chriss", "obizhaeva_wang", "join", "follow", "rule", "follow_all", "peg"),
        *("passive_twap", "vwap", "pov"),
    ],
    ["join_both", "band", "skew", "drop_threatened", "avellaneda_stoikov", "glft"],
)
# Evidence of format 1 had only the names of the stress cases.
_KINDS_BY_WORD = {"fee": "fees", "size": "size", "latency": "latency", "impact": "impact", "queue": "queue"}
_SEEN: dict[str, Any] = {
    "symbols": [],
    "usual_row_ns": None,
    "day_start": FUTURES_DAY,
    "exchange": None,
    "ticks": [],
    "depth": 10,
}


def upgraded_config(stored: Mapping[str, Any]) -> dict[str, Any]:
    config = _completed(stored, {"plugins": registry.default_plugins()}, EARLIER_VALUES)
    defaults = registry.top_level_defaults()
    for slot in SLOTS:
        for plugin in registry.installed(slot):
            # Another package's plugin is its own to keep compatible.
            is_chosen = plugin.name == config["plugins"][slot]
            if is_chosen and plugin.is_built_in and (settings := plugin.defaults()):
                defaults[slot] = settings
    if config.get("task", {}).get("baselines") in _EARLIER_BASELINES:
        config["task"] = {key: value for key, value in config["task"].items() if key != "baselines"}
    if "fee_bps" not in config and config.get("fee_ticks") == 0.25:  # the default, which fee_bps now replaces
        config["fee_ticks"] = None
    config = _completed(config, defaults, EARLIER_VALUES)
    if "without" not in stored.get("features", {}):
        config["features"]["without"] = _inputs_withheld(config)
    return config | {"stop_at": None if config["stop_at"] == "none" else config["stop_at"]}


def is_same_run(stored: Mapping[str, Any], composed: Mapping[str, Any], typed: Collection[str]) -> bool:
    """An earlier release had other defaults, so of its runs only what was typed is compared."""
    if upgraded_config(stored) == stored:
        return stored == composed
    return all(_value_of(key, stored) == _value_of(key, composed) for key in typed)


def upgraded_checkpoint(stored: Mapping[str, Any]) -> dict[str, Any]:
    config = upgraded_config(stored["config"])
    earlier = {"rules": 1, "impact": [], "exact_queues": config.get("fill", {}).get("model") == "exact"}
    task = config.get("task", {})
    sizes = (key for key in ("lots", "min_lots", "child_lots", "max_position") if task.get(key))
    earlier |= {"reaction": None, "lot_size": 1, "sizes": {key: [task[key]] * 2 for key in sizes}}
    seen = {}
    if "seen" in stored:  # up to 0.2.0 no run looked for its venue's calendar
        seen["seen"] = _SEEN | {"is_venue_known": "exchange" in stored["seen"]} | stored["seen"]
    return {**earlier, **stored, **seen, "config": config}


def upgraded_provenance(stored: dict[str, Any]) -> dict[str, Any]:
    """Release 0.1.0 had no number for its rules, and no hash of its settings."""
    stored.setdefault("rules", 1)
    stored.setdefault("config_sha256", None)
    return stored


def upgraded_evidence(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format"] > 1:
        return stored
    doubts = [Doubt("not_held_out", stored["doubt"])] if stored["doubt"] else []
    tallies = list(stored["tallies"].values())
    if trading := stored["trading"]:
        if matching := trading.pop("matching", None):
            doubts.append(of_matching("This product", matching))
        trading["counts"].setdefault("resting_lots", 0)
        for case, row in trading["stress"].items():
            row["kind"] = next((kind for word, kind in _KINDS_BY_WORD.items() if word in case), "sample")
            tallies += row["policy"], row["benchmark"]
    for sums in tallies:
        sums.setdefault("pieces", [[]] * len(sums["sums"]))
    stored["doubts"] = list(map(vars, doubts))
    return stored


def upgraded_live_state(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """Format 1 had no ledger, so that begins with the running episode, whose arrival price is unknown."""
    if stored["format"] > 1:
        return stored
    memory = dict(stored["memory"][1])
    stream, episode, tracker = dict(memory["stream"][1]), dict(memory["episode"][1]), memory.pop("tracker")
    del memory["account"]  # one that its user kept. The simulator goes on from the last that it was shown.
    stream["book"], is_open = stream.pop("_book"), episode.pop("is_open")
    simulator = dict(episode["_simulator"][1])
    params = zstandard.decompress(base64.b64decode(simulator.pop("params")[3]))
    episode |= {"_simulator": _object(simulator), "key": int.from_bytes(params[:8], "little", signed=True)}
    memory["stage"] = "working" if is_open else "waiting" if memory["due"] else "idle"
    shown = ("time_ns", "step", "orders", "position", "action", "state")
    memory["decisions"] = ["list", [_dict(shown, each[1]) for each in memory["decisions"][1]]]
    position, shuts_ns = 0, memory.pop("_session_ns")
    if tracker:
        tracker = dict(tracker[1])
        position = tracker["position"]
        memory |= _upgraded_orders(tracker, episode["number"], memory) | {"_shuts_ns": shuts_ns}
    opening = "time_ns", "parent_lots", "position", "mid"
    opening_values = stream["now_ns"], episode["parent_lots"], position, ["float", "nan"]
    openings = [[episode["number"], _dict(opening, opening_values)]] * (
        memory["stage"] in ("working", "closing")
    )
    memory |= {"stream": _object(stream), "episode": _object(episode)}
    memory["ledger"] = _object({"_openings": ["dict", openings]})
    return {**stored, "book": stored["book"][1], "memory": _object(memory)}


def upgraded_strategy_state(stored: Any) -> Any:
    """Of NautilusTrader. Release 0.2.0 kept only the orders' ids, and a stop ended the policy's work."""
    if not isinstance(stored, list):
        return stored
    policy, order_ids = stored
    orders = {name: {"order_id": order_id, "fills": None} for name, order_id in order_ids.items()}
    return {"policy": policy, "strategy": {"orders": orders, "net_lots": None, "was_stopped": True}}


def _upgraded_orders(tracker: Mapping[str, Any], episode: int, memory: Mapping[str, Any]) -> dict[str, Any]:
    """An order had only the lots that were left. A parent that waited had no orders yet."""

    def orders(stored: Any, is_open: bool) -> list[Any]:
        upgraded = []
        for order_id, (_, (leg, kind, side, lots, price, joins_ns, is_cancelling, (_, names))) in stored[1]:
            state = (
                ("cancelling" if is_cancelling else "working") if is_open else "gone" if lots else "filled"
            )
            order = {"leg": leg, "kind": kind, "side": side, "lots": lots, "price": price, "episode": episode}
            order |= {"is_taker": kind != "limit", "joins_ns": joins_ns, "state": state}
            order["fills"] = ["dict", [[name, ["tuple", [0, None]]] for name in names]]
            if is_cancelling or kind != "limit":
                order["cancel_ns"] = tracker["now_ns"] + 2 * 10**9
            upgraded.append([order_id, _dict(order, order.values())])
        return ["dict", upgraded]

    has_parent, stage = sum(tracker["bounds"][1]) != 0, memory["stage"]
    account = {"position": tracker["position"], "bounds": tracker["bounds"], "last_id": tracker["_last_id"]}
    account |= {"open": orders(tracker["open"], True), "finished": orders(tracker["_finished"], False)}
    account["episode"] = episode + (has_parent and stage == "waiting")
    closing = tracker["_closing"] and _dict(["price"], tracker["_closing"][1][1:])
    return {
        "account": _object(account),
        "own_orders": _object(
            {"_last_id": min(dict(tracker["open"][1]), default=account["last_id"] + 1) - 1}
        ),
        "_router": _object({"_held": tracker["_held"], "closing": closing}),
        "stage": "failed" if tracker["is_halted"] else "closing" if closing else stage,
    }


def _object(fields: Mapping[str, Any]) -> list[Any]:
    return ["object", list(map(list, fields.items()))]


def _dict(keys: Iterable[str], values: Iterable[Any]) -> list[Any]:
    return ["dict", list(map(list, zip(keys, values, strict=True)))]


def _inputs_withheld(config: Mapping[str, Any]) -> list[str]:
    """Up to 0.2.0, the countdown came with any feature but `basic`, and a parent's inputs with its terms."""
    task, withheld = config.get("task", {}), ["countdown"] * (set(config["features"]["use"]) <= {"basic"})
    terms = ("min_lots", "min_horizon", "limit_ticks", "max_participation")
    is_for_parents = any(task.get(key) is not None for key in terms)
    with suppress(FoxrlError):  # a plugin that is gone is reported when it is needed
        actions = registry.find("actions", config["plugins"]["actions"]).declaration()
        is_for_parents |= "a parent order" in getattr(actions, "needs", ())
    return [*withheld, *["parent"] * (not is_for_parents), "order_scales"]


def _value_of(key: str, config: Mapping[str, Any]) -> Any:
    value: Any = config["plugins"] if key in config["plugins"] else config
    for name in key.split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    return value


def _completed(
    values: Mapping[str, Any], defaults: Mapping[str, Any], earlier: Mapping[str, Any], prefix: str = ""
) -> dict[str, Any]:
    completed = dict(values)
    for key, default in defaults.items():
        if isinstance(default, Mapping) and default and isinstance(values.get(key, {}), Mapping):
            completed[key] = _completed(values.get(key, {}), default, earlier, f"{prefix}{key}.")
        elif key not in values:
            completed[key] = deepcopy(earlier.get(prefix + key, default))
    return completed
