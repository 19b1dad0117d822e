"""What a user's function or a Python caller gives: data sets of (image, label), their loaders, or arrays."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from data.files.arrays import unmapped
from data.images.formats.base import Labelled, Readers
from data.images.label_reading import label_array
from data.images.options import ReadOptions
from data.images.several_inputs import Packed
from data.images.stores.arrays import ArrayStore
from data.images.stores.datasets import DatasetStore, to_numpy
from data.labels import Labels
from data.splits import SPLITS, split_called
from data.tags import Tags
from trainer.base.errors import InputError, unknown_name


class Dataset(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


# One split, (train, test), (train, val, test) or a dict of splits. A split is a data set or a pair (x, y).
UserDatasets = Dataset | Sequence[Any] | Mapping[str, Any]


def user_readers(given: UserDatasets) -> Readers:
    return {split: partial(_read, part, split) for split, part in parts_by_split(given).items()}


def parts_by_split(given: UserDatasets) -> dict[str, Any]:
    return {split: without_loader(part, f"The {split} DataLoader") for split, part in _as_given(given).items()}


def _as_given(given: UserDatasets) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    if isinstance(given, Mapping):
        for key, part in given.items():
            if (split := split_called(str(key))) is None:
                raise unknown_name("split", key, SPLITS)
            if parts.setdefault(split, part) is not part:
                raise InputError(f"The data names the {split} split twice. Keep one.")
    elif (
        isinstance(given, tuple | list)
        and 1 <= len(given) <= 3
        and _is_split(given[0])
        and not _is_pair_of_arrays(given)
    ):
        parts = dict(zip(SPLITS if len(given) == 3 else ("train", "test"), given, strict=False))
    else:
        parts = {"train": given}
    return {split: part for split, part in parts.items() if part is not None}


def as_samples(part: Any, place: str) -> Dataset:
    """One split as a data set of pairs, even if it was given as (x, y)."""
    samples = list(zip(*part, strict=True)) if _is_pair_of_arrays(part) or _are_several_arrays(part) else part
    if not _is_indexable(samples) or _is_array(samples):
        raise InputError(
            f"The {place} is a {type(part).__name__}. Give a data set of (image, label) with a length and indexing "
            "(not an iterator), or a pair of arrays (x, y)."
        )
    if len(samples) == 0:
        raise InputError(f"The {place} is empty. Give it samples, or leave it out.")
    return samples


def holds_images(given: Any) -> bool:
    """Whether this is data as `user_readers` takes it, and not a table: its samples pair an image with a label."""
    if isinstance(given, Mapping):
        return any(holds_images(part) for key, part in given.items() if split_called(str(key)))
    if _is_pair_of_arrays(given := without_loader(given)):
        return (given[0][0].ndim + 1 if isinstance(given[0], list) else given[0].ndim) > 2
    if _are_several_arrays(given):
        return True
    if not _is_indexable(given) or _is_array(given) or not len(given):
        return False
    if isinstance(given, tuple | list) and len(given) <= len(SPLITS) and holds_images(given[0]):
        return True
    with suppress(Exception):  # the user's own code may raise anything
        *inputs, _ = given[0]
        return any(to_numpy(part).ndim > 0 for part in inputs)
    return False


def with_dummy_labels(given: Any) -> UserDatasets:
    """`given`, with labels for an array of images that stands alone or as a split in a mapping."""
    if isinstance(given, Mapping):
        return {split: with_dummy_labels(part) for split, part in given.items()}
    return (given, np.zeros(len(given))) if _is_array(given) else given


def without_loader(value: Any, place: str = "The DataLoader") -> Any:
    """The samples of a Gluon `DataLoader` as a data set, or else the value itself."""
    if not _is_loader(value):
        return value
    from data.images.formats.gluon_loaders import dataset_of  # the other formats need no MXNet

    return dataset_of(value, place)


def loader_settings(given: Any) -> dict[str, Any]:
    """The settings that stand for the training split's `DataLoader`, if it is one."""
    if not (loaders := {split: part for split, part in _as_given(given).items() if _is_loader(part)}):
        return {}
    from data.images.formats.gluon_loaders import settings_of  # the other formats need no MXNet

    return settings_of(loaders)


def _is_loader(value: Any) -> bool:
    gluon = sys.modules.get("mxnet.gluon")
    return gluon is not None and isinstance(value, gluon.data.DataLoader)


