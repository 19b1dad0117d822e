"""Random numbers that belong to a sample, whichever batch or process it falls in."""

import numpy as np

from trainer.base.seeding import generator

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


def sample_draws(seed: int, purpose: str, epoch: int, indices: np.ndarray, count: int) -> np.ndarray:
    """`count` uniform numbers in [0, 1) for each sample, read from a SplitMix64 stream at the sample's own place."""
    start = generator(seed, purpose, epoch).integers(2**64, dtype=np.uint64)
    places = indices.astype(np.uint64)[:, None] * np.uint64(count) + np.arange(count, dtype=np.uint64)
    bits = start + places * _GOLDEN_GAMMA
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
