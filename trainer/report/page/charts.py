"""Line charts in SVG. Only the lines are stretched to fit, so the text keeps its size on any screen."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from trainer.report.page.history import Point
from trainer.report.page.markup import Markup, tag
from trainer.report.text import capitalised

COLOURS = 8
_MOST_DOTS = 30
_LOG_RATIO = 30


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    colour: int
    style: Literal["line", "faint", "dots"] = "line"
    """A faint line is a backdrop to the others, and dots are not joined."""


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    is_log: bool
    ticks: list[float]

    @classmethod
    def over(cls, low: float, high: float, is_log: bool = False, whole: bool = False, margin: float = 0) -> "Axis":
        if is_log:
            decades = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
            factors = (1, 3) if high / low < 300 else (1,)
            ticks = [factor * 10.0**power for power in decades[:: len(decades) // 7 + 1] for factor in factors]
            room = math.exp((math.log(high) - math.log(low)) * margin) if high > low else 2
            low, high = low / room, high * room
        else:
            is_flat = high - low <= 1e-9 * abs(high)
            room = (abs(high) / 10 or 1) if is_flat else (high - low) * margin
            low, high = low - room, high + room
            rough = max((high - low) / 5.5, 1 if whole else 0)
            unit = 10.0 ** math.floor(math.log10(rough))
            gap = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
            ticks = [gap * count for count in range(math.ceil(low / gap), math.floor(high / gap) + 1)]
        return cls(low, high, is_log, [tick for tick in ticks if low <= tick <= high])

    def share(self, value: float) -> float:
        """How far along the axis `value` lies, from 0 to 100."""
        if self.is_log:
            return 100 * (math.log(value) - math.log(self.low)) / (math.log(self.high) - math.log(self.low))
        return 100 * (value - self.low) / (self.high - self.low)


def chart(
    title: str,
    series: Sequence[Series],
    x_name: str = "step",
    mark: tuple[str, float] | None = None,
    log_x: bool = False,
    falls: bool = False,
    shares: bool = False,
    x_axis: Axis | None = None,
) -> Markup:
    """`mark` names one place on the x axis. What `falls`, as a loss does, may get a logarithmic y axis.

    With `shares`, both axes run from 0 to 1.
    """
    # The first moments of a long curve may leave the frame, as they would flatten all the rest.
    points = [point for line in series for point in line.points[0 if log_x or _has_dots(line) else 2 :]]
    low, high = min(point.low for point in points), max(point.high for point in points)
    xs = [point.x for line in series for point in line.points] + ([mark[1]] if mark else [])
    x = x_axis or Axis.over(min(xs) if log_x else 0, max(xs), log_x, whole=True)
    is_positive = all(point.low > 0 for line in series for point in line.points)
    y = Axis.over(low, high, falls and is_positive and high > _LOG_RATIO * low, margin=0.05)
    if shares:
        x, y = Axis.over(0, 1), Axis.over(0, 1, margin=0.02)

    parts = []
    for tick in y.ticks:
        height = f"{100 - y.share(tick):.2f}%"
        parts.append(tag("line", x1=0, x2="100%", y1=height, y2=height, class_="rule"))
        parts.append(tag("text", _tick(tick), x=-8, y=height, dy=4, text_anchor="end"))
    parts += [
        tag("text", _tick(tick), x=f"{x.share(tick):.2f}%", y="100%", dy=18, text_anchor="middle") for tick in x.ticks
    ]
    parts.append(tag("text", x_name, x="100%", y="100%", dy=34, text_anchor="end"))
    if mark:
        place = f"{x.share(mark[1]):.2f}%"
        parts.append(tag("line", x1=place, x2=place, y1=0, y2="100%", class_="mark"))
        anchor = "end" if x.share(mark[1]) > 85 else "middle"
        parts.append(tag("text", mark[0], x=place, y=-5, text_anchor=anchor))
    parts += [_drawn(line, x, y) for line in series]

    legend = tag("div", [key(line.name, line.colour) for line in series if line.name], class_="legend")
    scale = tag("small", " log scale") if y.is_log else None
    plot = tag("svg", parts, role="img", aria_label=f"{title} by {x_name}", data_x=x_name)
    return tag(
        "figure", tag("figcaption", tag("h3", capitalised(title), scale), legend), tag("div", plot), class_="card chart"
    )


def key(name: str, colour: int) -> Markup:
    """A name with its line's colour."""
    return tag("span", name, class_=f"key {_style(colour)}")


def _style(colour: int) -> str:
    return f"c{colour % COLOURS}{' dashed' if colour // COLOURS % 2 else ''}"


def _has_dots(line: Series) -> bool:
    return line.style == "dots" or len(line.points) <= _MOST_DOTS


def _drawn(line: Series, x: Axis, y: Axis) -> Markup:
    places = [(round(x.share(point.x), 2), round(100 - y.share(point.y), 2), point) for point in line.points]
    shapes = [tag("polyline", points=" ".join(f"{across},{down}" for across, down, _ in places))]
    if line.points[0].count > 1:
        edge = [(across, point.high) for across, _, point in places]
        edge += [(across, point.low) for across, _, point in reversed(places)]
        shapes.insert(
            0, tag("polygon", points=" ".join(f"{across},{100 - y.share(value):.1f}" for across, value in edge))
        )
    radius = {"line": 2.2 if len(places) > 1 else 4.5, "faint": 1.5, "dots": 3.5}[line.style]
    dots = [
        tag("circle", cx=f"{across}%", cy=f"{down}%", r=radius)
        for across, down, _ in (places if _has_dots(line) else ())
    ]
    # What script.js shows under the pointer.
    is_fine = x.is_log or line.style == "dots"
    values = [
        [float(f"{point.x:.3g}") if is_fine or point.x < 1 else round(point.x), float(f"{point.y:.5g}")]
        for point in line.points
    ]
    stretched = tag("svg", shapes, viewBox="0 0 100 100", preserveAspectRatio="none")
    data = json.dumps(values, separators=(",", ":"))
    kind = _style(line.colour) + ("" if line.style == "line" else f" {line.style}")
    return tag("g", stretched, dots, class_=kind, data_name=line.name, data_values=data)


def _tick(value: float) -> str:
    for size, letter in (1e6, "M"), (1e3, "k"):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.5g}{letter}"
    text = f"{value:.6g}" if not value or 1e-4 <= abs(value) < 1e3 else f"{value:.2e}"
    digits, _, power = text.partition("e")
    return f"{float(digits):g}e{int(power)}" if power else text
