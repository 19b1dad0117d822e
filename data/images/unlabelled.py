"""Images to predict: read one at a time, and prepared as a run's validation images were."""

import logging
import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from data.files.archives import is_archive, unpacked
from data.files.arrays import Array, in_chunks, unmapped
from data.files.cache import shown
from data.files.listing import reporting_unreadable, walk
from data.images.decoding import BadImageError, holds_image, is_image_name, unread_content
from data.images.encoded_image import checked_header, decode_framed, decode_whole
from data.images.formats import format_of
from data.images.formats.lists import listed_files
from data.images.formats.npz import unlabelled_array
from data.images.formats.user import without_loader
from data.images.preprocessing import Intake, Preprocessing, UnknownTransformsError
from data.images.scale import Scale, extremes_of, scale_of
from data.images.several_inputs import packed_inputs
from data.images.stores.arrays import as_pixels, as_saved_bytes, channels_first, finite_rows, sample_shape
from data.images.stores.datasets import to_numpy
from data.images.stores.image_files import read_image_file
from data.images.stores.tfrecords import ImageFeature
from data.splits import choose_split
from data.tfrecords.discovery import find_splits
from data.tfrecords.frames import BadRecordError
from data.tfrecords.settings import RecordSettings
from data.tfrecords.shards import Shards, examples_in
from trainer.base.errors import BadInput, InputError

log = logging.getLogger(__name__)


class Prepared(NamedTuple):
    name: str
    inputs: np.ndarray
    size: tuple[int, ...]
    """The upright image's own height and width. A flat vector has none."""


Input = Prepared | BadInput


def read_inputs(source: Any, preprocessing: Preprocessing, records: RecordSettings | None = None) -> Iterator[Input]:
    """From a path, an array of one or many images, a Pillow image, a file's bytes, or an iterable of any of these."""
    if preprocessing.layout:
        for number, row in enumerate(packed_inputs(without_loader(source), preprocessing.layout)):
            yield row if isinstance(row, BadInput) else Prepared(str(number), row, ())
        return
    reader, is_empty = _Reader(preprocessing, records or RecordSettings()), True
    for item in reader.read(without_loader(source)):
        is_empty = False
        yield item
    if is_empty and isinstance(source, str | os.PathLike):
        raise InputError(
            f"{shown(Path(source))} holds no images. Give image files, a folder or archive of them, "
            "a list of their paths, TFRecords, or an .npz, .npy or IDX file."
        )


