"""Large photos, cached at the size that training needs.

What is kept is a stage that decoding passes through anyway, without loss, so the cache cannot change a pixel.
"""

import hashlib
import math
import struct
from collections.abc import Callable
from pathlib import Path

import numpy as np
import PIL
from PIL import Image, features

from data.files.cache import CachedItems
from data.images.decoding import decode
from data.images.encoded_image import SMALL_IMAGE_PIXELS, Header, decode_framed, framed, scale_needed
from data.images.framing import Framing

_REDUCTIONS = (8, 4)  # of a JPEG's sides as it is decoded; at a half, the copy would be larger than the file
_LARGER_THAN_FRAME = 2  # in area
_SIZE = struct.Struct("<3I")  # bands, width, height


def is_large_photo(header: Header, framing: Framing, row: int) -> bool:
    """Whether a copy would save much of the work of bringing this image into the frame."""
    pixels = math.prod(header.shape[1:])
    if header.is_deep or len(framing.shape) == 1 or pixels <= SMALL_IMAGE_PIXELS:
        return False
    if framing.is_random:
        return _reduction(header, framing, row) > 1
    return pixels >= _LARGER_THAN_FRAME * math.prod(framing.shape[1:])


class PhotoCache:
    """Photos go by the digest of their bytes, so adding or renaming some leaves the others' copies good."""

    def __init__(self, source: Path) -> None:
        self._source, self._entries = source, dict[str, CachedItems]()

    def read(self, digest: int, content: Callable[[], bytes], header: Header, framing: Framing, row: int) -> np.ndarray:
        """What `decode_framed` gives."""
        if framing.is_random:
            return framed(self._reduced(digest, content, header, framing, row), header, framing, row)
        name = f"{digest:016x}-{hashlib.sha256(repr(framing).encode()).hexdigest()[:16]}"
        items = self._entry(f"side {max(framing.shape[1:])}")
        if stored := items.get(name):
            return np.frombuffer(stored, np.uint8).reshape(1, *framing.shape)
        pixels = decode_framed(content(), header, framing, row)
        items.put(name, pixels.tobytes())
        return pixels

    def _reduced(
        self, digest: int, content: Callable[[], bytes], header: Header, framing: Framing, row: int
    ) -> Image.Image:
        """The whole photo as it is decoded for this crop. Other crops of about this size get the same."""
        name, reduction = f"{digest:016x}", _reduction(header, framing, row)
        items = self._entry(f"reduced by {reduction}")
        if stored := items.get(name):
            bands, *size = _SIZE.unpack_from(stored)
            return Image.frombytes("L" if bands == 1 else "RGB", (size[0], size[1]), stored[_SIZE.size :])
        image = decode(content(), scale_needed(header, framing, row))
        if image.width == math.ceil(header.shape[2] / reduction):  # only a JPEG comes smaller
            items.put(name, _SIZE.pack(len(image.getbands()), *image.size) + image.tobytes())
        return image

    def _entry(self, size: str) -> CachedItems:
        """Each size has its own, so that one which is no longer used can be evicted."""
        if size not in self._entries:
            decoders = [PIL.__version__, *map(features.version, ("jpg", "libjpeg_turbo"))]
            self._entries[size] = CachedItems("photos", self._source, f"{size} {decoders}")
        return self._entries[size]


def _reduction(header: Header, framing: Framing, row: int) -> int:
    """By how much Pillow's `draft` divides the sides of a JPEG for this crop, or 1 if that is too little to keep."""
    scale = scale_needed(header, framing, row)
    most = min(side // math.ceil(side * scale) for side in header.shape[1:])
    return next((reduction for reduction in _REDUCTIONS if reduction <= most), 1)
