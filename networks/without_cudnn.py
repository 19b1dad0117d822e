"""MXNet's own kernels for dropout and batch norm, which on a GPU behave as they do on a CPU.

cuDNN's dropout ignores `mx.random.seed`. Its batch norm stores the unbiased variance, and in the forward pass.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from networks.graph import Node, rewritten
from trainer.base.mx import mx
from trainer.base.spying import replacing


@contextmanager
def without_cudnn() -> Iterator[None]:
    """It holds for operators that are called now, and for ever for the graphs that are compiled now."""
    compile_graph = mx.nd.CachedOp
    with (
        replacing(mx.nd, "Dropout", _with_cudnn_off(mx.nd.Dropout)),
        replacing(mx.nd, "BatchNorm", _with_cudnn_off(mx.nd.BatchNorm)),
        replacing(mx.nd, "CachedOp", lambda graph, *flags: compile_graph(rewritten(graph, _turn_off), *flags)),
    ):
        yield


def _with_cudnn_off(operator: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *inputs, **options: operator(*inputs, **options | {"cudnn_off": True})


def _turn_off(node: Node, inputs: list[Node]) -> None:
    if node["op"] in ("Dropout", "BatchNorm"):
        node.setdefault("attrs", {})["cudnn_off"] = "True"
    for nodes in (subgraph["nodes"] for subgraph in node.get("subgraphs", ())):  # the bodies of loops
        for inner in nodes:
            _turn_off(inner, [])
