"""The charts of a run's page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from foxrl.config.sizes import size_text
from foxrl.judge.evidence import Evidence
from foxrl.judge.making import MARKOUT_SECONDS
from foxrl.report.amounts import Unit
from foxrl.report.charts import Plot
from foxrl.report.notes import KILL_CRITERIA

Metrics = Mapping[str, Sequence[tuple[float, float]]]  # each name's rounds and values

_CURVES = {
    "validation/mean": "Mean result on validation",
    "train/mean": "Mean result in training, exploration included",
    "learn/loss": "Loss",
    "learn/actor_loss": "Actor's loss",
    "learn/critic_loss": "Critics' loss",
    "train/trade_rate": "Trade rate in training, in orders per decision",
}
_SMALL = (440, 190)
_WIDE, _COLOURS, _MOST_MARKS = 900, 9, 1500
_ORDER_WORDS = {
    "limit": "limit order",
    "active": "fill at market",
    "passive": "passive fill",
    "close": "forced close",
}


class Figure(NamedTuple):
    title: str
    plot: Plot
    passes: bool | None = None


def lead_adding_up(evidence: Evidence, unit: Unit, word: str) -> Figure | None:
    """Each block adds its share of the mean, so the line ends there."""
    blocks = evidence.blocks
    if blocks.count < 2 or not evidence.trading:
        return None
    shares = unit.factor * blocks.results(evidence.edge) * blocks.weights / blocks.episodes
    totals, places = np.append(0, shares.cumsum()), np.arange(blocks.count + 1)
    title = f"{word} adding up, {'day by day' if blocks.are_days else 'through the test'}, in {unit.name}"
    plot = Plot(title, "", places, totals, _SMALL, names=short_names(blocks.names))
    plot.line(places, totals, "main")
    return Figure(title, plot)


def short_names(blocks: Sequence[str]) -> list[str]:
    """Dates without their year, or times of day if all are of one."""
    is_one_day = len({name[:10] for name in blocks}) == 1
    return [name[11:19] if is_one_day else name[5:10] for name in blocks]


def learning_curves(runs: Sequence[Metrics]) -> Iterator[Figure]:
    """The first run stands out."""
    for name, title in _CURVES.items():
        curves = [np.array(run[name]).T for run in runs if run.get(name)]
        if curves and (name != "train/trade_rate" or curves[0][1].any()):
            rounds, values = np.concatenate(curves, 1)
            plot = Plot(title, "round", rounds, values)
            for index, curve in reversed(list(enumerate(curves))):
                plot.line(curve[0], curve[1], "other" if index else "main")
            yield Figure(title, plot)


def kill_criteria(verdict: Mapping[str, Any]) -> Iterator[Figure]:
    checks = verdict.get("kc_log") or []
    for key, (name, measure) in KILL_CRITERIA.items() if checks else ():
        floor = verdict["kc_floors"][measure]
        episodes, values = ([check[field] for check in checks] for field in ("episode", measure))
        plot = Plot(name, "episode", episodes, [floor, *values], (440, 160))
        plot.level(floor, "floor")
        plot.line(episodes, values, "main")
        yield Figure(name[0].upper() + name[1:], plot, verdict[key])


def episode(sample: Mapping[str, Any], lots_word: str) -> list[Figure]:
    """A maker's shows each quote for as long as it rested. Earlier releases kept only the mid."""
    steps, lines = range(len(sample["mid"])), sample.get("touch", [sample["mid"]])
    quotes = sample.get("quotes", [])[:_MOST_MARKS]
    title = "Best bid and ask" if len(lines) > 1 else "Mid price"
    orders = [order for order in sample["orders"] if not (quotes and order[1] == "limit")][:_MOST_MARKS]
    shown = [*np.ravel(lines), *(price for *_, price in (*orders, *quotes))]
    prices = Plot(f"Orders on the {title.lower()}", "", steps, shown, (_WIDE, 280))
    for line in lines:
        prices.line(steps, line, "price", in_steps=True)
    for first, last, side, price in quotes:
        prices.line([first, last], [price, price], "quote buy" if side > 0 else "quote sell")
    for step, kind, lots, price in orders:
        side = "buy" if lots > 0 else "sell"
        tip = f"Step {step}: {_ORDER_WORDS[kind]}, {side} {size_text(abs(lots))} at {price:.10g}"
        prices.mark(step + (kind in ("passive", "close")), price, lots > 0, f"{side} {kind}", tip)
    whole = "xy" if all(size == int(size) for size in sample["position"]) else "x"
    position = Plot("Position", "step", steps, sample["position"], (_WIDE, 110), whole=whole)
    position.line(steps, sample["position"], "main", in_steps=True)
    return [Figure(title, prices), Figure(f"Position, in {lots_word}", position)]


