"""Small inline SVG charts. Their colours are in the page's style sheet."""

import math
from collections.abc import Iterable, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 24, 10, 36
_MOST_POINTS = 1200
_TICKS = 5

_Interval = tuple[float, float | None, float | None]


def _add(parent: Element, tag: str, style: str, text: str | None = None, **attributes: Any) -> Element:
    shown = {
        name: f"{value:.1f}" if isinstance(value, float) else str(value) for name, value in attributes.items()
    }
    element = SubElement(parent, tag, {"class": style} | shown)
    element.text = text
    return element


def _markup(svg: Element) -> Markup:
    return Markup(tostring(svg, encoding="unicode", method="html"))  # the tree escapes all text


class Scale:
    """Takes the range of some values to that from `first` to `last`."""

    def __init__(self, values: ArrayLike, first: float, last: float, margin: float = 0.0) -> None:
        known = np.asarray(values, float)
        low, high = float(known.min()), float(known.max())
        pad = margin * (high - low) if high - low > 1e-12 * abs(high) else abs(high) * 1e-4 or 1.0
        self.low, self.high, self._first, self._last = low - pad, high + pad, first, last

    def __call__(self, value: Any) -> Any:
        return self._first + (value - self.low) / (self.high - self.low) * (self._last - self._first)

    def ticks(self, count: int, whole: bool = False) -> list[float]:
        rough = (self.high - self.low) / count
        power = 10 ** math.floor(math.log10(rough))
        step = max(next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough), whole)
        return [step * index for index in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


class Plot:
    def __init__(
        self,
        title: str,
        x_label: str,
        xs: ArrayLike,
        ys: ArrayLike,
        size: tuple[int, int] = (440, 210),
        whole: str = "x",
        names: Sequence[str] = (),
        name_width: int = 62,
    ) -> None:
        """It has room for `xs` and `ys`. `whole` names the axes that count. `names` label x = 1, 2, ..."""
        width, height = size
        self._x, self._y = Scale(xs, _LEFT, width - _RIGHT), Scale(ys, height - _BOTTOM, _TOP, 0.06)
        self._svg = Element("svg", {"viewBox": f"0 0 {width} {height}", "role": "img", "aria-label": title})
        for tick in self._y.ticks(_TICKS if height > 150 else 3, "y" in whole):
            self.level(tick, "grid" if tick else "zero")
            _add(self._svg, "text", "y", f"{tick:,.8g}", x=_LEFT - 8, y=self._y(tick) + 4)
        numbers = {tick: f"{tick:,.8g}" for tick in self._x.ticks(_TICKS * width // 400, "x" in whole)}
        named = [*enumerate(names, 1)][:: -(-len(names) * name_width // width) or 1]
        for tick, label in named or numbers.items():
            _add(self._svg, "text", "x", label, x=self._x(tick), y=height - _BOTTOM + 16)
        _add(self._svg, "text", "x", x_label, x=(width + _LEFT) / 2, y=height - 3)

    def level(self, y: float, style: str) -> None:
        ends = {"x1": self._x(self._x.low), "x2": self._x(self._x.high)}
        _add(self._svg, "line", style, y1=self._y(y), y2=self._y(y), **ends)

    def line(self, xs: ArrayLike, ys: ArrayLike, style: str, in_steps: bool = False) -> None:
        points = np.column_stack([self._x(np.asarray(xs, float)), self._y(np.asarray(ys, float))])
        points = points[np.unique(np.linspace(0, len(points) - 1, _MOST_POINTS).round().astype(int))]
        form = "H%.1fV%.1f" if in_steps else "L%.1f %.1f"
        path = "M{:.1f} {:.1f}".format(*points[0]) + form * len(points) % tuple(points.ravel().tolist())
        _add(self._svg, "path", f"line {style}" + " lone" * (len(points) == 1), d=path)

    def mark(self, x: float, y: float, up: bool, style: str, tip: str) -> None:
        """A triangle whose tip is at the point."""
        reach = 9 if up else -9
        mark = _add(
            self._svg, "path", f"mark {style}", d=f"M{self._x(x):.1f} {self._y(y):.1f}l5 {reach}h-10z"
        )
        SubElement(mark, "title").text = tip

    def whisker(self, x: float, low: float, high: float, style: str) -> None:
        _add(
            self._svg,
            "line",
            f"line {style}",
            x1=self._x(x),
            x2=self._x(x),
            y1=self._y(low),
            y2=self._y(high),
        )

    def dot(self, x: float, y: float, style: str, tip: str) -> None:
        SubElement(
            _add(self._svg, "circle", f"mark {style}", cx=self._x(x), cy=self._y(y), r=4), "title"
        ).text = tip

    def __html__(self) -> Markup:
        return _markup(self._svg)


def intervals(
    rows: Sequence[_Interval], scaled_by: Sequence[_Interval] = (), by_sign: bool = False
) -> Iterable[Markup]:
    """For the rows of a table: each mean in its interval, with a line at zero. An arrow is off the scale."""
    scale = Scale([0, *(end for row in scaled_by or rows for end in row if end is not None)], 4, 96)

    def at(value: float) -> str:
        return f"{min(max(scale(value), 0), 100):.2f}%"

    for mean, low, high in rows:
        svg = Element("svg", {"class": "interval", "aria-hidden": "true"})
        is_clear = mean != 0 if by_sign else low is not None and high is not None and not low <= 0 <= high
        style = ("up" if mean > 0 else "down") if is_clear else "unsure"
        _add(svg, "line", "zero", x1=at(0), x2=at(0), y1=0, y2="100%")
        if not scale.low <= mean <= scale.high:
            _add(svg, "text", style, "←" if mean < 0 else "→", x="6%" if mean < 0 else "94%", y="66%")
        else:
            if low is not None and high is not None:
                _add(svg, "line", style, x1=at(low), x2=at(high), y1="50%", y2="50%")
            _add(svg, "circle", style, cx=at(mean), cy="50%", r=3.5)
        yield _markup(svg)
