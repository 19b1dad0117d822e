"""What the tasks share that have one label for each sample, and an `Objective` for it."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from data.loader import Batch
from trainer.metrics.sums import Sums
from trainer.metrics.whole_split import SplitLabels
from trainer.tasks.common.objectives.base import Objective
from trainer.tasks.common.several_outputs import NetworkLoss
from trainer.tasks.standard import StandardTask


class SupervisedTask(StandardTask):
    """Its batches hold "labels" and "indices", and its `forward` hands on "scores"."""

    objective: Objective

    def targets(self, split: str) -> np.ndarray | None:
        """The labels of a split as they were read, or None if it is not at hand."""
        raise NotImplementedError

    @functools.cached_property
    def network_loss(self) -> NetworkLoss:
        return NetworkLoss(self.objective.loss(self.targets("train")), self.objective.usual_loss, self.config)

    def measure(self, batch: Batch, outputs: Mapping[str, np.ndarray], training: bool) -> Sums:
        sums = self.objective.measure(outputs["scores"], batch, training)
        if self.keeps_outputs and not training:
            sums["outputs"] = [(batch["indices"].copy(), outputs["scores"])]
        return sums

    def metrics(self, sums: Sums) -> dict[str, float]:
        return self.objective.metrics(sums)

    def details(self, sums: Sums) -> dict[str, Any]:
        return self.objective.details(sums)

    def labels(self, split: str) -> SplitLabels | None:
        targets = self.targets(split)
        return None if targets is None else self.objective.split_labels(targets)

    def outputs(self, sums: Sums) -> np.ndarray:
        samples, scores = map(np.concatenate, zip(*sums["outputs"], strict=True))
        return self.objective.decoded(scores[np.argsort(samples)])