def cheapest(analysis: Mapping[str, Any]) -> list[str]:
    """The policy, and as many rules as there are colours left."""
    rules = sorted(
        analysis.keys() - {"policy", "random"}, key=lambda name: (analysis[name]["shortfall"], name)
    )
    return ["policy", *rules][:_COLOURS]


def parent_orders(analysis: Mapping[str, Any], unit: Unit) -> list[Figure]:
    shown = {name: analysis[name] for name in cheapest(analysis)}
    risks = [unit.factor * player["deviation"] for player in shown.values()]
    costs = [-unit.factor * player["shortfall"] for player in shown.values()]
    schedules = Plot("Mean schedule", "share of the horizon", [0, 1], [0, 1], whole="")
    frontier = Plot(
        "Cost against risk",
        f"standard deviation, in {unit.name}",
        [0, *risks, 1.05 * max(risks)],
        costs,
        whole="",
    )
    for index, (name, player) in reversed(list(enumerate(shown.items()))):
        style = _style_of(index)
        schedules.line(np.linspace(0, 1, len(player["schedule"])), player["schedule"], style)
        frontier.dot(risks[index], costs[index], style, name)
    return [
        Figure("Mean share of the parent order completed", schedules),
        Figure(f"Mean result against its standard deviation, in {unit.name}", frontier),
    ]


def best_makers(analysis: Mapping[str, Any]) -> list[str]:
    """The policy, and the rules that had fills. The mark-outs of a rare few would swamp the chart."""
    fewest = 0.01 * max(own["maker_lots"] for own in analysis.values())
    rules = [
        name
        for name, own in analysis.items()
        if own["maker_lots"] > fewest and name not in ("policy", "random")
    ]
    return ["policy", *sorted(rules, key=lambda name: -analysis[name]["profit"])][:_COLOURS]


def makers(analysis: Mapping[str, Any], lots_word: str) -> list[Figure]:
    shown = [analysis[name] for name in best_makers(analysis)]
    held = np.array([player["position_over_time"] for player in shown])
    marks = np.array([list(player["markout_ticks"].values())[1:] for player in shown], float)
    waits, known = np.log10(MARKOUT_SECONDS), [0, *marks[np.isfinite(marks)]]
    positions = Plot("Mean position", "share of the horizon", [0, 1], held, whole="")
    markouts = Plot("Mark-outs", "log10 of the seconds after the fill", waits, known)
    for index in reversed(range(len(shown))):
        positions.line(np.linspace(0, 1, held.shape[1]), held[index], _style_of(index))
        if shown[index]["maker_lots"]:
            markouts.line(waits, marks[index], _style_of(index))
    return [
        Figure(f"Mean {lots_word} held, long or short", positions),
        Figure("Mark-out, in ticks per lot", markouts),
    ]


def _style_of(place: int) -> str:
    return f"series{place}" if place else "price policy"


def distributions(quantiles: Mapping[str, Sequence[float]], scale: float, unit: str) -> Plot:
    """Cumulative, since that needs no bins and shows the tails."""
    returns = scale * np.array(list(quantiles.values()))
    levels = (np.arange(returns.shape[1]) + 0.5) / returns.shape[1]
    plot = Plot(
        "Return distributions", f"discounted return, in {unit}", returns, [0, 1], (_WIDE, 260), whole=""
    )
    for index, action_returns in enumerate(returns):
        plot.line(action_returns, levels, f"series{index % _COLOURS}")
    return plot
