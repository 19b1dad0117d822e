"""A run's `Preprocessing`: fitted to its training data once, saved, and the same in every mode from then on."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, get_args

from data.images import ImageData, ImageSet, Preprocessing
from data.images.scale import PIXEL_WHITES, Scale, ValueType
from data.images.transforms import Transforms
from trainer.base.errors import InputError
from trainer.config import Config
from trainer.tasks.common.image_defaults import UNNORMALISED, input_shape

log = logging.getLogger(__name__)

_LARGEST_ID = 2**24  # networks get float32


def is_as_first_release(config: Config) -> bool:
    return config.data.preprocessing_version == 1


def fit_preprocessing(config: Config, data: ImageData) -> Preprocessing:
    """The settings must have their defaults, and the first split its divisor."""
    settings, images = config.data, next(iter(data.splits.values()))
    scale = images.scale
    if scale.white == 255 and max(settings.mean, default=0) > max(scale.peak, 1):
        raise InputError(
            f"--mean {list(settings.mean)} is beyond white. --mean and --std are on a 0-1 scale: divide both by 255."
        )
    if scale.is_standardised and normalises(config) and config.origin("data.mean") in ("user", "recipe"):
        log.warning(
            "The data set's %s look normalised already, and %s --mean and --std are applied on top. "
            "--mean 0 --std 1 leaves them as they are.",
            *(scale, "the recipe's" if config.origin("data.mean") == "recipe" else "your"),
        )
    found = Preprocessing(
        input_shape(config, images),
        settings.mean,
        settings.std,
        scale=scale,
        transforms=_transforms_for_files(data, scale),
        normalises_twice=scale.prepared and not scale.is_bounded and normalises(config),
        as_first_release=is_as_first_release(config),
        layout=images.layout,
    )
    return _with_settings(found, config)


def saved_preprocessing(config: Config, content: bytes) -> Preprocessing:
    """That of an existing run. When it is put to use, flags may say how to prepare images that it cannot."""
    saved = _with_settings(Preprocessing.decode(content), config)

    def is_given(*keys: str) -> bool:
        return config.mode.chosen != ["--resume"] and any(config.origin(key) in ("user", "recipe") for key in keys)

    stated: dict[Any, float]
    if config.data.divisor and is_given("data.divisor"):
        stated = dict.fromkeys(get_args(ValueType), config.data.divisor)
    elif saved.scale.prepared and not saved.normalises_twice and is_given("data.mean", "data.std"):
        if (known := saved.transforms) and known.geometry and not is_given("data.resize"):
            return replace(saved, transforms=replace(known, steps=(*known.geometry, {"name": "ToTensor"})))
        stated = dict(PIXEL_WHITES)
    else:
        return saved
    if saved.transforms and saved.transforms.steps:
        log.warning("Files are prepared by the flags, and not by the data set's transforms: %s.", saved.transforms)
    return replace(saved, stated_whites=stated)


def conformed(data: ImageData, preprocessing: Preprocessing, source: str = "") -> ImageData:
    """Bring every split to the scale of the training data. `source` names data that is not that of --data."""
    splits = {}
    for split, images in data.splits.items():
        try:
            if split == "train" and not source:
                splits[split] = images.with_white(preprocessing.scale.white)
            else:
                splits[split] = images.conformed(preprocessing, f"the {split} split{source and f' of {source}'}")
        except InputError as error:
            if not (preprocessing.as_first_release and "train" in data.splits):
                raise
            log.warning("%s", error)  # such a run has been using this split, and must be able to go on
            splits[split] = images
    return replace(data, splits=splits)


def scale_of_integers(config: Config, images: ImageSet, has_own_network: bool, embeds: Callable[[], bool]) -> Config:
    """Whole numbers are taken for pixels, but may be ids or measurements. `embeds` asks the network if it reads ids."""
    scale = images.scale
    if config.data.divisor or normalises(config) or is_as_first_release(config) or scale.prepared:
        return config
    if has_own_network and scale.whole and images.channels == 1 and _are_ids(images, embeds):
        if max(scale.highest, -scale.lowest) > _LARGEST_ID:
            raise InputError(
                f"The data holds {scale}, and float32 keeps ids only up to {_LARGEST_ID:,}. Renumber them."
            )
        if config.data.augment or config.data.image_size:
            raise InputError(
                f"The data holds {scale}, which look like ids that --augment and --image-size would blend. "
                "Leave those out, or give --divisor if these are pixels."
            )
        log.warning("Passing the %s on unchanged, as ids or features. If they are pixels, give --divisor 255.", scale)
        size = {} if images.is_flat or not images.shape else {"data.image_size": images.shape[1:]}
        return config.completed({"data.divisor": 1, **UNNORMALISED, **size})
    if scale.type == "integers" and scale.white != 1 and not (scale.lowest >= 0 and scale.highest <= 255):
        log.info("Taking the %s for measurements, not bytes.", scale)
        return config.completed({"data.divisor": 1})
    return config


def _are_ids(images: ImageSet, embeds: Callable[[], bool]) -> bool:
    scale = images.scale
    reaches_white = scale.lowest >= 0 and (128 if scale.type == "8-bit" else 255) <= round(scale.highest) <= 255
    if images.is_flat:
        return (scale.type != "floats" and not reaches_white) or embeds()
    return not reaches_white and embeds()  # a network for images may embed positions


def normalises(config: Config) -> bool:
    return any(config.data.mean) or any(value != 1 for value in config.data.std)


def _with_settings(found: Preprocessing, config: Config) -> Preprocessing:
    settings, shape = config.data, found.shape
    if len(shape) == 3:
        shape = (settings.channels or shape[0], *(settings.image_size or shape[1:]))
    chosen = {name: getattr(settings, name) for name in ("mean", "std", "resize", "interpolation")}
    if settings.crop_ratio and not settings.resize and len(shape) == 3:
        chosen["resize"] = math.ceil(min(shape[1:]) / settings.crop_ratio)  # rounded up, as GluonCV does
    return replace(found, shape=shape, **chosen)


def _transforms_for_files(data: ImageData, trained: Scale) -> Transforms | None:
    """Those of the validation set, if it is a data set that has any, since they are the ones without augmentation."""
    for split in ("val", "test", "train"):
        images = data.splits.get(split)
        if images is not None and images.transforms and images.scale.type == trained.type:
            if images.transforms.steps:
                log.info("Image files will get the transforms of the %s data: %s", split, images.transforms)
            return images.transforms
    return None
