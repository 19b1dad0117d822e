"""What a network's batch norms normalise over, and how synchronised ones run."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from networks import layers
from networks.graph import Node, nodes_of, rewritten
from networks.inspection import Call
from networks.structure import blocks
from trainer.base import internals
from trainer.base.errors import InputError
from trainer.base.mx import Block, Parameter, mx
from trainer.base.spying import noticing

BATCH_NORMS = (mx.gluon.nn.BatchNorm, mx.gluon.nn.BatchNormReLU)
SYNCHRONISED = "_contrib_SyncBatchNorm"
OPERATORS = ("BatchNorm", SYNCHRONISED)

_keys = itertools.count()


@dataclass(frozen=True)
class Normalisation:
    """One use of a batch norm that learns its statistics."""

    name: str
    mean: Parameter
    variance: Parameter
    values_per_row: float
    """How many values each row of a batch gives to a channel."""
    momentum: float
    is_unbiased: bool = False
    """Whether TensorFlow's moving variance would take Bessel's correction."""
    has_cudnn: bool = True
    """Whether a GPU would leave it to cuDNN."""


def normalisations(calls: Sequence[Call], rows: int) -> Iterator[Normalisation]:
    """Those of a forward pass over `rows` rows."""
    for call in calls:
        block, shape = call.block, tuple(size or rows for size in call.input_shape)
        if isinstance(block, mx.gluon.SymbolBlock):
            yield from _in_graph(block, shape, rows)
        elif isinstance(block, BATCH_NORMS) and not (given := internals.operator_arguments(block))["use_global_stats"]:
            # TensorFlow has a fused kernel only for NCHW and NHWC.
            is_fused = isinstance(block, layers.BatchNorm) and block.fused and len(shape) == 4 and given["axis"] % 2
            per_row = math.prod(shape) / block.gamma.shape[0] / rows
            statistics, has_cudnn = (block.running_mean, block.running_var), _has_cudnn(given)
            yield Normalisation(call.name, *statistics, per_row, given["momentum"], bool(is_fused), has_cudnn)


def _in_graph(block: Block, input_shape: tuple[int, ...], rows: int) -> Iterator[Normalisation]:
    graph, named = internals.graph_of(block), block.collect_params()
    nodes, inner = nodes_of(graph), graph.get_internals()
    known = {name: parameter.shape for name, parameter in named.items()} | {internals.input_name(block): input_shape}
    shapes = dict(zip(inner.list_outputs(), inner.infer_shape_partial(**known)[1] or (), strict=False))
    for node in filter(_learns_statistics, nodes):
        mean, variance = (named[nodes[source]["name"]] for source, *_ in node["inputs"][3:5])
        if size := math.prod(shapes.get(f"{node['name']}_output") or [0]):
            momentum = float(node.get("attrs", {}).get("momentum", 0.9))
            has_cudnn = _has_cudnn(node.get("attrs", {}))
            yield Normalisation(node["name"], mean, variance, size / mean.shape[0] / rows, momentum, False, has_cudnn)


def _has_cudnn(arguments: dict[str, Any]) -> bool:
    """Only a `SyncBatchNorm` has a key."""
    return "key" not in arguments and str(arguments.get("cudnn_off")) not in ("True", "true", "1")


def _learns_statistics(node: Node) -> bool:
    return node["op"] in OPERATORS and node.get("attrs", {}).get("use_global_stats") not in ("True", "true", "1")


def stop_waiting_for_towers(network: Block) -> None:
    """A `SyncBatchNorm` blocks until `num_devices` towers have reached it, and towers run one after another.

    So each is told of one device, and `synchronised_devices` keeps the true number. MXNet remembers the first number
    and size that it has seen under a key, which therefore changes too.
    """

    def alone(arguments: dict[str, Any], owner: Block, name: str) -> None:
        owner.asked_devices = {name: int(arguments.get("ndev", 1))} | getattr(owner, "asked_devices", {})
        arguments.update(ndev="1", key=f"alone{next(_keys)}")

    for _, block in blocks(network):
        if isinstance(block, mx.gluon.contrib.nn.SyncBatchNorm):
            alone(internals.operator_arguments(block), block, "")
        elif isinstance(block, mx.gluon.SymbolBlock):

            def edit(node: Node, inputs: list[Node], owner: Block = block) -> None:
                if node["op"] == SYNCHRONISED:
                    alone(node["attrs"], owner, node["name"])

            internals.set_graph(block, rewritten(internals.graph_of(block), edit))


def synchronised_devices(network: Block) -> dict[str, int]:
    """By name, the `num_devices` of each `SyncBatchNorm` that is not frozen."""
    found: dict[str, int] = {}
    for scope, block in blocks(network):
        if isinstance(block, mx.gluon.SymbolBlock):
            nodes = filter(_learns_statistics, nodes_of(internals.graph_of(block)))
            found |= {node["name"]: block.asked_devices[node["name"]] for node in nodes if node["op"] == SYNCHRONISED}
        elif hasattr(block, "asked_devices") and not internals.operator_arguments(block)["use_global_stats"]:
            found[scope] = block.asked_devices[""]
    return found


def refusing_to_wait() -> AbstractContextManager[None]:
    """For code that calls the operator itself, where its arguments are out of our reach."""

    def check(*arrays: Any, ndev: Any = 1, use_global_stats: bool = False, **others: Any) -> None:
        if int(ndev) > 1 and not use_global_stats:
            raise InputError(
                f"F.contrib.SyncBatchNorm with ndev={ndev} would wait for ever for the other towers. "
                "Use the layer gluon.contrib.nn.SyncBatchNorm, or F.BatchNorm."
            )

    return noticing(mx.nd.contrib, "SyncBatchNorm", check)
