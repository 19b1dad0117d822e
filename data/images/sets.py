"""Checked images with their labels."""

import logging
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from data.files.listing import checksum_of
from data.images.framing import Framing
from data.images.preprocessing import Preprocessing
from data.images.stores.base import ImageStore
from data.images.stores.transformed import TransformedStore
from data.labels import LabelKind
from trainer.base.errors import InputError

log = logging.getLogger(__name__)


class ImageSet:
    """One split: the images at `rows` of a store, and their labels.

    Those are places in the class list, or a row for each image: marks of its tags, or its amounts.
    """

    def __init__(self, store: ImageStore, rows: np.ndarray, labels: np.ndarray, white: float | None = None) -> None:
        """`white` is the value from `read` that stands for 1, if not the store's own."""
        self._store = store
        self._rows = rows
        self.labels = labels.astype(np.int64) if labels.ndim == 1 else labels
        self.shape = store.shape  # (C, H, W), (features,), or None when sizes vary
        self.channels = store.channels
        self.scale = store.scale.with_white(white or store.scale.white)
        self.transforms = store.transforms
        self.layout = store.layout
        self.decodes = store.decodes  # a batch is costly enough to be worth a worker process

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def is_flat(self) -> bool:
        return self.shape is not None and len(self.shape) == 1

    def name(self, index: int) -> str:
        return self._store.name(int(self._rows[index]))

    def size(self, index: int) -> tuple[int, int]:
        return self._store.size(int(self._rows[index]))

    def read(self, indices: np.ndarray, framing: Framing, seed: int = 0, epoch: int = 0) -> np.ndarray:
        """A new array of unscaled pixels, uint8 or float32."""
        if len(indices) == 0:
            return np.empty((0, *framing.shape), np.float32)
        return self._store.read(self._rows[indices], framing, seed, epoch)

    def subset(self, indices: np.ndarray) -> "ImageSet":
        return ImageSet(self._store, self._rows[indices], self.labels[indices], self.scale.white)

    def with_labels(self, labels: np.ndarray) -> "ImageSet":
        return ImageSet(self._store, self._rows, labels, self.scale.white)

    def with_white(self, white: float | None) -> "ImageSet":
        return ImageSet(self._store, self._rows, self.labels, white)

    def conformed(self, preprocessing: Preprocessing, place: str) -> "ImageSet":
        """These images on the scale of a run's training data, with any transforms that they lack."""
        if self.layout and preprocessing.layout and preprocessing.layout.holds(self.layout):
            return self
        if self.layout or preprocessing.layout:
            raise InputError(
                f"The samples of {place} have {self.layout or 'one input'}, and the run's have "
                f"{preprocessing.layout or 'one'}. Give samples like those, by --data FILE.py:FUNC."
            )
        store, trained = self._store, preprocessing.scale
        is_sample = self.transforms is not None and store.scale.type == trained.type  # whatever its size
        shape = preprocessing.shape if is_sample else self.shape
        intake = preprocessing.intake(store.scale, shape, place, are_files=store.holds_files)
        if intake.doubt:
            log.warning("%s", intake.doubt)
        if intake.transforms:
            store = TransformedStore(store, intake.transforms, trained)
        return ImageSet(store, self._rows, self.labels, intake.white)

    @property
    def digests(self) -> np.ndarray:
        return self._store.digests[self._rows]

    def fingerprint(self) -> str:
        scale = f"{self.shape} {self.scale.white:g}".encode()
        labels = self.labels.astype(self.labels.dtype.newbyteorder("<"))
        return checksum_of([scale, self.digests.astype("<u8").tobytes(), labels.tobytes()])[:32]


@dataclass(frozen=True)
class ImageData:
    splits: dict[str, ImageSet]  # those of train, val and test that exist
    classes: list[str]
    skipped: list[str]  # "name: reason"
    fingerprint: dict[str, str]  # of each split's content, order and labels
    _: KW_ONLY
    label_kind: LabelKind = "classes"
    targets: list[str] = field(default_factory=list)  # the names of amounts, which have no classes
