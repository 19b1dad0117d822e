"""Randomness as a pure function of the seed and a position, so there is no state to save."""

import random
import zlib

import numpy as np


def generator(seed: int, purpose: str, *position: int) -> np.random.Generator:
    """The generator for one `purpose` (such as "shuffle") at one position (such as an epoch)."""
    return np.random.default_rng(_sequence(seed, purpose, position))


def derived_seed(seed: int, purpose: str, *position: int) -> int:
    """A 31-bit seed for libraries that keep a global generator."""
    return int(_sequence(seed, purpose, position).generate_state(1)[0] >> 1)


def _sequence(seed: int, purpose: str, position: tuple[int, ...]) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *position))


def seed_python(seed: int) -> None:
    """Seed the global generators from which a user's own code may draw."""
    random.seed(seed)
    np.random.seed(seed)
