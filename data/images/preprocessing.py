"""The shape and normalisation that a network's inputs have."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from data.images.framing import Framing
from data.images.sets import ImageSet
from trainer.base.errors import InputError
from trainer.base.seeding import generator

_MEASURED_VALUES = 20_000_000
_MEASURED_IMAGES = 2048
_MEASURED_BATCH = 16
_SMALLEST_STD = 1e-6


@dataclass(frozen=True)
class Preprocessing:
    """`shape` is (C, H, W) or (features,). `mean` and `std` are on the 0-1 scale: one value, or one per channel."""

    shape: tuple[int, ...]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    resize: int | None = None

    def __post_init__(self) -> None:
        if len(self.shape) not in (1, 3) or min(self.shape) < 1:
            raise InputError(f"The input shape {self.shape} is impossible. Give a positive --image-size.")
        channels = _channels(self.shape)
        for flag, values in (("--mean", self.mean), ("--std", self.std)):
            if len(values) not in (1, channels) or not np.isfinite(values).all():
                raise InputError(
                    f"{flag} is {list(values)} for inputs with {channels} channel(s). "
                    "Give one number, or one per channel."
                )
        if min(self.std) <= 0:
            raise InputError(f"--std is {list(self.std)}. Give numbers above 0.")
        if self.resize and len(self.shape) == 1:
            raise InputError("--resize needs images, and the samples are flat vectors. Leave it out.")
        if self.resize and self.resize < (side := min(self.shape[1:])):
            raise InputError(
                f"--resize {self.resize} leaves too little to crop {side} pixels from. Give {side} or more."
            )

    def framing(self, draws: np.ndarray | None = None) -> Framing:
        return Framing(tuple(self.shape), draws, self.resize)

    def describe(self) -> dict[str, Any]:
        """For a program that must prepare inputs as we do."""
        steps: dict[str, Any] = {"shape": list(self.shape), "mean": list(self.mean), "std": list(self.std)}
        if len(self.shape) == 1:
            return steps
        return steps | {
            "layout": "NCHW",
            "colour": {1: "grey", 3: "RGB"}.get(self.shape[0]),
            "resize_short_side": self.resize or (self.shape[1] if self.shape[1] == self.shape[2] else None),
            "interpolation": "bilinear, antialiased",
            "centre_crop": list(self.shape[1:]),
        }

    def normalise(self, pixels: np.ndarray, white: float) -> np.ndarray:
        """(pixels / white - mean) / std as contiguous float32, in place if `pixels` is that already."""
        mean, std = self._by_channel()
        inputs = np.ascontiguousarray(pixels, np.float32)
        inputs -= (mean * white).astype(np.float32)
        inputs *= (1 / (std * white)).astype(np.float32)
        return inputs

    def restore(self, inputs: np.ndarray) -> np.ndarray:
        """Normalised inputs back on the 0-1 scale."""
        mean, std = self._by_channel()
        return inputs * std.astype(np.float32) + mean.astype(np.float32)

    def _by_channel(self) -> list[np.ndarray]:
        return [np.reshape(values, (-1,) + (1,) * (len(self.shape) - 1)) for values in (self.mean, self.std)]


def measure_normalisation(images: ImageSet, shape: tuple[int, ...]) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Each channel's mean and standard deviation over a fixed sample, rounded so that they can be typed."""
    count = min(len(images), _MEASURED_IMAGES, max(_MEASURED_BATCH, _MEASURED_VALUES // int(np.prod(shape))))
    sample = np.sort(generator(0, "normalisation").choice(len(images), count, replace=False))
    means, variances = [], []
    for start in range(0, count, _MEASURED_BATCH):
        pixels = images.read(sample[start : start + _MEASURED_BATCH], Framing(tuple(shape)))
        values = pixels.reshape(len(pixels), _channels(shape), -1).astype(np.float64) / images.white
        means.append(values.mean(axis=2))
        variances.append(values.var(axis=2))
    mean = np.concatenate(means)
    std = np.sqrt(np.concatenate(variances).mean(axis=0) + mean.var(axis=0))
    return _rounded(mean.mean(axis=0)), _rounded(np.where(std < _SMALLEST_STD, 1, std))


def _channels(shape: tuple[int, ...]) -> int:
    return shape[0] if len(shape) == 3 else 1


def _rounded(values: np.ndarray) -> tuple[float, ...]:
    return tuple(float(f"{value:.4g}") for value in values)
