"""Running a block's graph: as MXNet compiled it, or with the shortcuts that a CPU allows."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from networks.dropout import MaskedGraph, has_plain_dropout
from networks.graph import nodes_of
from networks.structure import arrays_in
from trainer.base import internals
from trainer.base.cores import cpu_kind
from trainer.base.kernel import has_openmp
from trainer.base.mx import Block, NDArray, mx, start_engine


class Shortcuts(NamedTuple):
    """The settings of these names in `devices`."""

    convolutions: str = "mxnet"
    fast_dropout: bool = False


class GraphRunner:
    def __init__(self, block: Block, shortcuts: Shortcuts) -> None:
        self._block, self._shortcuts = block, shortcuts
        self._graph: Any = None

    def __call__(self, *inputs: Any) -> Any:
        if (graph := internals.graph_of(self._block)) is not self._graph:
            self._prepare(graph)
        if not (self._fused or self._masked):
            return internals.call_graph(self._block, inputs)
        form = tuple((array.shape, array.dtype) for array in arrays_in(inputs))
        return internals.call_graph_through(self._block, inputs, functools.partial(self._run, form))

    def _prepare(self, graph: Any) -> None:
        self._graph, self._fused = graph, self._fuse(graph)
        self._masked = MaskedGraph(graph) if self._shortcuts.fast_dropout and has_plain_dropout(graph) else None
        if self._masked:
            self._masked_whole = mx.nd.CachedOp(self._masked.symbol, [("static_alloc", True)])
            self._masked_fused = self._fuse(self._masked.symbol)

    def _run(self, form: object, whole: Callable[..., Any], *arrays: NDArray) -> Any:
        fused = self._fused
        if self._masked and mx.autograd.is_training() and (with_masks := self._masked.inputs(form, arrays)):
            fused, whole, arrays = self._masked_fused, self._masked_whole, tuple(with_masks)
        return fused(form, whole, *arrays) if fused else whole(*arrays)

    def _fuse(self, graph: Any) -> Any:
        has_convolutions = any(node["op"] == "Convolution" for node in nodes_of(graph))
        if self._shortcuts.convolutions == "mxnet" or not has_convolutions or not can_fuse():
            return None
        from networks.fusion.graph import FusedGraph  # with numba, which takes half a second

        return FusedGraph(graph, allows_winograd=self._shortcuts.convolutions == "winograd")


@functools.cache
def can_fuse() -> bool:
    """The kernels want wide vectors, and MXNet's OpenMP threads, which only the inline engine leaves to the caller."""
    return start_engine(for_gpu=False) and has_openmp() and cpu_kind().endswith(("avx2", "avx512f"))
