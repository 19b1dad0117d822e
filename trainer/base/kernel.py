"""Compiled loops that run on the OpenMP threads that MXNet has. A second pool of threads would compete with them."""

import ctypes
import functools
import inspect
import math
import os
import struct
from array import array
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, get_type_hints

import numpy as np

_LINE = 16  # floats in a line of the cache
_NO_BYTES = ctypes.c_char * 0
_FLOAT32, _INT64 = np.dtype(np.float32), np.dtype(np.int64)


class Floats(Protocol):
    """How a kernel sees an array of float32: as a pointer."""

    def __add__(self, offset: int) -> "Floats": ...
    def __getitem__(self, offset: int) -> Any: ...
    def __setitem__(self, offset: int, value: Any) -> None: ...


class Integers(Protocol):
    """The same for int64."""

    def __getitem__(self, offset: int) -> int: ...


class Maps(NamedTuple):
    """The same for channels-last images, with their shape. None has no images."""

    values: Floats
    images: int
    height: int
    width: int
    channels: int


class Kernel:
    """A function of `(job, scratch, ...)`, compiled when it first runs. Its annotations give the types.

    Threads claim jobs as they become free, so a job's result must not depend on who runs it. `helpers` and
    `reorders_sums` are as for `jit.compiled`. `version` must change with any other code that the function calls.
    """

    def __init__(
        self, function: Callable[..., None], *helpers: Any, reorders_sums: bool = False, version: int = 0
    ) -> None:
        self._function, self._options = function, (helpers, reorders_sums, version)
        self._kinds = [get_type_hints(function)[name] for name in list(inspect.signature(function).parameters)[2:]]

    def __call__(self, jobs: int, *arguments: Any, scratch: int = 0) -> None:
        """Run the jobs. Each thread has `scratch` floats of its own."""
        threads, scratch = team_size() if jobs > 1 else 1, scratch + -scratch % _LINE
        memory = empty(threads, scratch) if scratch else None
        words = array("q", (0, 0, jobs, _address(memory), scratch))
        for kind, argument in zip(self._kinds, arguments, strict=True):
            if kind is Floats:
                words.append(_address(argument))
            elif kind is Integers:
                words.append(_address(argument, _INT64))
            elif kind is Maps:
                words.extend((0, 0, 0, 0, 0) if argument is None else (_address(argument), *argument.shape))
            elif kind is float:
                words.frombytes(struct.pack("d", argument))
            else:
                words.extend(_flattened(argument))
        # libgomp ends the threads that a smaller team leaves out, so a team is either whole or the caller alone.
        if threads > 1:
            _openmp().GOMP_parallel(self._entry, words.buffer_info()[0], threads, 0)
        else:
            self._entry(words.buffer_info()[0])

    @functools.cached_property
    def _entry(self) -> Any:
        from trainer.base.kernel_entry import compile_entry  # with numba, which takes half a second

        self._compiled = compile_entry(self._function, self._kinds, *self._options)
        return ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._compiled.address)


def team_size() -> int:
    """The threads that MXNet's operators use."""
    return _openmp().omp_get_max_threads() if has_openmp() else 1


def has_openmp() -> bool:
    try:
        _openmp()
    except OSError:
        return False
    return True


def empty(*shape: int) -> np.ndarray:
    """Floats that start on a line of the cache. A line's worth may be read from anywhere inside."""
    size = math.prod(shape)
    memory = np.empty(size + 2 * _LINE, np.float32)
    start = -_address(memory) // 4 % _LINE
    return memory[start : start + size].reshape(shape)


@functools.cache
def _openmp() -> Any:
    """Only the library that MXNet has loaded: it has read the number of threads by then."""
    library = ctypes.CDLL("libgomp.so.1", mode=os.RTLD_NOLOAD | os.RTLD_NOW)
    library.GOMP_parallel.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint
    library.GOMP_parallel.restype = None
    return library


@functools.lru_cache(maxsize=4096)
def _flattened(value: Any) -> tuple[int, ...]:
    return tuple(word for field in value for word in _flattened(field)) if isinstance(value, tuple) else (value,)


def _address(values: Any, dtype: np.dtype = _FLOAT32) -> int:
    """A kernel sees only the pointer, so it would misread any other type or order without a sign."""
    if values is None:
        return 0
    if values.dtype != dtype or not (flags := values.flags).c_contiguous:
        raise TypeError(f"A kernel needs contiguous {dtype}, and not {values.dtype} with strides {values.strides}.")
    # The first way is quicker.
    return ctypes.addressof(_NO_BYTES.from_buffer(values)) if flags.writeable else values.ctypes.data
