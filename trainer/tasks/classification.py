"""Image classification."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from data.images import ImageSet
from data.loader import Batch
from networks.catalog import ZOO
from trainer.base.arrays import Block, NDArray
from trainer.base.errors import InputError
from trainer.metrics import Sums
from trainer.tasks.class_scores import class_details, class_metrics, class_sums, predicted_classes
from trainer.tasks.image_recipe import pick_recipe
from trainer.tasks.images import ImageTask
from trainer.tasks.sample_losses import SampleLoss, class_loss
from trainer.tasks.task import Loss, Output


class Classification(ImageTask):
    name = "classification"
    best_metric = "accuracy"
    networks = ("mlp", "cnn", *ZOO)

    def recipe(self, images: ImageSet) -> dict[str, Any]:
        return pick_recipe(self.config, images)

    def build_network(self) -> Block:
        return self.named_network(len(self.data.classes))

    def forward(
        self, network: Block, batch: Mapping[str, NDArray], state: Mapping[str, NDArray], training: bool
    ) -> Output:
        logits = network(batch["inputs"])
        expected = (len(batch["inputs"]), len(self.data.classes))
        if (shape := getattr(logits, "shape", type(logits).__name__)) != expected:
            raise InputError(f"The network must return one array of (samples, classes) = {expected}, not {shape}.")
        values = self._loss(logits, batch["labels"], training)
        if "mix" in batch:
            values = batch["mix"] * values + (1 - batch["mix"]) * self._loss(logits, batch["mixed_labels"], training)
        return Output({"loss": Loss(values, expected[0])}, {"logits": logits})

    def measure(self, batch: Batch, outputs: Mapping[str, np.ndarray], training: bool) -> Sums:
        sums = class_sums(outputs["logits"], batch["labels"], training)
        if "mix" in batch:
            predicted, mix = predicted_classes(outputs["logits"]), batch["mix"]
            credit = mix * (predicted == batch["labels"]) + (1 - mix) * (predicted == batch["mixed_labels"])
            sums["correct"] = float(credit.sum())
        return sums

    def metrics(self, sums: Sums) -> dict[str, float]:
        return class_metrics(sums)

    def details(self, sums: Sums) -> dict[str, Any]:
        return class_details(sums, self.data.classes)

    @functools.cached_property
    def _loss(self) -> SampleLoss:
        return class_loss(self)
