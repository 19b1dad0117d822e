"""Compiled graphs: that of a tape, and those that move many arrays as one."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from trainer.base.arrays import to_device
from trainer.base.mx import Context, NDArray, mx
from trainer.optim.executors.tracing import INPUT, NUMBER, Node, Recording

Layout = tuple[tuple[tuple[int, ...], str], ...]
"""The shape and type of each array."""

_KEPT_GRAPHS = 64  # a run needs a handful, and more where groups take turns
# A GPU fuses the operators of any graph that is too large to be inlined. It would compile a kernel for each slice of
# the weights, which takes minutes for a deep network, and those kernels round in their own way.
_UNFUSED = [("inline_limit", 2**31 - 1)]


class _Graph:
    def __init__(self, outputs: Sequence[Any]) -> None:
        symbol = mx.sym.Group(list(outputs))
        self.input_names, self._run = symbol.list_inputs(), mx.nd.CachedOp(symbol, _UNFUSED)

    def __call__(self, inputs: Sequence[NDArray], out: Sequence[NDArray] | None = None) -> list[NDArray]:
        results = self._run(*inputs, out=out)
        return list(results) if isinstance(results, Sequence) else [results]


def run(recording: Recording, context: Context) -> None:
    """Give each of its results an array, by one call of one graph. This does not wait for the device."""
    if not (positions := tuple(sorted({result.source for result in recording.results}))):
        return
    graph = _graph_of(recording.nodes, positions)
    inputs = [
        recording.arrays[int(name)] if name.isdigit() else to_device(np.array(recording.numbers[name], name), context)
        for name in graph.input_names
    ]
    arrays = dict(zip(positions, graph(inputs), strict=True))
    for result in recording.results:
        if result.is_pending:  # it may be listed twice
            result.source = arrays[result.source]


@functools.lru_cache(_KEPT_GRAPHS)
def _graph_of(nodes: tuple[Node, ...], outputs: tuple[int, ...]) -> _Graph:
    symbols, numbers = list[Any](), functools.cache(mx.sym.var)
    for operator, inputs, options in nodes:
        if operator == INPUT:
            symbols.append(mx.sym.var(str(options[0])))
        elif operator == NUMBER:
            dtype, index = options
            symbols.append(numbers(dtype).slice_axis(0, index, index + 1))
        else:
            symbols.append(getattr(mx.sym, operator)(*(symbols[position] for position in inputs), **dict(options)))
    return _Graph([symbols[position] for position in outputs])


def layout_of(arrays: Sequence[NDArray]) -> Layout:
    return tuple((array.shape, np.dtype(array.dtype).name) for array in arrays)


def packed(arrays: Sequence[NDArray], layout: Layout) -> NDArray:
    """One flat array, in a type that holds them all."""
    return _packer(tuple(dtype for _, dtype in layout))(arrays)[0]


def unpacked(flat: NDArray, layout: Layout, out: Sequence[NDArray] | None = None) -> list[NDArray]:
    return _unpacker(layout)([flat], out)


def moved(arrays: Sequence[NDArray], context: Context) -> list[NDArray]:
    """From one device to another, in one transfer."""
    layout = layout_of(arrays)
    return unpacked(packed(arrays, layout).copyto(context), layout)


def assign(sources: Sequence[NDArray], targets: Sequence[NDArray]) -> None:
    _copier(len(sources))(sources, targets)


def _common_type(dtypes: Sequence[str]) -> str:
    return np.result_type(*set(dtypes)).name


def _cast(symbol: Any, present: str, wanted: str) -> Any:
    return symbol if present == wanted else mx.sym.cast(symbol, wanted)


@functools.lru_cache(_KEPT_GRAPHS)
def _packer(dtypes: tuple[str, ...]) -> _Graph:
    common = _common_type(dtypes)
    parts = (_cast(mx.sym.var(str(at)), dtype, common).reshape(-1) for at, dtype in enumerate(dtypes))
    return _Graph([mx.sym.concat(*parts, dim=0)])


@functools.lru_cache(_KEPT_GRAPHS)
def _unpacker(layout: Layout) -> _Graph:
    flat, common = mx.sym.var("flat"), _common_type([dtype for _, dtype in layout])
    edges = itertools.pairwise(itertools.accumulate((math.prod(shape) for shape, _ in layout), initial=0))
    return _Graph(
        [
            _cast(flat.slice_axis(0, *ends).reshape(shape), common, dtype)
            for ends, (shape, dtype) in zip(edges, layout, strict=True)
        ]
    )


@functools.lru_cache(_KEPT_GRAPHS)
def _copier(count: int) -> _Graph:
    return _Graph([mx.sym.identity(mx.sym.var(str(at))) for at in range(count)])
