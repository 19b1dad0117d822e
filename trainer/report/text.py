"""Numbers, tables and a task's details as text. Nothing here imports MXNet."""

import math
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from typing import Any

from trainer.report.console import WIDTH, printable

_LONGEST_LIST = 20
_LABELS = {"top5_accuracy": "top-5 accuracy", "step_ms": "ms per step", "lr": "learning rate"}
_ABBREVIATIONS = {
    **{word.lower(): word for word in ("AP", "AUC", "BLEU", "F1", "IoU", "MAE", "mAP", "mAP50", "mIoU", "MSE", "RMSE")},
    "r2": "R²",
}


def number(name: str, value: float) -> str:
    """The value of the metric `name`."""
    if name == "examples_per_second":
        return f"{value:,.0f}"
    if name == "step_ms":
        return f"{value:,.1f}"
    return f"{value:.4f}" if 0.01 <= abs(value) < 1e4 and not name.startswith("lr") else f"{value:.4g}"


def metric_text(name: str, value: float | None) -> str:
    """For a column of figures, in which a bare 0 would stand out."""
    return "-" if value is None else number(name, value) if value or name == "lr" else "0.0000"


def duration(seconds: float) -> str:
    """In at most 7 characters."""
    if seconds < 59.95:
        return f"{seconds:.{2 if seconds < 9.995 else 1}f}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 100:
        return f"{hours // 24}d {hours % 24}h"
    return f"{hours}h {minutes:02}m" if hours else f"{minutes}m {rest:02}s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_worth_showing(metric: str, classes: Sequence[str]) -> bool:
    """Among five classes or fewer, every answer is in the top five."""
    return metric != "top5_accuracy" or len(classes) > 5


def repeats_loss(metric: str, metrics: Mapping[str, float]) -> bool:
    """Whether the loss is only this metric under another name."""
    value, loss = metrics.get(metric), metrics.get("loss")
    return metric != "loss" and bool(value and loss and math.isclose(value, loss, rel_tol=1e-5))


def label(name: str) -> str:
    return _LABELS.get(name, name.replace("_", " "))


def page_label(name: str) -> str:
    """With abbreviations as the field writes them. The console keeps the spelling that --best-metric takes."""
    metric, slash, head = label(name).partition("/")
    return re.sub(r"\w+", lambda word: _ABBREVIATIONS.get(word[0], word[0]), metric) + slash + head


def capitalised(title: str) -> str:
    """A first word such as mIoU stays as it is."""
    return title[0].upper() + title[1:] if re.split("[ /]", title)[0].islower() else title


def cell(value: Any) -> str:
    """Any JSON value, on one line."""
    if isinstance(value, list | tuple):
        more = [f"and {len(value) - _LONGEST_LIST:,} more"] if len(value) > _LONGEST_LIST else []
        items = (f"[{cell(item)}]" if isinstance(item, list | tuple) else cell(item) for item in value[:_LONGEST_LIST])
        return ", ".join([*items, *more])
    if isinstance(value, float):
        return number("", value) if value else "0.0000"
    return "-" if value is None else str(value)


def setting_text(value: Any) -> str:
    """A setting's value, short enough to read, and without the name of the user's home folder."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {setting_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{cell([setting_text(item) for item in value])}]"
    if isinstance(value, bool | None):
        return str(value).lower()
    text, home = f"{value:.10g}" if isinstance(value, float) else str(value), os.path.expanduser("~/")  # noqa: PTH111
    return f"~/{text.removeprefix(home)}" if len(home) > 1 and text.startswith(home) else text


def table(rows: Sequence[Sequence[Any]], text_columns: int = 1) -> str:
    cells = [[printable(str(value)).replace("\n", "\\n") for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            text.ljust(width) if column < text_columns else text.rjust(width)
            for column, (text, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def output_width() -> int:
    """The columns that a table on standard output may take."""
    return min(shutil.get_terminal_size((WIDTH, 0)).columns, WIDTH)


def fitted_table(rows: Sequence[Sequence[Any]], text_columns: int = 1) -> str:
    """Columns that do not fit the terminal go on in another table below, which repeats the first column."""

    def part(columns: Sequence[int]) -> str:
        own = [0, *columns]
        return table([[row[column] for column in own] for row in rows], sum(column < text_columns for column in own))

    groups: list[list[int]] = [[]]
    for column in range(1, len(rows[0])):
        if groups[-1] and max(map(len, part([*groups[-1], column]).splitlines())) > output_width():
            groups.append([])
        groups[-1].append(column)
    return "\n\n".join(map(part, groups))
