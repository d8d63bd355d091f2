"""A verdict or a leaderboard, as short tables for a person."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from foxrl.judge.finding import digits_for, unit_in_words
from foxrl.judge.leaderboard import Leaderboard
from foxrl.judge.result import Verdict
from foxrl.report import amounts, notes
from foxrl.report.pages import Failure
from foxrl.store.folder import REPORT

_NAME_WIDTH, _MOST_ENTRIES = 22, 10
_WHOLE_FROM = 1000  # so that a row fits its columns
_LEADERBOARD_HEADING = (
    "The settings, ranked by their mean result on validation:",
    f"  {'validation':>10}  {'':5}  {'test result minus the benchmark':>32}  deflated",
    f"  {'mean':>10}  seeds  {'mean':>9}   {'95% interval':^20}  {'Sharpe':>8}  settings",
)


def verdict_table(verdict: Verdict, folder: Path) -> str:
    digits, on_market = digits_for(verdict.test["policy"]["mean"]), verdict.result_split is not None
    unit = unit_in_words(verdict.unit) + ", net of costs" * on_market
    rows = {name: _row(name, estimate, digits) for name, estimate in verdict.test.items()}
    rows = _with_other_units(
        {"": f"  {'':<{_NAME_WIDTH}}{'mean':>9}   {'95% interval':^20}", **rows}, verdict
    )
    lines = [
        "",
        f"{verdict.verdict.upper()}: {verdict.reason}",
        "",
        f"Test result on {verdict.data['name']}, in {unit} (higher is better):",
        *(f"{row}   {notes.what_is(name, verdict.task)}" for name, row in rows.items()),
        *_against_benchmark(verdict, digits),
        *_population(verdict, digits),
        "",
        *notes.findings(verdict, digits),
        *notes.notes_on(verdict),
        *notes.of_effort(verdict),
        f"Run folder: {folder}",
        f"Report: {folder / REPORT}",
    ]
    return "\n".join(line.rstrip() for line in lines)


def standing_table(board: Leaderboard, failures: Sequence[Failure], missing: int) -> str:
    entries = board.entries[:_MOST_ENTRIES]
    digits = digits_for(0, *(entry.edge["mean"] for entry in entries))
    winner = f"WINNER, in the folder {entries[0].folders[0]}" if board.has_winner else "NO WINNER"
    lines = [
        "",
        f"{winner}: {board.reason}",
        "",
        *_LEADERBOARD_HEADING * bool(entries),
        *(
            f"  {entry.validation_mean:+10.{digits}f}  {len(entry.folders):5}  "
            f"{_estimate(entry.edge, digits)}  {entry.deflated_sharpe:8.3f}  {notes.as_typed(entry.settings)}"
            for entry in entries
        ),
        *[f"  and {len(board.entries) - len(entries)} more"] * (len(board.entries) > len(entries)),
        "",
        *[_leaderboard_note(board)] * bool(entries),
        *notes.of_sweep(board, len(failures), missing),
        *(f"  {failure.folder}: {failure.cause}" for failure in failures[:_MOST_ENTRIES]),
    ]
    return "\n".join(line.rstrip() for line in lines)


def _with_other_units(lines: dict[str, str], verdict: Verdict) -> dict[str, str]:
    """Adds each player's means in basis points and in money. The heading has no name."""
    for column in amounts.columns(verdict):
        cells = {name: column.mean_of(name) if name else column.name for name in lines}
        width = max(map(len, lines.values())) + max(map(len, cells.values())) + 3
        lines = {name: line + cells[name].rjust(width - len(line)) for name, line in lines.items()}
    return lines


def _leaderboard_note(board: Leaderboard) -> str:
    units = dict.fromkeys(unit_in_words(entry.verdict.unit) for entry in board.entries)
    return (
        f"Results are in {' or '.join(units)}. The deflated Sharpe ratio is the confidence, from 0 to 1, "
        "that a result is more than the luck of trying many settings."
    )


def _row(name: str, estimate: Mapping[str, Any], digits: int, width: int = _NAME_WIDTH) -> str:
    return f"  {name:<{width}}{_estimate(estimate, digits)}"


def _estimate(estimate: Mapping[str, Any], digits: int) -> str:
    mean, low, high = (estimate[key] for key in ("mean", "low", "high"))
    digits *= abs(mean) < _WHOLE_FROM
    interval = "too little data" if low is None else f"{low:+8.{digits}f} to {high:+8.{digits}f}"
    return f"{mean:+9.{digits}f}   {interval:^20}"


def _against_benchmark(verdict: Verdict, digits: int) -> Iterator[str]:
    if verdict.by_symbol:
        yield from ("", "Instrument by instrument, the policy minus its benchmark:")
        for symbol, own in verdict.by_symbol.items():
            yield f"{_row(symbol, own.lead, digits)}   {notes.of_symbol(verdict, symbol)}"
    if verdict.folds:
        yield from ("", f"Fold by fold, the policy minus the {verdict.benchmark} benchmark:")
        for fold in verdict.folds:
            yield f"{_row(fold['folder'], fold['minus_benchmark'], digits)}   {notes.period(fold['test'])}"
    if verdict.stress:
        yield ""
        yield (
            f"Stress tests, as the policy minus the {verdict.benchmark} "
            "benchmark (* a pass must keep its lead):"
        )
        width = max(_NAME_WIDTH, *(len(row.case) + 2 for row in verdict.stress))
        for row in verdict.stress:
            case = row.case + " *" * row.is_binding
            yield (
                f"  {case:<{width}}   {row.note}"
                if row.note
                else _row(case, row.minus_benchmark, digits, width)
            )


def _population(verdict: Verdict, digits: int) -> Iterator[str]:
    if not (population := verdict.population):
        return
    yield ""
    if len(population["settings"]) > 1:
        yield "The settings, ranked by their mean result on validation:"
        for setting in sorted(population["settings"], key=lambda setting: -setting["validation_mean"]):
            yield f"  {setting['validation_mean']:+9.{digits}f}   {notes.as_typed(setting['values'])}"
    yield from notes.of_population(verdict, digits)
