"""One class for each sample."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from data.loader import Batch
from networks.losses import cross_entropy
from trainer.base.mx import Block, NDArray
from trainer.metrics.classification import Mistakes, class_details, class_metrics, class_sums, predicted_classes
from trainer.metrics.sums import Sums
from trainer.tasks.common.class_balance import weighted
from trainer.tasks.common.logits import (
    checked_class_outputs,
    class_logits,
    exporting_class_logits,
    without_final_sigmoid,
)
from trainer.tasks.common.objectives.base import Objective
from trainer.tasks.common.sample_losses import SampleLoss, class_loss
from trainer.tasks.predictions import ClassScores
from trainer.tasks.task import Exportable


class ClassObjective(Objective):
    kind = "classes"
    worst_title = "Most confident mistakes"

    def checked_network(self, network: Block) -> Block:
        return without_final_sigmoid(network, self.names)

    def checked_outputs(self, outputs: NDArray, rows: int) -> NDArray:
        return checked_class_outputs(outputs, rows, self.names)

    def scores(self, outputs: NDArray) -> NDArray:
        return class_logits(outputs)

    def loss(self, train_targets: np.ndarray | None) -> SampleLoss:
        return weighted(class_loss(self.task), self.task.config, train_targets, self.names)

    def usual_loss(self, outputs: NDArray, labels: NDArray, training: bool) -> NDArray:
        return cross_entropy(class_logits(outputs), labels)

    def measure(self, scores: np.ndarray, batch: Batch, training: bool) -> Sums:
        sums = class_sums(scores, batch["labels"], training)
        if "mix" in batch:
            predicted, mix = predicted_classes(scores), batch["mix"]
            credit = mix * (predicted == batch["labels"]) + (1 - mix) * (predicted == batch["mixed_labels"])
            sums["correct"] = float(credit.sum())
        if not training:
            sums["mistakes"] = Mistakes.among(scores, batch["labels"], batch["indices"])
        return sums

    def metrics(self, sums: Sums) -> dict[str, float]:
        return class_metrics(sums)

    def details(self, sums: Sums) -> dict[str, Any]:
        return class_details(sums, self.names)

    def worst(self, sums: Sums, targets: np.ndarray) -> dict[int, dict[str, str]]:
        return {mistake.sample: mistake.columns(self.names, targets) for mistake in sums["mistakes"].worst}

    def caption(self, row: dict[str, str]) -> str:
        return "{label}, taken for {predicted} ({probability})".format_map(row)

    def columns(self, scores: np.ndarray) -> Iterable[dict[str, Any]]:
        return ({"label": ClassScores(self.names, logits)} for logits in scores)

    def exported(self, network: Exportable) -> Exportable:
        about = {"classes": self.names, "probabilities": "softmax(logits)", **network.about}
        return exporting_class_logits(replace(network, outputs=["logits"], about=about))
