"""Any number of tags for each sample: a logit for each class, with a sigmoid of its own."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from data.labels import abridged
from data.loader import Batch
from networks.losses import sigmoid_cross_entropy
from trainer.base.arrays import to_device
from trainer.base.errors import InputError
from trainer.base.mx import Block, NDArray, mx
from trainer.metrics.multi_label import Scored, tag_details, tag_metrics, tag_probabilities, tag_sums, worst_tagged
from trainer.metrics.sums import Sums
from trainer.tasks.common.class_balance import listed_weights
from trainer.tasks.common.logits import ends_in_sigmoid
from trainer.tasks.common.objectives.base import Objective, prediction_column
from trainer.tasks.common.sample_losses import SampleLoss, users_loss
from trainer.tasks.task import Exportable

_TAGS_SHOWN = 6


class TagObjective(Objective):
    kind = "tags"
    worst_title = "Most confident mistakes"

    @property
    def threshold(self) -> float:
        return self.task.config.data.tag_threshold

    def encoded(self, targets: np.ndarray) -> np.ndarray:
        return targets.view(np.uint8)

    def checked_network(self, network: Block) -> Block:
        if isinstance(network, mx.gluon.Block) and ends_in_sigmoid(network):
            raise InputError(
                "The network ends in a sigmoid, but its outputs must be logits. "
                "Remove the sigmoid, and any from_sigmoid=True from the loss."
            )
        return network

    def loss(self, train_targets: np.ndarray | None) -> SampleLoss:
        settings = self.task.config.loss
        if settings.name not in (None, "cross_entropy"):
            if settings.class_weights:
                raise InputError(
                    "For tags, --class-weights applies only to cross_entropy. Weigh them in your own loss."
                )
            return users_loss(self.task, ("cross_entropy",))
        weights = self._positive_weights(train_targets)

        def loss(logits: NDArray, marks: NDArray, training: bool) -> NDArray:
            positive = to_device(weights, logits.context) if training and weights is not None else None
            return sigmoid_cross_entropy(logits, marks.astype("float32"), settings.label_smoothing, positive)

        return loss

    def usual_loss(self, outputs: NDArray, labels: NDArray, training: bool) -> NDArray:
        return sigmoid_cross_entropy(outputs, labels.astype("float32"))

    def measure(self, scores: np.ndarray, batch: Batch, training: bool) -> Sums:
        marks = batch["labels"]
        if "mix" in batch:  # the image that shows more counts
            marks = np.where(batch["mix"][:, None] < 0.5, batch["mixed_labels"], marks)
        return tag_sums(Scored(batch["indices"].copy(), scores.copy(), marks > 0), self.threshold, training)

    def metrics(self, sums: Sums) -> dict[str, float]:
        return tag_metrics(sums)

    def details(self, sums: Sums) -> dict[str, Any]:
        return tag_details(sums, self.names)

    def worst(self, sums: Sums, targets: np.ndarray) -> dict[int, dict[str, str]]:
        def listed(labels: np.ndarray, shares: np.ndarray) -> str:
            return abridged(
                [f"{self.names[label]} ({shares[label]:.0%})" for label in np.flatnonzero(labels)], _TAGS_SHOWN
            )

        samples, logits, all_marks = worst_tagged(sums, self.threshold)
        rows = {}
        for sample, shares, marks in zip(samples.tolist(), tag_probabilities(logits), all_marks, strict=True):
            given = shares > self.threshold
            kinds = {"missed": marks & ~given, "wrong": given & ~marks, "right": marks & given}
            rows[sample] = {kind: listed(labels, shares) for kind, labels in kinds.items()}
        return rows

    def caption(self, row: dict[str, str]) -> str:
        return "; ".join(f"{kind} {row[kind]}" for kind in ("missed", "wrong") if row[kind])

    def columns(self, scores: np.ndarray) -> Iterable[dict[str, Any]]:
        columns = [prediction_column(name, ("input", "labels")) for name in self.names]
        for shares in tag_probabilities(scores):
            labels = [self.names[label] for label in np.flatnonzero(shares > self.threshold)]
            yield {"labels": labels, **dict(zip(columns, shares.tolist(), strict=True))}

    def exported(self, network: Exportable) -> Exportable:
        about = {"classes": self.names, "probabilities": "sigmoid(logits)", "threshold": self.threshold}
        return replace(network, outputs=["logits"], about=about | network.about)

    def _positive_weights(self, marks: np.ndarray | None) -> np.ndarray | None:
        if not (given := self.task.config.loss.class_weights) or marks is None:
            return None
        if given != "balanced":
            return listed_weights(given, self.names)
        counts = marks.sum(axis=0)
        return (np.maximum(len(marks) - counts, 1) / np.maximum(counts, 1)).astype(np.float32)
