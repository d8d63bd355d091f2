"""What `foxrl calibrate` found, as sentences, rows and a page."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from foxrl.report.charts import Plot
from foxrl.report.figures import Figure
from foxrl.report.pages import render

MEASURES = {
    "fill_rate": ("Fill rate", "{:.1%}"),
    "seconds_to_fill": ("Seconds to fill", "{:,.3f}"),
    "cost_ticks": ("Cost, ticks", "{:+z,.2f}"),
    "markout_ticks": ("Mark-out, ticks", "{:+z,.2f}"),
}
_STYLES = {"real": "series0", "simulated": "main"}


def findings(result: Mapping[str, Any]) -> Iterator[str]:
    real, simulated = (result[player]["fill_rate"] for player in _STYLES)
    found, fitted, later = result["found"], result["fitted"], result["later"]
    yield (
        f"{result['orders']:,} orders in {result['data']} filled {real:.1%} of their lots. The simulator "
        f"fills {simulated:.1%}, and agrees with the log on {result['agreement']:.1%} of the lots."
    )
    yield (
        f"Found in the data, and taken out of it: {found['by_id']:,} orders by id, and {found['by_terms']:,} "
        "by time, price and size."
    )
    part = "the earlier days" if fitted["by_days"] else "the earlier half of the one day"
    if samples := fitted["latency_samples_us"]:
        spread = f", with samples from {samples[0]:,.0f} to {samples[-1]:,.0f}" * (len(samples) > 1)
        yield f"The latency, fitted to {part}: a median of {fitted['latency_us']:,.0f} µs{spread}."
    else:
        yield f"The latency is not fitted. That needs 20 orders of {part} in the data, with milliseconds."
    if fitted["queue_model"]:
        yield f"The queue model, fitted to {part}: {fitted['queue_model']}."
    else:
        yield f"The queue model is not fitted. That needs 20 resting orders of {part}."
    if later:
        yield (
            f"On the {later['orders']:,} orders from {later['from']} on, the fitted settings agree on "
            f"{later['agreement']['fitted']:.1%} of the lots, and the given ones on "
            f"{later['agreement']['simulated']:.1%}."
        )


def tables(result: Mapping[str, Any]) -> dict[str, list[list[str]]]:
    """By title. A row has the group, its orders, the player and each of the measures."""
    groups = {
        "All orders": {"": result},
        "By size": result["by_size"],
        "By distance from the touch": result["by_distance"],
    }
    groups |= {"The later orders": {"": result["later"]}} if result["later"] else {}
    return {
        title: [row for name, group in own.items() for row in _rows(name, group)]
        for title, own in groups.items()
    }


def calibration_page(result: Mapping[str, Any]) -> str:
    return render(
        "calibration.html",
        name=result["data"],
        findings=list(findings(result)),
        warnings=result["warnings"],
        measures=[title for title, _ in MEASURES.values()],
        tables=tables(result),
        charts=list(_figures(result)),
    )


def _rows(name: str, group: Mapping[str, Any]) -> Iterator[list[str]]:
    for player in filter(lambda key: "fill_rate" in group.get(key, ()), (*_STYLES, "fitted")):
        cells = (
            "" if group[player][key] is None else form.format(group[player][key])
            for key, (_, form) in MEASURES.items()
        )
        yield [*((name, f"{group['orders']:,}") if player == "real" else ("", "")), player, *cells]


def _figures(result: Mapping[str, Any]) -> Iterator[Figure]:
    curves = result["filled_by_age"]
    powers, title = np.log10(curves["real"]["seconds"]), "Share of the lots that have filled"
    plot = Plot(
        title,
        "seconds since the order, as a power of ten",
        powers,
        [0, *(curve["share"][-1] for curve in curves.values())],
    )
    for player, style in _STYLES.items():
        plot.line(powers, curves[player]["share"], style)
    yield Figure(title, plot)
    if len(samples := result["fitted"]["latency_samples_us"] or ()) > 1:
        shares, title = 100 * (np.arange(len(samples)) + 0.5) / len(samples), "Latency, in microseconds"
        plot = Plot(title, "percentile", [0, 100], [0, *samples])
        plot.line(shares, samples, _STYLES["real"])
        yield Figure(title, plot)
    for by in ("size", "distance"):
        for key in ("fill_rate", "markout_ticks"):
            yield from _by_group(f"{MEASURES[key][0]}, by {by}", result[f"by_{by}"], key)


def _by_group(title: str, groups: Mapping[str, Any], key: str) -> Iterator[Figure]:
    dots = [
        (place, group[player][key], style, f"{name}, {player}")
        for place, (name, group) in enumerate(groups.items(), 1)
        for player, style in _STYLES.items()
        if group[player][key] is not None
    ]
    if dots:
        plot = Plot(title, "", [0.5, len(groups) + 0.5], [0, *(dot[1] for dot in dots)], names=list(groups))
        for place, value, style, tip in dots:
            plot.dot(place + (0.06 if style == "main" else -0.06), value, style, tip)
        yield Figure(title, plot)
