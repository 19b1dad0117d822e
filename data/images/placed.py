"""One whole image as a network's input: scaled to fit the frame, augmented by its `Placement`, and padded."""

from dataclasses import replace

import numpy as np

from data.images.augmentation import Augmentation
from data.images.colouring import COLOURING, coloured
from data.images.placement import PLACEMENT_DRAWS, Placement
from data.images.preprocessing import Preprocessing
from data.images.sets import ImageSet
from data.randomness import sample_draws


def placed_input(
    images: ImageSet, preprocessing: Preprocessing, augmentation: Augmentation, seed: int, index: int, epoch: int
) -> tuple[np.ndarray, Placement]:
    indices, size = np.array([index]), images.size(index)

    def draws(kind: str, count: int) -> np.ndarray:
        return sample_draws(seed, kind, epoch, indices, count)

    placement = Placement.drawn(
        size, preprocessing.letterbox(size).frame, augmentation, draws("placement", PLACEMENT_DRAWS)[0]
    )
    is_drawn = bool({"crop", "resized-crop"} & set(augmentation.kinds) or augmentation.crop_size)
    pixels = images.read(indices, replace(preprocessing.window(placement), is_drawn=is_drawn), seed, epoch)
    if any(kind in augmentation.kinds for kind in COLOURING):
        black, white = (np.float32(limit * images.scale.white) for limit in preprocessing.black_and_white)
        pixels = coloured(pixels - black, augmentation, draws, images.scale.white, float(white)) + black
    return placement.pad(preprocessing.normalise(pixels, images.scale.white)[0]), placement
