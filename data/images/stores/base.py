"""What every store of images offers."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from data.images.framing import Framing
from data.images.input_layout import InputLayout
from data.images.scale import Scale
from data.images.transforms import Transforms

Decoder = Callable[[bytes], np.ndarray | None]
"""From a file's bytes to (channels, height, width) pixels, or to None to have it decoded as usual."""


class ImageStore(ABC):
    """Images by number, already checked."""

    digests: np.ndarray  # of each image's content
    shape: tuple[int, ...] | None
    channels: int
    scale: Scale
    transforms: Transforms | None = None  # what a user's data set has done to its images
    layout: InputLayout | None = None  # where each sample is several inputs in one vector
    decodes = False
    holds_files = False

    def __len__(self) -> int:
        return len(self.digests)

    @abstractmethod
    def name(self, index: int) -> str: ...

    @abstractmethod
    def read(self, indices: np.ndarray, framing: Framing, seed: int, epoch: int) -> np.ndarray:
        """A new uint8 or float32 array of one or more images. `seed` and `epoch` serve a store that draws at random."""

    @abstractmethod
    def original(self, index: int, decoder: Decoder) -> np.ndarray:
        """One image at its own size, as (channels, height, width)."""

    def size(self, index: int) -> tuple[int, int]:
        """The height and width of one upright image."""
        _, height, width = self.shape or self.original(index, lambda content: None).shape
        return height, width

    def orientation(self, index: int) -> int:
        """The EXIF orientation by which it was turned upright."""
        return 1


def digest_of(content: bytes) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.sha256(content).digest()[:8], "little"))


def common_shape(shapes: np.ndarray) -> tuple[int, ...] | None:
    """The shape of images that all have one size, from rows of (channels, height, width); grey counts as colour."""
    if len(shapes) == 0 or (shapes[:, 1:] != shapes[0, 1:]).any():
        return None
    return tuple(shapes.max(axis=0).tolist())
