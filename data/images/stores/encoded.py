"""Images in JPEG, PNG and the like: checked once, then decoded on demand or, if small, read from a cache of pixels."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol, get_args

import numpy as np

from data.files.arrays import ChangedError, FileArray
from data.files.cache import cached, shown
from data.images.decoding import BadImageError, orientation_of
from data.images.encoded_image import SMALL_IMAGE_PIXELS, Header, checked_header, decode_framed, decode_whole
from data.images.framing import Framing, with_channels
from data.images.scale import PIXEL_WHITES, Scale, ValueType
from data.images.stores.base import Decoder, ImageStore, common_shape, digest_of
from data.images.stores.photos import PhotoCache, is_large_photo
from data.loader import Batch, BatchRequest, Loader
from trainer.base.cores import available_cores
from trainer.base.errors import InputError

log = logging.getLogger(__name__)

_MANY_TO_CHECK = 2000
MAX_CACHED_BYTES = 2 << 30
_SCAN_BATCH = 64
_SCAN_BATCHES_PER_WORKER = 4
_MAX_SCAN_WORKERS = 16
_TYPES: tuple[ValueType, ...] = get_args(ValueType)
_WHITES = np.array([PIXEL_WHITES.get(kind, 1) for kind in _TYPES])
_FINDINGS = np.dtype(
    [
        ("shape", np.int32, 3),
        ("type", np.uint8),
        ("range", np.float32, 2),
        ("digest", np.uint64),
        ("orientation", np.uint8),
        ("problem", np.int32),
    ]
)


class EncodedImages(Protocol):
    """The bytes of images, some of which may be bad."""

    @property
    def source(self) -> Path: ...

    def __len__(self) -> int: ...

    def name(self, index: int) -> str: ...

    def read(self, index: int) -> bytes:
        """Raises BadImageError."""

    def stamp(self) -> str:
        """A digest that changes when the content may have."""


class EncodedStore(ImageStore):
    """The sound ones among `images`: `kept` has their numbers there, and `skipped` says why the others are out."""

    holds_files = True

    def __init__(self, images: EncodedImages, keeps_depth: bool = True) -> None:
        kind = "scans" if keeps_depth else "8-bit-scans"
        entry = cached(kind, images.source, images.stamp(), lambda folder: _scan(images, keeps_depth, folder))
        findings, problems = np.load(entry / "findings.npy"), np.load(entry / "problems.npy")
        self.kept = np.flatnonzero(findings["problem"] == 0)
        self.skipped = [
            f"{images.name(index)}: {problems[findings['problem'][index]]}"
            for index in np.flatnonzero(findings["problem"]).tolist()
        ]
        self._images, self._findings = images, findings[self.kept]
        self.digests = self._findings["digest"]
        self.shape = common_shape(self._findings["shape"])
        self.channels = int(self._findings["shape"][:, 0].max(initial=1))
        self.scale = self._common_scale() if len(self) else Scale()
        self._pixels = None
        if self.shape and (file := entry / "pixels").exists():
            self._pixels = FileArray(file, _cached_type(self._findings), (len(self), *self.shape), place=str(file))
        self.decodes = self._pixels is None
        self._photos = PhotoCache(images.source)

    def name(self, index: int) -> str:
        return self._images.name(int(self.kept[index]))

    def read(self, indices: np.ndarray, framing: Framing, seed: int, epoch: int) -> np.ndarray:
        if self._pixels is not None:
            with suppress(ChangedError):
                pixels = self._pixels.take(indices)
                if not self._pixels.has_changed():
                    return framing.fit(pixels)
            self._pixels = None  # the files give the same pixels
        return np.concatenate([self._decode(index, framing, row) for row, index in enumerate(indices)])

    def original(self, index: int, decoder: Decoder) -> np.ndarray:
        planes = decoder(content := self._content(index))
        return decode_whole(content, self._header(index).is_deep) if planes is None else planes

    def size(self, index: int) -> tuple[int, int]:
        _, height, width = self._findings["shape"][index].tolist()
        return height, width

    def orientation(self, index: int) -> int:
        return int(self._findings["orientation"][index])

    def _decode(self, index: int, framing: Framing, row: int) -> np.ndarray:
        header = self._header(index)
        if is_large_photo(header, framing, row):
            pixels = self._photos.read(int(self.digests[index]), lambda: self._content(index), header, framing, row)
        else:
            pixels = decode_framed(self._content(index), header, framing, row)
        if header.scale.white == self.scale.white:
            return pixels
        return pixels.astype(np.float32) * np.float32(self.scale.white / header.scale.white)

    def _content(self, index: int) -> bytes:
        return _unchanged(self._images, int(self.kept[index]), self.digests[index])

    def _header(self, index: int) -> Header:
        found = self._findings[index]
        scale = Scale(_TYPES[found["type"]], int(_WHITES[found["type"]]), *found["range"].tolist())
        return Header((self.channels, *found["shape"][1:].tolist()), scale)

    def _common_scale(self) -> Scale:
        """That of the commonest type of pixel. The others are brought to its white, if they too have one."""
        types = self._findings["type"]
        if not types.any():
            return Scale()
        scales = {}
        for code in np.unique(types).tolist():
            floors, peaks = self._findings["range"][types == code].T
            scales[code] = Scale(_TYPES[code], int(_WHITES[code]), float(floors.min()), float(peaks.max()))
        usual = scales[int(np.bincount(types).argmax())]
        if len({scale.white for scale in scales.values()}) > 1:
            listed = "; ".join(f"{scale}, as in {self.name(int(np.argmax(types == n)))}" for n, scale in scales.items())
            if not all(scale.is_bounded for scale in scales.values()):
                raise InputError(f"The images are on different scales: {listed}. Save them all in one type.")
            if not all(scale.is_ordinary for scale in scales.values()):
                log.warning("The images may be on different scales: %s. Each is divided by its type's white.", listed)
        floors, peaks = self._findings["range"].T
        return Scale(usual.type, usual.white, float(floors.min()), float(peaks.max()))


def _unchanged(images: EncodedImages, index: int, digest: np.uint64) -> bytes:
    try:
        content = images.read(index)
    except BadImageError as error:
        raise ChangedError(images.name(index), str(error)) from error
    if digest_of(content) != digest:
        raise ChangedError(images.name(index))
    return content


def _scan(images: EncodedImages, keeps_depth: bool, folder: Path) -> None:
    def examine_batch(request: BatchRequest) -> Batch:
        rows, reasons = np.zeros(len(request.indices), _FINDINGS), [""] * len(request.indices)
        for row, index in enumerate(request.indices.tolist()):
            try:
                content = images.read(index)
                shape, scale = checked_header(content, keeps_depth)
                kind, extremes = _TYPES.index(scale.type), (scale.floor, scale.peak)
                rows[row] = shape, kind, extremes, digest_of(content), orientation_of(content), 0
            except BadImageError as error:
                reasons[row] = str(error)
        return {"findings": rows, "reasons": np.array(reasons)}

    is_quick = len(images) < _MANY_TO_CHECK  # on the console, the line only explains a wait
    log.info("Checking %d images in %s", len(images), shown(images.source), extra={"file_only": is_quick})
    problems, parts = {"": 0}, []
    for batch in _in_parallel(len(images), examine_batch):
        batch["findings"]["problem"] = [problems.setdefault(reason, len(problems)) for reason in batch["reasons"]]
        parts.append(batch["findings"])
    findings = np.concatenate(parts)
    np.save(folder / "findings", findings)
    np.save(folder / "problems", np.array(list(problems)))
    _cache_pixels(images, findings, folder / "pixels")


def _cache_pixels(images: EncodedImages, findings: np.ndarray, target: Path) -> None:
    kept = np.flatnonzero(findings["problem"] == 0)
    shape, types = common_shape(findings["shape"][kept]), findings["type"][kept]
    if not shape or shape[1] * shape[2] > SMALL_IMAGE_PIXELS or (types != types[0]).any():
        return
    if len(kept) * math.prod(shape) * _cached_type(findings[kept]).itemsize > MAX_CACHED_BYTES:
        return

    def decode_batch(request: BatchRequest) -> Batch:
        contents = (_unchanged(images, index, findings["digest"][index]) for index in kept[request.indices].tolist())
        planes = (decode_whole(content, is_deep=bool(types[0])) for content in contents)
        return {"pixels": np.concatenate([with_channels(each[None], shape[0]) for each in planes])}

    with target.open("wb") as file:
        for batch in _in_parallel(len(kept), decode_batch):
            file.write(batch["pixels"].tobytes())


def _cached_type(findings: np.ndarray) -> np.dtype:
    return np.dtype(np.float32 if findings["type"].any() else np.uint8)


def _in_parallel(count: int, make_batch: Callable[[BatchRequest], Batch]) -> Iterator[Batch]:
    workers = min(available_cores(), _MAX_SCAN_WORKERS, count // (_SCAN_BATCH * _SCAN_BATCHES_PER_WORKER))
    loader = Loader(count, make_batch, batch_size=_SCAN_BATCH, workers=workers if workers > 1 else 0)
    try:
        yield from loader.epoch()
    finally:
        loader.close()
