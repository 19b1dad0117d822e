"""Row-sparse gradients on the device, where no shape may depend on which rows a batch has used."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from trainer.base.mx import NDArray
from trainer.optim.executors.tracing import RowMask
from trainer.optim.gradients import Array, Rows


@dataclass(frozen=True)
class MaskedRows(Rows):
    """`indices` is a `RowMask`, and `values` is the whole table, with zeros in the other rows."""

    def merged(self) -> Rows:
        return self

    def dense(self) -> Array:
        return self.values

    def with_values(self, values: Array) -> Rows:
        return MaskedRows(self.indices, np.where(self.indices.chosen, values, 0), self.shape)


@dataclass(frozen=True)
class ListedRows(Rows):
    """A row for each token, as on the host."""

    def merged(self) -> Rows:
        """By a matrix product: on a GPU, MXNet's scatter adds repeated rows in no fixed order."""
        tape, (count, *row), dtype = self.values.tape, self.shape, self.values.dtype
        marks = tape.apply("one_hot", [self.indices], (len(self.indices), count), dtype, depth=count, dtype=dtype.name)
        values = tape.apply("dot", [marks, self.values], self.shape, transpose_a=True)
        chosen: Any = tape.apply("max", [marks], (count,), axis=0)
        return MaskedRows(RowMask(chosen.reshape(count, *(1 for _ in row))), values, self.shape)

    def dense(self) -> Array:
        return self.merged().values


def listed_rows(gradient: NDArray) -> NDArray:
    """A column with 1 for each row that a row-sparse array lists, even if that row holds zeros.

    Asking for its `indices` would wait for the device. A product touches only those rows, and this one leaves no zero.
    """
    return (gradient * math.inf).tostype("default").slice_axis(1, 0, 1) != 0
