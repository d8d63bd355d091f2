"""The test of a run's instruments, and what its files say of them. None of this needs torch."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from foxrl.backtest.held_out import Backtest
from foxrl.backtest.players import Players
from foxrl.config.durations import duration_text
from foxrl.config.sizes import per_unit, size_of
from foxrl.contracts.commands import OrderCode
from foxrl.judge.evidence import Evidence
from foxrl.judge.instruments import across
from foxrl.market.records import NANO, utc
from foxrl.messages import in_turn
from foxrl.problems.instruments import Prepared
from foxrl.problems.prepared import PreparedMarket
from foxrl.store.folder import SYMBOLS, file_name_of
from foxrl.store.provenance import METHOD_VERSION

_OWN_FACTS = ("sizes", "impact", "reaction", "twins")
_MOST_NAMED = 6


def tested(prepared: Prepared) -> Prepared:
    return {symbol: own for symbol, own in prepared.items() if "test" in own.spans}


def evidence_of(
    prepared: Prepared, players_on: Callable[[str], Players], blotters: Sequence[Path | None]
) -> list[Evidence]:
    """For each player. It plays the held-out episodes, once."""
    are_several, found = len(prepared) > 1, {}
    for symbol, own in in_turn(tested(prepared).items(), "playing the test"):
        paths = [_blotter_of(symbol, path) if path and are_several else path for path in blotters]
        backtest = Backtest(own.held_out, own.baselines, own.task.unit, own.doubts, players_on(symbol))
        found[symbol] = backtest.evidence(paths)
    return [
        across(dict(zip(found, parts, strict=True))) if are_several else parts[0]
        for parts in zip(*found.values(), strict=True)
    ]


def _blotter_of(symbol: str, blotter: Path) -> Path:
    folder = blotter.parent / SYMBOLS / file_name_of(symbol)
    folder.mkdir(parents=True, exist_ok=True)
    return folder / blotter.name


def origins_of(prepared: Prepared) -> dict[str, Any]:
    """For provenance.json."""
    files: dict[str, str] = {}
    for own in prepared.values():
        files |= own.sim_config.market.feed.sources
        files |= {name: _hash_of([text]) for name, text in own.files.items()}
    hashes = {
        "data_sha256": [own.sim_config.market.sha256 for own in prepared.values()],
        "inputs_xxh3": [own.inputs_xxh3 for own in prepared.values()],
    }
    return {key: _hash_of(each) if each[1:] else each[0] for key, each in hashes.items()} | {"files": files}


def _hash_of(texts: Iterable[str]) -> str:
    return hashlib.sha256("".join(texts).encode()).hexdigest()


def facts_of(prepared: Prepared) -> dict[str, Any]:
    """For verdict.json."""
    parts = {symbol: _facts_of_one(own) for symbol, own in prepared.items()}
    if len(parts) == 1:
        return next(iter(parts.values()))
    first, all_data = next(iter(parts.values())), [part["data"] for part in parts.values()]
    names = [*parts] if len(parts) <= _MOST_NAMED else [*parts][: _MOST_NAMED - 1]
    data = {
        key: value if all(other.get(key) == value for other in all_data) else None
        for key, value in first["data"].items()
    }
    for name in ("train", "validation", "test"):
        if spans := [each[name] for each in all_data if name in each]:
            rows, begins, ends = zip(*(span.values() for span in spans), strict=True)
            data[name] = {"rows": sum(rows), "from": min(begins), "to": max(ends)}
    data |= {
        "name": ", ".join(names) + f" and {len(parts) - len(names)} more" * (len(parts) > len(names)),
        "contracts": [contract for each in all_data for contract in each["contracts"]],
        "step_seconds": median(each["step_seconds"] for each in all_data),
        "rows": sum(each["rows"] for each in all_data),
        "instruments": {
            symbol: part["data"]
            | {key: part[key] for key in _OWN_FACTS}
            | {"is_unseen": prepared[symbol].is_unseen}
            for symbol, part in parts.items()
        },
    }
    return first | dict.fromkeys(_OWN_FACTS) | {"data": data}


def _facts_of_one(prepared: PreparedMarket) -> dict[str, Any]:
    sim_config, settings = prepared.sim_config, prepared.config.settings.episode
    market, costs, lot_size = sim_config.market, sim_config.costs, sim_config.market.feed.lot_size
    return {
        "horizon": sim_config.horizon,
        "rules": METHOD_VERSION,
        "fee_ticks": settings.usual_fee_ticks,
        "maker_fee_ticks": costs.maker_fee_ticks,
        "taker_fee_ticks": costs.taker_fee_ticks,
        "maker_fee_bps": costs.maker_fee_bps,
        "taker_fee_bps": costs.taker_fee_bps,
        "sizes": {key: size_of(lots, lot_size) for key, lots in sim_config.mandate.sizes.items()},
        "sizes_given": dict(prepared.task.sizes),
        "side": sim_config.mandate.side if sim_config.mandate.opening_lots else None,
        "impact": {
            "ticks_per_lot": per_unit(costs.impact.ticks_per_lot, lot_size),
            "half_life": duration_text(costs.impact.half_life_ns) if sim_config.shape.has_impact else None,
        },
        "reaction": costs.reaction and costs.reaction._asdict(),
        "twins": prepared.twins,
        "latency_us": costs.latency_ns / 1000,
        "pruned_actions": len(prepared.plugins.actions.orders) < len(OrderCode),
        "n_allowed_actions": None if sim_config.continuous else sim_config.actions,
        "data": {
            "name": market.feed.name,
            "synthetic": market.feed.synthetic,
            "tick": market.feed.tick_nano / NANO,
            "lot_size": size_of(1, lot_size),
            "tick_value": market.feed.tick_value,
            "currency": market.feed.currency,
            "contracts": [{"symbol": symbol, "from": since} for symbol, since in market.feed.contracts],
            "skipped_files": dict(market.feed.skipped),
            "has_alpha": market.has_alpha,
            "own_features": list(market.signals.columns),
            "rows": len(market),
            "step_seconds": market.usual_row_ns / NANO if market.feed.has_times else None,
            "snapshot_interval": market.feed.snapshot_interval if market.has_queues else None,
            **{
                name: {
                    "rows": len(span.rows),
                    "from": utc(market.row_ns[span.rows[0]]),
                    "to": utc(market.row_ns[span.rows[-1]]),
                }
                for name, span in prepared.spans.items()
            },
        },
    }
