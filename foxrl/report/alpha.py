"""The charts and sentences of an alpha's own page."""

from collections.abc import Mapping, Sequence
from typing import Any

from foxrl.judge.result import Verdict
from foxrl.report.amounts import amount, with_interval
from foxrl.report.charts import Plot
from foxrl.report.figures import Figure, short_names
from foxrl.report.summary import length_of

_Signal = Mapping[str, Any]


def chosen_row(signal: _Signal) -> Mapping[str, Any]:
    return next(row for row in signal["by_horizon"] if row["steps"] == signal["horizon"])


def headline(verdict: Verdict) -> str:
    signal = verdict.signal
    assert signal
    row, ends = chosen_row(signal), (signal["tenths"][0], signal["tenths"][-1])
    round_trip = sum(end["round_trip"] for end in ends) / 2
    return (
        f"Over {length_of(signal['horizon'], verdict.data)}, the alpha has a correlation of "
        f"{with_interval(row['correlation'], 3)} with the mid's move. Following its outer tenths gains "
        f"{with_interval(row['edge'], 2)} {signal['unit']} before costs. A round trip at market comes to "
        f"{amount(round_trip, '+')}."
    )


def half_life(signal: _Signal) -> int | None:
    """The first of the horizons at which its autocorrelation is under a half."""
    return next((row["steps"] for row in signal["by_horizon"] if row["autocorrelation"] < 0.5), None)


def charts(signal: _Signal) -> dict[str, Figure]:
    unit, rows, tenths, delays = (signal[key] for key in ("unit", "by_horizon", "tenths", "by_delay"))
    steps, days = [f"{row['steps']:,}" for row in rows], signal["by_block"]
    round_trips = [tenth["round_trip"] for tenth in tenths]
    moves = _dots(
        f"The mid's move after each tenth, in {unit}",
        "tenth of the alpha's values",
        [str(tenth["tenth"]) for tenth in tenths],
        [tenth["move"] for tenth in tenths],
        [*round_trips, *(-cost for cost in round_trips)],
    )
    for sign in (1, -1):
        moves.plot.line(range(1, len(tenths) + 1), [sign * cost for cost in round_trips], "floor")
    return {
        "correlation": _dots(
            "Correlation with the move", "steps ahead", steps, [row["correlation"] for row in rows]
        ),
        "edge": _dots(f"Edge before costs, in {unit}", "steps held", steps, [row["edge"] for row in rows]),
        "decay": _dots(
            "Correlation with its own later value",
            "steps later",
            steps,
            _bare([row["autocorrelation"] for row in rows]),
        ),
        "tenths": moves,
        "days": _dots("Correlation with the move", "", short_names(list(days)), _bare([*days.values()])),
        "delay": _dots(
            f"Edge before costs, in {unit}",
            "steps of delay",
            [f"{row['steps']:,}" for row in delays],
            [row["edge"] for row in delays],
        ),
    }


def _bare(means: Sequence[float]) -> list[dict[str, Any]]:
    return [{"mean": mean, "low": None, "high": None} for mean in means]


def _dots(
    title: str,
    label: str,
    names: Sequence[str],
    estimates: Sequence[Mapping[str, Any]],
    more: Sequence[float] = (),
) -> Figure:
    """Each with its interval. `more` values must fit too."""
    ends = [end for estimate in estimates for end in estimate.values() if end is not None]
    width = 16 + 9 * max(map(len, names))
    plot = Plot(title, label, [0.5, len(names) + 0.5], [0, *ends, *more], names=names, name_width=width)
    for place, (name, estimate) in enumerate(zip(names, estimates, strict=True), 1):
        if estimate["low"] is not None:
            plot.whisker(place, estimate["low"], estimate["high"], "main")
        plot.dot(place, estimate["mean"], "main", f"{name}: {amount(estimate['mean'], '+')}")
    return Figure(title, plot)
