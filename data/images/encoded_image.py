"""One image file: what it holds, and its pixels in a frame. Training and prediction both come through here."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from data.images.decoding import decode, examine, planes_of
from data.images.deep import decode_deep
from data.images.framing import Framing, with_channels
from data.images.scale import PIXEL_WHITES, Scale, extremes_of, type_of
from data.images.stores.arrays import as_pixels

SMALL_IMAGE_PIXELS = 128 * 128
"""A larger JPEG is decoded at a half, a quarter or an eighth of its size, where that leaves enough for the frame."""


class Header(NamedTuple):
    shape: tuple[int, ...]
    """The upright (channels, height, width)."""
    scale: Scale

    @property
    def is_deep(self) -> bool:
        return self.scale.type != "8-bit"


def checked_header(content: bytes, keeps_depth: bool) -> Header:
    """Decode the whole image, to be sure that it is sound. Raises `BadImageError`."""
    if not keeps_depth or (planes := decode_deep(content)) is None:
        return Header(examine(content), Scale())
    (lowest, highest, _), kind = extremes_of(planes).tolist(), type_of(planes.dtype)
    return Header(planes.shape, Scale(kind, 1, lowest, highest).with_white(PIXEL_WHITES.get(kind, 1)))


def decode_whole(content: bytes, is_deep: bool) -> np.ndarray:
    """The (channels, height, width) values, as uint8 or float32."""
    planes = decode_deep(content) if is_deep else None
    return planes_of(decode(content)) if planes is None else as_pixels(planes)


def decode_framed(content: bytes, header: Header, framing: Framing, row: int = 0) -> np.ndarray:
    """An image as a batch of one in the frame's shape, decoded no larger than that needs."""
    channels = header.shape[0]
    if len(framing.shape) == 1:
        return framing.fit(with_channels(decode_whole(content, header.is_deep)[None], channels))
    if header.is_deep:
        return framing.fit(decode_whole(content, is_deep=True)[None], row)
    return framed(decode(content, scale_needed(header, framing, row)), header, framing, row)


def scale_needed(header: Header, framing: Framing, row: int) -> float:
    """The share of its sides at which an image still fills the frame."""
    _, height, width = header.shape
    left, top, right, bottom = framing.box(row, height, width)
    scale = max(framing.shape[1] / (bottom - top), framing.shape[2] / (right - left))
    return 1 if height * width <= SMALL_IMAGE_PIXELS else scale


def framed(image: Image.Image, header: Header, framing: Framing, row: int) -> np.ndarray:
    """`image` may have been decoded smaller than `header` says."""
    _, height, width = header.shape
    left, top, right, bottom = framing.box(row, height, width)
    across, down = image.width / width, image.height / height
    box = left * across, top * down, min(right * across, image.width), min(bottom * down, image.height)
    return with_channels(planes_of(framing.resize(image, box))[None], framing.shape[0])
