"""The C function by which each thread enters a `Kernel`."""

import operator
from collections.abc import Sequence
from typing import Any, get_type_hints

import numba
from numba import types
from numba.extending import intrinsic, overload, register_jitable

from trainer.base.jit import allow, cache_name
from trainer.base.kernel import Floats, Integers

FLOATS = types.CPointer(types.float32)

_TYPES = {
    int: types.int64,
    bool: types.int64,
    float: types.float64,
    Floats: FLOATS,
    Integers: types.CPointer(types.int64),
}
_WORKERS, _CLAIMED = 0, 1  # the places of the two counters that the threads share


def compile_entry(
    function: Any, kinds: Sequence[Any], helpers: Sequence[Any], reorders_sums: bool, version: int
) -> Any:
    """It takes the address of the words that `Kernel` has laid out, and runs jobs until none is left."""

    def work(call: Any) -> None:
        _, _, jobs, scratch, size, arguments = call[0]
        job = _count(call, _CLAIMED)
        own = scratch + _count(call, _WORKERS) * size if job < jobs else scratch
        while job < jobs:
            function(job, own, *arguments)
            job = _count(call, _CLAIMED)

    for helper in helpers:
        allow(helper)
    register_jitable(error_model="numpy", fastmath={"reassoc"} if reorders_sums else False, _nrt=False)(function)
    work.__qualname__ = f"{cache_name(function, [function, *helpers])}_{version:x}"
    header = types.int64, types.int64, types.int64, FLOATS, types.int64
    signature = types.void(types.CPointer(types.Tuple((*header, types.Tuple([*map(_type, kinds)])))))
    try:
        return numba.cfunc(signature, cache=True, error_model="numpy")(work)
    except RuntimeError:  # no folder is writable
        return numba.cfunc(signature, error_model="numpy")(work)


def _type(kind: Any) -> Any:
    return _TYPES.get(kind) or types.BaseTuple.from_types([*map(_type, get_type_hints(kind).values())], kind)


@intrinsic
def _count(typing: Any, call: Any, place: Any) -> Any:
    """Add one to a counter, atomically, and return what it was."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = values[1].type
        counter = builder.gep(builder.bitcast(values[0], word.as_pointer()), values[1:])
        return builder.atomic_rmw("add", counter, word(1), "monotonic")

    return types.int64(call, types.int64), emit


@intrinsic
def _advance(typing: Any, pointer: Any, offset: Any) -> Any:
    return FLOATS(FLOATS, types.int64), lambda context, builder, signature, values: builder.gep(values[0], values[1:])


@overload(operator.add, jit_options={"forceinline": True})
def _add_to_pointer(pointer, offset):  # type: ignore[no-untyped-def]  # numba compares it with the lambda's signature
    return (lambda pointer, offset: _advance(pointer, offset)) if pointer == FLOATS else None
