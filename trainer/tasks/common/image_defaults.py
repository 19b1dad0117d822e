"""The defaults for images, which follow from their size and number."""

import math
from typing import Any

import numpy as np

from data.images import ImageSet, measure_normalisation
from networks.zoo_names import ZOO, Sides
from trainer.base.errors import InputError
from trainer.config import Config

UNNORMALISED = {"data.mean": (0.0,), "data.std": (1.0,)}
_PHOTO_SIDE = 128  # for large photos, and those of mixed sizes: a third of the work of 224 pixels
_LARGEST_KEPT_AREA = 320 * 320  # the zoo's largest inputs fit; a batch of much larger ones takes many gigabytes
_SAMPLES_TO_SEE = 250_000


def training_defaults(config: Config, images: ImageSet) -> dict[str, Any]:
    network = config.network.name or _network(config, images)
    shape = _shape(config, images)
    defaults = {"network.name": network, **preprocessing_defaults(config, images)}
    defaults["run.epochs"] = default_epochs(images)
    if network in ZOO and not images.scale.prepared and shape[0] == 3:
        defaults["data.augment"] = ("crop", "flip") if images.shape == shape else ("resized-crop", "flip")
    if len(images) < 1000:
        defaults["data.batch_size"] = 32
    return defaults | {"optimizer.lr": 0.001 if network in ZOO else 0.003, "schedule.name": "cosine"}


def default_epochs(images: ImageSet) -> int:
    return min(max(math.ceil(_SAMPLES_TO_SEE / len(images)), 5), 30)


def median_size(images: ImageSet) -> tuple[float, float]:
    sample = np.unique(np.linspace(0, len(images) - 1, 1000).astype(int))
    height, width = np.median([images.size(index) for index in sample.tolist()], axis=0).tolist()
    return height, width


def scaled_to_area(size: tuple[float, float], pixels: float, multiple: int) -> tuple[int, int]:
    """About these proportions and this many pixels, with sides that are a multiple of `multiple`."""
    scale = math.sqrt(pixels / math.prod(size))
    height, width = (multiple * max(1, round(side * scale / multiple)) for side in size)
    return height, width


def preprocessing_defaults(config: Config, images: ImageSet) -> dict[str, Any]:
    shape = _shape(config, images)
    defaults: dict[str, Any] = {"data.channels": shape[0], "data.image_size": shape[1:]} if len(shape) == 3 else {}
    if not (config.data.mean and config.data.std):
        defaults |= UNNORMALISED if images.scale.prepared else measured_normalisation(images, shape)
    return defaults


def measured_normalisation(images: ImageSet, shape: tuple[int, ...]) -> dict[str, Any]:
    return dict(zip(("data.mean", "data.std"), measure_normalisation(images, shape), strict=True))


def input_shape(config: Config, images: ImageSet) -> tuple[int, ...]:
    """The shape of an input once the defaults are filled in: (channels, height, width), or (features,)."""
    if images.shape and len(images.shape) == 1:
        if config.data.image_size or set(config.data.augment) - {"mixup"}:
            raise InputError(
                f"The data holds vectors of {images.shape[0]} values: --image-size and --augment need images."
            )
        return images.shape
    return (config.data.channels or images.channels, *config.data.image_size)


def _shape(config: Config, images: ImageSet) -> tuple[int, ...]:
    shape = input_shape(config, images)
    if config.data.image_size or images.is_flat:
        return shape
    sides = ZOO.get(config.network.name or "", Sides(_PHOTO_SIDE))
    if images.shape and sides.allow(images.shape[1:]) and not _are_large_photos(images):
        return (*shape, *images.shape[1:])
    return (*shape, sides.designed, sides.designed)


def _are_large_photos(images: ImageSet) -> bool:
    """Those that the user's own code has sized, and long strips such as spectrograms, are meant as they are."""
    height, width = (images.shape or (0, 0))[-2:]
    is_sized = images.scale.prepared or (images.transforms and images.transforms.geometry)
    return height * width > _LARGEST_KEPT_AREA and min(height, width) > _PHOTO_SIDE and not is_sized


def _network(config: Config, images: ImageSet) -> str:
    channels, *sides = _shape(config, images)
    if min(sides, default=0) < 4:
        return "mlp"
    if max(sides) > 64:
        return "resnet18_v1b"
    return "cifar_resnet20_v1" if channels == 3 and min(sides) >= 32 else "cnn"
