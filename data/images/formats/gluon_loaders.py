"""A Gluon `DataLoader` as a data set and settings. Whatever it does is kept, or named as left out, or refused."""

import functools
import logging
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from data.images.stores.datasets import generators_restored, next_mxnet_draws, to_numpy
from trainer.base import internals
from trainer.base.errors import InputError
from trainer.base.mx import mx
from trainer.base.seeding import seed_python

log = logging.getLogger(__name__)

_PROBED_SAMPLES = 8
_PROBED_EPOCHS = 4


class _Draw(NamedTuple):
    samples: list[int] | None
    """Those of an epoch, unless they are all in their own order."""
    is_shuffled: bool


def dataset_of(loader: Any, place: str) -> Any:
    """The samples that its sampler draws, as its `batchify_fn` makes them."""
    parts = _parts_of(loader, place)
    dataset, drawn = parts.dataset, _draw(parts, place).samples
    if drawn is not None:
        dataset = internals.sampled_dataset(dataset, drawn)
    if parts.batchify and len(dataset) and (transform := _as_transform(parts.batchify, dataset, place)):
        dataset = internals.transformed_dataset(dataset, transform)
    return dataset


def settings_of(loaders: dict[str, Any]) -> dict[str, Any]:
    """The settings that stand for the training loader. The log names what no setting can stand for."""
    settings: dict[str, Any] = {}
    for split, loader in loaders.items():
        parts = _parts_of(loader, place := f"The {split} DataLoader")
        if split != "train":
            if parts.last_batch != "keep":
                log.warning("%s has last_batch='%s', but every sample is scored.", place, parts.last_batch)
            continue
        is_shuffled = _draw(parts, place).is_shuffled
        if is_shuffled and type(parts.sampler) is not mx.gluon.data.RandomSampler:
            log.warning("%s's sampler chooses the samples, but their order is a plain shuffle.", place)
        if parts.last_batch == "rollover":
            log.warning("%s has last_batch='rollover'. An epoch's last samples are dropped, not carried over.", place)
        settings = {
            "data.batch_size": parts.batch_size,
            "data.shuffle": is_shuffled,
            "data.drop_last": parts.last_batch != "keep",
            **({"data.num_workers": parts.workers} if parts.workers else {}),
        }
    return settings


def _parts_of(loader: Any, place: str) -> internals.LoaderParts:
    if parts := internals.parts_of_loader(loader):
        return parts
    raise InputError(
        f"{place} makes its batches by its own batch_sampler or __iter__, which a resume could not repeat. "
        "Give it a batch_size and a sampler, or return its data set."
    )


def _draw(parts: internals.LoaderParts, place: str) -> _Draw:
    everything = list(range(len(parts.dataset)))
    if type(parts.sampler) is mx.gluon.data.RandomSampler and len(parts.sampler) == len(everything):
        return _Draw(None, True)
    epochs = []
    with generators_restored():
        for epoch in range(_PROBED_EPOCHS):
            _seed(epoch)
            epochs.append([int(index) for index in parts.sampler])
    chosen = sorted(set(epochs[0]))
    if any(sorted(epoch) != chosen for epoch in epochs):
        raise InputError(
            f"{place}'s sampler repeats samples, or draws others in each epoch, and only a fixed choice can be kept. "
            "Leave it out. To even out the classes, give --balanced-sampling or --class-weights."
        )
    if chosen and not 0 <= chosen[0] <= chosen[-1] < len(everything):
        raise InputError(f"{place}'s sampler draws {chosen[0]} to {chosen[-1]}, of only {len(everything)} samples.")
    is_shuffled = any(epoch != epochs[0] for epoch in epochs)
    samples = chosen if is_shuffled else epochs[0]
    return _Draw(None if samples == everything else samples, is_shuffled)


def _as_transform(batchify: Callable[..., Any], dataset: Any, place: str) -> Callable[..., Any] | None:
    """None if it only stacks the samples, or pads their labels. Otherwise it must treat each sample by itself."""
    indices = np.unique(np.linspace(0, len(dataset) - 1, _PROBED_SAMPLES, dtype=int)).tolist()
    transform = functools.partial(_alone, batchify)

    def fresh() -> list[Any]:
        _seed(0)
        return [dataset[index] for index in indices]

    try:
        with generators_restored():
            samples = [_arrays(sample) for sample in fresh()]
            untouched = _next_draws()
            rows = _rows(batchify(fresh()), len(indices))
            draws = _next_draws() != untouched
            if not draws and all(map(_is_kept, samples, rows)):
                return None
            # The other order shows a function that keeps count, or has a generator of its own.
            alone = [_arrays(transform(*_fields(sample))) for sample in reversed(fresh())][::-1]
    except Exception as error:  # the user's own code may raise anything
        raise InputError(f"{place}'s batchify_fn failed on a trial batch: {type(error).__name__}: {error}") from error
    if draws or not all(map(_is_kept, alone, rows)):
        raise InputError(
            f"{place}'s batchify_fn makes a sample depend on its batch or on chance, as padding to the longest or "
            "mixing does, and batches are made here. Do that in the data set: pad to one length with `transform`, "
            "or give --augment mixup."
        )
    return transform


def _seed(seed: int) -> None:
    seed_python(seed)
    mx.random.seed(seed, mx.cpu())


def _next_draws() -> object:
    return random.random(), np.random.random(), next_mxnet_draws()


def _alone(batchify: Callable[..., Any], *fields: Any) -> Any:
    row = _rows(batchify([fields if len(fields) > 1 else fields[0]]), 1)[0]
    return tuple(row) if len(row) > 1 else row[0]


def _fields(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def _arrays(sample: Any) -> list[np.ndarray]:
    return [to_numpy(field) for field in _fields(sample)]


def _rows(batch: Any, count: int) -> list[list[np.ndarray]]:
    """Each sample's fields, from a batch's. GluonCV's `Append` gives a list of batches of one."""

    def rows_of(field: Any) -> Any:
        if not isinstance(field, list | tuple):
            return to_numpy(field)
        return [row[0] if row.shape[:1] == (1,) else row for row in map(to_numpy, field)]

    fields = [rows_of(field) for field in _fields(batch)]
    return [[np.asarray(field[row]) for field in fields] for row in range(count)]


def _is_kept(sample: list[np.ndarray], row: list[np.ndarray]) -> bool:
    """Whether the row is the sample, but for its type of numbers, and -1 after the end of a label."""
    if len(sample) != len(row):
        return False
    label, padded = sample[-1], row[-1]
    if len(row) > 1 and label.ndim == padded.ndim > 0 and (padded[len(label) :] == -1).all():
        row = [*row[:-1], padded[: len(label)]]
    elif len(row) > 1 and label.size == padded.size == 1:
        row = [*row[:-1], padded.reshape(label.shape)]
    return all(map(_is_same, sample, row, [*[True] * (len(row) - 1), len(row) == 1]))


def _is_same(ours: np.ndarray, theirs: np.ndarray, is_input: bool) -> bool:
    """Whole pixels are scaled and floats are not, so in an input a cast from one to the other counts."""
    if ours.shape != theirs.shape or (is_input and (ours.dtype.kind == "f") != (theirs.dtype.kind == "f")):
        return False
    is_rounded = ours.dtype.kind == theirs.dtype.kind == "f"
    return np.allclose(ours, theirs, 1e-5, 1e-6) if is_rounded else ours.tolist() == theirs.tolist()
