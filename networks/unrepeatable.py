"""Operators that a GPU cannot repeat, whatever MXNet is told."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from networks.graph import nodes_of
from networks.structure import blocks
from trainer.base import internals
from trainer.base.mx import Block, mx
from trainer.base.spying import noticing

log = logging.getLogger(__name__)

_ATOMIC = frozenset(
    {"BilinearSampler", "SpatialTransformer", "ROIPooling", "gather_nd", "_contrib_ROIAlign", "_contrib_PSROIPooling"}
    | {"_contrib_BilinearResize2D", "_contrib_AdaptiveAvgPooling2D", "_contrib_DeformablePSROIPooling"}
    | {"_contrib_DeformableConvolution", "_contrib_ModulatedDeformableConvolution"}
)


@contextmanager
def warning_of_unrepeatable(network: Block) -> Iterator[None]:
    """Name those that run inside this block, or stand in one of the network's saved graphs."""
    used: set[str] = set()
    recurrent: list[Mapping[str, Any]] = []
    with internals.noticing_operators(used.add), noticing(mx.nd, "RNN", lambda *_, **given: recurrent.append(given)):
        yield
    for _, block in blocks(network):
        if isinstance(block, mx.gluon.SymbolBlock):
            nodes = nodes_of(internals.graph_of(block))
            used.update(node["op"] for node in nodes)
            recurrent += [node["attrs"] for node in nodes if node["op"] == "RNN"]
    if any(float(given.get("p", 0)) and int(given.get("num_layers", 1)) > 1 for given in recurrent):
        log.warning(
            "On a GPU, dropout= inside a stacked recurrent layer ignores the seed, so a repeated or resumed run "
            "will differ. Put nn.Dropout between single layers."
        )
    if names := sorted(name.removeprefix("_contrib_") for name in used & _ATOMIC):
        log.warning(
            "On a GPU, the gradient of %s is added up in no fixed order. "
            "A repeated or resumed run may differ by rounding.",
            " and ".join(names),
        )