def _has_several_inputs(dataset: Dataset) -> bool:
    with suppress(Exception):  # the store reports a sample that cannot be read
        return isinstance(sample := dataset[0], tuple | list) and len(sample) > 2
    return False


def _is_array(value: Any) -> bool:
    return hasattr(value, "shape") and hasattr(value, "ndim")


def _is_indexable(value: Any) -> bool:
    return hasattr(value, "__len__") and hasattr(value, "__getitem__") and not isinstance(value, str | bytes)


def _is_pair_of_arrays(value: Any) -> bool:
    """Whether this is (x, y), as opposed to one (image, label) or two splits."""
    if not (isinstance(value, tuple | list) and len(value) == 2):
        return False
    x, y = value
    if isinstance(x, list) and x and _is_array(x[0]):
        return _is_indexable(y) and len(x) == len(y) and not _is_split(y)
    return _is_array(x) and (y.ndim > 0 if _is_array(y) else _is_indexable(y)) and len(y) > 1


def _are_several_arrays(value: Any) -> bool:
    """Whether this is (x1, x2, ..., y), with a row of each for each sample."""
    are_arrays = isinstance(value, tuple) and len(value) > 2 and all(_is_array(part) and part.ndim for part in value)
    return are_arrays and len({len(part) for part in value}) == 1


def _is_split(value: Any) -> bool:
    if _is_loader(value) or _is_pair_of_arrays(value) or _are_several_arrays(value):
        return True
    if isinstance(value, tuple | list):
        return bool(value) and isinstance(value[0], tuple | list) and len(value[0]) >= 2 and np.ndim(value[0][0]) > 0
    return _is_indexable(value) and not _is_array(value)


def _read(part: Any, split: str, options: ReadOptions) -> Labelled:
    place = f"{split} data"
    if _is_pair_of_arrays(part) and not isinstance(part[0], list):
        arrays = ArrayStore(unmapped(part[0], place) if isinstance(part[0], np.memmap) else to_numpy(part[0]), place)
        return Labelled.from_arrays(f"the given {split} arrays", arrays, _labels_of(part[1]), options)
    return _read_dataset(as_samples(part, place), place, options)


def _labels_of(given: Any) -> np.ndarray:
    if isinstance(given, list | tuple):
        return label_array([to_numpy(label).tolist() for label in given])
    return label_array(list(given)) if getattr(given, "dtype", None) == np.dtype(object) else to_numpy(given)


def _read_dataset(dataset: Any, place: str, options: ReadOptions) -> Labelled:
    from data.images.formats import gluon_datasets as gluon  # the other formats need no MXNet
    from trainer.base.internals import without_input_transforms

    packed = Packed(dataset) if options.takes_several_inputs and _has_several_inputs(dataset) else None
    store = DatasetStore(packed or dataset, place, keeps_depth=not options.as_first_release)
    parts = gluon.unwrap(dataset)
    description = f"the given {type(parts.base).__name__}"
    if packed:
        store.layout, description = packed.layout, f"{description}, with {packed.layout}"
    elif not options.as_first_release:
        store.transforms = gluon.transforms_of(parts, store)
    if not options.needs_labels:
        return Labelled.unlabelled(description, store, options)
    found = Labelled.from_arrays(description, store, store.labels, options)
    if found.kind != "classes" and (sample := store.sample_with_drawn_label()):
        raise InputError(
            f"The label of {sample} changes each time it is read, and labels are read only once, so it would not "
            "match its image. Leave out the random transform that changes labels."
        )
    if isinstance(found.labels, Tags) and found.labels.labels.numbered:
        titles = gluon.class_names(dataset) or (() if parts.may_change_labels else gluon.class_names(parts.base))
        return found.titled(titles) if titles else found
    if not (isinstance(found.labels, Labels) and found.labels.numbered):
        return found

    if options.as_first_release:
        titles = gluon.class_names(without_input_transforms(dataset))
    else:
        titles = gluon.names_of_labels(dataset, parts, found.labels)
    if not titles:
        return replace(found, numbering=gluon.numbering_of(parts))
    labels = found.labels.titled(titles, store.name)
    # Gluon lists every subfolder as a class, .ipynb_checkpoints included.
    labels = replace(labels, declared=not any(title.startswith(".") for title in titles))
    return replace(found, labels=labels, numbering=titles)
