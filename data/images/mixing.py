"""Mixup and CutMix. Their draws belong to the whole batch, so that each rank can make its own rows of it."""

from collections.abc import Callable

import numpy as np

from data.images.augmentation import MIXING, Augmentation
from data.loader import BatchRequest
from trainer.base.seeding import generator


def mixed(
    inputs_of: Callable[[np.ndarray], np.ndarray], request: BatchRequest, settings: Augmentation, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The inputs of the requested rows, the sample that each is mixed with, and the weight of its own sample."""
    position, rows, count = (request.draws_epoch, request.number), request.rows, len(request.indices)
    kinds = [kind for kind in MIXING if kind in settings.kinds]
    kind = kinds[generator(seed, "mixing", *position).integers(len(kinds))]
    rng, alpha = generator(seed, kind, *position), settings.mixup_alpha if kind == "mixup" else settings.cutmix_alpha
    is_per_batch = settings.mixup_per == "batch"
    partners = (request.indices[::-1] if is_per_batch else rng.permutation(request.indices))[rows]

    def by_row(values: np.ndarray) -> np.ndarray:
        return values[np.zeros(count, int) if is_per_batch else ...][rows]

    mix = by_row(rng.beta(alpha, alpha, count) if alpha else np.ones(count)).astype(np.float32)
    needed, places = np.unique(np.concatenate([request.indices[rows], partners]), return_inverse=True)
    own, others = np.split(inputs_of(needed)[places], 2)
    if kind == "cutmix":
        return own, partners, _paste(own, others, mix, by_row(rng.random((count, 2))))
    weight = mix.reshape((-1,) + (1,) * (own.ndim - 1))
    return own * weight + others * (1 - weight), partners, mix


def _paste(own: np.ndarray, others: np.ndarray, shares: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Replace a rectangle of each of `own`, in place. The frame may cut it short, so return the shares really kept."""
    size = np.array(own.shape[2:])
    half = np.sqrt(1 - shares)[:, None] / 2
    starts, stops = (np.rint(np.clip(centres + offset, 0, 1) * size).astype(int) for offset in (-half, half))
    for row, ((top, left), (bottom, right)) in enumerate(zip(starts, stops, strict=True)):
        own[row, :, top:bottom, left:right] = others[row, :, top:bottom, left:right]
    return (1 - (stops - starts).prod(axis=1) / size.prod()).astype(np.float32)
