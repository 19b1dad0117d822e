"""What the tasks on images share: opening them, their shape and normalisation, their loaders, and predicting."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from data.images import (
    Augmentation,
    ImageBatches,
    ImageData,
    ImageSet,
    Prepared,
    Preprocessing,
    ReadOptions,
    describe_preprocessing,
    open_images,
    open_test_images,
    read_inputs,
)
from data.images.augmentation import MIXING
from data.images.formats.user import loader_settings
from data.labels import read_class_list
from data.loader import Batch, BatchRequest, Loader
from networks.catalog import is_symbol_file
from networks.structure import blocks
from trainer.base.arrays import to_device
from trainer.base.cores import available_cores
from trainer.base.errors import BadInput
from trainer.base.mx import Block, Context, NDArray, mx
from trainer.base.run_folder import has_checkpoint
from trainer.base.seeding import generator
from trainer.base.user_code import is_reference
from trainer.config import Config
from trainer.config.schema import SETTINGS
from trainer.tasks.common.image_preprocessing import (
    conformed,
    fit_preprocessing,
    is_as_first_release,
    saved_preprocessing,
    scale_of_integers,
)
from trainer.tasks.common.old_model import OldModel
from trainer.tasks.predictions import Prediction, predict_in_batches
from trainer.tasks.standard import StandardTask
from trainer.tasks.task import DataFacts, Exportable

log = logging.getLogger(__name__)

DEFAULT_DATA = "digits"
PREPROCESSING_FILE = "inputs.json"


def default_workers(images: ImageSet) -> int:
    return min(available_cores() // 4 + 1, 8) if images.decodes else 0


def with_default_data(config: Config) -> Config:
    return config if config.data.source or config.data.train_dir else config.completed({"data.source": DEFAULT_DATA})


class ImageTask(StandardTask):
    needs_labels: ClassVar[bool] = True
    preprocessing: Preprocessing
    assumed: Sequence[str] = ()
    """What weights from elsewhere do not say, and the user has not: each as the flag that would say it."""

    def open(self, config: Config) -> Config:
        self.config = with_default_data(config)
        self.data = self.open_data()
        if self._has_earlier_checkpoint:
            content = self.fitted_to_data(
                PREPROCESSING_FILE, lambda: self._fit_to_data().encode(), "train" in self.data.splits
            )
            self.preprocessing = saved_preprocessing(self.config, content)
        else:
            self.preprocessing = self._fit_to_data()
            self.fitted.files[PREPROCESSING_FILE] = self.preprocessing.encode()
        self.preprocessing = replace(self.preprocessing, letterboxes=self.letterboxes)
        self.data = conformed(self.data, self.preprocessing)
        if self.config.uses("data.classes"):
            self.config = self.config.completed({"data.classes": self.data.classes})
        return self.config

    def open_without_data(self, config: Config) -> None:
        saved = saved_preprocessing(config, self.fitted.get(PREPROCESSING_FILE))
        self.config = config
        self.preprocessing = replace(saved, letterboxes=self.letterboxes)
        self.data = ImageData({}, self.classes, [], {})

    def data_source(self) -> Any:
        """What a `DataLoader` says of its batches holds where no setting says otherwise."""
        source, config = super().data_source(), self.config
        found = {} if config.mode.tests or config.data.train_dir else loader_settings(source)
        if config.data.balanced_sampling:
            found.pop("data.shuffle", None)
        for key in found.keys() & config.given:
            if config[key] != found[key]:
                log.warning("%s is %s, and not the DataLoader's %s.", SETTINGS[key].title, config[key], found[key])
        if taken := {key: value for key, value in found.items() if key not in config.given}:
            log.info("Taken from the DataLoader: %s", ", ".join(f"{key}={value}" for key, value in taken.items()))
        if taken.get("data.shuffle") is False:
            log.warning("The training DataLoader does not shuffle, so nor does this run. --shuffle says otherwise.")
        self.config = config.replace(taken, "data")
        return source

    def open_without_run(self, config: Config, old: OldModel, size: tuple[int, ...] | None) -> None:
        """Like `open_without_data`, for weights from elsewhere. `size` is that of the pictures to predict, if known."""
        raise NotImplementedError

    def assume(self, assumptions: Sequence[str]) -> None:
        self.assumed = [*self.assumed, *assumptions]
        if assumptions:
            listed = "; ".join(assumptions)
            log.warning("Assumed for these weights: %s. If they were trained otherwise, give those flags.", listed)

    def fitted_to_data(self, name: str, fit: Callable[[], bytes], has_training_data: bool) -> bytes:
        """A fitted file that, unlike a vocabulary, follows the data and not the weights of --init-from."""
        if self._has_earlier_checkpoint:  # only the training data can make up for a lost file
            return self.fitted.get(name, fit if has_training_data else None)
        self.fitted.files[name] = fit()
        return self.fitted.files[name]

    @property
    def letterboxes(self) -> bool:
        """Whether the network sees the whole of an image, and not its centre."""
        return False

    @property
    def _has_earlier_checkpoint(self) -> bool:
        mode = self.config.mode
        return bool(mode.experiment_dir and mode.chosen and has_checkpoint(Path(mode.experiment_dir).expanduser()))

    def _fit_to_data(self) -> Preprocessing:
        """Complete the settings from the training images, or from those that weights from elsewhere are tested on."""
        split, images = next(iter(self.data.splits.items()))
        name = self.config.network.name or ""
        has_own_network = self.own_network is not None or is_reference(name) or is_symbol_file(name)
        self.config = scale_of_integers(self.config, images, has_own_network, self._network_embeds)
        images = images.with_white(self.config.data.divisor)
        self.assume(self.assumptions(defaults := self.defaults(images)))
        self.config = self.config.with_defaults(defaults)
        return fit_preprocessing(self.config, replace(self.data, splits=self.data.splits | {split: images}))

    def _network_embeds(self) -> bool:
        if is_symbol_file(self.config.network.name or ""):
            return False
        with mx.name.NameManager():  # so that the real network gets the names that it would have had
            network = self.named_network(max(len(self.data.classes or self.data.targets), 1))
        is_block = isinstance(network, mx.gluon.Block)
        return is_block and any(isinstance(block, mx.gluon.nn.Embedding) for _, block in blocks(network))

    @property
    def classes(self) -> list[str]:
        return list(self.config.data.classes or ())

    def defaults(self, images: ImageSet) -> dict[str, Any]:
        """The settings that suit these images. They apply where the user has said nothing."""
        raise NotImplementedError

    def assumptions(self, defaults: dict[str, Any]) -> list[str]:
        """Those of the `defaults` that are guesses about weights from elsewhere."""
        return []

    def build_loaders(self) -> dict[str, Loader]:
        return {split: self.split_loader(split, images) for split, images in self.data.splits.items()}

    def split_loader(self, split: str, images: ImageSet) -> Loader:
        return self.loader(split, len(images), self.batches(split, images), default_workers(images))

    def batches(self, split: str, images: ImageSet) -> Callable[[BatchRequest], Batch]:
        return ImageBatches(images, self.preprocessing, self.augmentation(split), self.config.seed)

    def augmentation(self, split: str) -> Augmentation:
        settings = self.config.data
        return Augmentation(
            settings.augment if split == "train" else (),
            settings.crop_padding,
            settings.colour_strength,
            settings.erase_probability,
            settings.mixup_alpha,
            settings.zoom,
            mixup_per=settings.mixup_per,
            cutmix_alpha=settings.cutmix_alpha,
            mixing_epochs=self._mixing_epochs() if split == "train" else 0,
            lighting_strength=settings.lighting_strength,
            randaugment_count=settings.randaugment_count,
            randaugment_magnitude=settings.randaugment_magnitude,
        )

    def _mixing_epochs(self) -> float:
        config, settings = self.config, self.config.data
        if not (settings.mixup_off_epochs and any(kind in settings.augment for kind in MIXING)):
            return math.inf
        epochs = config.run.epochs or 0
        if config.run.train_steps:
            whole, rest = divmod(len(self.data.splits["train"]), settings.batch_size)
            updates = math.ceil((whole + (rest > 0 and not settings.drop_last)) / config.update.accum_steps)
            epochs = math.ceil(config.run.train_steps * config.optimizer.period / max(updates, 1))
        if epochs <= settings.mixup_off_epochs and config.mode.trains:
            log.warning(
                "Nothing is mixed: the run has %d epoch(s), and data.mixup_off_epochs spares the last %d.",
                *(epochs, settings.mixup_off_epochs),
            )
        return epochs - settings.mixup_off_epochs

    def batch_of(self, split: str, indices: Sequence[int]) -> Batch:
        """Some samples of a split that is not augmented."""
        return self.batches(split, self.data.splits[split])(BatchRequest(0, 0, np.array(indices)))

    def facts(self) -> DataFacts:
        return DataFacts(self.data.classes, len(self.data.skipped), self.data.fingerprint)

    def pictures(self, batch: Batch) -> np.ndarray | None:
        inputs = batch["inputs"][:16]
        if not self.is_viewable:
            return None
        pixels = self.preprocessing.restore(inputs)
        low, high = self.preprocessing.range_to_show(pixels)
        return (pixels - low) / (high - low)

    @property
    def is_viewable(self) -> bool:
        return len(self.preprocessing.shape) == 3 and self.preprocessing.shape[0] in (1, 3)

    def predict(self, network: Block, context: Context, source: Path | Any) -> Iterator[Prediction | BadInput]:
        def records(pictures: list[Prepared]) -> Iterable[Prediction]:
            return self.records(network, to_device(np.stack([each.inputs for each in pictures]), context), pictures)

        inputs = read_inputs(source, self.preprocessing, self.config.records)
        return predict_in_batches(inputs, self.config.data.batch_size, records)

    def records(self, network: Block, inputs: NDArray, pictures: list[Prepared]) -> Iterable[Prediction]:
        """The prediction for each row of `inputs`. A task that needs the pictures' own sizes replaces this."""
        return ({"input": each.name, **own} for each, own in zip(pictures, self.columns(network, inputs), strict=True))

    def columns(self, network: Block, inputs: NDArray) -> Iterable[dict[str, Any]]:
        """The columns of the prediction for each row of `inputs`."""
        raise NotImplementedError

    def export_of(self, block: Block, outputs: list[str], about: dict[str, Any]) -> Exportable:
        """Describe the export of `block`, with the preprocessing that a program must apply to its images."""
        example = generator(0, "export").standard_normal((2, *self.preprocessing.shape), np.float32)
        steps = describe_preprocessing(self.preprocessing)
        return Exportable(block, {"data": example}, outputs, about | {"preprocessing": steps})

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(
            self.needs_labels,
            label_columns=self.config["table.label"] if self.needs_labels else (),
            label_kind="classes",
            as_first_release=is_as_first_release(self.config),
            records=self.config.records,
        )

    def known_names(self) -> Sequence[str] | None:
        """Those of the classes or targets, where they do not follow from the data."""
        classes = self.config.data.classes
        return read_class_list(classes) if isinstance(classes, str) else classes

    def open_data(self) -> ImageData:
        return self.read_data(self.read_options)

    def read_data(self, read_options: ReadOptions) -> ImageData:
        settings = self.config.data
        options: dict[str, Any] = {"max_skipped_share": settings.max_skipped_share, "options": read_options}
        classes = self.known_names()
        if self.config.tests_without_run:
            return open_test_images(settings.test_dir or settings.val_dir or self.data_source(), classes, **options)
        if self.config.mode.tests and settings.test_dir:  # the training data need not be at hand
            return open_test_images(settings.test_dir, classes, **options)
        return open_images(
            self.data_source(),
            train_dir=settings.train_dir,
            val_dir=settings.val_dir,
            test_dir=settings.test_dir,
            classes=classes,
            val_fraction=settings.val_fraction,
            seed=self.config.seed,
            **options,
        )
