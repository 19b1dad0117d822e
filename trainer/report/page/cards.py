"""One evaluation's findings as parts of a page: the confusion matrix, tables, pictures and texts."""

import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from trainer.metrics.exhibits import Colour
from trainer.report.page.charts import COLOURS, Series, chart
from trainer.report.page.findings import Finding, image_url
from trainer.report.page.history import Point
from trainer.report.page.markup import Markup, card, folded, grid, table, tag
from trainer.report.text import capitalised, cell, page_label

_WIDEST_MATRIX = 20
_ROWS_IN_VIEW = 20
_MOST_ROWS = 2000
_LONGEST_TEXT = 2000
_BLUE = (47, 107, 224)


def finding_cards(finding: Finding, classes: Sequence[str]) -> Markup | None:
    cards = _confusion(finding.confusion, classes) if finding.confusion else []
    for name, rows in finding.tables.items():
        bars = finding.bars.get(name)
        cards.append(_class_table(name, rows, bars) if bars else card(_title(name), _long_table(rows)))
    cards += [part for title, curves in finding.curves.items() for part in _curves(title, curves)]
    if finding.values:
        pairs = ([page_label(name), cell(value)] for name, value in finding.values.items())
        cards.append(card("Details", table((), pairs, "pairs")))
    cards += [_gallery(title, pictures) for title, pictures in finding.pictures.items() if pictures]
    cards += [_scenes(title, **shown) for title, shown in finding.scenes.items() if shown["pictures"]]
    cards += [card(title, _long_table(rows, "texts"), wide=True) for title, rows in finding.texts.items() if rows]
    return grid(cards, kind="halves")


def _title(name: str) -> str:
    return capitalised(page_label(name))


def _confusion(pairs: list[list[int]], classes: Sequence[str]) -> list[Markup]:
    rows, columns, counts = np.transpose(pairs)
    size = max(rows.max() + 1, columns.max() + 1, len(classes))
    names = [*classes, *map(str, range(len(classes), size))]
    matrix = np.zeros((size, size), np.int64)
    matrix[rows, columns] = counts
    shares = matrix / matrix.sum(axis=1, keepdims=True).clip(min=1)
    note = "A row is a true class, and a column a predicted one."
    if size <= _WIDEST_MATRIX:
        is_wide = size * max(len(str(matrix.max())), 4) > 48  # counts of pixels are long
        return [card("Confusion matrix", _matrix(matrix, shares, names), note=note, wide=is_wide)]

    image = Image.fromarray((255 * np.sqrt(shares)).astype(np.uint8))  # the root lets rare mistakes show
    image.putpalette(bytes(_BLUE) * 256)
    url = image_url(image, transparency=bytes(range(256)))
    worst = heapq.nlargest(12, (pair for pair in pairs if pair[0] != pair[1]), key=lambda pair: pair[2])
    mistakes = table(["true", "predicted", "samples"], ([names[i], names[j], n] for i, j, n in worst), "figures names")
    return [
        card("Confusion matrix", tag("img", src=url, alt=f"{size} by {size} classes", class_="heat"), note=note),
        *([card("Commonest mistakes", mistakes)] if worst else []),
    ]


def _matrix(matrix: np.ndarray, shares: np.ndarray, names: list[str]) -> Markup:
    def entry(row: int, column: int) -> Markup:
        if not (count := matrix[row, column]):
            return tag("td")
        strength = 0.1 + 0.9 * shares[row, column] ** 0.75
        kind = ("right" if row == column else "wrong") + (" strong" if strength > 0.75 else "")
        hint = f"{names[row]} as {names[column]}: {shares[row, column]:.1%}"
        return tag("td", count, class_=kind, style=f"--share:{strength:.2f}", title=hint)

    places = range(len(names))
    head = tag("tr", tag("td"), [tag("th", tag("span", name), scope="col", title=name) for name in names])
    body = [
        tag("tr", tag("th", name, scope="row", title=name), [entry(row, column) for column in places])
        for row, name in enumerate(names)
    ]
    kind = "matrix turned" if max(map(len, names)) * len(names) > 36 else "matrix"
    return tag("div", tag("table", tag("thead", head), tag("tbody", body), class_=kind), class_="scroll")


def _class_table(name: str, rows: list[dict[str, Any]], bars: Sequence[str]) -> Markup:
    def bar(value: float | None) -> Any:
        return "-" if value is None else tag("span", f"{value:.3f}", class_="bar", style=f"--share:{value:.0%}")

    if is_long := len(rows) > _ROWS_IN_VIEW:
        rows = sorted(rows, key=lambda row: (row[bars[-1]] is None, row[bars[-1]]))
    shown = [row | {key: bar(row[key]) for key in bars if key in row} for row in rows[:_MOST_ROWS]]
    note = f"The lowest {page_label(bars[-1])} first, of {len(rows):,} classes." if is_long else None
    return card(_title(name), _long_table(shown), note=note, wide=is_long)


def _long_table(rows: list[dict[str, Any]], kind: str = "figures") -> list[Markup]:
    def shown(value: Any) -> str:
        text = value if isinstance(value, Markup) else cell(value)
        return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"

    columns = list(dict.fromkeys(column for row in rows for column in row))
    header, cells = (
        list(map(page_label, columns)),
        [[shown(row.get(key)) for key in columns] for row in rows[:_MOST_ROWS]],
    )
    rest = cells[_ROWS_IN_VIEW:]
    more = [folded(f"{len(rest):,} more", table(header, rest, kind))] if rest else []
    return [table(header, cells[:_ROWS_IN_VIEW], kind), *more]


def _curves(title: str, curves: dict[str, list[list[float]]]) -> list[Markup]:
    """A chart holds as many as there are colours."""
    series = [
        Series(name, [Point.at(*point) for point in points], number % COLOURS)
        for number, (name, points) in enumerate(curves.items())
    ]
    groups = (series[first : first + COLOURS] for first in range(0, len(series), COLOURS))
    return [chart(title, group, "recall", shares=True) for group in groups]


def _gallery(title: str, pictures: list[list[str]]) -> Markup:
    return card(title, tag("div", _figures(title, pictures), class_="gallery"), wide=True)


def _scenes(title: str, pictures: list[list[str]], note: str, legend: dict[str, Colour]) -> Markup:
    keys = [tag("span", name, style=f"--colour:rgb{tuple(map(int, colour))}") for name, colour in legend.items()]
    parts = [tag("div", keys, class_="swatches"), tag("div", _figures(title, pictures), class_="gallery scenes")]
    return card(title, parts, note=note or None, wide=True)


def _figures(title: str, pictures: list[list[str]]) -> list[Markup]:
    def figure(url: str, caption: str) -> Markup:
        lead, _, rest = caption.partition(": ")
        words = tag("figcaption", lead, rest and tag("small", rest, title=rest)) if caption else None
        return tag("figure", tag("img", src=url, alt=caption or title), words)

    return [figure(*picture) for picture in pictures]
