"""Image classification."""

import functools
import inspect
import logging
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from data.images import (
    Augmentation,
    ImageBatches,
    ImageData,
    Preprocessing,
    open_images,
    open_test_images,
    read_class_list,
)
from data.loader import Batch, Loader
from networks import losses
from networks.builder import build_network
from trainer.base.arrays import Block, NDArray
from trainer.base.cores import available_cores
from trainer.base.errors import InputError
from trainer.base.mx import mx
from trainer.base.settings import plain
from trainer.base.user_code import FROM_PYTHON, UserFunction, is_reference, load_function
from trainer.config import Config
from trainer.metrics import Sums
from trainer.tasks.image_recipe import input_shape, pick_recipe
from trainer.tasks.task import DataFacts, Loss, Output, Task

log = logging.getLogger(__name__)

_LARGEST_MATRIX = 1000


class Classification(Task):
    name = "classification"
    best_metric = "accuracy"

    def __init__(self, network: Block | None = None, data: Any = None) -> None:
        self._network, self._own_data = network, data
        self._code: dict[str, UserFunction] = {}

    def open(self, config: Config) -> Config:
        passed = {"network.name": self._network, "data.source": self._own_data}
        config = config.replace({key: FROM_PYTHON for key, value in passed.items() if value is not None})
        if not (config.data.source or config.data.train_dir):
            config = config.replace({"data.source": "digits"})
        self.config = config
        self.data = self._open_data()
        picks = pick_recipe(config, next(iter(self.data.splits.values())))
        if picks:
            log.info("Picked for this data: %s", ", ".join(f"{key}={plain(value)}" for key, value in picks.items()))
        self.config = config.replace({**picks, "data.classes": self.data.classes})
        self._loss = self._build_loss()
        return self.config

    def build_loaders(self) -> dict[str, Loader]:
        settings, seed = self.config.data, self.config.seed
        augmentation = Augmentation(
            settings.augment,
            settings.crop_padding,
            settings.colour_strength,
            settings.erase_probability,
            settings.mixup_alpha,
        )
        loaders = {}
        for split, images in self.data.splits.items():
            training = split == "train"
            preprocessing = Preprocessing(input_shape(self.config, images), settings.mean, settings.std)
            workers = min(available_cores() // 4 + 1, 8) if images.decodes else 0
            loaders[split] = Loader(
                len(images),
                ImageBatches(images, preprocessing, augmentation if training else Augmentation(), seed),
                batch_size=settings.batch_size,
                shuffle=training and settings.shuffle,
                drop_last=training and settings.drop_last,
                seed=seed,
                workers=workers if settings.num_workers is None else settings.num_workers,
            )
        return loaders

    def build_network(self) -> Block:
        name, arguments, classes = self.config.network.name or "", self.config.network.args, len(self.data.classes)
        if self._network is not None:
            return self._network
        if is_reference(name):
            return self._load("network.name")(classes, **arguments)
        return build_network(name, classes, arguments)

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
        logits, labels = outputs["logits"], batch["labels"]
        sound = ~np.isnan(logits).any(axis=1)  # `argmax` would take NaN for an answer
        predicted = np.where(sound, logits.argmax(axis=1), -1)
        correct = (predicted == labels).astype(float)
        if "mix" in batch:
            correct = batch["mix"] * correct + (1 - batch["mix"]) * (predicted == batch["mixed_labels"])
        sums = {"samples": len(labels), "correct": float(correct.sum())}
        if training:
            return sums
        own = np.take_along_axis(logits, labels[:, None], axis=1)
        ahead = (logits > own) | ((logits == own) & (np.arange(logits.shape[1]) < labels[:, None]))
        pairs = Counter(zip(labels.tolist(), predicted.tolist(), strict=True))
        return sums | {"in_top5": int((sound & (ahead.sum(axis=1) < 5)).sum()), "pairs": pairs}

    def metrics(self, sums: Sums) -> dict[str, float]:
        counts = {"accuracy": "correct", "top5_accuracy": "in_top5"}
        return {name: sums[count] / sums["samples"] for name, count in counts.items() if count in sums}

    def details(self, sums: Sums) -> dict[str, Any]:
        pairs, labels = sums["pairs"], range(len(self.data.classes))
        actual, predicted = Counter[int](), Counter[int]()
        for (label, guess), count in pairs.items():
            actual[label] += count
            predicted[guess] += count
        per_class = [
            {
                "class": name,
                "precision": pairs[label, label] / predicted[label] if predicted[label] else None,
                "recall": pairs[label, label] / actual[label] if actual[label] else None,
                "samples": actual[label],
            }
            for label, name in enumerate(self.data.classes)
        ]
        if len(labels) > _LARGEST_MATRIX:
            return {"per_class": per_class}
        return {
            "per_class": per_class,
            "confusion_matrix": [[pairs[row, column] for column in labels] for row in labels],
        }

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

    def user_code(self) -> Mapping[str, UserFunction]:
        return self._code

    def _load(self, key: str) -> UserFunction:
        self._code[key] = load_function(self.config[key])
        return self._code[key]

    def _open_data(self) -> ImageData:
        settings = self.config.data
        classes = read_class_list(settings.classes) if isinstance(settings.classes, str) else settings.classes
        if self.config.mode.tests and settings.test_dir and classes:  # the training data need not be at hand
            return open_test_images(settings.test_dir, classes, max_skipped_share=settings.max_skipped_share)
        source: Any = settings.source
        if source == FROM_PYTHON:
            if (source := self._own_data) is None:
                raise InputError("This run's data came from Python: pass it again, as Trainer(data=...).")
        elif source and is_reference(source):
            source = self._load("data.source")()
        return open_images(
            source,
            train_dir=settings.train_dir,
            test_dir=settings.test_dir,
            classes=classes,
            val_fraction=settings.val_fraction,
            seed=self.config.seed,
            max_skipped_share=settings.max_skipped_share,
        )

    def _build_loss(self) -> Callable[[NDArray, NDArray, bool], NDArray]:
        settings = self.config.loss
        if settings.name == "cross_entropy":
            return lambda logits, labels, training: losses.cross_entropy(
                logits, labels, settings.label_smoothing, settings.smoothing, training
            )
        loss: Callable[..., Any]
        if not is_reference(settings.name):
            loss = getattr(losses, settings.name)
        else:
            loss = function = self._load("loss.name")
            if not isinstance(function.function, mx.gluon.Block) and _takes_no_arguments(function.function):
                loss = function()  # it makes a Gluon loss
        return functools.partial(_per_sample, loss)


def _takes_no_arguments(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return False
    return True


def _per_sample(loss: Callable[..., Any], logits: NDArray, labels: NDArray, training: bool) -> NDArray:
    values = loss(logits, labels.astype("float32"))
    if (shape := getattr(values, "shape", None)) not in ((len(logits),), (len(logits), 1)):
        raise InputError(
            f"The loss must return one value for each sample, ({len(logits)},), not {shape}: do not reduce it."
        )
    return values.reshape(-1)
