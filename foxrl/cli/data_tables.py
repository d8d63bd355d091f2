"""What `foxrl inspect`, `foxrl stack` and `foxrl fit-fill` found, for a person."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

_BOOK_COLUMNS = (
    "instrument_id",
    "publisher_id",
    "records",
    "trades",
    "volume",
    "tick",
    "lot_size",
    "tick_value",
    "from",
    "to",
)
_CLEANING_COLUMNS = ("unfinished", "crossed", "locked", "one_sided", "flagged_bad", "beyond_limit")
_USE_COLUMNS = ("tradable", "gaps", "halts", "outside_sessions", "rows", "episodes")
_UNKNOWN_COLUMNS = ("unsided_trades", "unsided_volume_share", "unknown_order_ids", "unknown_order_id_share")
_HEADINGS = {
    "unfinished": "mid-update",
    "beyond_limit": "out of range",
    "unsided_trades": "trades without a side",
    "unsided_volume_share": "share of volume",
    "unknown_order_id_share": "share of order ids",
    "episode_starts": "possible episode starts",
}
_MOST_BREAKS = 3


def inspection_table(report: Mapping[str, Any]) -> str:
    books, run, lines = report["instruments"], report["run"], []
    if books:
        lines += [
            f"{_counted(len(books), 'order book')} in {_counted(len(report['files']), 'file')}",
            *_books(books, _BOOK_COLUMNS),
            "",
        ]
        lines += [
            "Records at which the policy cannot decide, by the state of the book (their trades still count)",
            *_books(books, _CLEANING_COLUMNS),
            "",
        ]
        lines += [
            "Missing information: trades with no aggressor side, and references to orders never added",
            *_books(books, _UNKNOWN_COLUMNS),
            "",
        ]
        lines += [
            "Usable data: tradable records, rows (moments at which the policy decides) and "
            "non-overlapping episodes",
            *_books(books, _USE_COLUMNS),
            "",
        ]
        breaks = [
            (book, pause) for book in books for pause in book["longest_breaks"] if pause["cause"] != "closed"
        ]
        for book, pause in sorted(breaks, key=lambda pair: -pair[1]["seconds"])[:_MOST_BREAKS]:
            lines.append(
                f"A {pause['cause']} of {pause['seconds']:,.0f} s in {_name(book)}, from {pause['from']}"
            )
    if "name" in run:
        interval = run["snapshot_interval"]
        every = _counted(interval, "book update") if isinstance(interval, int) else interval
        lines.append(
            f"A run would trade {run['name']}: {run['rows']:,} rows in "
            f"{_counted(run['segments'], 'unbroken segment')}, with one row every {every} "
            f"and {_counted(run['horizon'], 'decision')} per episode (horizon={run['horizon']})."
        )
    if run["problem"]:
        return "\n".join([*lines, f"foxrl cannot train on this yet. {run['problem']}"])
    spans = [[name, *run[name].values()] for name in ("train", "validation", "test")]
    return "\n".join([*lines, *_table(["span", *run["test"]], spans)])


def stacking_table(report: Mapping[str, Any], out: Path) -> str:
    def cells(scores: Mapping[str, Any]) -> list[Any]:
        values = [scores["auc"], scores["log_loss"], scores["calibration_error"]]
        values += (scores["base_auc"] or {"ridge": None, "trees": None}).values()
        return [scores["labels"], *(None if value is None else f"{value:.3f}" for value in values)]

    rows = [[block["from"], *cells(block)] for block in report["blocks"]] + [
        ["all", *cells(report["overall"])]
    ]
    header = ["block from", "labels", "AUC", "log loss", "calibration error", "ridge AUC", "trees AUC"]
    lines = [
        f"Out-of-sample scores for predicting whether the mid of {report['data']} is higher or lower "
        f"{report['label_horizon']} rows later" + " (labels shuffled)" * report["shuffled_labels"],
        *_table(header, rows),
        "Random guessing has an AUC of 0.5 and a log loss of 0.693.",
    ]
    if silent := sum(not block["has_view"] for block in report["blocks"]):
        lines.append(f"In {silent} blocks no base model had beaten chance yet, so the alpha is zero there.")
    lines.append(
        f"The first {report['first_honest_row']:,} rows are too early to score out of sample, so runs "
        "leave them out."
    )
    return "\n".join(
        [
            *lines,
            f"To train with this alpha, add alpha.path={shlex.quote(str(out))} to the same data settings.",
        ]
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _name(book: Mapping[str, Any]) -> str:
    return str(book["symbol"] or book["instrument_id"] or "-")


def _books(books: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> list[str]:
    keys = (
        list(dict.fromkeys(["publisher_id", *keys]))
        if len({book["publisher_id"] for book in books}) > 1
        else keys
    )
    keys = [key for key in keys if key != "lot_size" or any(book[key] != 1 for book in books)]
    rows = [[_name(book), *(_shown(key, book[key]) for key in keys)] for book in books]
    return _table(["symbol", *(key.removesuffix("_id") for key in keys)], rows)


def _shown(key: str, value: Any) -> Any:
    if value is not None and key.endswith("_share"):
        return f"{value:.1%}"
    if key == "volume":
        return f"{value:,}"
    return str(value) if key.endswith("_id") and value else value


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    headings = [_HEADINGS.get(name, name.replace("_", " ")) for name in header]
    cells = [headings, *(list(map(_cell, row)) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  " + "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    ]


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, str):
        return "".join(character if character.isprintable() else "?" for character in value)
    return f"{value:,}" if isinstance(value, int) else f"{value:g}"


def fill_table(report: Mapping[str, Any], out: Path) -> str:
    held_out = report["held_out"]
    models = {"queue": "queue model", "fitted": "fitted", "blind": "fitted, ignoring the move"}
    lines = [
        f"On the validation span of {report['data']}: {held_out['orders']:,} orders at the touch, "
        f"resting up to {report['rest_steps']} steps.",
        f"  {'':<26}{'fill rate':>10}{'mark-out, ticks':>18}",
    ]
    for key, name in models.items():
        scores = held_out["at_the_touch"][key]
        markout = "-" if scores["markout_ticks"] is None else f"{scores['markout_ticks']:+.3f}"
        lines.append(f"  {name:<26}{scores['fill_rate']:>10.1%}{markout:>18}")
    lines += ["", "The chance of a fill in one step, where the price does not run through the order:"]
    lines.append(f"  {'predicted':>10}{'observed':>10}{'steps':>10}")
    lines += [
        f"  {row['predicted']:>10.2%}{row['observed']:>10.2%}{row['steps']:>10,}"
        for row in held_out["calibration"]
    ]
    return "\n".join(
        [*lines, "", f"Wrote {out}. To use it in a run, add: fill=fitted fill.path={shlex.quote(str(out))}"]
    )
