"""Image classification."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from data.images import ImageSet
from data.loader import Batch, BatchRequest, Loader
from networks.catalog import ZOO
from trainer.base.arrays import Block, Context, NDArray
from trainer.base.errors import InputError
from trainer.metrics import Sums
from trainer.report.samples import Picture, Samples
from trainer.tasks.class_balance import balance_picks, sampling_plan, weighted
from trainer.tasks.class_scores import (
    Mistakes,
    class_details,
    class_metrics,
    class_prediction,
    class_sums,
    predicted_classes,
)
from trainer.tasks.image_recipe import pick_recipe
from trainer.tasks.images import ImageTask, default_workers
from trainer.tasks.sample_losses import SampleLoss, class_loss
from trainer.tasks.task import Exportable, Loss, Output


class Classification(ImageTask):
    name = "classification"
    best_metric = "accuracy"
    networks = ("mlp", "cnn", *ZOO)

    def recipe(self, images: ImageSet) -> dict[str, Any]:
        return pick_recipe(self.config, images) | balance_picks(self.config)

    def split_loader(self, split: str, images: ImageSet) -> Loader:
        if not (plan := sampling_plan(self.config, split, images.labels)):
            return super().split_loader(split, images)
        batches = self.batches(split)

        def make_batch(request: BatchRequest) -> Batch:
            # Augmentation follows the epoch, and an image that is drawn twice in one must not look the same twice.
            return batches(replace(request, epoch=request.epoch * len(images) + request.number))

        return self.loader(split, len(images), make_batch, default_workers(images), plan=plan)

    def build_network(self) -> Block:
        return self.named_network(len(self.classes))

    def forward(
        self, network: Block, batch: Mapping[str, NDArray], state: Mapping[str, NDArray], training: bool
    ) -> Output:
        logits = network(batch["inputs"])
        expected = (len(batch["inputs"]), len(self.classes))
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
        if not training:
            sums["mistakes"] = Mistakes.among(outputs["logits"], batch["labels"], batch["indices"])
        return sums

    def metrics(self, sums: Sums) -> dict[str, float]:
        return class_metrics(sums)

    def details(self, sums: Sums) -> dict[str, Any]:
        return class_details(sums, self.classes)

    def samples(self, network: Block, context: Context, split: str, sums: Sums) -> Samples:
        if not (mistakes := sums["mistakes"].worst):
            return Samples()
        images, title = self.data.splits[split], "Most confident mistakes"
        rows = [
            {
                "input": "/".join(Path(images.name(mistake.sample)).parts[-2:]),
                "label": self.classes[images.labels[mistake.sample]],
                "predicted": self.classes[mistake.predicted],
                "probability": f"{mistake.probability:.0%}",
            }
            for mistake in mistakes
        ]
        pictures = self.pictures(self.batch_of(split, [mistake.sample for mistake in mistakes]))
        if pictures is None:
            return Samples(texts={title: rows})
        captions = ("{label}, taken for {predicted} ({probability}): {input}".format_map(row) for row in rows)
        return Samples({title: list(map(Picture, pictures, captions))})

    def columns(self, network: Block, inputs: NDArray) -> Iterable[dict[str, Any]]:
        classes, top_k = self.classes, self.config.mode.top_k
        return (class_prediction(logits, classes, top_k) for logits in network(inputs).asnumpy())

    def exportable(self, network: Block) -> Exportable:
        return self.export_of(network, ["logits"], {"classes": self.classes, "probabilities": "softmax(logits)"})

    @functools.cached_property
    def _loss(self) -> SampleLoss:
        train = self.data.splits.get("train")
        return weighted(class_loss(self), self.config, train.labels if train else None, self.classes)
