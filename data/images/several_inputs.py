"""Reading samples of several inputs: a data set of (x1, x2, ..., label), and the inputs to predict."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data.files.arrays import FileArray
from data.files.listing import reporting_unreadable
from data.images.formats.npz import numbered_arrays
from data.images.input_layout import InputLayout
from data.images.stores.datasets import to_numpy
from trainer.base.errors import BadInput, InputError


class Packed:
    """A data set of (x1, x2, ..., label), seen as one of (vector, label). Its first sample sets the `layout`."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self.layout = InputLayout.of([to_numpy(part) for part in dataset[0][:-1]])

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: int) -> tuple[np.ndarray, Any]:
        *inputs, label = self._dataset[index]
        return self.layout.pack([to_numpy(part) for part in inputs]), label


def packed_inputs(source: Any, layout: InputLayout) -> Iterator[np.ndarray | BadInput]:
    """From an .npz file or a tuple with an array for each input, or from samples with or without their labels."""
    for number, sample in enumerate(_samples(source, layout)):
        try:
            if not isinstance(sample, tuple | list):
                raise ValueError(f"it is no tuple of {len(layout.parts)} inputs")
            inputs = sample[:-1] if len(sample) == len(layout.parts) + 1 else sample
            vector = layout.pack([to_numpy(part) for part in inputs])
            yield vector if np.isfinite(vector).all() else BadInput(str(number), "NaN or infinity")
        except ValueError as error:
            yield BadInput(str(number), str(error))


def _samples(source: Any, layout: InputLayout) -> Iterable[Any]:
    if isinstance(source, str | os.PathLike):
        if (path := Path(source).expanduser()).suffix.lower() != ".npz":
            raise _unsuitable(str(path), layout)
        with reporting_unreadable(str(path)):
            return _rows(numbered_arrays(path), str(path), layout)
    if isinstance(source, tuple):
        arrays = [to_numpy(part) for part in source]
        is_one_sample = [array.shape for array in arrays] == [part.shape for part in layout.parts]
        return [arrays] if is_one_sample else _rows(arrays, "The tuple", layout)
    if hasattr(source, "ndim") or not (isinstance(source, Iterable) or hasattr(source, "__getitem__")):
        raise _unsuitable(f"A lone {type(source).__name__}", layout)
    return source


def _rows(arrays: Sequence[np.ndarray | FileArray], place: str, layout: InputLayout) -> Iterator[tuple[Any, ...]]:
    shapes = [array.shape for array in arrays]
    if not (shapes and shapes[0]) or shapes != [(shapes[0][0], *part.shape) for part in layout.parts]:
        raise _unsuitable(f"{place}, with arrays of {', '.join(map(str, shapes)) or 'other names'},", layout)
    for row in range(shapes[0][0]):
        yield tuple(array.span(row, row + 1)[0] if isinstance(array, FileArray) else array[row] for array in arrays)


def _unsuitable(what: str, layout: InputLayout) -> InputError:
    return InputError(
        f"{what} does not suit this run, whose samples have {layout}. Give an .npz file with the arrays "
        f"{', '.join(layout.names)}, each with a row for each sample, or in Python a tuple of those arrays."
    )
