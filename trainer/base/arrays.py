"""Crossing between MXNet's arrays and NumPy's."""

import ctypes
from typing import Any, TypeAlias

import numpy as np

from trainer.base.mx import mx

# MXNet ships no type information; these names say what an `Any` is.
NDArray: TypeAlias = Any
Block: TypeAlias = Any
Context: TypeAlias = Any
Parameter: TypeAlias = Any


def to_device(array: np.ndarray, context: Context) -> NDArray:
    """A copy that keeps its type: by default `nd.array` rounds integers through float32."""
    return mx.nd.ndarray.array(array, ctx=context, dtype=array.dtype)


def host_view(array: NDArray) -> np.ndarray:
    """A writable NumPy view of a dense CPU array, valid until MXNet next uses the array.

    Inference permutes convolution weights in place; asking for the pointer puts them back.
    """
    library, pointer = mx.base._LIB, ctypes.c_void_p()
    mx.base.check_call(library.MXNDArrayWaitToWrite(array.handle))
    mx.base.check_call(library.MXNDArrayGetData(array.handle, ctypes.byref(pointer)))
    shape, dtype = array.shape, np.dtype(array.dtype)
    memory = (ctypes.c_char * (array.size * dtype.itemsize)).from_address(pointer.value or 0)
    memory.owner = array  # the view keeps the memory alive
    return np.frombuffer(memory, dtype).reshape(shape)


def error_text(error: BaseException) -> str:
    """The cause inside an exception, without the C++ stack trace that MXNet puts around it."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith(("Traceback", "File ", "[bt]", "Stack trace"))]
    return " ".join(lines).removeprefix("MXNetError: ") or type(error).__name__
