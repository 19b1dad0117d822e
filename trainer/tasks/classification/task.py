"""Image classification."""

from dataclasses import replace
from typing import Any

import numpy as np

from data.images import ImageSet
from data.loader import Batch, BatchRequest, Loader
from trainer.base.mx import NDArray, NDArrays
from trainer.config import Config
from trainer.tasks.classification.distillation import Distillation, open_distillation
from trainer.tasks.common.class_balance import balance_defaults, sampling_plan
from trainer.tasks.common.images import default_workers
from trainer.tasks.common.labelled_images import LabelledImageTask
from trainer.tasks.common.objectives.classes import ClassObjective
from trainer.tasks.common.softmax_loss import softmax_loss
from trainer.tasks.task import Loss


class Classification(LabelledImageTask):
    distillation: Distillation | None = None

    def open(self, config: Config) -> Config:
        self.config = super().open(config)
        self.distillation = open_distillation(self)
        return self.config

    def build_objective(self) -> ClassObjective:
        return ClassObjective(self, self.classes)

    def defaults(self, images: ImageSet) -> dict[str, Any]:
        return super().defaults(images) | balance_defaults(self.config)

    def split_loader(self, split: str, images: ImageSet) -> Loader:
        if not (plan := sampling_plan(self.config, split, images.labels)):
            return super().split_loader(split, images)
        batches = self.batches(split, images)

        def make_batch(request: BatchRequest) -> Batch:
            # Augmentation follows the epoch, and an image that is drawn twice in one must not look the same twice.
            return batches(replace(request, variant=request.epoch * len(images) + request.number))

        return self.loader(split, len(images), make_batch, default_workers(images), plan=plan)

    def batch_loss(self, outputs: Any, scores: NDArray, batch: NDArrays, training: bool) -> Loss:
        settings, rows = self.config.loss, len(scores)
        if training and self.distillation:
            hard = super().batch_loss(outputs, scores, batch, training).values
            return Loss(self.distillation.loss(hard, scores, batch["inputs"]), rows)
        if (
            settings.name in (None, "cross_entropy")
            and not (settings.class_weights or settings.aux_weight)
            and "mix" not in batch
        ):
            return softmax_loss(self.config, scores, batch["labels"], np.ones(rows), rows, training).loss
        return super().batch_loss(outputs, scores, batch, training)
