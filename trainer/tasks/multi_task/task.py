"""Several classifications of images at once, each with a named loss."""

import functools
import logging
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from data.images import NAMED_DATASETS, ImageBatches, ImageData, ImageSet, open_images
from data.images.augmentation import MIXING
from data.loader import Batch, BatchRequest, Loader
from data.splits import SPLITS
from trainer.base.arrays import on_host
from trainer.base.errors import InputError
from trainer.base.mx import Block, Context, NDArray, NDArrays
from trainer.base.user_code import is_reference
from trainer.config import Config
from trainer.metrics.classification import Mistakes, class_scores, class_sums
from trainer.metrics.exhibits import ClassTable, Picture, Samples
from trainer.metrics.sums import Sums
from trainer.tasks.common.image_defaults import training_defaults
from trainer.tasks.common.image_preprocessing import conformed
from trainer.tasks.common.images import DEFAULT_DATA, ImageTask, default_workers
from trainer.tasks.common.sample_losses import SampleLoss, class_loss
from trainer.tasks.multi_task.heads import NO_LABEL, SHARED, Head, MixedBatches, build_heads, sources_of
from trainer.tasks.multi_task.spec import MultiTaskSettings
from trainer.tasks.predictions import ClassScores
from trainer.tasks.standard import checked_output
from trainer.tasks.task import DataFacts, Exportable, Loss, Output

log = logging.getLogger(__name__)

_MISTAKES_SHOWN = 8


