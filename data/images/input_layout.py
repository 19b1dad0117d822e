"""Samples of several inputs. They travel as one flat vector, and are taken apart again just before the network."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_LARGEST_EXACT = 2**24
_INTEGERS = ("uint8", "int8", "int32", "int64")  # those that MXNet has


class Part(NamedTuple):
    shape: tuple[int, ...]
    type: str

    def __str__(self) -> str:
        return f"{self.type} {self.shape}"


@dataclass(frozen=True)
class InputLayout:
    """The shape and type of each input of one sample."""

    parts: tuple[Part, ...]

    @classmethod
    def of(cls, inputs: Sequence[np.ndarray]) -> "InputLayout":
        """Whole numbers stay whole, and all others become float32."""

        def type_of(dtype: np.dtype) -> str:
            return "float32" if dtype.kind not in "iu" else dtype.name if dtype.name in _INTEGERS else "int32"

        return cls(tuple(Part(array.shape, type_of(array.dtype)) for array in inputs))

    def __str__(self) -> str:
        return f"{len(self.parts)} inputs, {' and '.join(map(str, self.parts))}"

    @property
    def names(self) -> list[str]:
        """Those that Gluon gives the inputs of an export."""
        return [f"data{number}" for number in range(len(self.parts))]

    @property
    def columns(self) -> list[tuple[int, int]]:
        """Where each input starts and ends in the vector."""
        return list(itertools.pairwise([0, *itertools.accumulate(math.prod(part.shape) for part in self.parts)]))

    def holds(self, other: "InputLayout") -> bool:
        """Whether the other's inputs can be given these shapes and types without loss."""
        return len(other.parts) == len(self.parts) and all(
            ours.shape == theirs.shape and np.can_cast(theirs.type, ours.type, "same_kind")
            for ours, theirs in zip(self.parts, other.parts, strict=True)
        )

    def pack(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """Raises a `ValueError` that says how the inputs are unlike these."""
        if len(inputs) != len(self.parts):
            raise ValueError(f"it has {len(inputs)} inputs, not {len(self.parts)}")
        for number, (array, part) in enumerate(zip(inputs, self.parts, strict=True)):
            if array.dtype.kind not in "biuf":
                raise ValueError(f"input {number} holds {array.dtype}, not numbers")
            if array.shape != part.shape:
                raise ValueError(f"input {number} has the shape {array.shape}, not {part.shape}: pad or resize it")
            if part.type in _INTEGERS and not _fits(array, part.type):
                raise ValueError(f"input {number} must hold whole numbers of {part.type}, up to {_LARGEST_EXACT:,}")
        return np.concatenate([array.ravel() for array in inputs], dtype=np.float32)


def _fits(array: np.ndarray, kind: str) -> bool:
    limits = np.iinfo(kind)
    is_in_range = (array >= max(limits.min, -_LARGEST_EXACT)) & (array <= min(limits.max, _LARGEST_EXACT))
    return bool(is_in_range.all() and (array == np.rint(array)).all())
