"""A blank picture in place of data, from which weights that have no run get their preprocessing."""

import numpy as np

from data.images.sets import ImageData, ImageSet
from data.images.stores.arrays import ArrayStore
from data.labels import LabelKind

_PHOTO = (1024, 1024)


def stand_in(size: tuple[int, ...] | None, features: int | None, names: list[str], kind: LabelKind) -> ImageData:
    """A vector of `features`, or a picture of `size`, which by default is that of a photo."""
    sample = np.zeros((1, features), np.float32) if features else np.zeros((1, *(size or _PHOTO), 3), np.uint8)
    sample.flat[0] = 1 if features else 255  # so that the values reach white
    labels = np.zeros((1,) if kind == "classes" else (1, len(names)))
    splits = {"test": ImageSet(ArrayStore(sample, "a blank picture", channels_last=not features), np.arange(1), labels)}
    classes, targets = ([], names) if kind == "amounts" else (names, [])
    return ImageData(splits, classes, [], {}, label_kind=kind, targets=targets)
