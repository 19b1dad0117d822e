"""Watching the calls into MXNet's library, to hold a CPU context to the rules of a GPU."""

import ctypes
from collections import Counter
from contextlib import ExitStack, contextmanager

from trainer import mx
from trainer.base.internals import call_library
from trainer.base.spying import noticing

LIBRARY = mx.base._LIB
PINNED = mx.Context.devstr2type["cpu_pinned"]
WAITS = ("MXNDArraySyncCopyToCPU", "MXNDArrayWaitToRead", "MXNDArrayWaitToWrite", "MXNDArrayWaitAll")
WAITS += ("MXNDArrayGetAuxNDArray", "MXNDArrayGetDataNDArray")


class DeviceRuleError(BaseException):
    """Not an `Exception`, which the trainer would take for a fault of the network or the report, and go on."""


def context_of(handle):
    kind, number = ctypes.c_int(), ctypes.c_int()
    call_library("MXNDArrayGetContext", handle, ctypes.byref(kind), ctypes.byref(number))
    return kind.value, number.value


def name_of(operator):
    call_library("MXSymbolGetAtomicSymbolName", operator, ctypes.byref(name := ctypes.c_char_p()))
    return name.value.decode()


@contextmanager
def rules_of_a_gpu():
    """No operator or graph mixes contexts, and NumPy views no memory but the pinned."""

    def contexts(inputs, output_count, outputs):
        handles = [*inputs, *(outputs._obj[at] for at in range(output_count._obj.value))]
        return {context_of(ctypes.c_void_p(handle)) for handle in handles}

    def on_operator(operator, _, *arrays):
        if len(found := contexts(*arrays[:3])) > 1 and name_of(operator) != "_copyto":
            raise DeviceRuleError(f"{name_of(operator)} mixes the contexts {found}")

    def on_graph(graph, _, *arrays):
        if len(found := contexts(*arrays[:3])) > 1:
            raise DeviceRuleError(f"a graph mixes the contexts {found}")

    def on_view(handle, _):
        if context_of(handle)[0] != PINNED:
            raise DeviceRuleError("the host views a device's memory")

    with (
        noticing(LIBRARY, "MXImperativeInvokeEx", on_operator),
        noticing(LIBRARY, "MXInvokeCachedOpEx", on_graph),
        noticing(LIBRARY, "MXNDArrayGetData", on_view),
    ):
        yield


@contextmanager
def counting():
    """Counts `waits` for a device, `values` that reach the host, and calls of `operators` and of `graphs`."""
    counts = Counter()
    notices = [
        *((name, lambda *_: counts.update(waits=1)) for name in WAITS),
        ("MXNDArraySyncCopyToCPU", lambda handle, pointer, size: counts.update(values=size.value)),
        ("MXImperativeInvokeEx", lambda *_: counts.update(operators=1)),
        ("MXInvokeCachedOpEx", lambda *_: counts.update(graphs=1)),
    ]
    with ExitStack() as stack:
        for name, notice in notices:
            stack.enter_context(noticing(LIBRARY, name, notice))
        yield counts
