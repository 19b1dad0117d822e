"""RandAugment (Cubuk et al., 2020): a few of fourteen operations, picked at random, all at one magnitude."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

_LARGEST_MAGNITUDE = 30
_SHEAR, _SHIFT, _DEGREES, _ENHANCEMENT, _LOST_BITS = 0.3, 0.45, 30, 0.9, 4  # at that magnitude

Operation = Callable[[Image.Image, float], Image.Image]
"""Takes an amount from -1 to 1."""


def rand_augment(pixels: np.ndarray, draws: np.ndarray, magnitude: float) -> np.ndarray:
    """For grey or colour bytes, as NCHW. Two draws for each operation: which it is, and its direction."""
    operations, results = list(OPERATIONS.values()), np.empty(pixels.shape, np.uint8)
    for row, planes in enumerate(pixels.astype(np.uint8, copy=False)):
        image = Image.fromarray(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0))
        for which, coin in draws[row].reshape(-1, 2).tolist():
            amount = magnitude / _LARGEST_MAGNITUDE * (1 if coin < 0.5 else -1)
            image = operations[int(which * len(operations))](image, amount)
        results[row] = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
    return results


def _affine(image: Image.Image, *matrix: float) -> Image.Image:
    """What comes into view is black, as with `crop`."""
    return image.transform(image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


def _enhancing(kind: Any) -> Operation:
    return lambda image, amount: kind(image).enhance(1 + _ENHANCEMENT * amount)


OPERATIONS: dict[str, Operation] = {
    "identity": lambda image, amount: image,
    "shear across": lambda image, amount: _affine(image, 1, _SHEAR * amount, 0, 0, 1, 0),
    "shear down": lambda image, amount: _affine(image, 1, 0, 0, _SHEAR * amount, 1, 0),
    "shift across": lambda image, amount: _affine(image, 1, 0, round(_SHIFT * amount * image.width), 0, 1, 0),
    "shift down": lambda image, amount: _affine(image, 1, 0, 0, 0, 1, round(_SHIFT * amount * image.height)),
    "rotate": lambda image, amount: image.rotate(_DEGREES * amount, Image.Resampling.BILINEAR),
    "brightness": _enhancing(ImageEnhance.Brightness),
    "saturation": _enhancing(ImageEnhance.Color),
    "contrast": _enhancing(ImageEnhance.Contrast),
    "sharpness": _enhancing(ImageEnhance.Sharpness),
    "posterise": lambda image, amount: ImageOps.posterize(image, 8 - round(_LOST_BITS * abs(amount))),
    "solarise": lambda image, amount: ImageOps.solarize(image, round(256 * (1 - abs(amount)))),
    "autocontrast": lambda image, amount: ImageOps.autocontrast(image),
    "equalise": lambda image, amount: ImageOps.equalize(image),
}
