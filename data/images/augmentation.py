"""Random changes to NCHW batches. Each takes uniform numbers, a row for each image, and mixes nothing between rows."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from data.images.framing import luminance

_ERASED_AREA = (0.02, 1 / 3)
_ERASED_ASPECT = 3.3
# The principal components of ImageNet's colours as MXNet has them, each times its eigenvalue, where white is 1.
_LIGHTING = np.array([[-31.474, -32.211, -32.366], [3.448, -0.022, -3.331], [0.460, -0.934, 0.483]]) / 255
MIXING = ("mixup", "cutmix")
"""The kinds that put two samples into one input."""


@dataclass(frozen=True)
class Augmentation:
    """The settings have checked these values."""

    kinds: tuple[str, ...] = ()
    crop_padding: int | None = None  # None: an eighth of the side
    colour_strength: float = 0.4
    erase_probability: float = 0.25
    mixup_alpha: float = 0.2
    zoom: tuple[float, ...] = (1, 1)  # the least and most by which resized-crop scales a whole picture
    crop_size: tuple[int, ...] = ()  # the part of the frame to train on; none: all of it
    mixup_per: str = "sample"
    cutmix_alpha: float = 1.0
    mixing_epochs: float = math.inf  # later ones go without mixup and cutmix
    lighting_strength: float = 0.1
    randaugment_count: int = 2
    randaugment_magnitude: float = 9


def shift(pixels: np.ndarray, draws: np.ndarray, padding: int | None) -> np.ndarray:
    """Pad with zeros and crop back to size at a random place. Two draws."""
    count, channels, height, width = pixels.shape
    pad = max(1, min(height, width) // 8) if padding is None else padding
    padded = np.zeros((count, channels, height + 2 * pad, width + 2 * pad), pixels.dtype)
    padded[:, :, pad : pad + height, pad : pad + width] = pixels
    top, left = (draws * (2 * pad + 1)).astype(np.intp).T
    return sliding_window_view(padded, (height, width), axis=(2, 3))[np.arange(count), :, top, left]  # type: ignore[call-overload]


def flip(pixels: np.ndarray, draws: np.ndarray) -> None:
    """Mirror half of the images left to right, in place. One draw."""
    chosen = draws[:, 0] < 0.5
    pixels[chosen] = pixels[chosen][..., ::-1]


def jitter_colour(pixels: np.ndarray, draws: np.ndarray, strength: float, white: float) -> np.ndarray:
    """Scale brightness, contrast and saturation, each by 1 - strength to 1 + strength. Three draws."""
    brightness, contrast, saturation = (1 + strength * (2 * draws.T - 1)).astype(np.float32)[..., None, None, None]
    values = np.ascontiguousarray(pixels, np.float32)
    darkest, lightest = _limits(pixels, white)
    if values.shape[1] == 3:
        grey = luminance(values)
        values *= saturation
        values += grey * (1 - saturation)
    level = values.mean(axis=(1, 2, 3), keepdims=True)
    values *= contrast * brightness
    values += level * (1 - contrast) * brightness
    return np.minimum(np.maximum(values, darkest, out=values), lightest, out=values)


def add_lighting(pixels: np.ndarray, draws: np.ndarray, strength: float, unit: float, white: float) -> np.ndarray:
    """AlexNet's noise: each colour image gets one normal shift along the components. `unit` stands for 1. Six draws."""
    normal = np.sqrt(-2 * np.log1p(-draws[:, :3])) * np.cos(2 * np.pi * draws[:, 3:])  # Box and Muller's
    shifts = (normal[:, :, None] * _LIGHTING).sum(axis=1) * (strength * unit)
    return np.clip(pixels + shifts.astype(np.float32)[..., None, None], *_limits(pixels, white))


def _limits(pixels: np.ndarray, white: float) -> tuple[np.ndarray, np.ndarray]:
    """A user's floats may lie outside black to white already, and must not be cut to that."""
    darkest = pixels.min(axis=(1, 2, 3), keepdims=True).astype(np.float32).clip(max=0)
    lightest = pixels.max(axis=(1, 2, 3), keepdims=True).astype(np.float32).clip(min=white)
    return darkest, lightest


def erase(inputs: np.ndarray, draws: np.ndarray, probability: float) -> None:
    """Set a rectangle of some normalised images to 0, the mean colour, in place. Five draws."""
    height, width = inputs.shape[2:]
    smallest, largest = _ERASED_AREA
    for row in np.flatnonzero(draws[:, 0] < probability):
        size, stretch, down, across = draws[row, 1:].tolist()
        area, aspect = (smallest + (largest - smallest) * size) * height * width, _ERASED_ASPECT ** (2 * stretch - 1)
        tall = min(height, max(1, round(math.sqrt(area / aspect))))
        wide = min(width, max(1, round(math.sqrt(area * aspect))))
        top, left = int(down * (height - tall + 1)), int(across * (width - wide + 1))
        inputs[row, :, top : top + tall, left : left + wide] = 0