class _Reader:
    def __init__(self, preprocessing: Preprocessing, records: RecordSettings) -> None:
        self._preprocessing, self._record_settings = preprocessing, records
        self._keeps_depth = not preprocessing.as_first_release
        self._has_warned = False

    def read(self, source: Any) -> Iterator[Input]:
        if isinstance(source, str | os.PathLike):
            with reporting_unreadable(str(source)):
                yield from self._path(Path(source).expanduser())
        elif isinstance(source, bytes | Image.Image):
            yield self._item("0", source)
        elif hasattr(source, "ndim") or _is_nested_numbers(source):
            array = source if isinstance(source, np.memmap) else to_numpy(source)
            yield from self._array(array[None] if self._is_one_sample(array) else unmapped(array, "The input"))
        elif isinstance(source, Iterable) or hasattr(source, "__getitem__"):
            for index, item in enumerate(source):
                yield self._item(os.fspath(item) if isinstance(item, str | os.PathLike) else str(index), item)
        else:
            raise InputError(f"Cannot predict from a {type(source).__name__}. Give paths, arrays or Pillow images.")

    def _path(self, path: Path) -> Iterator[Input]:
        folder = unpacked(path) if path.is_file() and is_archive(path.name) else path
        has_images = folder.is_dir() and any(map(is_image_name, walk(folder)))
        if not has_images and (splits := find_splits(folder)):
            yield from self._records(choose_split(splits, "test", shown(path)))
        elif not path.exists():
            raise InputError(f"There is no {path} to predict from.")
        elif folder.is_dir():
            for name in filter(is_image_name, walk(folder)):
                yield self._item(str(path / name), folder / name)
        elif path.suffix.lower() == ".npy":
            yield from self._array(*unlabelled_array(path))
        elif (format := format_of(path.name)) and format.read_array:
            yield from self._array(*format.read_array(path))
        elif is_image_name(path.name) or holds_image(path):
            yield self._item(str(path), path)
        else:
            yield from (self._item(name, file) for name, file in listed_files(path))

    def _records(self, shards: Shards) -> Iterator[Input]:
        feature = ImageFeature(shards, self._record_settings)
        for file in shards.files:
            for number, (_, example) in enumerate(examples_in(file)):
                name = f"{shown(file)}[{number}]"
                try:
                    if feature.raw and not feature.is_8_bit:
                        yield self._item(name, feature.raw.array_in(example), channels_last=True)
                    else:
                        yield self._item(name, feature.content(example))
                except (BadImageError, BadRecordError) as error:
                    yield BadInput(name, str(error))

    def _array(self, array: Array, file: str = "", channels_last: bool = False) -> Iterator[Input]:
        place = file or "The input"
        shape = sample_shape(array, place, channels_last)
        scale = scale_of(array.dtype, (extremes_of(rows) for _, rows in in_chunks(array)))
        intake = self._intake(as_saved_bytes(scale, shape) if file else scale, shape, place, are_files=False)
        for start, rows in in_chunks(array):
            chunk = as_pixels(channels_first(rows, place, channels_last))
            for index, (planes, is_finite) in enumerate(zip(chunk, finite_rows(chunk), strict=True), start):
                name = f"{file}[{index}]" if file else str(index)
                yield self._prepared(name, planes, intake) if is_finite else BadInput(name, "NaN or infinity")

    def _item(self, name: str, item: Any, channels_last: bool = False) -> Input:
        try:
            if isinstance(item, tuple) and len(item) == 2 and np.ndim(item[0]):  # a data set's (image, label)
                item = item[0]
            if isinstance(item, str | os.PathLike):
                item = read_image_file(Path(item).expanduser())
            elif isinstance(item, Image.Image):
                item = unread_content(item) or item
            if isinstance(item, bytes):
                return self._file(item, name)
            found = next(self._array(to_numpy(item, self._keeps_depth)[None], channels_last=channels_last))
            return BadInput(name, found.reason) if isinstance(found, BadInput) else found._replace(name=name)
        except UnknownTransformsError:  # no image would fare better
            raise
        except (BadImageError, OSError, ValueError) as error:
            return BadInput(name, str(error))

    def _file(self, content: bytes, name: str) -> Prepared:
        header = checked_header(content, self._keeps_depth)
        intake = self._intake(header.scale, header.shape, name, are_files=True)
        if not intake.transforms:
            read, size = partial(decode_framed, content, header), header.shape[1:]
            return Prepared(name, self._preprocessing.prepare(read, size, intake.white), size)
        planes = intake.transforms.decode(content)
        return self._prepared(name, decode_whole(content, header.is_deep) if planes is None else planes, intake)

    def _prepared(self, name: str, planes: np.ndarray, intake: Intake) -> Prepared:
        if intake.transforms:
            planes = as_pixels(intake.transforms.apply(planes))
        size = planes.shape[1:]
        return Prepared(
            name, self._preprocessing.prepare(lambda framing: framing.fit(planes[None]), size, intake.white), size
        )

    def _intake(self, scale: Scale, shape: tuple[int, ...], place: str, are_files: bool) -> Intake:
        intake = self._preprocessing.intake(scale, shape, place, are_files=are_files)
        if intake.doubt and not self._has_warned:
            self._has_warned = True
            log.warning("%s", intake.doubt)
        return intake

    def _is_one_sample(self, array: np.ndarray) -> bool:
        channels, *sides = self._preprocessing.shape
        if not sides:
            return array.ndim == 1
        if array.ndim == 3:  # one image with channels, or several grey ones
            return array.shape[2] in (1, 3, channels) or (channels > 1 and array.shape[0] == channels)
        return array.ndim == 1 or (array.ndim == 2 and array.shape[1] != np.prod(self._preprocessing.shape))


def _is_nested_numbers(source: Any) -> bool:
    while isinstance(source, list) and source:
        if isinstance(source := source[0], int | float):
            return True
    return False
