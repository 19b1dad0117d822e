"""The features that have been computed."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

_BYTES_PER_ENTRY = 200  # Python's own, for a key and its place in a dictionary

Features = tuple[np.ndarray, ...]


class Memory:
    """Features by the digest of their sample. Nothing is evicted: in a shuffled epoch any samples serve equally."""

    def __init__(self, patience: int) -> None:
        self._features: dict[bytes | None, Features] = {}
        self._patience, self._misses_in_a_row, self.bytes = patience, 0, 0

    def keys(self, inputs: Sequence[np.ndarray]) -> list[bytes | None]:
        if self._misses_in_a_row > self._patience:
            self.clear()
            return [None] * len(inputs[0])
        digests = [hashlib.sha256() for _ in inputs[0]]
        for values in inputs:
            for digest, row in zip(digests, values.reshape(len(values), -1), strict=True):
                digest.update(row)
        return [digest.digest() for digest in digests]

    def recall(self, keys: Sequence[bytes | None]) -> list[Any]:
        found = [self._features.get(key) for key in keys]
        self._misses_in_a_row = 0 if any(found) else self._misses_in_a_row + len(keys)
        return found

    def remember(self, key: bytes | None, features: Features, room: int) -> int:
        """Returns the bytes that it has taken."""
        size = sum(_BYTES_PER_ENTRY + values.nbytes for values in features)
        if key is None or key in self._features or size > room:
            return 0
        self._features[key], self.bytes = features, self.bytes + size
        return size

    def clear(self) -> None:
        self._features, self.bytes = {}, 0
