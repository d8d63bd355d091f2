"""A verdict or a leaderboard, as short tables for a person."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from foxrl.judge.finding import digits_for, unit_in_words
from foxrl.judge.leaderboard import Leaderboard
from foxrl.judge.result import Verdict
from foxrl.report import amounts, notes, summary
from foxrl.report.pages import Failure
from foxrl.store.folder import REPORT

_NAME_WIDTH, _MOST_ENTRIES, _MOST_PLAYERS, _MOST_REMARKS = 18, 10, 4, 3
_WHOLE_FROM = 1000  # so that a row fits its columns
_LEADERBOARD_HEADING = (
    "The settings, ranked by their mean result on validation:",
    f"  {'validation':>10}  {'':5}  {'test result minus the benchmark':>32}  deflated",
    f"  {'mean':>10}  seeds  {'mean':>9}   {'95% interval':^20}  {'Sharpe':>8}  settings",
)


def verdict_table(verdict: Verdict, folder: Path) -> str:
    """It fits one screen. The report has the rest."""
    (shown, *_), leads = amounts.units(verdict), amounts.leads(verdict)
    gains = "; ".join(f"{unit(lead['mean'])} {unit.name}" for unit, lead in leads)
    terms = summary.terms(verdict) | {summary.lead_word(verdict): gains}
    best = [name for name in summary.ranked(verdict) if name not in notes.AIMLESS]
    players = [name for name in best if name in (*best[:_MOST_PLAYERS], verdict.benchmark)]
    remarks = [f"Doubt: {doubt.text}" for doubt in verdict.doubts]
    remarks += [*notes.of_population(verdict, shown), *notes.notes_on(verdict)]
    unsaid = len(remarks[_MOST_REMARKS:]) + len(verdict.warnings)  # those were logged as they came
    lines = [
        "",
        f"{verdict.verdict.upper()}: {summary.finding(verdict)}",
        "",
        *(f"{label:<11}{text}" for label, text in terms.items()),
        "",
        f"  {'':<{_NAME_WIDTH}}{'mean':>9}   {'95% interval':^20}   in {shown.name}; a cost is below zero",
        *(_row(verdict, name, shown) for name in players),
        "",
        *remarks[:_MOST_REMARKS],
        *[f"More notes in the report: {unsaid}"] * bool(unsaid),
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


def _leaderboard_note(board: Leaderboard) -> str:
    units = dict.fromkeys(unit_in_words(entry.verdict.unit) for entry in board.entries)
    return (
        f"Results are in {' or '.join(units)}. The deflated Sharpe ratio is the confidence, from 0 to 1, "
        "that a result is more than the luck of trying many settings."
    )


def _row(verdict: Verdict, name: str, shown: amounts.Unit) -> str:
    estimate, about = (
        verdict.test[name],
        "the benchmark" if name == verdict.benchmark else notes.what_is(name, verdict),
    )
    return f"  {name:<{_NAME_WIDTH}}{shown(estimate['mean']):>9}   {shown.interval(estimate):^20}   {about}"


def _estimate(estimate: Mapping[str, Any], digits: int) -> str:
    mean, low, high = (estimate[key] for key in ("mean", "low", "high"))
    digits *= abs(mean) < _WHOLE_FROM
    interval = "too little data" if low is None else f"{low:+8.{digits}f} to {high:+8.{digits}f}"
    return f"{mean:+9.{digits}f}   {interval:^20}"
