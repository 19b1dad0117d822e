"""Plain-text reports: a test's results, and a network's layers."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from networks.inspection import Call
from networks.structure import own_names
from trainer.base.internals import children
from trainer.optim.assembly import Variable
from trainer.report.summary import Summary
from trainer.report.text import cell, is_worth_showing, label, number, table

_WIDEST_MATRIX = 30
_MISTAKES_SHOWN = 20


def test_report(summary: Summary) -> str:
    split = summary.details["split"]
    weights = f" with {summary.best['checkpoint']}" if summary.best else ""
    metrics = {name: value for name, value in summary.metrics[split].items() if is_worth_showing(name, summary.classes)}
    parts = [
        f"Scored {summary.samples[split]} {split} samples{weights}",
        table([[label(name), number(name, value)] for name, value in metrics.items()]),
    ]
    exhibits = summary.exhibits
    if values := exhibits.values:
        parts.append(table([[label(name), cell(value)] for name, value in values.items()], text_columns=2))
    for name, rows in exhibits.tables.items():
        title = "" if name in exhibits.bars else f"{label(name)}\n"
        parts.append(title + table([list(rows[0]), *([cell(value) for value in row.values()] for row in rows)]))
    if matrix := exhibits.confusion:
        parts.append(_confusion(summary.classes or [str(row) for row in range(len(matrix))], matrix))
    return "\n\n".join(parts)


def network_report(calls: Sequence[Call], variables: Mapping[str, Variable]) -> str:
    """Each layer with its own parameters, then the totals of each scope that holds layers."""

    def counts(names: Sequence[str]) -> list[Any]:
        states = {"trainable" if variables[name].trainable else "frozen" for name in names if not _is_statistic(name)}
        return [f"{_size(variables, names):,}", "partly frozen" if len(states) > 1 else "".join(states)]

    def within(scope: str) -> list[str]:
        return [name for name in variables if name.startswith(f"{scope}.")]

    layers = [["layer", "type", "output shape", "parameters", ""]]
    for call in calls:
        own = [name for name in own_names(call.block, call.name).values() if name in variables]
        if own or not children(call.block):
            layers.append([call.name or "(network)", type(call.block).__name__, str(call.output_shape), *counts(own)])
    scopes = dict.fromkeys(
        ".".join(name.split(".")[:depth]) for name in variables for depth in (1, 2) if name.count(".") > depth
    )
    tensors = [
        ["parameter", "shape", "values", ""],
        *([name, str(v.shape), *counts([name])] for name, v in variables.items()),
    ]
    trainable = _size(variables, [name for name, variable in variables.items() if variable.trainable])
    statistics = _size(variables, list(filter(_is_statistic, variables)))
    total = _size(variables, list(variables))
    parts = [table(layers, text_columns=3), table(tensors, text_columns=2)]
    if scopes:
        parts.append(table([["scope", "parameters", ""], *([scope, *counts(within(scope))] for scope in scopes)]))
    frozen = total - trainable - statistics
    parts.append(
        f"{total:,} parameters: {trainable:,} trainable, {frozen:,} frozen, {statistics:,} batch-norm statistics"
    )
    return "\n\n".join(parts)


def _confusion(classes: Sequence[str], matrix: list[list[int]]) -> str:
    rows: list[list[Any]]
    if len(classes) <= _WIDEST_MATRIX:
        rows = [["", *classes], *([name, *row] for name, row in zip(classes, matrix, strict=True))]
        return f"Confusion matrix (a row is a true class, a column a predicted one)\n{table(rows)}"
    mistakes = Counter({(i, j): n for i, row in enumerate(matrix) for j, n in enumerate(row) if i != j and n})
    rows = [["true", "predicted", "samples"]]
    rows += [[classes[i], classes[j], count] for (i, j), count in mistakes.most_common(_MISTAKES_SHOWN)]
    return f"The commonest mistakes (--json has the whole confusion matrix)\n{table(rows, text_columns=2)}"


def _size(variables: Mapping[str, Variable], names: Sequence[str]) -> int:
    return sum(math.prod(variables[name].shape) for name in names)


def _is_statistic(name: str) -> bool:
    return name.endswith(("running_mean", "running_var", "moving_mean", "moving_var"))
