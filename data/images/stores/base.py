"""What every store of images offers."""

import hashlib
from abc import ABC, abstractmethod

import numpy as np

from data.images.framing import Framing


class ImageStore(ABC):
    """Images by number, already checked."""

    digests: np.ndarray  # of each image's content
    shape: tuple[int, ...] | None
    channels: int
    white: float = 255  # the stored value that stands for 1
    peak: float = 1  # the largest value, divided by `white`
    prepared = False
    decodes = False

    def __len__(self) -> int:
        return len(self.digests)

    @abstractmethod
    def name(self, index: int) -> str: ...

    @abstractmethod
    def read(self, indices: np.ndarray, framing: Framing, seed: int, epoch: int) -> np.ndarray:
        """A new uint8 or float32 array of one or more images. `seed` and `epoch` serve a store that draws at random."""


def digest_of(content: bytes) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.sha256(content).digest()[:8], "little"))


def common_shape(shapes: np.ndarray) -> tuple[int, ...] | None:
    """The shape of images that all have one size, from rows of (channels, height, width); grey counts as colour."""
    if len(shapes) == 0 or (shapes[:, 1:] != shapes[0, 1:]).any():
        return None
    return tuple(shapes.max(axis=0).tolist())
