"""Looking inside a Gluon data set's wrappers, for its class names and for what it does to an image."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from data.images.stores.arrays import channels_first
from data.images.stores.datasets import DatasetStore, to_numpy
from data.images.transforms import Step, Transforms
from data.labels import Labels
from trainer.base.internals import as_wrapper, children, transform_arguments
from trainer.base.mx import mx

_PROBED_SAMPLES = 32
_TOLERANCE = 1e-4
_UNKNOWN = Transforms(is_known=False)


@dataclass(frozen=True)
class Unwrapped:
    base: Any
    """The innermost data set."""
    rows: np.ndarray
    """For each sample, its place in `base`."""
    functions: list[Any]
    """What the wrappers apply to a sample, in order."""
    may_change_labels: bool


def unwrap(dataset: Any) -> Unwrapped:
    rows, functions, may_change_labels = np.arange(len(dataset)), list[Any](), False
    while wrapper := as_wrapper(dataset):
        if wrapper.indices is not None:
            rows = np.asarray(wrapper.indices)[rows]
        if wrapper.function is not None:
            functions[:0] = _in_order(wrapper.function)
        dataset, may_change_labels = wrapper.inner, may_change_labels or wrapper.sees_labels
    return Unwrapped(dataset, rows, functions, may_change_labels)


def class_names(dataset: Any) -> tuple[str, ...]:
    """The names of the label numbers, which ImageFolderDataset assigns anew for each split."""
    for attribute in ("synsets", "classes"):
        names = getattr(dataset, attribute, None)
        if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
            return tuple(names)
    return ()


def names_of_labels(dataset: Any, parts: Unwrapped, labels: Labels) -> tuple[str, ...]:
    """The names of the numbers that come out of the wrappers: the inner data set's, unless they change its numbers."""
    inner = class_names(parts.base)
    if (outer := class_names(dataset)) and outer != inner:  # the user has named a wrapper's classes
        return outer
    return inner if inner and _keeps_labels(parts, labels) else ()


def _keeps_labels(parts: Unwrapped, labels: Labels) -> bool:
    if not parts.may_change_labels:
        return True
    is_folder = type(parts.base) is mx.gluon.data.vision.ImageFolderDataset  # its items spare decoding each image
    samples = parts.base.items if is_folder else parts.base
    with suppress(Exception):  # the user's own code may raise anything
        own = [to_numpy(samples[row][-1]).item() for row in parts.rows.tolist()]
        return own == [int(labels.names[code]) for code in labels.codes.tolist()]
    return False


def numbering_of(parts: Unwrapped) -> tuple[str, ...] | None:
    """See `Labelled.numbering`. A class of the user's may hold the data set that has the names."""
    held = [value for value in getattr(parts.base, "__dict__", {}).values() if isinstance(value, mx.gluon.data.Dataset)]
    found = [class_names(parts.base), *(class_names(unwrap(dataset).base) for dataset in held)]
    was_copied = type(parts.base) is mx.gluon.data.SimpleDataset  # as by `transform(lazy=False)`
    return next(filter(None, found), () if was_copied else None)


def transforms_of(parts: Unwrapped, store: DatasetStore) -> Transforms | None:
    """What is done to an image to make one of the store's samples. None if the samples are just arrays."""
    first = _original(parts, 0)
    is_flat = store.shape is not None and len(store.shape) == 1
    if first is None:
        holds_arrays = isinstance(parts.base, mx.gluon.data.ArrayDataset | list | tuple)
        return None if holds_arrays or is_flat or not (store.scale.prepared or parts.functions) else _UNKNOWN

    vision = mx.gluon.data.vision
    decodes = type(parts.base).__getitem__ in (
        vision.ImageFolderDataset.__getitem__,
        vision.ImageRecordDataset.__getitem__,
    )
    steps = [_step(function) for function in parts.functions if not _is_random(function)]
    found = Transforms(tuple(filter(None, steps)), len(first), decodes)
    if None in steps:
        return _fitted(replace(found, steps=found.geometry), parts, store)
    return found if steps or decodes else None


def _in_order(function: Any) -> Iterator[Any]:
    """The transforms within a `Compose`, or the function itself."""
    nn = mx.gluon.nn
    if type(function) in (mx.gluon.data.vision.transforms.Compose, nn.Sequential, nn.HybridSequential):
        for child in children(function).values():
            yield from _in_order(child)
    else:
        yield function


def _is_random(function: Any) -> bool:
    """Whether this is one of the libraries' augmentations, which new images do without."""
    kind = type(function)
    return kind.__module__.startswith(("mxnet.", "gluoncv.")) and kind.__name__.startswith("Random")


def _step(function: Any) -> Step | None:
    if (arguments := transform_arguments(function)) is None:
        return None
    if "dtype" in arguments:
        arguments["dtype"] = np.dtype(arguments["dtype"]).name
    return {"name": type(function).__name__} | {key: to_numpy(value).tolist() for key, value in arguments.items()}


def _original(parts: Unwrapped, index: int) -> np.ndarray | None:
    """A sample's image before any transform, if it is an 8-bit image."""
    with suppress(Exception):  # it may be anything, such as a path that a transform opens
        planes = channels_first(to_numpy(parts.base[int(parts.rows[index])][0])[None], "")[0]
        if planes.dtype == np.uint8 and planes.ndim == 3:
            return planes
    return None


def _fitted(geometry: Transforms, parts: Unwrapped, store: DatasetStore) -> Transforms:
    """Standard transforms that stand in for the user's own functions, if they give the same samples.

    Most such functions only move the channels to the front, divide, and normalise each channel.
    """
    before, after = [], []
    for index in np.unique(np.linspace(0, len(store) - 1, _PROBED_SAMPLES, dtype=int)).tolist():
        if (original := _original(parts, index)) is None:
            return _UNKNOWN
        planes, sample = geometry.apply(original), store.original(index, geometry.decode)
        if sample.shape not in (planes.shape, (planes.size,)):
            return _UNKNOWN
        stride = max(1, planes[0].size // 4096) | 1  # some thousands of pixels from all over an image will do
        before.append(planes.reshape(len(planes), -1)[:, ::stride])
        after.append(sample.reshape(len(planes), -1)[:, ::stride])
    pixels, values = np.concatenate(before, axis=1), np.concatenate(after, axis=1).astype(np.float64)
    if not store.scale.prepared:
        return geometry if np.array_equal(pixels, values) else _UNKNOWN

    means, stds = [], []
    for fractions, channel in zip(pixels / 255, values, strict=True):
        if np.ptp(fractions) == 0 or np.ptp(channel) == 0:
            return _UNKNOWN
        std, mean = np.polyfit(channel, fractions, 1)
        if std <= 0 or np.abs(channel * std + mean - fractions).max() > _TOLERANCE:
            return _UNKNOWN
        means.append(round(float(mean), 6) + 0.0)
        stds.append(float(f"{std:.6g}"))
    normalise = [{"name": "Normalize", "mean": means, "std": stds}] if any(means) or set(stds) != {1} else []
    return replace(geometry, steps=(*geometry.steps, {"name": "ToTensor"}, *normalise))
