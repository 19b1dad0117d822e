"""Metrics of all a split's labels and outputs at once. However the split was batched, they are the same."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from trainer.base.seeding import generator
from trainer.metrics.multi_label import defined_mean, ranking_scores

Measure = Callable[[np.ndarray, np.ndarray], Mapping[str, float]]
"""From labels and outputs to values by name."""

_MARGIN = 4.0  # of a made-up logit, over noise of deviation 1/4


class SplitLabels(NamedTuple):
    kind: str
    """Of the labels: "classes", "tags" or "amounts"."""
    values: np.ndarray
    """Class numbers, marks of 0 and 1, or amounts in their own units. A single amount has no axis of its own."""
    width: int
    """How many outputs the network has for each sample."""

    def made_up_outputs(self) -> Iterator[np.ndarray]:
        """Outputs that are nearly right; then the same rows, with half and with all given to other samples."""
        values, random = self.values, generator(0, "made-up outputs")
        if self.kind == "amounts":
            noise = random.normal(0, values.std(axis=0) / 20, values.shape)
            right = (values + noise).clip(values.min(axis=0), values.max(axis=0))
        else:
            right = random.standard_normal((len(values), self.width), np.float32) / 4 - _MARGIN / 2
            right[(np.arange(len(values)), values) if self.kind == "classes" else values > 0] += _MARGIN
        yield right
        by_label = np.lexsort(values.reshape(len(values), -1).T)
        for moved in by_label[::2], by_label:
            outputs = right.copy()
            outputs[moved] = right[np.roll(moved, len(moved) // 2)]
            yield outputs


def f1(labels: np.ndarray, logits: np.ndarray) -> dict[str, float]:
    """That of the second of two classes. Of more, the plain mean over those that occur or are predicted."""
    predicted, classes = logits.argmax(axis=1), logits.shape[1]
    correct = np.bincount(labels[predicted == labels], minlength=classes)
    totals = np.bincount(labels, minlength=classes) + np.bincount(predicted, minlength=classes)
    scores = np.where(totals > 0, 2 * correct / np.maximum(totals, 1), np.nan).tolist()
    return {"f1": scores[1] if classes == 2 else defined_mean(scores)}


def auc(labels: np.ndarray, logits: np.ndarray) -> dict[str, float]:
    """The area under the ROC curve. Of many classes, the plain mean of each one's against the rest."""
    logits = logits.astype(np.float64)
    if logits.shape[1] == 2:  # probabilities would round confident answers to ties
        return {"auc": ranking_scores(logits[:, 1] - logits[:, 0], labels == 1)[1]}
    columns = log_softmax(logits, axis=1).T
    return {"auc": defined_mean(ranking_scores(column, labels == label)[1] for label, column in enumerate(columns))}


CLASS_MEASURES: dict[str, Measure] = {"f1": f1, "auc": auc}
