"""The console's table of a run: which columns fit, and each row as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from trainer.report.console import WIDTH, printable
from trainer.report.text import label, metric_text

FIGURE_WIDTH = 8
_LONGEST_TITLE = 20
_GAP = "  "
_BEST = f"{_GAP}best"
_ROWS_PER_HEADER = 40


@dataclass(frozen=True)
class Column:
    name: str
    group: str = ""
    """The heading that it shares with its neighbours."""
    least_width: int = FIGURE_WIDTH
    is_text: bool = False

    @property
    def title(self) -> str:
        """A long one loses its middle, as names such as accuracy/HEAD differ at their ends."""
        title = printable(self.name if self.name == "lr" else label(self.name)).replace("\n", " ")
        half = _LONGEST_TITLE // 2 - 1
        return title if len(title) <= _LONGEST_TITLE else f"{title[:half]}..{title[-half:]}"

    @property
    def width(self) -> int:
        return max(self.least_width, len(self.title))

    def cell(self, value: str | float | None) -> str:
        if value is None or isinstance(value, str):
            text = value or ""
        else:
            shorter = (f"{value:.{digits}g}" for digits in (6, 5, 4, 3, 2, 1))
            text = next(each for each in (metric_text(self.name, value), *shorter) if len(each) <= self.width)
        return text.ljust(self.width) if self.is_text else text.rjust(self.width)


Row = Mapping[tuple[str, str], str | float]
"""By group and name. A column that it lacks stays empty."""


class EpochTable:
    def __init__(self, columns: Sequence[tuple[int, Column]], width: int = WIDTH) -> None:
        """Each column comes with its rank. Where not all of them fit, those of the lowest ranks stay."""
        room, kept = min(width, WIDTH) - len(_BEST) + len(_GAP), set()
        for _, column in sorted(columns, key=lambda ranked: ranked[0]):
            if (needed := column.width + len(_GAP)) <= room:
                kept.add(column)
                room -= needed
        self._columns = [column for _, column in columns if column in kept]
        self._rows = 0

    def lines(self, row: Row, is_best: bool) -> list[str]:
        """The row, under a header if it is the first or the last header has scrolled away."""
        header = [] if self._rows % _ROWS_PER_HEADER else ["", *self._header()]
        self._rows += 1
        cells = _GAP.join(column.cell(row.get((column.group, column.name))) for column in self._columns)
        return [*header, cells + _BEST if is_best else cells.rstrip()]

    def _header(self) -> list[str]:
        headings = []
        for group, columns in groupby(self._columns, key=lambda column: column.group):
            width = len(_GAP.join(column.cell(None) for column in columns))
            has_rule = group and width > FIGURE_WIDTH
            headings.append(f" {group} ".center(width, "-") if has_rule else group.rjust(width))
        return [_GAP.join(headings).rstrip(), _GAP.join(column.cell(column.title) for column in self._columns)]
