"""What detection and segmentation share: whole pictures in one frame, a pretrained backbone, and scenes to show."""

import colorsys
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic

import numpy as np

from data.annotated.batches import AnnotatedBatches
from data.annotated.splits import A, Annotated, AnnotatedData, assemble
from data.images import ImageSet, Preprocessing
from data.images.placement import Placement, Size
from data.loader import Batch, BatchRequest
from trainer.base.errors import InputError
from trainer.config import Config
from trainer.metrics.exhibits import Colour, Picture
from trainer.tasks.common.image_defaults import UNNORMALISED, measured_normalisation, median_size, scaled_to_area
from trainer.tasks.common.images import PREPROCESSING_FILE, ImageTask
from trainer.tasks.common.old_inputs import assumed_inputs
from trainer.tasks.common.old_model import OldModel
from trainer.weights.published import OWN_WEIGHTS, PublishedInputs

SCENES_SHOWN = 6
_GAP = 4
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class AnnotatedTask(ImageTask, Generic[A]):
    letterboxes = True
    data: AnnotatedData[A]

    def read(
        self, source: Any, places: dict[str, Any], classes: Sequence[str] | None
    ) -> tuple[dict[str, Annotated[A]], list[str]]:
        """The splits, as `read_splits` finds them, and their class list, which is `classes` if those are known."""
        raise NotImplementedError

    def targets(self, split: str, number: int, placement: Placement) -> Batch:
        """What `forward` needs of one picture, whose annotation is `self.data.annotations[number]`."""
        raise NotImplementedError

    def open(self, config: Config) -> Config:
        if not (config.data.source or config.data.train_dir or config.tests_without_run):
            raise InputError(f"The task {self.name} has no default data: give --data.")
        return super().open(config)

    def open_without_run(self, config: Config, old: OldModel, size: tuple[int, ...] | None) -> None:
        self.config, settings = config, config.data
        if config.network.pretrained == OWN_WEIGHTS:
            raise InputError(f"Only the backbone of {old.network} has published weights. Give --pretrained FILE.")
        if not (settings.classes and settings.image_size):
            raise InputError(
                f"{old.path} says neither which classes it knows nor what size of picture it was trained on. "
                "Give --classes FILE, with the names in its order, and --image-size."
            )
        usual = {"data.channels": 3, "data.mean": PublishedInputs.mean, "data.std": PublishedInputs.std}
        self.assume(assumed_inputs(config, usual))
        config = config.with_defaults(usual).completed({"data.classes": self.known_names()})
        shape = config.data.channels or 3, *settings.image_size
        self.fitted.files[PREPROCESSING_FILE] = Preprocessing(shape, config.data.mean, config.data.std).encode()
        self.fitted.files |= self.files_without_run(list(config.data.classes or ()))
        self.open_without_data(config)

    def files_without_run(self, classes: list[str]) -> dict[str, bytes]:
        """What stands in for the task's own fitted files."""
        raise NotImplementedError

    def open_data(self) -> AnnotatedData[A]:
        config, settings = self.config, self.config.data
        given = self.known_names()
        if config.tests_without_run or (config.mode.tests and settings.test_dir):
            source, places = None, {"test": settings.test_dir or settings.val_dir or self.data_source()}
        else:
            source = self.data_source()
            places = {"train": settings.train_dir, "val": settings.val_dir, "test": settings.test_dir}
        found, classes = self.read(source, places, given)
        return assemble(found, classes, settings.val_fraction, config.seed, settings.max_skipped_share)

    def input_defaults(self, images: ImageSet, size: Size) -> dict[str, Any]:
        """The channels and normalisation for a frame of `size`. Pretrained backbones expect ImageNet's."""
        settings, scale = self.config.data, images.scale
        is_pretrained = bool(self.config.network.pretrained)
        channels = settings.channels or (3 if is_pretrained or images.channels == 1 else images.channels)
        defaults: dict[str, Any] = {"data.channels": channels, "data.image_size": size}
        if scale.prepared and not scale.is_bounded:
            return defaults | UNNORMALISED
        if is_pretrained and channels == 3 and (scale.is_ordinary or self.config.mode.tests):
            return defaults | {"data.mean": PublishedInputs.mean, "data.std": PublishedInputs.std}
        return defaults | measured_normalisation(images, (channels, 64, 64))

    def batches(self, split: str, images: ImageSet) -> Callable[[BatchRequest], Batch]:
        targets = partial(self.targets, split)
        return AnnotatedBatches(images, self.preprocessing, self.augmentation(split), self.config.seed, targets)

    def letterboxes_of(self, batch: Batch) -> list[Placement]:
        """Where each picture lies, in a batch that is not augmented."""
        return [self.preprocessing.letterbox((height, width)) for height, width in batch["sizes"].tolist()]

    def backdrops(self, batch: Batch) -> np.ndarray:
        """The inputs as NCHW colour pictures on a 0-1 scale, to draw on."""
        pixels = self.preprocessing.restore(batch["inputs"])[:, : 3 if self.preprocessing.shape[0] == 3 else 1]
        low, high = self.preprocessing.range_to_show(pixels)
        return np.broadcast_to((pixels - low) / (high - low), (len(pixels), 3, *pixels.shape[2:]))


def usual_frame(images: ImageSet, most_pixels: float, multiple: int) -> Size:
    """The pictures' median size, scaled down to about `most_pixels`, with sides that are a multiple of `multiple`."""
    size = median_size(images)
    return scaled_to_area(size, min(most_pixels, math.prod(size)), multiple)


def class_colour(number: int) -> Colour:
    """Neighbours in the class list get hues far apart."""
    hue, saturation, value = number * _GOLDEN_RATIO % 1, (0.85, 0.6)[number // 5 % 2], (1, 0.75)[number // 3 % 2]
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, saturation, value))
    return red, green, blue


def side_by_side(panels: Sequence[np.ndarray], caption: str) -> Picture:
    gap = np.ones((*panels[0].shape[:2], _GAP), np.float32)
    return Picture(np.concatenate([part for panel in panels for part in (gap, panel)][1:], axis=2), caption)
