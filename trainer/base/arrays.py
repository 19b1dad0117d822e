"""Crossing between MXNet's arrays and NumPy's."""

import ctypes
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from trainer.base.internals import call_library, uninitialized_array
from trainer.base.mx import Context, NDArray, NDArrays, mx

_View = tuple[int | None, np.ndarray]  # an address, and what lies there


def to_device(array: np.ndarray, context: Context) -> NDArray:
    """A copy that keeps its type: by default `nd.array` rounds integers through float32."""
    if not array.size or not array.ndim:
        return mx.nd.ndarray.array(array, ctx=context, dtype=array.dtype)
    array = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    copy = uninitialized_array(array.shape, context, array.dtype)
    pointer, size = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.size)
    call_library("MXNDArraySyncCopyFromCPU", copy.handle, pointer, size)
    return copy


class TowerBatch(dict[str, NDArray]):
    """A tower's rows of a batch, which remembers the NumPy arrays that it was made from."""

    def __init__(self, rows: Mapping[str, np.ndarray], context: Context) -> None:
        super().__init__({name: to_device(values, context) for name, values in rows.items()})
        self.rows = rows


def on_host(batch: NDArrays, name: str) -> np.ndarray:
    """A part of a batch, to be read only. Unlike `asnumpy`, it need not wait for a device."""
    return batch.rows[name] if isinstance(batch, TowerBatch) else batch[name].asnumpy()


def host_view(array: NDArray) -> np.ndarray:
    """A writable NumPy view of a dense CPU array, valid until MXNet next uses the array.

    Inference permutes convolution weights in place; asking for the pointer puts them back.
    """
    return _view(array, None)[1]


class HostViews:
    """`host_view` for long-lived arrays, whose views need making only when their memory has moved."""

    def __init__(self) -> None:
        self._known: dict[object, _View] = {}

    def __call__(self, array: NDArray, role: object = None) -> np.ndarray:
        """Give a `role` where new handles keep coming for the same memory. Only its last view is then kept."""
        key = id(array) if role is None else role  # a view holds its array, so no other can take its id
        self._known[key] = view = _view(array, self._known.get(key))
        return view[1]


def _view(array: NDArray, last: _View | None) -> _View:
    pointer = ctypes.c_void_p()
    call_library("MXNDArrayWaitToWrite", array.handle)
    call_library("MXNDArrayGetData", array.handle, ctypes.byref(pointer))
    if last and last[0] == pointer.value:
        return last
    shape, dtype = array.shape, np.dtype(array.dtype)
    memory: Any = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(pointer.value or 0)
    memory.owner = array  # the view keeps the memory alive
    return pointer.value, np.frombuffer(memory, dtype).reshape(shape)


def error_text(error: BaseException) -> str:
    """The cause inside an exception, without the C++ stack trace that MXNet puts around it."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith(("Traceback", "File ", "[bt]", "Stack trace"))]
    return " ".join(lines).removeprefix("MXNetError: ") or type(error).__name__
