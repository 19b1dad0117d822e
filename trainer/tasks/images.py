"""What the tasks on images share: opening them, their shape and normalisation, their loaders, and predicting."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data.images import (
    Augmentation,
    ImageBatches,
    ImageData,
    ImageSet,
    InputForm,
    Preprocessing,
    open_images,
    open_test_images,
    read_class_list,
    read_inputs,
)
from data.loader import Batch, BatchRequest, Loader
from trainer.base.arrays import Block, Context, NDArray, to_device
from trainer.base.cores import available_cores
from trainer.base.errors import InputError
from trainer.base.seeding import generator
from trainer.base.user_code import FROM_PYTHON, is_reference
from trainer.config import Config
from trainer.tasks.built_in import BuiltInTask
from trainer.tasks.image_recipe import input_shape
from trainer.tasks.task import BadInput, DataFacts, Exportable, Prediction

_FORM_FILE = "inputs.json"


def default_workers(images: ImageSet) -> int:
    return min(available_cores() // 4 + 1, 8) if images.decodes else 0


class ImageTask(BuiltInTask):
    def open(self, config: Config) -> Config:
        if not (config.data.source or config.data.train_dir):
            config = config.replace({"data.source": "digits"})
        self.config = config
        self.data = self._open_data()
        images = next(iter(self.data.splits.values()))
        config = self.picked(config, self.recipe(images))
        self.config = config.replace({"data.classes": self.data.classes})
        self.form = InputForm.of(images, input_shape(self.config, images))
        if not config.mode.tests:  # unlike a vocabulary, it follows the data and not the weights of --init-from
            self.fitted.files[_FORM_FILE] = self.form.encode()
        return self.config

    def open_without_data(self, config: Config) -> None:
        self.config, self.form = config, InputForm.decode(self.fitted.get(_FORM_FILE))
        self.data = ImageData({}, self.classes, [], {})

    @property
    def classes(self) -> list[str]:
        return list(self.config.data.classes or ())

    @property
    def preprocessing(self) -> Preprocessing:
        settings = self.config.data
        return Preprocessing(self.form.shape, settings.mean, settings.std, settings.resize)

    def recipe(self, images: ImageSet) -> dict[str, Any]:
        """The settings to pick for these images, where the user has left them open."""
        raise NotImplementedError

    def build_loaders(self) -> dict[str, Loader]:
        return {split: self.split_loader(split, images) for split, images in self.data.splits.items()}

    def split_loader(self, split: str, images: ImageSet) -> Loader:
        return self.loader(split, len(images), self.batches(split), default_workers(images))

    def batches(self, split: str) -> ImageBatches:
        settings, images = self.config.data, self.data.splits[split]
        augmentation = Augmentation(
            settings.augment if split == "train" else (),
            settings.crop_padding,
            settings.colour_strength,
            settings.erase_probability,
            settings.mixup_alpha,
        )
        return ImageBatches(images, self.preprocessing, augmentation, self.config.seed)

    def batch_of(self, split: str, indices: Sequence[int]) -> Batch:
        """Some samples of a split that is not augmented."""
        return self.batches(split)(BatchRequest(0, 0, np.array(indices)))

    def facts(self) -> DataFacts:
        return DataFacts(self.data.classes, len(self.data.skipped), self.data.fingerprint)

    def pictures(self, batch: Batch) -> np.ndarray | None:
        inputs = batch["inputs"][:16]
        if not self.is_viewable:
            return None
        pixels = self.preprocessing.restore(inputs)
        low, high = min(pixels.min(), 0), max(pixels.max(), 1)
        return (pixels - low) / (high - low)

    @property
    def is_viewable(self) -> bool:
        return len(self.form.shape) == 3 and self.form.shape[0] in (1, 3)

    def predict(self, network: Block, context: Context, source: Path | Any) -> Iterator[Prediction | BadInput]:
        inputs = read_inputs(source, self.preprocessing, self.form)
        while batch := list(itertools.islice(inputs, self.config.data.batch_size)):
            sound = [values for _, values in batch if isinstance(values, np.ndarray)]
            columns = iter(self.columns(network, to_device(np.stack(sound), context)) if sound else ())
            for name, values in batch:
                yield BadInput(name, values) if isinstance(values, str) else {"input": name, **next(columns)}

    def columns(self, network: Block, inputs: NDArray) -> Iterable[dict[str, Any]]:
        """What `predict` says of each row."""
        raise NotImplementedError

    def export_of(self, block: Block, outputs: list[str], about: dict[str, Any]) -> Exportable:
        """`block`, which takes normalised images, with what a program must do to make those."""
        example = generator(0, "export").standard_normal((2, *self.form.shape), np.float32)
        steps = self.preprocessing.describe() | {
            "formula": "(value / divisor - mean) / std",
            "divisor": self.form.white,
        }
        return Exportable(block, {"data": example}, outputs, about | {"preprocessing": steps})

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
