"""The page of a run, and the page and table of a sweep."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from foxrl.files import yaml_text
from foxrl.judge.evidence import Evidence
from foxrl.judge.finding import digits_for, unit_in_words
from foxrl.judge.leaderboard import BEYOND_DOUBT, CONFIDENCE, Leaderboard
from foxrl.judge.making import MARKOUT_SECONDS
from foxrl.judge.result import Verdict
from foxrl.report import alpha, amounts, figures, notes, summary
from foxrl.report.charts import intervals

_ENDS = ("mean", "low", "high")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


class RunFiles(NamedTuple):
    name: str
    verdict: Verdict
    config: Mapping[str, Any]
    overrides: Sequence[str]
    provenance: Mapping[str, Any]
    evidence: Evidence
    metrics: Sequence[figures.Metrics]  # of its seeds or folds, that of the checkpoint first
    lead: Verdict  # the verdict of that one


class Failure(NamedTuple):
    folder: str
    overrides: Sequence[str]
    cause: str


def run_page(run: RunFiles) -> str:
    verdict, trading, scale = run.verdict, run.evidence.trading, run.lead.reward_scale
    sample, (shown, *other_units) = trading and trading.sample, amounts.units(verdict)
    returns, analysis = sample and sample["returns"], verdict.cost_analysis
    making, lots = verdict.maker_analysis, amounts.lots_word(verdict)
    return render(
        "run.html",
        **run._asdict(),
        sample=sample,
        shown=shown,
        other_units=other_units,
        leads=amounts.leads(verdict),
        notes=notes,
        summary=summary,
        of_alpha=verdict.signal and alpha.headline(verdict),
        adding_up=figures.lead_adding_up(run.evidence, shown, summary.lead_word(verdict)),
        lots=lots,
        amount=amounts.amount,
        settings=yaml_text(dict(run.config)),
        curves=list(figures.learning_curves(run.metrics)),
        checks=list(figures.kill_criteria(dict(run.lead))),
        costed=analysis and figures.cheapest(analysis),
        cost_charts=analysis and figures.parent_orders(analysis, shown),
        makers=making and figures.best_makers(making),
        maker_charts=making and figures.makers(making, lots),
        markouts=MARKOUT_SECONDS,
        episode=sample and figures.episode(sample, lots),
        distributions=returns
        and figures.distributions(
            returns["quantiles"], scale or 1, "ticks" if scale else "scaled reward units"
        ),
    )


def signal_page(name: str, verdict: Verdict) -> str:
    signal = verdict.signal
    assert signal
    return render(
        "signal.html",
        name=name,
        verdict=verdict,
        signal=signal,
        alpha=alpha,
        charts=alpha.charts(signal),
        length=partial(summary.length_of, data=verdict.data),
        notes=notes,
        shown=amounts.Unit(signal["unit"], 1, amounts.digits_of(alpha.chosen_row(signal)["edge"]["mean"])),
        fine=amounts.Unit("", 1, 3),
    )


def sweep_page(name: str, board: Leaderboard, failures: Sequence[Failure], missing: int) -> str:
    """`missing` jobs never started."""
    means = [entry.verdict.test["policy"]["mean"] for entry in board.entries]
    return render(
        "sweep.html",
        name=name,
        board=board,
        failures=failures,
        missing=missing,
        shown=amounts.Unit("", 1, digits_for(0, *means)),
        has_bps=not board.is_synthetic
        and all(entry.verdict.in_bps and not entry.verdict.by_symbol for entry in board.entries),
        confidence=CONFIDENCE,
        beyond_doubt=BEYOND_DOUBT,
        notes=notes,
    )


def sweep_table(board: Leaderboard, failures: Sequence[Failure]) -> str:
    rows: list[dict[str, Any]] = [
        {
            "rank": place + 1,
            "status": "winner" if board.has_winner and not place else "finished",
            "folder": entry.folders[0],
            "seeds": len(entry.folders),
            **entry.settings,
            "validation_mean": entry.validation_mean,
            "verdict": entry.verdict.verdict,
            **{f"test_{end}": dict(entry.verdict.test["policy"])[end] for end in _ENDS},
            **{f"minus_benchmark_{end}": dict(entry.edge)[end] for end in _ENDS},
            "sharpe": entry.sharpe,
            "deflated_sharpe": entry.deflated_sharpe,
        }
        for place, entry in enumerate(board.entries)
    ]
    rows += [
        {
            "status": "failed",
            "folder": failure.folder,
            "overrides": " ".join(failure.overrides),
            "cause": failure.cause,
        }
        for failure in failures
    ]
    names, text = list(dict.fromkeys(["rank", *(name for row in rows for name in row)])), io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(row.get(name)) for name in names] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    """A spreadsheet must not take text for a formula."""
    if isinstance(value, list):
        value = json.dumps(value)
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def _bars(estimates: Any) -> list[Markup]:
    """Of a list, or by name. Aimless players lose so much that they would squeeze the rest together."""
    named = estimates if isinstance(estimates, Mapping) else dict(enumerate(estimates))
    rows = {name: (estimate["mean"], estimate["low"], estimate["high"]) for name, estimate in named.items()}
    return list(
        intervals(list(rows.values()), [row for name, row in rows.items() if name not in notes.AIMLESS])
    )


def _with_minus(number: str) -> str:
    return number.replace("-", "\N{MINUS SIGN}")


def render(template: str, /, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("foxrl.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "signed": lambda value, digits: _with_minus(f"{value:+,.{digits}f}"),
        "minus": _with_minus,
        "commas": "{:,}".format,
        "in_words": unit_in_words,
        "bars": _bars,
        "points": lambda values: list(
            intervals([(value, min(value, 0), max(value, 0)) for value in values], by_sign=True)
        ),
        "link": lambda folder: f"./{quote(folder, errors='surrogateescape')}/report.html",
    }
    return templates
