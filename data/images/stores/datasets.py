"""Images from a user's data set of (image, label), whose transforms may draw at random."""

import logging
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from PIL import Image

from data.images.decoding import as_shown, unread_content
from data.images.deep import decode_deep, grey_planes, is_deep
from data.images.framing import Framing
from data.images.label_reading import label_array
from data.images.scale import extremes_of, scale_of, white_of
from data.images.stores.arrays import as_pixels, channels_first, not_finite
from data.images.stores.base import Decoder, ImageStore, common_shape, digest_of
from data.randomness import sample_draws
from trainer.base.errors import InputError

log = logging.getLogger(__name__)

_REPEAT_CHECK_SAMPLES = 32


class DatasetStore(ImageStore):
    """Reads every sample once, for its label (`labels`), shape and digest."""

    decodes = True

    def __init__(self, dataset: Any, place: str, keeps_depth: bool = True) -> None:
        self._dataset = dataset
        self._keeps_depth = keeps_depth
        self._place = place
        self._seeds_mxnet = False
        untouched = next_mxnet_draws() if _seed_mxnet(0) else None
        self._survey()
        # Seeding MXNet takes a millisecond, so it is done only for a data set that moved its generators.
        draws_from_mxnet = untouched is not None and next_mxnet_draws() != untouched
        self._check_repeatable()
        self._seeds_mxnet = draws_from_mxnet

    def name(self, index: int) -> str:
        return f"{self._place}[{index}]"

    def read(self, indices: np.ndarray, framing: Framing, seed: int, epoch: int) -> np.ndarray:
        with generators_restored():
            samples = [as_pixels(image) for image, _ in self._samples(indices, seed, epoch)]
        return np.concatenate([framing.fit(image, row) for row, image in enumerate(samples)])

    def original(self, index: int, decoder: Decoder) -> np.ndarray:
        with generators_restored():
            return as_pixels(next(self._samples(np.array([index]), 0, 0))[0][0])

    def size(self, index: int) -> tuple[int, int]:
        _, height, width = self._shapes[index].tolist()
        return height, width

    def sample_with_drawn_label(self) -> str | None:
        """The name of a sample whose label changes from one epoch to the next, as an angle does with a random flip."""
        indices = np.unique(np.linspace(0, len(self) - 1, _REPEAT_CHECK_SAMPLES, dtype=int))
        with generators_restored():
            first, second = ([label.tobytes() for _, label in self._samples(indices, 0, epoch)] for epoch in (0, 1))
        return next(
            (self.name(index) for index, *both in zip(indices, first, second, strict=True) if len(set(both)) > 1), None
        )

    def _survey(self) -> None:
        count = len(self._dataset)
        self.digests = np.empty(count, np.uint64)
        shapes, extremes, labels, first = np.zeros((count, 3), np.int32), np.zeros((count, 3)), [], None
        _seed_mxnet(0)
        with generators_restored():
            for index, (image, label) in enumerate(self._samples(np.arange(count), 0, 0)):
                extremes[index] = extremes_of(image)
                is_list = label.ndim == 1  # of tags, perhaps, which may be any number
                label_kind = "list" if is_list else (label.shape, label.dtype.kind in "SU")
                kind = (white_of(image.dtype), image.shape if image.ndim == 2 else None, label_kind)
                if kind != (first := first or kind):
                    raise InputError(
                        f"{self.name(index)} ({image.dtype} {image.shape[1:]}, label {label.tolist()!r}) is unlike "
                        "the first sample. Give all samples one type of pixel and of label."
                    )
                self.digests[index] = digest_of(as_pixels(image).tobytes())
                shapes[index] = image.shape[1:]
                labels.append(label.tolist())
        self.labels, self._shapes = label_array(labels), shapes
        self.scale = scale_of(image.dtype, extremes, prepared=True)
        self.shape = common_shape(shapes) if image.ndim == 4 else image.shape[1:]
        self.channels = int(shapes[:, 0].max()) if image.ndim == 4 else 1

    def _check_repeatable(self) -> None:
        indices = np.arange(min(len(self), _REPEAT_CHECK_SAMPLES))
        _seed_mxnet(0)
        with generators_restored():
            again = [digest_of(as_pixels(image).tobytes()) for image, _ in self._samples(indices, 0, 0)]
        if not np.array_equal(again, self.digests[indices]):
            log.warning(
                "%s gives other images on each reading, so a resume will not be exact or notice changed images. "
                "Draw only from random, np.random or mx.random.",
                self._place,
            )
            self.digests = np.arange(len(self), dtype=np.uint64) ^ digest_of(self._place.encode())

    def _samples(self, indices: np.ndarray, seed: int, epoch: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each image as a batch of one, with its label."""
        seeds = (sample_draws(seed, "dataset", epoch, indices, 1)[:, 0] * 2**31).astype(np.int64)
        for index, sample_seed in zip(indices.tolist(), seeds.tolist(), strict=True):
            random.seed(sample_seed)
            np.random.seed(sample_seed)
            if self._seeds_mxnet:
                _seed_mxnet(sample_seed)
            try:
                image, label = (to_numpy(part, self._keeps_depth) for part in self._dataset[index])
            except MemoryError:
                raise
            except Exception as error:
                raise InputError(
                    f"Reading {self.name(index)} as (image, label) failed: {type(error).__name__}: {error}. "
                    "Correct or remove that sample."
                ) from error
            image = channels_first(image[None], self.name(index))
            if image.dtype.kind == "f" and not np.isfinite(as_pixels(image)).all():
                raise not_finite(self.name(index))
            yield image, label


def to_numpy(value: Any, keeps_depth: bool = True) -> np.ndarray:
    """An array from NumPy's, MXNet's or Pillow's form of one, or from lists."""
    if isinstance(value, Image.Image):
        if not (keeps_depth and is_deep(value)):
            return np.array(as_shown(value))
        content = unread_content(value)
        planes = decode_deep(content) if content else None
        return (grey_planes(value) if planes is None else planes).transpose(1, 2, 0)
    if isinstance(value, set | frozenset):  # of tags
        return np.array(sorted(value))
    array = value.asnumpy() if hasattr(value, "asnumpy") else np.asarray(value)
    return np.array(array.tolist()) if array.dtype == object else array


@contextmanager
def generators_restored() -> Iterator[None]:
    """Leave the global generators as a worker process would: untouched."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _seed_mxnet(seed: int) -> bool:
    """Seed MXNet's CPU generators, if anything has imported it."""
    if "mxnet" not in sys.modules:
        return False
    from trainer.base.mx import mx

    mx.random.seed(seed, mx.cpu())
    return True


def next_mxnet_draws() -> list[list[float]]:
    from trainer.base.mx import mx

    # Samplers draw from one generator; shuffling and the image transforms from another.
    with mx.cpu():
        return [draws.asnumpy().tolist() for draws in (mx.nd.random.uniform(shape=8), mx.nd.shuffle(mx.nd.arange(32)))]
