"""A step of our own in MXNet's autograd.

`mx.autograd.Function` copies every gradient, cannot tell which are wanted, and only prints its errors.
"""

import ctypes
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from trainer.base.arrays import host_view
from trainer.base.callbacks import keep_error
from trainer.base.internals import call_library
from trainer.base.mx import NDArray, mx

Backward = Callable[[Sequence[NDArray], Sequence[NDArray | None]], None]
"""It gets the outputs' gradients, and writes those of the inputs. One that is not wanted is None."""

_UNWANTED, _ADDED = 0, 3  # among MXNet's requests

_keys = itertools.count(1)
_recorded: dict[int, tuple[Backward, Any]] = {}


def record(inputs: Sequence[NDArray], outputs: Sequence[NDArray], backward: Backward) -> None:
    """`backward` is kept until autograd lets go of the outputs."""
    key = next(_keys)
    contexts = ctypes.cast((ctypes.c_void_p * 2)(key, key), ctypes.POINTER(ctypes.c_void_p))
    callbacks = mx.base.MXCallbackList(2, _CALLBACKS, contexts)
    _recorded[key] = backward, callbacks
    handles = mx.base.c_handle_array
    call_library(
        "MXCustomFunctionRecord", len(inputs), handles(inputs), len(outputs), handles(outputs), ctypes.byref(callbacks)
    )


def _differentiate(outputs: int, inputs: int, handles: Any, requests: Any, training: int, key: int) -> bool:
    try:
        arrays = [mx.nd.NDArray(mx.base.NDArrayHandle(handle)) for handle in handles[: outputs + inputs]]
        asked = list(zip(arrays[outputs:], requests[:inputs], strict=True))
        targets = [
            None if request == _UNWANTED else array.zeros_like() if request == _ADDED else array
            for array, request in asked
        ]
        _recorded[key][0](arrays[:outputs], targets)
        for (array, request), target in zip(asked, targets, strict=True):
            if request == _ADDED:
                host_view(array)[...] += host_view(target)
    except BaseException as error:
        keep_error(error)
        return False
    return True


_INT, _POINTER = ctypes.c_int, ctypes.c_void_p
_FUNCTIONS = (
    ctypes.CFUNCTYPE(_INT, _INT, _INT, ctypes.POINTER(_POINTER), ctypes.POINTER(_INT), _INT, _POINTER)(_differentiate),
    ctypes.CFUNCTYPE(None, _POINTER)(_recorded.pop),
)
_CALLBACKS = (ctypes.CFUNCTYPE(_INT) * 2)(*(ctypes.cast(function, ctypes.CFUNCTYPE(_INT)) for function in _FUNCTIONS))