class MultiTask(ImageTask):
    settings: MultiTaskSettings
    _sources: dict[str, ImageData]

    def open(self, config: Config) -> Config:
        if mixing := [kind for kind in config.data.augment if kind in MIXING]:
            raise InputError(f"{mixing[0]} would blend images whose heads differ. Leave it out of --augment.")
        own_data = {head: _absolute(source) for head, source in config.section(MultiTaskSettings).data.items()}
        config = super().open(config.completed({"multi_task.data": own_data}))
        first, *others = self._sources
        self._sources = {first: self.data} | {
            source: conformed(self._sources[source], self.preprocessing, source) for source in others
        }
        found = {source: data.classes for source, data in self._sources.items() if source != SHARED}
        config = config.completed({"multi_task.classes": config.section(MultiTaskSettings).classes | found})
        self.heads = build_heads(config)
        if len(self.heads) == 1:
            log.warning("There is only one head. multi_task.heads and multi_task.data name more.")
        if config.network.name == "multi_task":
            sizes = {head.name: len(head.classes) for head in self.heads}
            config = config.completed({"network.args": config.network.args | {"heads": sizes}})
        self.config = config
        return config

    def open_without_data(self, config: Config) -> None:
        super().open_without_data(config)
        self.heads = build_heads(config)

    def open_data(self) -> ImageData:
        """Open every source, and return the first. The others are brought to its shape and normalisation."""
        settings, sources = self.config.data, list(dict.fromkeys(sources_of(self.config).values()))
        names_split = settings.train_dir or settings.val_dir or settings.test_dir
        if SHARED not in sources and (settings.source != DEFAULT_DATA or names_split):
            raise InputError(
                "Every head has data of its own, so none would use --data, --train-dir, --val-dir or --test-dir. "
                "Name it as --set multi_task.data.HEAD=PATH."
            )
        if self.config.mode.tests and settings.test_dir:
            sources = [SHARED]
        self._sources = {}
        for source in sorted(sources, key=bool):
            self._sources[source] = self._open_own(source) if source else super().open_data()
        return next(iter(self._sources.values()))

    def defaults(self, images: ImageSet) -> dict[str, Any]:
        name = self.config.network.name
        defaults = training_defaults(self.config.replace({"network.name": name or "multi_task"}), images)
        if not name and min(defaults.get("data.image_size", ()), default=0) < 4:
            defaults["network.args"] = {"channels": []}
        return defaults

    def build_loaders(self) -> dict[str, Loader]:
        loaders = {}
        for split in SPLITS:
            if sets := self._sets(split):
                batches = self._mixed(split)
                loaders[split] = self.loader(split, len(batches), batches, max(map(default_workers, sets.values())))
        return loaders

    def build_network(self) -> Block:
        return self.named_network(self.heads[-1].logits.stop)

    def forward(self, network: Block, batch: NDArrays, state: NDArrays, training: bool) -> Output:
        shape = len(batch["inputs"]), self.heads[-1].logits.stop
        logits, losses = checked_output(network(batch["inputs"]), "samples, classes", shape), {}
        for head in self.heads:
            if (labels := batch.get(head.key)) is not None:
                is_own = (labels != NO_LABEL).astype("float32")
                values = self._loss(logits[:, head.logits], labels, training)  # `pick` reads NO_LABEL as 0
                count = np.count_nonzero(on_host(batch, head.key) != NO_LABEL)
                losses[head.name] = Loss(values * is_own * head.weight, float(count))
        return Output(losses, {"logits": logits})

    def measure(self, batch: Batch, outputs: Mapping[str, np.ndarray], training: bool) -> Sums:
        sums = Sums()
        for head in self.heads:
            if head.key in batch:
                rows = batch[head.key] != NO_LABEL
                logits, labels = outputs["logits"][rows, head.logits], batch[head.key][rows]
                own = class_sums(logits, labels, training)
                if not training:
                    own["mistakes"] = Mistakes.among(logits, labels, batch["indices"][rows])
                sums |= {f"{name}/{head.name}": value for name, value in own.items()}
        return sums

    def metrics(self, sums: Sums) -> dict[str, float]:
        """`accuracy` is the mean over the heads."""
        by_head = {
            f"accuracy/{head.name}": own["correct"] / own["samples"] if own["samples"] else math.nan
            for head, own in self._by_head(sums)
        }
        scored = [value for value in by_head.values() if not math.isnan(value)]
        return {"accuracy": sum(scored) / len(scored) if scored else math.nan, **by_head}

    def details(self, sums: Sums) -> dict[str, Any]:
        rows = [row for head, own in self._by_head(sums) for row in class_scores(own, _qualified(head))]
        return {"per_class": ClassTable(rows)}

    def facts(self) -> DataFacts:
        sources = self._sources.values()
        return DataFacts(
            [name for head in self.heads for name in _qualified(head)],
            sum(len(data.skipped) for data in sources),
            {split: "+".join(data.fingerprint.get(split, "") for data in sources) for split in SPLITS},
        )

    def samples(self, network: Block, context: Context, split: str, sums: Sums) -> Samples:
        pictures, batches = {}, self._mixed(split)
        for head, own in self._by_head(sums):
            mistakes = own["mistakes"].worst[:_MISTAKES_SHOWN]
            batch = batches(BatchRequest(0, 0, np.array([mistake.sample for mistake in mistakes], np.int64)))
            if mistakes and (pixels := self.pictures(batch)) is not None:
                captions = (
                    f"{head.classes[label]}, taken for {head.classes[mistake.predicted]} ({mistake.probability:.0%})"
                    for label, mistake in zip(batch[head.key], mistakes, strict=True)
                )
                pictures[f"Most confident mistakes of {head.name}"] = list(map(Picture, pixels, captions))
        return Samples(pictures)

    def columns(self, network: Block, inputs: NDArray) -> Iterable[dict[str, Any]]:
        for logits in network(inputs).asnumpy():
            yield {
                f"{head.name}_label": ClassScores(head.classes, logits[head.logits], f"{head.name}_probability")
                for head in self.heads
            }

    def exportable(self, network: Block) -> Exportable:
        heads = {head.name: {"first_column": head.logits.start, "classes": head.classes} for head in self.heads}
        return self.export_of(network, ["logits"], {"heads": heads, "probabilities": "softmax of a head's columns"})

    def _open_own(self, head: str) -> ImageData:
        settings = self.config.data
        return open_images(
            self.settings.data[head],
            classes=self.settings.classes.get(head),
            val_fraction=settings.val_fraction,
            seed=self.config.seed,
            max_skipped_share=settings.max_skipped_share,
            options=replace(self.read_options, label_columns=()),
        )

    def _sets(self, split: str) -> dict[str, ImageSet]:
        return {source: data.splits[split] for source, data in self._sources.items() if split in data.splits}

    def _mixed(self, split: str) -> MixedBatches:
        shared = self.preprocessing, self.augmentation(split), self.config.seed
        batches = {source: ImageBatches(images, *shared) for source, images in self._sets(split).items()}
        return MixedBatches(batches, self.heads)

    def _by_head(self, sums: Sums) -> Iterator[tuple[Head, Sums]]:
        """The heads that were measured, each with its sums as a lone classifier would have them."""
        for head in self.heads:
            suffix = f"/{head.name}"
            if f"samples{suffix}" in sums:
                yield head, {name.removesuffix(suffix): value for name, value in sums.items() if name.endswith(suffix)}

    @functools.cached_property
    def _loss(self) -> SampleLoss:
        return class_loss(self)


def _qualified(head: Head) -> list[str]:
    return [f"{head.name}: {name}" for name in head.classes]


def _absolute(source: str) -> str:
    """Make a path absolute, so that the run can be resumed from another folder."""
    if is_reference(source):
        raise InputError(f"multi_task.data takes paths and names, not {source}. Give the function to --data.")
    return source if source in NAMED_DATASETS else str(Path(source).expanduser().absolute())
