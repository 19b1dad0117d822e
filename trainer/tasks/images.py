"""What the tasks on images share: opening them, their shape and normalisation, and their loaders."""

from typing import Any

import numpy as np

from data.images import (
    Augmentation,
    ImageBatches,
    ImageData,
    ImageSet,
    Preprocessing,
    open_images,
    open_test_images,
    read_class_list,
)
from data.loader import Batch, Loader
from trainer.base.cores import available_cores
from trainer.base.errors import InputError
from trainer.base.user_code import FROM_PYTHON, is_reference
from trainer.config import Config
from trainer.tasks.built_in import BuiltInTask
from trainer.tasks.image_recipe import input_shape
from trainer.tasks.task import DataFacts


class ImageTask(BuiltInTask):
    def open(self, config: Config) -> Config:
        if not (config.data.source or config.data.train_dir):
            config = config.replace({"data.source": "digits"})
        self.config = config
        self.data = self._open_data()
        config = self.picked(config, self.recipe(next(iter(self.data.splits.values()))))
        self.config = config.replace({"data.classes": self.data.classes})
        return self.config

    def recipe(self, images: ImageSet) -> dict[str, Any]:
        """The settings to pick for these images, where the user has left them open."""
        raise NotImplementedError

    def build_loaders(self) -> dict[str, Loader]:
        loaders = {}
        for split, images in self.data.splits.items():
            workers = min(available_cores() // 4 + 1, 8) if images.decodes else 0
            loaders[split] = self.loader(split, len(images), self.batches(split), workers)
        return loaders

    def batches(self, split: str) -> ImageBatches:
        settings, images = self.config.data, self.data.splits[split]
        augmentation = Augmentation(
            settings.augment if split == "train" else (),
            settings.crop_padding,
            settings.colour_strength,
            settings.erase_probability,
            settings.mixup_alpha,
        )
        preprocessing = Preprocessing(input_shape(self.config, images), settings.mean, settings.std)
        return ImageBatches(images, preprocessing, augmentation, self.config.seed)

    def facts(self) -> DataFacts:
        return DataFacts(self.data.classes, len(self.data.skipped), self.data.fingerprint)

    def pictures(self, batch: Batch) -> np.ndarray | None:
        inputs = batch["inputs"][:16]
        if inputs.ndim != 4 or inputs.shape[1] not in (1, 3):
            return None
        mean, std = (np.reshape(values, (-1, 1, 1)) for values in (self.config.data.mean, self.config.data.std))
        pixels = inputs * std + mean
        low, high = min(pixels.min(), 0), max(pixels.max(), 1)
        return (pixels - low) / (high - low)

    def _open_data(self) -> ImageData:
        settings = self.config.data
        classes = read_class_list(settings.classes) if isinstance(settings.classes, str) else settings.classes
        if self.config.mode.tests and settings.test_dir and classes:  # the training data need not be at hand
            return open_test_images(settings.test_dir, classes, max_skipped_share=settings.max_skipped_share)
        source: Any = settings.source
        if source == FROM_PYTHON:
            if (source := self.own_data) is None:
                raise InputError("This run's data came from Python: pass it again, as Trainer(data=...).")
        elif source and is_reference(source):
            source = self.load_code("data.source")()
        return open_images(
            source,
            train_dir=settings.train_dir,
            test_dir=settings.test_dir,
            classes=classes,
            val_fraction=settings.val_fraction,
            seed=self.config.seed,
            max_skipped_share=settings.max_skipped_share,
        )
