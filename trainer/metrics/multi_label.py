"""F1, the area under the ROC curve and average precision, for any task that gives tags.

The last two rank all the samples, so an evaluation keeps every logit. That makes them exact over towers and ranks.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from trainer.metrics.directions import Directions
from trainer.metrics.exhibits import ClassTable
from trainer.metrics.sums import Sums

TAG_METRICS: Directions = {"mean_ap": "max", "auc": "max", "f1": "max", "micro_f1": "max"}

_MISTAKES_KEPT = 16


class Scored(NamedTuple):
    samples: np.ndarray
    logits: np.ndarray
    marks: np.ndarray
    """These two are (samples, classes)."""


def tag_probabilities(logits: np.ndarray) -> np.ndarray:
    return expit(logits.astype(np.float64))


def tag_sums(scored: Scored, threshold: float, training: bool) -> Sums:
    given, marks = tag_probabilities(scored.logits) > threshold, scored.marks
    sums = {"correct": (given & marks).sum(axis=0), "given": given.sum(axis=0), "marked": marks.sum(axis=0)}
    return sums if training else sums | {"scored": [scored]}


def tag_metrics(sums: Sums) -> dict[str, float]:
    """All but `micro_f1` are plain means over the classes for which they are defined."""
    total = (sums["given"] + sums["marked"]).sum()
    metrics = {
        "f1": defined_mean(_f1(sums)),
        "micro_f1": float(2 * sums["correct"].sum() / total) if total else math.nan,
    }
    if "scored" not in sums:
        return metrics
    precisions, areas = _scores_by_class(sums)
    return {"mean_ap": defined_mean(precisions), "auc": defined_mean(areas), **metrics}


def tag_details(sums: Sums, classes: Sequence[str]) -> dict[str, Any]:
    precisions, areas = _scores_by_class(sums)
    columns = {
        "precision": _ratio(sums["correct"], sums["given"]),
        "recall": _ratio(sums["correct"], sums["marked"]),
        "f1": _f1(sums),
        "auc": areas,
        "ap": precisions,
    }
    rows = [
        {"class": name}
        | {column: None if math.isnan(values[label]) else values[label] for column, values in columns.items()}
        | {"samples": int(sums["marked"][label])}
        for label, name in enumerate(classes)
    ]
    return {"per_class": ClassTable(rows, bars=("f1", "ap"))}


def worst_tagged(sums: Sums, threshold: float) -> Scored:
    """The samples with a wrong or missing tag that have the highest loss, highest first."""
    samples, logits, marks = _joined(sums)
    losses = np.logaddexp(0, np.where(marks, -logits, logits)).sum(axis=1)
    wrong = np.flatnonzero(((tag_probabilities(logits) > threshold) != marks).any(axis=1) & np.isfinite(losses))
    rows = wrong[np.lexsort((samples[wrong], -losses[wrong]))[:_MISTAKES_KEPT]]
    return Scored(samples[rows], logits[rows], marks[rows])


def _joined(sums: Sums) -> Scored:
    return Scored(*map(np.concatenate, zip(*sums["scored"], strict=True)))


def _scores_by_class(sums: Sums) -> tuple[list[float], list[float]]:
    _, logits, marks = _joined(sums)
    if np.isnan(logits).any():  # which would be sorted like any other score
        return [math.nan] * marks.shape[1], [math.nan] * marks.shape[1]
    scores = list(map(ranking_scores, logits.T, marks.T))
    return [precision for precision, _ in scores], [area for _, area in scores]


def ranking_scores(logits: np.ndarray, marks: np.ndarray) -> tuple[float, float]:
    """Average precision and the area under the ROC curve. Samples with equal logits pass a threshold together."""
    if not marks.any():
        return math.nan, math.nan
    order = np.argsort(-logits)
    ranked = logits[order]
    passed = np.append(np.flatnonzero(ranked[1:] != ranked[:-1]) + 1, len(ranked))
    true = np.cumsum(marks[order])[passed - 1]
    false, new_true = passed - true, np.diff(true, prepend=0)
    precision = (new_true * true / passed).sum() / true[-1]
    area = (np.diff(false, prepend=0) * (true - new_true / 2)).sum() / (true[-1] * false[-1]) if false[-1] else math.nan
    return float(precision), float(area)


def _f1(sums: Sums) -> list[float]:
    return _ratio(2 * sums["correct"], sums["given"] + sums["marked"])


def _ratio(counts: np.ndarray, totals: np.ndarray) -> list[float]:
    return np.where(totals > 0, counts / np.maximum(totals, 1), np.nan).tolist()


def defined_mean(values: Iterable[float]) -> float:
    defined = [value for value in values if not math.isnan(value)]
    return sum(defined) / len(defined) if defined else math.nan
