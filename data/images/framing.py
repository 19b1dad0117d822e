"""Bringing images of any size and channel count to one shape."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from trainer.base.errors import InputError

Box = tuple[float, float, float, float]
Interpolation = Literal["bilinear", "bicubic"]

CROP_DRAWS = 4
_SMALLEST_AREA = 0.25
_WIDEST_STRETCH = 4 / 3
_IMAGENET_ATTEMPTS, _IMAGENET_SMALLEST_AREA = 10, 0.08
IMAGENET_CROP_DRAWS = 2 + 2 * _IMAGENET_ATTEMPTS


@dataclass(frozen=True)
class Framing:
    """The shape wanted and, for random resized crops, `CROP_DRAWS` uniform numbers for each row of the batch."""

    shape: tuple[int, ...]
    draws: np.ndarray | None = None
    short_side: int | None = None  # what an image is scaled to before its centre is cut out; None: to fill the frame
    interpolation: Interpolation = "bilinear"
    region: Box | None = None  # the part to take, as shares of the width and height; it replaces any crop
    as_imagenet: bool = False  # whether `draws` are the `IMAGENET_CROP_DRAWS` of an ImageNet crop
    is_drawn: bool = False  # whether the shape and the region are left to chance, so that they will not come again

    @property
    def is_random(self) -> bool:
        return self.draws is not None or self.is_drawn

    def box(self, row: int, height: int, width: int) -> Box:
        """The (left, top, right, bottom) of an image of this size that fills the frame."""
        if self.region:
            left, top, right, bottom = self.region
            return left * width, top * height, right * width, bottom * height
        aspect = self.shape[2] / self.shape[1]
        side, across, down = 1.0, 0.5, 0.5
        if self.draws is not None and self.as_imagenet:
            if box := _imagenet_box(self.draws[row].tolist(), aspect, height, width):
                return box
        elif self.draws is not None:
            area, stretch, across, down = self.draws[row].tolist()
            side = math.sqrt(_SMALLEST_AREA + (1 - _SMALLEST_AREA) * area)
            aspect *= _WIDEST_STRETCH ** (2 * stretch - 1)
        elif self.short_side:
            scale = self.short_side / min(height, width)
            side = min(1, max(self.shape[1] / height, self.shape[2] / width) / scale)
        box_width, box_height = side * min(width, height * aspect), side * min(height, width / aspect)
        left, top = (width - box_width) * across, (height - box_height) * down
        return left, top, min(left + box_width, width), min(top + box_height, height)

    def resize(self, image: Image.Image, box: Box) -> Image.Image:
        return image.resize((self.shape[2], self.shape[1]), Image.Resampling[self.interpolation.upper()], box)

    def fit(self, pixels: np.ndarray, first_row: int = 0) -> np.ndarray:
        """A batch of equally shaped samples, in the shape wanted."""
        if pixels.ndim == 2 or len(self.shape) == 1:
            return self._reshape(pixels)
        is_zoomed = (self.short_side or 0) > min(self.shape[1:]) or self.region not in (None, (0, 0, 1, 1))
        if self.draws is not None or is_zoomed or pixels.shape[2:] != self.shape[1:]:
            pixels = np.stack([self._resize_planes(planes, row) for row, planes in enumerate(pixels, first_row)])
        return with_channels(pixels, self.shape[0])

    def _resize_planes(self, planes: np.ndarray, row: int) -> np.ndarray:
        box = self.box(row, *planes.shape[1:])
        return np.stack([np.asarray(self.resize(Image.fromarray(plane), box)) for plane in planes])

    def _reshape(self, pixels: np.ndarray) -> np.ndarray:
        if math.prod(pixels.shape[1:]) != math.prod(self.shape):
            raise InputError(
                f"Samples of shape {pixels.shape[1:]} do not fit the input shape {self.shape}, and flat vectors "
                "cannot be resized. Give data of that shape, or leave out --image-size."
            )
        return pixels.reshape(len(pixels), *self.shape)


def _imagenet_box(draws: list[float], aspect: float, height: int, width: int) -> Box | None:
    """As Gluon's RandomResizedCrop: the first of some random boxes that fits, each with a share of the whole area."""
    across, down, *attempts = draws
    for size, stretch in zip(attempts[::2], attempts[1::2], strict=True):
        area = height * width * (_IMAGENET_SMALLEST_AREA + (1 - _IMAGENET_SMALLEST_AREA) * size)
        ratio = aspect * _WIDEST_STRETCH ** (2 * stretch - 1)
        wide, tall = max(1, round(math.sqrt(area * ratio))), max(1, round(math.sqrt(area / ratio)))
        if wide <= width and tall <= height:
            left, top = int(across * (width - wide + 1)), int(down * (height - tall + 1))
            return left, top, left + wide, top + tall
    return None


def with_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    """An NCHW batch converted between grey and colour."""
    found = pixels.shape[1]
    if found == channels:
        return pixels
    if found == 1:
        return np.repeat(pixels, channels, axis=1)
    if (found, channels) == (3, 1):
        return np.rint(luminance(pixels)).astype(np.uint8) if pixels.dtype == np.uint8 else luminance(pixels)
    raise InputError(
        f"Images with {found} channels cannot be converted to {channels}. Give all data the same channels."
    )


def luminance(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = np.split(pixels.astype(np.float32, copy=False), 3, axis=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue
